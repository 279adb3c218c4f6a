//! A fleet of real processes on 127.0.0.1, 127.0.0.2 and so on, which share their port numbers.

mod node;
mod relay;

use std::ops::{Index, IndexMut};
use std::time::Duration;

use serde_json::{Value, json};

pub use self::node::Node;
use self::relay::Blocks;
pub use self::relay::Traffic;
use crate::support::{Request, Response, eventually, free_port};

pub const SECRET: &str = "a secret for tests";

#[derive(Clone, Copy)]
struct Ports {
    admin: u16,
    probe: u16,
    peer: u16,
    /// What members dial: `peer`, or a relay in front of it.
    advertised: u16,
}

pub struct Fleet {
    pub nodes: Vec<Node>,
    flags: Vec<String>,
    ports: Ports,
    blocks: Blocks,
}

impl Fleet {
    /// Returns once all `size` nodes are ready and vote. Each gets `flags`.
    pub fn start(size: usize, flags: &[&str]) -> Self {
        Self::empty(flags, false).grown_to(size)
    }

    /// The same, with every link running through a relay that [`Self::block`] can stop.
    pub fn partitionable(size: usize, flags: &[&str]) -> Self {
        Self::empty(flags, true).grown_to(size)
    }

    pub fn empty(flags: &[&str], is_relayed: bool) -> Self {
        let peer = free_port();
        let advertised = if is_relayed { free_port() } else { peer };
        Self {
            nodes: Vec::new(),
            flags: flags.iter().map(|flag| (*flag).to_owned()).collect(),
            ports: Ports { admin: free_port(), probe: free_port(), peer, advertised },
            blocks: Blocks::default(),
        }
    }

    fn grown_to(mut self, size: usize) -> Self {
        (0..size).for_each(|_| _ = self.spawn(&[]));
        self.settle();
        self
    }

    /// A node, not yet started, at the address of the node `place`. The first founds the fleet.
    pub fn prepare(&self, place: usize, flags: &[&str]) -> Node {
        let others = self.nodes.iter().enumerate().filter(|(other, _)| *other != place);
        let seeds: Vec<_> = others.map(|(_, node)| node.peer_address()).collect();
        let mut all = vec![match seeds.is_empty() {
            true => "--cluster-allow-solo".to_owned(),
            false => format!("--cluster-seeds={}", seeds.join(",")),
        }];
        all.extend(self.flags.iter().cloned().chain(flags.iter().map(|flag| (*flag).to_owned())));
        Node::new(place, self.ports, all, self.blocks.clone())
    }

    /// Starts one more node and gives its place, without waiting for it.
    pub fn spawn(&mut self, flags: &[&str]) -> usize {
        let mut node = self.prepare(self.nodes.len(), flags);
        node.spawn();
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// Starts one more node and waits until it votes.
    pub fn add(&mut self) -> usize {
        let place = self.spawn(&[]);
        self.settle();
        place
    }

    /// The nodes that have not been ended or frozen.
    pub fn running(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| node.is_running())
    }

    /// Waits until every running node sees every running node ready, voting and under one leader.
    pub fn settle(&self) {
        self.running().for_each(Node::wait_until_ready);
        let ids: Vec<Value> = self.running().map(|node| node.id().into()).collect();
        eventually("the fleet settles", || {
            let views: Vec<Value> = self.running().map(Node::members).collect();
            let is_settled = |view: &Value| {
                let members = view["members"].as_array().unwrap().iter();
                let sound = members.filter(|it| it["is_voter"] == true && it["state"] == "ready");
                sound.filter(|member| ids.contains(&member["node_id"])).count() == ids.len()
                    && ids.contains(&view["current_leader"])
                    && view["current_leader"] == views[0]["current_leader"]
            };
            views.iter().all(is_settled).then_some(())
        });
    }

    /// The place of the running node that leads in the latest term.
    pub fn leader(&self) -> usize {
        eventually("a node leads", || {
            let views = self.running().map(|node| (node.place, node.members()));
            let leaders = views.filter(|(_, view)| view["is_leader"] == true);
            leaders.max_by_key(|(_, view)| view["term"].as_u64()).map(|(place, _)| place)
        })
    }

    /// The places of a three-node fleet's leader and followers.
    pub fn roles(&self) -> (usize, usize, usize) {
        let leader = self.leader();
        (leader, (leader + 1) % 3, (leader + 2) % 3)
    }

    /// Sends a write through node `via` under a key of its own, again while a busy machine makes
    /// the fleet answer 503 or 504 or leave a running node out of the barrier.
    #[track_caller]
    pub fn write(&self, via: usize, request: Request) -> Response {
        let request = request.header("Idempotency-Key", &rand::random::<u64>().to_string());
        let ids: Vec<_> = self
            .running()
            .filter(|node| !self.blocks.separate(via, node.place))
            .map(Node::id)
            .collect();
        eventually("a write is acknowledged", || {
            let response = self[via].send(&request);
            let warnings = response.header("rift-cluster-warnings").unwrap_or_default();
            let lagging = warnings.split("unbound=").next().unwrap();
            let is_final = !matches!(response.status, 503 | 504)
                && !ids.iter().any(|id| lagging.contains(id.as_str()));
            is_final.then_some(response)
        })
    }

    /// Creates the imposter, as `http` and on a free port unless it says otherwise, and gives the port.
    #[track_caller]
    pub fn imposter(&self, imposter: Value) -> u16 {
        let mut whole = json!({ "protocol": "http", "port": free_port() });
        whole.as_object_mut().unwrap().extend(imposter.as_object().unwrap().clone());
        self.write(self.leader(), Request::post("/imposters").json(&whole)).expect(201);
        whole["port"].as_u64().unwrap() as u16
    }

    /// Holds back what `from` sends `to` until [`Self::heal`], which then delivers it, as TCP would.
    pub fn block(&self, from: usize, to: usize, traffic: Traffic) {
        assert_ne!(self.ports.peer, self.ports.advertised, "the fleet is not partitionable");
        self.blocks.add(from, to, traffic);
    }

    /// Holds each piece that `from` sends `to` for `delay`, until [`Self::heal`].
    pub fn delay(&self, from: usize, to: usize, traffic: Traffic, delay: Duration) {
        assert_ne!(self.ports.peer, self.ports.advertised, "the fleet is not partitionable");
        self.blocks.slow(from, to, traffic, delay);
    }

    /// Blocks everything between `place` and the other nodes.
    pub fn isolate(&self, place: usize) {
        for other in (0..self.nodes.len()).filter(|other| *other != place) {
            for traffic in [Traffic::Calls, Traffic::Answers] {
                self.block(place, other, traffic);
                self.block(other, place, traffic);
            }
        }
    }

    pub fn heal(&self) {
        self.blocks.clear();
    }

    /// Runs `cluster remove-node` for `id` through node `via`.
    pub fn remove_node(&self, id: &str, via: usize) -> std::process::Output {
        let via = &self[via];
        let words = ["cluster", "remove-node", id, "--via", &via.peer_address()];
        via.command().args(words).args(["--cluster-secret", SECRET]).output().unwrap()
    }
}

impl Index<usize> for Fleet {
    type Output = Node;

    fn index(&self, place: usize) -> &Node {
        &self.nodes[place]
    }
}

impl IndexMut<usize> for Fleet {
    fn index_mut(&mut self, place: usize) -> &mut Node {
        &mut self.nodes[place]
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        // The relays' threads end only once they are let through.
        self.heal();
    }
}
