//! The nodes, their disks and clocks, the network and the clients.

use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::super::{
    Farewell, Keeper, Keeping, Now, Question, Release, Reply, Ring, Rings, Setup, Update,
};
use super::history::{FLOWS, History, Observation};
use crate::model::flow::{Durability, FlowCommand};

pub const NODES: usize = 5;
const PARTITIONS: usize = 3;
const TICK_MS: u64 = 10;

#[derive(Clone, Copy)]
pub struct Rules {
    pub durability: Durability,
    pub lease_ms: u64,
    pub lease_wait_ms: u64,
}

#[derive(Clone)]
enum Message {
    Question {
        from: usize,
        boot: u64,
        question: Question,
    },
    /// A reply reaches only the process that asked.
    Reply {
        from: usize,
        boot: u64,
        reply: Reply,
    },
    Lease {
        boot: u64,
        asked_at_ms: u64,
        rings: Rings,
    },
}

pub struct Process {
    pub keeper: Keeper,
    /// The write under way, and the replies that wait for it.
    writing: (Vec<Update>, Vec<(usize, Message)>),
    awaiting_sync: Vec<(usize, Message)>,
    pub farewell: Option<Farewell>,
}

pub struct Node {
    pub process: Option<Process>,
    boot: u64,
    disk: Vec<Update>,
    has_crashed: bool,
    /// In thousandths. Any two are within the fifth that leases allow for.
    clock_rate: u64,
    /// Clients still reach a node that is cut off from the others.
    pub is_cut_off: bool,
    /// A voter, or a leaver that has given up its vote and is not yet relieved.
    pub is_member: bool,
}

pub struct World {
    pub draws: SmallRng,
    pub rules: Rules,
    now_ms: u64,
    pub nodes: Vec<Node>,
    /// What the log has committed. Node `n` has the id `n`.
    pub rings: Rings,
    in_flight: Vec<(u64, usize, Message)>,
    released: Arc<Mutex<Vec<Observation>>>,
    pub history: History,
    pub is_healed: bool,
}

impl World {
    pub fn new(seed: u64, rules: Rules) -> Self {
        let mut draws = SmallRng::seed_from_u64(seed);
        let node = |_| Node {
            process: None,
            boot: 0,
            disk: Vec::new(),
            has_crashed: false,
            clock_rate: draws.random_range(920..=1080),
            is_cut_off: false,
            is_member: true,
        };
        let nodes = (0..NODES).map(node).collect();
        let rings = vec![Ring { index: 1, voters: (0..draws.random_range(2..=4)).collect() }];
        let (in_flight, released, history) = Default::default();
        let mut world = Self {
            draws,
            rules,
            now_ms: 0,
            nodes,
            rings,
            in_flight,
            released,
            history,
            is_healed: false,
        };
        (0..NODES).for_each(|node| world.start(node));
        world
    }

    pub fn start(&mut self, id: usize) {
        let (now_ms, Rules { lease_ms, lease_wait_ms, .. }) = (self.clock(id), self.rules);
        let node = &mut self.nodes[id];
        node.boot += 1;
        let keeper = Keeper::new(Setup {
            node: id as u64,
            boot: node.boot,
            partitions: PARTITIONS,
            has_disk: true,
            max_bytes: usize::MAX,
            lease_ms,
            lease_wait_ms,
        });
        let follows_crash = mem::replace(&mut node.has_crashed, true);
        node.disk.iter().for_each(|update| keeper.restore(update, follows_crash));
        // Its stored log may be behind what it had heard from other nodes.
        keeper.adopt(&self.rings[..self.draws.random_range(0..=self.rings.len())], now_ms);
        let (writing, awaiting_sync) = Default::default();
        node.process = Some(Process { keeper, writing, awaiting_sync, farewell: None });
    }

    pub fn stop_in_good_order(&mut self, id: usize) {
        let node = &mut self.nodes[id];
        let Some(Process { keeper, writing, .. }) = node.process.take() else { return };
        node.disk.extend(writing.0);
        node.disk.extend(keeper.partitions().filter_map(|id| keeper.take_unsaved(id)));
        // What an earlier crash lost stays lost until the copy has been replaced.
        node.has_crashed = keeper.may_have_lost_steps();
    }

    fn clock(&self, node: usize) -> u64 {
        1_000 * node as u64 + self.now_ms * self.nodes[node].clock_rate / 1_000
    }

    fn send(&mut self, from: usize, to: usize, message: Message) {
        if self.nodes[from].is_cut_off || self.nodes[to].is_cut_off {
            return;
        }
        let (copies, longest_ms) = match self.draws.random_range(0..100) {
            _ if self.is_healed => (1, TICK_MS),
            0..8 => (0, 0),
            8..14 => (2, 600),
            14..18 => (1, 200),
            _ => (1, TICK_MS),
        };
        for _ in 0..copies {
            let arrives_ms = self.now_ms + self.draws.random_range(0..=longest_ms);
            self.in_flight.push((arrives_ms, to, message.clone()));
        }
    }

