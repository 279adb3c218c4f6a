//! What goes wrong, kept within what each durability promises to survive.

use rand::RngExt;

use super::super::Ring;
use super::world::{NODES, World};
use crate::model::flow::Durability;

impl World {
    fn ring(&self) -> &Ring {
        self.rings.last().unwrap()
    }

    fn commit_voters(&mut self, change: impl FnOnce(&mut Vec<u64>)) {
        let mut ring = Ring { index: self.ring().index + 1, ..self.ring().clone() };
        change(&mut ring.voters);
        self.rings.push(ring);
    }

    /// Whether every partition is on the disks of all its holders, and in their memories.
    fn is_fully_copied(&self) -> bool {
        let Some(any) = self.nodes.iter().find_map(|node| node.process.as_ref()) else {
            return false;
        };
        any.keeper.partitions().all(|id| {
            let holding = |node: &u64| {
                let keeper = &self.nodes[*node as usize].process.as_ref()?.keeper;
                Some(keeper.with(id, |partition| partition.holding()))
            };
            let holders = self.ring().holders(id);
            let Some(owned) = holding(&holders[0]).filter(|it| it.is_settled) else { return false };
            let term = owned.stamp.term;
            let is_in_term =
                |node| holding(node).is_some_and(|it| !it.is_restored && it.saved.term == term);
            term.ring == self.ring().index && holders.iter().all(is_in_term)
        })
    }

    /// Fully copied, and nobody keeps a copy that it no longer needs.
    pub fn is_whole(&self) -> bool {
        let keepers = self.nodes.iter().filter_map(|node| Some(&node.process.as_ref()?.keeper));
        self.is_fully_copied()
            && keepers.into_iter().all(|keeper| {
                let is_needed = |id| self.ring().holders(id).contains(&keeper.node());
                keeper.partitions().all(|id| is_needed(id) || !keeper.with(id, |it| it.has_copy()))
            })
    }

    pub fn cause_trouble(&mut self) {
        self.finish_leaves();
        let node = self.draws.random_range(0..NODES);
        let id = node as u64;
        let (is_voter, voters) = (self.ring().voters.contains(&id), self.ring().voters.len());
        let survives_crashes = self.rules.durability == Durability::Sync;
        match self.draws.random_range(0..200) {
            0..3 if survives_crashes || self.is_fully_copied() => self.nodes[node].process = None,
            3 if survives_crashes && self.draws.random_ratio(1, 3) => {
                self.nodes.iter_mut().for_each(|node| node.process = None);
            }
            4..6 => self.nodes[node].is_cut_off = true,
            // The node is retired as if dead, and in fact goes on answering clients.
            6..10 if is_voter && voters > 2 && self.is_fully_copied() => {
                (self.nodes[node].is_cut_off, self.nodes[node].is_member) = (true, false);
                self.commit_voters(|voters| voters.retain(|voter| *voter != id));
            }
            10..14 if !is_voter => {
                self.nodes[node].is_member = true;
                self.commit_voters(|voters| voters.push(id));
            }
            14..16 if is_voter => {
                if let Some(process) = &mut self.nodes[node].process {
                    process.farewell = process.keeper.farewell();
                }
            }
            16..18 => self.stop_in_good_order(node),
            20..40 => self.nodes[node].is_cut_off = false,
            40..90 if self.nodes[node].process.is_none() => self.start(node),
            _ => {}
        }
    }

    /// Half of the leavers run out of time as soon as they have given up their vote.
    fn finish_leaves(&mut self) {
        for node in 0..NODES {
            let ring = self.ring().clone();
            let Some(process) = &mut self.nodes[node].process else { continue };
            let Some(farewell) = &process.farewell else { continue };
            if !ring.voters.contains(&(node as u64)) {
                if process.keeper.is_relieved() && process.keeper.rings().last() == Some(&ring) {
                    self.nodes[node].is_member = false;
                    self.stop_in_good_order(node);
                }
            } else if farewell.ring != ring.index || ring.voters.len() <= 2 {
                process.farewell = None;
            } else if process.keeper.may_leave(farewell) {
                self.commit_voters(|voters| voters.retain(|voter| *voter != node as u64));
                if self.draws.random_ratio(1, 2) {
                    self.stop_in_good_order(node);
                }
            }
        }
    }

    pub fn heal(&mut self) {
        self.is_healed = true;
        for node in 0..NODES {
            self.nodes[node].is_cut_off = false;
            if self.nodes[node].process.is_none() {
                self.start(node);
            }
        }
    }
}
