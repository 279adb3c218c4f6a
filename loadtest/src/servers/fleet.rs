//! Three Fissure processes on 127.0.0.x, joined into a fleet.

use std::net::{Ipv4Addr, SocketAddr};

use serde_json::Value;

use super::Server;
use super::process::Process;
use super::site::Site;
use crate::Result;
use crate::traffic::Exchange;
use crate::traffic::answer::Expect;
use crate::traffic::client::Client;

const NODES: usize = 3;

pub struct Node {
    pub process: Process,
    pub admin: SocketAddr,
    pub peer: Option<SocketAddr>,
}

impl Node {
    pub fn lone(server: &Server, site: &mut Site, cores: &[usize]) -> Result<Self> {
        let admin = site.spare_address()?;
        let command = server.mock_command(site, admin, 1)?;
        let mut process = Process::spawn(command, site.directory(), cores)?;
        process.wait_for(|| Client::connect(admin))?;
        Ok(Self { process, admin, peer: None })
    }

    /// Starts the member with this number, from its state directory if it has run before, and
    /// returns once it is ready. Without a `seed` it founds the fleet.
    pub fn member(
        server: &Server,
        site: &mut Site,
        cores: &[usize],
        number: usize,
        seed: Option<SocketAddr>,
    ) -> Result<Self> {
        let secret =
            site.write("secret", format!("loadtest fleet in {}", site.directory().display()))?;
        let host = Ipv4Addr::new(127, 0, 0, 10 + number as u8);
        let mut address =
            || site.spare_address().map(|spare| SocketAddr::from((host, spare.port())));
        let (admin, peer, probe) = (address()?, address()?, address()?);
        let name = format!("node-{number}");
        let mut command = server.mock_command(site, admin, 1)?;
        command.args(["--cluster", "--cluster-bind", &peer.to_string()]);
        command.args(["--cluster-probe-bind", &probe.to_string(), "--cluster-node-name", &name]);
        command.arg("--cluster-secret-file").arg(&secret);
        command.arg("--cluster-state-dir").arg(site.directory().join(&name));
        match seed {
            None => command.arg("--cluster-allow-solo"),
            Some(seed) => command.args(["--cluster-seeds", &seed.to_string()]),
        };
        let mut process = Process::spawn(command, site.directory(), cores)?;
        let ready = Exchange::get("/readyz", Expect::status(200));
        process.wait_for(|| Client::connect(probe)?.call(&ready))?;
        Ok(Self { process, admin, peer: Some(peer) })
    }

    pub fn address(&self, port: u16) -> SocketAddr {
        (self.admin.ip(), port).into()
    }

    fn members(admin: SocketAddr) -> Result<Value> {
        let request = Exchange::get("/_fleet/members", Expect::status(200));
        Ok(serde_json::from_slice(&Client::connect(admin)?.call(&request)?)?)
    }

    pub fn leads(&self) -> Result<bool> {
        Ok(Self::members(self.admin)?["is_leader"] == true)
    }
}

/// Starts the founder on `founder_cores` and the others on `other_cores`, one shard each, and
/// returns when all are ready voters. The founder comes first, and leads.
pub fn start(
    server: &Server,
    site: &mut Site,
    founder_cores: &[usize],
    other_cores: &[usize],
) -> Result<Vec<Node>> {
    let mut nodes = vec![Node::member(server, site, founder_cores, 1, None)?];
    for number in 2..=NODES {
        nodes.push(Node::member(server, site, other_cores, number, nodes[0].peer)?);
    }
    for node in &mut nodes {
        node.process.wait_for(|| match Node::members(node.admin)?["voters"].as_array() {
            Some(voters) if voters.len() == NODES => Ok(()),
            voters => Err(format!("the voters are {voters:?}").into()),
        })?;
    }
    if !nodes[0].leads()? {
        return Err("the founder lost the lead while the fleet was forming".into());
    }
    Ok(nodes)
}
