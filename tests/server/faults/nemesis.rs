//! Breaks the fleet in rounds. A round harms the network, processes or both, mends them, and waits
//! for the fleet to recover, so that no round loses more than one disk or, outside a blackout, the
//! memory of more than one node.

use std::thread;
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rustix::process::Signal;

use super::clients::{abandon_write, visit_busy_flows};
use super::history::{Fault, Harm, Span};
use super::stage::Stage;
use crate::fleet::harness::{Fleet, Traffic};
use crate::support::eventually;

const NETWORK_HARMS: [Harm; 5] =
    [Harm::Partition, Harm::Mute, Harm::Deafen, Harm::CutLink, Harm::Delay];

/// `Join` stands for `Remove` too, when every seat is taken.
const PROCESS_HARMS: [Harm; 11] = [
    Harm::Kill,
    Harm::Kill,
    Harm::Freeze,
    Harm::Freeze,
    Harm::Restart,
    Harm::Restart,
    Harm::Retire,
    Harm::Wipe,
    Harm::Join,
    Harm::Join,
    Harm::Blackout,
];

/// From less than an election to more than a flow's lease, a write's patience or a link's.
const HOLD_MS: std::ops::Range<u64> = 0..4_000;

pub struct Nemesis<'a> {
    fleet: &'a mut Fleet,
    stage: &'a Stage,
    draws: SmallRng,
    /// Dealt without replacement, so that a short run has variety.
    deck: Vec<Harm>,
}

pub fn wait_until_nothing_is_parked(fleet: &Fleet) {
    for node in fleet.running() {
        let what = format!("place {} has settled its parked writes", node.place);
        eventually(&what, || (node.members()["parked_intents"] == 0).then_some(()));
    }
}

impl<'a> Nemesis<'a> {
    pub fn new(fleet: &'a mut Fleet, stage: &'a Stage, seed: u64) -> Self {
        let draws = SmallRng::seed_from_u64(seed ^ ((fleet.nodes.len() as u64) << 32));
        fleet.nodes.push(fleet.prepare(fleet.nodes.len(), &[]));
        Self { fleet, stage, draws, deck: Vec::new() }
    }

    pub fn act_for(&mut self, length: Duration) {
        // Few drawn rounds kill a node that holds the only copy of a write, so every run has one.
        let stranded = self.lineup()[..1].to_vec();
        self.play(Some((Harm::Partition, stranded.clone())), vec![(Harm::Kill, stranded)]);
        let end = self.stage.now() + length;
        while self.stage.now() < end {
            self.round();
        }
    }

    fn round(&mut self) {
        let network = self.draws.random_ratio(2, 3).then(|| self.plan_for_network());
        let spares_processes = self.draws.random_ratio(1, 4) && network.is_some();
        let processes = if spares_processes { Vec::new() } else { self.plan_for_processes() };
        self.play(network, processes);
    }

    fn play(&mut self, network: Option<(Harm, Vec<usize>)>, processes: Vec<(Harm, Vec<usize>)>) {
        let began = self.stage.now();
        wait_until_nothing_is_parked(self.fleet);
        let first = self.stage.history().faults.len();
        for (harm, victims) in network.iter().chain(&processes).cloned() {
            let span = Span { began, ended: Duration::MAX };
            self.stage.history().faults.push(Fault { span, harm, victims });
        }

        if let Some((harm, victims)) = &network {
            self.disturb(*harm, victims);
            self.pause(0..1_000);
            if *harm == Harm::Partition && processes.contains(&(Harm::Kill, victims.clone())) {
                // The first may already be on its way to the leader, and arrive when links heal.
                (0..2).for_each(|_| abandon_write(self.stage, victims[0]));
            }
        }
        for (harm, victims) in &processes {
            victims.iter().for_each(|victim| self.strike(*harm, *victim));
            self.pause(0..400);
        }
        self.pause(HOLD_MS);
        for (harm, victims) in processes.iter().rev() {
            // Retiring a member takes a majority. The rest may come back into a broken network.
            if self.draws.random() || matches!(harm, Harm::Retire | Harm::Wipe | Harm::Remove) {
                self.fleet.heal();
            }
            victims.iter().for_each(|victim| self.mend(*harm, *victim));
            self.pause(0..700);
        }
        self.fleet.heal();
        let ended = self.stage.now();
        self.stage.history().faults[first..].iter_mut().for_each(|fault| fault.span.ended = ended);
        self.recover();
    }

    fn pause(&mut self, ms: std::ops::Range<u64>) {
        thread::sleep(Duration::from_millis(self.draws.random_range(ms)));
    }

    /// The running places in a drawn order. Every third time the leader comes first.
    fn lineup(&mut self) -> Vec<usize> {
        let mut places: Vec<_> = self.fleet.running().map(|node| node.place).collect();
        places.shuffle(&mut self.draws);
        if self.draws.random_ratio(1, 3) {
            let leader = self.fleet.leader();
            places.sort_by_key(|place| *place != leader);
        }
        places
    }

