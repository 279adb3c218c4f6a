//! One member's process. It is killed when dropped, and its output shown if the test fails.

use std::cell::OnceCell;
use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use super::relay::{Blocks, Relay};
use super::{Ports, SECRET};
use crate::support::{Request, Response, eventually, fissure};

pub struct Node {
    pub place: usize,
    pub host: Ipv4Addr,
    /// Its working directory.
    pub dir: TempDir,
    /// They follow the harness's own flags and so override them. Read at each start.
    pub flags: Vec<String>,
    ports: Ports,
    blocks: Blocks,
    id: OnceCell<String>,
    child: Option<Child>,
    relay: Option<Relay>,
    is_frozen: bool,
}

impl Node {
    pub(super) fn new(place: usize, ports: Ports, flags: Vec<String>, blocks: Blocks) -> Self {
        Self {
            place,
            host: Ipv4Addr::new(127, 0, 0, place as u8 + 1),
            dir: TempDir::new().unwrap(),
            flags,
            ports,
            blocks,
            id: OnceCell::new(),
            child: None,
            relay: None,
            is_frozen: false,
        }
    }

    pub fn address(&self, port: u16) -> SocketAddr {
        (self.host, port).into()
    }

    pub fn admin_address(&self) -> SocketAddr {
        self.address(self.ports.admin)
    }

    pub fn probe_address(&self) -> SocketAddr {
        self.address(self.ports.probe)
    }

    pub fn peer_address(&self) -> String {
        self.address(self.ports.advertised).to_string()
    }

    pub fn state_dir(&self) -> PathBuf {
        self.dir.path().join("state")
    }

    /// The binary, in this node's directory and pointed at its admin port.
    pub fn command(&self) -> Command {
        let mut command = fissure(self.dir.path());
        command.args([format!("--host={}", self.host), format!("--port={}", self.ports.admin)]);
        command
    }

    /// Starts the process, for the first time or again, without waiting for it.
    pub fn spawn(&mut self) {
        assert!(self.child.is_none(), "node {} is running already", self.place);
        let Ports { probe, peer, advertised, .. } = self.ports;
        if advertised != peer {
            let (listen, target) = (self.address(advertised), self.address(peer));
            self.relay = Some(Relay::start(listen, target, self.blocks.clone()));
        }
        let log = fs::File::options().create(true).append(true).open(self.log_path()).unwrap();
        let mut command = self.command();
        command.args(["--cluster", "--shards=2", "--cluster-leave-timeout=6"]).args([
            format!("--cluster-secret={SECRET}"),
            format!("--cluster-bind={}", self.address(peer)),
            format!("--cluster-advertise={}", self.peer_address()),
            format!("--cluster-probe-bind={}", self.address(probe)),
            format!("--cluster-node-name=node-{}", self.place),
            format!("--cluster-state-dir={}", self.state_dir().display()),
        ]);
        command.args(&self.flags).stdout(log.try_clone().unwrap()).stderr(log);
        self.child = Some(command.spawn().unwrap());
    }

    pub fn wait_until_ready(&self) {
        eventually("a node is ready", || self.probe("/readyz").filter(|it| it.status == 200));
        self.id();
    }

    pub fn is_running(&self) -> bool {
        self.child.is_some() && !self.is_frozen
    }

    /// Known from when the node was first ready.
    pub fn id(&self) -> String {
        self.id.get_or_init(|| self.members()["node_id"].as_str().unwrap().to_owned()).clone()
    }

    pub fn pid(&self) -> u32 {
        self.child.as_ref().unwrap().id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.child.as_ref().unwrap()), signal).unwrap();
    }

    pub fn wait_for_exit(&mut self) -> ExitStatus {
        let child = self.child.as_mut().unwrap();
        let status = eventually("a node exits", || child.try_wait().unwrap());
        (self.child, self.relay, self.is_frozen) = (None, None, false);
        status
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.wait_for_exit();
    }

    /// SIGTERM, and the wait for a clean exit.
    pub fn stop(&mut self) {
        self.signal(Signal::TERM);
        assert!(self.wait_for_exit().success());
    }

    pub fn freeze(&mut self) {
        self.signal(Signal::STOP);
        self.is_frozen = true;
    }

    pub fn thaw(&mut self) {
        self.signal(Signal::CONT);
        self.is_frozen = false;
    }

    fn log_path(&self) -> PathBuf {
        self.dir.path().join("output.log")
    }

    /// Standard output and error of all its runs.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log_path()).unwrap_or_default()).into_owned()
    }

    pub fn probe(&self, path: &str) -> Option<Response> {
        Request::get(path).try_send(self.probe_address()).ok()
    }

    /// Sends to the admin port.
    #[track_caller]
    pub fn send(&self, request: &Request) -> Response {
        self.mock(self.ports.admin, request)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Response {
        self.send(&Request::get(path))
    }

    /// Sends to an imposter's port on this node.
    #[track_caller]
    pub fn mock(&self, port: u16, request: &Request) -> Response {
        request.try_send(self.address(port)).unwrap()
    }

    #[track_caller]
    pub fn members(&self) -> Value {
        self.get("/_fleet/members").expect(200).json()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            if let Ok(Some(status)) = child.try_wait() {
                eprintln!("node {} had ended unasked, with {status}", self.place);
            }
            let _ = child.kill();
            let _ = child.wait();
        }
        if std::thread::panicking() {
            eprintln!("--- output of node {} ---\n{}", self.place, self.output());
        }
    }
}