    pub fn tick(&mut self) -> Result<(), String> {
        self.now_ms += TICK_MS;
        let due: Vec<_> =
            self.in_flight.extract_if(.., |(at_ms, ..)| *at_ms <= self.now_ms).collect();
        due.into_iter().for_each(|(_, to, message)| self.deliver(to, message));
        for node in 0..NODES {
            if let Some(mut process) = self.nodes[node].process.take() {
                self.work(node, &mut process);
                self.write(node, &mut process);
                self.serve(node, &process.keeper);
                self.nodes[node].process = Some(process);
            }
            let released = mem::take(&mut *self.released.lock());
            released.iter().try_for_each(|seen| self.history.note_answer(seen))?;
        }
        Ok(())
    }

    fn deliver(&mut self, to: usize, message: Message) {
        let now_ms = self.clock(to);
        let Node { process: Some(process), boot: own_boot, .. } = &mut self.nodes[to] else {
            return;
        };
        match message {
            Message::Question { from, boot, question } => {
                let reply = process.keeper.answer(&question, now_ms);
                let must_sync = matches!(reply, Reply::Pushed { synced: true, .. });
                let reply = Message::Reply { from: to, boot, reply };
                if must_sync {
                    process.awaiting_sync.push((from, reply));
                } else {
                    self.send(to, from, reply);
                }
            }
            Message::Reply { from, boot, reply } if boot == *own_boot => {
                process.keeper.hear(from as u64, reply, now_ms);
            }
            Message::Lease { boot, asked_at_ms, rings } if boot == *own_boot => {
                process.keeper.renew(&rings, asked_at_ms, now_ms);
            }
            Message::Reply { .. } | Message::Lease { .. } => {}
        }
    }

    /// What the control thread does, at moments of its own choosing.
    fn work(&mut self, node: usize, Process { keeper, farewell, .. }: &mut Process) {
        let (now_ms, boot) = (self.clock(node), self.nodes[node].boot);
        if self.draws.random_ratio(1, 3) {
            let rings = self.rings.clone();
            self.send(node, node, Message::Lease { boot, asked_at_ms: now_ms, rings });
        }
        let is_member = |node: u64, _: &Ring| self.nodes[node as usize].is_member;
        let mut questions = Vec::new();
        if self.draws.random_ratio(1, 2) {
            for (to, question) in keeper.advance(now_ms, is_member).questions {
                // A fetch that gets no answer times out.
                if matches!(question, Question::Fetch { .. }) && self.draws.random_ratio(1, 5) {
                    keeper.forget(to);
                }
                questions.push((to as usize, question));
            }
        }
        for to in (0..NODES).filter(|to| *to != node) {
            if self.draws.random_ratio(1, 20) {
                keeper.doubt(to as u64);
            }
            if self.draws.random_ratio(1, 2) {
                let pushes = keeper.pushes_for(to as u64, keeper.partitions());
                questions.extend(pushes.map(|pushes| (to, Question::Push(pushes))));
            }
            if farewell.is_some() && self.draws.random_ratio(1, 3) {
                questions.push((to, Question::Survey(keeper.rings())));
            }
        }
        for (to, question) in questions {
            self.send(node, to, Message::Question { from: node, boot, question });
        }
    }

    /// Finishes the disk's write under way and begins the next.
    fn write(&mut self, node: usize, process: &mut Process) {
        let is_hurried =
            !process.awaiting_sync.is_empty() || self.rules.durability == Durability::Sync;
        if !self.draws.random_ratio(1, if is_hurried { 2 } else { 5 }) {
            return;
        }
        let keeper = &process.keeper;
        let (updates, replies) = mem::take(&mut process.writing);
        updates.iter().for_each(|update| keeper.note_saved(update.partition, update.stamp));
        self.nodes[node].disk.extend(updates);
        replies.into_iter().for_each(|(to, reply)| self.send(node, to, reply));
        let updates = keeper.partitions().filter_map(|id| keeper.take_unsaved(id)).collect();
        process.writing = (updates, mem::take(&mut process.awaiting_sync));
    }

    /// A client tries a step here, whether or not this node is the owner.
    fn serve(&mut self, node: usize, keeper: &Keeper) {
        // An unconfirmed write holds back every later read, which would hide a stale one.
        let writes = if self.nodes[node].is_cut_off { 40 } else { 3 };
        let (flow, is_increment) =
            (self.draws.random_range(0..FLOWS), self.draws.random_ratio(1, writes));
        let key = "count".to_owned();
        let command = if is_increment {
            FlowCommand::Increment { key, by: 1 }
        } else {
            FlowCommand::Get { key }
        };
        let keeping = Keeping { durability: self.rules.durability, ..Keeping::default() };
        let (held_back, mut is_held_back) = (Arc::new(Mutex::new(None)), false);
        let waiter = || -> Release {
            is_held_back = true;
            let (held_back, released) = (held_back.clone(), self.released.clone());
            Box::new(move || released.lock().extend(held_back.lock().take()))
        };
        let now = Now { steady_ms: self.clock(node), unix_ms: 0 };
        let Ok(executed) =
            keeper.execute(&[flow as u8], keeping, now, |flow| flow.run(&[command]), waiter)
        else {
            return;
        };
        let value =
            executed.result.unwrap().remove(0).into_value().map_or(0, |it| it.as_i64().unwrap());
        let (floor, began_after_healing) = (self.history.floor(flow), self.is_healed);
        let seen = Observation { flow, is_increment, value, floor, began_after_healing };
        if is_increment {
            self.history.note_increment(flow);
        }
        if is_held_back {
            *held_back.lock() = Some(seen);
        } else {
            self.released.lock().push(seen);
        }
    }
}