    fn plan_for_network(&mut self) -> (Harm, Vec<usize>) {
        let harm = NETWORK_HARMS[self.draws.random_range(0..NETWORK_HARMS.len())];
        let mut victims = self.lineup();
        let some = self.draws.random_range(1..=victims.len() / 2);
        victims.truncate(if harm == Harm::CutLink { 2 } else { some });
        (harm, victims)
    }

    fn plan_for_processes(&mut self) -> Vec<(Harm, Vec<usize>)> {
        if self.deck.is_empty() {
            self.deck = PROCESS_HARMS.to_vec();
            self.deck.shuffle(&mut self.draws);
        }
        let lineup = self.lineup();
        let several = lineup[..self.draws.random_range(2..=lineup.len())].to_vec();
        let vacancy = self.fleet.nodes.iter().position(|node| !node.is_running());
        let (harm, victims) = match (self.deck.pop().unwrap(), vacancy) {
            (Harm::Join, Some(place)) => (Harm::Join, vec![place]),
            (Harm::Join, None) => (Harm::Remove, vec![lineup[0]]),
            (Harm::Blackout, _) => (Harm::Blackout, several),
            (Harm::Restart, _) if self.draws.random() => (Harm::Restart, several),
            (harm, _) => (harm, vec![lineup[0]]),
        };
        // Another node may fail in the middle of the hand-over.
        let interrupts = self.draws.random() && matches!(harm, Harm::Join | Harm::Restart);
        let mishap = if self.draws.random() { Harm::Kill } else { Harm::Freeze };
        let bystander = lineup.into_iter().find(|place| interrupts && !victims.contains(place));
        [(harm, victims)].into_iter().chain(bystander.map(|place| (mishap, vec![place]))).collect()
    }

    fn disturb(&mut self, harm: Harm, victims: &[usize]) {
        let delay = Duration::from_millis(self.draws.random_range(5..300));
        let (near, far): (&[usize], Vec<usize>) = match harm {
            Harm::CutLink => (&victims[..1], victims[1..].to_vec()),
            _ => {
                (victims, (0..self.fleet.nodes.len()).filter(|it| !victims.contains(it)).collect())
            }
        };
        for (victim, other) in
            near.iter().flat_map(|victim| far.iter().map(move |other| (*victim, *other)))
        {
            let (outward, inward) = ((victim, other), (other, victim));
            let directions = match harm {
                Harm::Mute => vec![outward],
                Harm::Deafen => vec![inward],
                _ => vec![outward, inward],
            };
            for (from, to) in directions {
                for traffic in [Traffic::Calls, Traffic::Answers] {
                    match harm {
                        Harm::Delay => self.fleet.delay(from, to, traffic, delay),
                        _ => self.fleet.block(from, to, traffic),
                    }
                }
            }
        }
    }

    fn strike(&mut self, harm: Harm, victim: usize) {
        match harm {
            Harm::Freeze => self.fleet[victim].freeze(),
            Harm::Restart | Harm::Remove => self.fleet[victim].signal(Signal::TERM),
            Harm::Join => self.replace(victim),
            _ => self.fleet[victim].kill(),
        }
    }

    fn mend(&mut self, harm: Harm, victim: usize) {
        if matches!(harm, Harm::Restart | Harm::Remove) {
            assert!(self.fleet[victim].wait_for_exit().success(), "place {victim} failed to stop");
        }
        match harm {
            Harm::Join => {}
            Harm::Freeze => self.fleet[victim].thaw(),
            // A node that could not leave in time has stopped as a member.
            Harm::Remove => self.retire(&self.fleet[victim].id(), victim),
            Harm::Retire => {
                self.retire(&self.fleet[victim].id(), victim);
                self.pause(0..2_500);
                self.start(victim);
            }
            Harm::Wipe => {
                let old_id = self.fleet[victim].id();
                self.replace(victim);
                self.pause(0..1_000);
                self.retire(&old_id, victim);
            }
            _ => self.start(victim),
        }
    }

    fn retire(&self, id: &str, place: usize) {
        let via = self.fleet.running().find(|node| node.place != place).unwrap().place;
        eventually("a member is retired", || {
            self.fleet.remove_node(id, via).status.success().then_some(())
        });
    }

    /// Starts a node with an empty directory.
    fn replace(&mut self, place: usize) {
        self.stage.note_panics(&self.fleet[place]);
        self.fleet[place] = self.fleet.prepare(place, &[]);
        self.stage.seats[place].tenant.lock().node_id = None;
        self.start(place);
    }

    fn start(&mut self, place: usize) {
        self.stage.seats[place].tenant.lock().starts += 1;
        self.fleet[place].spawn();
    }

    fn recover(&self) {
        self.fleet.settle();
        for node in self.fleet.running() {
            self.stage.seats[node.place].tenant.lock().node_id = Some(node.id());
        }
        visit_busy_flows(self.stage, self.fleet);
    }
}
