//! A TCP relay in front of a peer port, which makes partitions without root. It tells members
//! apart by their source addresses.

use std::collections::{HashMap, HashSet};
use std::io::{Read, Write};
use std::net::{IpAddr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use socket2::SockRef;

/// What one member sends another: on the connections that it dialled, or on those it accepted.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Traffic {
    Calls,
    Answers,
}

type Flow = (usize, usize, Traffic);

#[derive(Default)]
struct Obstacles {
    blocked: HashSet<Flow>,
    delays: HashMap<Flow, Duration>,
}

#[derive(Clone, Default)]
pub(super) struct Blocks(Arc<(Mutex<Obstacles>, Condvar)>);

impl Blocks {
    pub fn add(&self, from: usize, to: usize, traffic: Traffic) {
        self.0.0.lock().blocked.insert((from, to, traffic));
    }

    pub fn slow(&self, from: usize, to: usize, traffic: Traffic, delay: Duration) {
        self.0.0.lock().delays.insert((from, to, traffic), delay);
    }

    pub fn clear(&self) {
        *self.0.0.lock() = Obstacles::default();
        self.0.1.notify_all();
    }

    pub fn separate(&self, one: usize, other: usize) -> bool {
        let between = |(from, to, _): &Flow| [(one, other), (other, one)].contains(&(*from, *to));
        self.0.0.lock().blocked.iter().any(between)
    }

    fn wait_until_open(&self, flow: Flow) {
        let mut obstacles = self.0.0.lock();
        self.0.1.wait_while(&mut obstacles, |obstacles| obstacles.blocked.contains(&flow));
        if let Some(&delay) = obstacles.delays.get(&flow) {
            self.0.1.wait_for(&mut obstacles, delay);
        }
    }
}

/// Stops listening when dropped, so that a dead member's address refuses connections.
pub(super) struct Relay {
    listener: TcpListener,
    accepting: Option<JoinHandle<()>>,
}

impl Relay {
    pub fn start(listen: SocketAddr, target: SocketAddr, blocks: Blocks) -> Self {
        let listener = TcpListener::bind(listen).unwrap();
        let accepted = listener.try_clone().unwrap();
        let accepting = thread::spawn(move || {
            while let Ok((dialler, source)) = accepted.accept() {
                let Ok(member) = TcpStream::connect(target) else { continue };
                let (from, to) = (place(source), place(target));
                pump(&dialler, &member, (from, to, Traffic::Calls), blocks.clone());
                pump(&member, &dialler, (to, from, Traffic::Answers), blocks.clone());
            }
        });
        Self { listener, accepting: Some(accepting) }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        let _ = SockRef::from(&self.listener).shutdown(Shutdown::Both);
        self.accepting.take().map(JoinHandle::join);
    }
}

fn place(address: SocketAddr) -> usize {
    let IpAddr::V4(host) = address.ip() else { unreachable!("members are on 127.0.0.x") };
    usize::from(host.octets()[3]) - 1
}

fn pump(source: &TcpStream, sink: &TcpStream, flow: Flow, blocks: Blocks) {
    let (mut source, mut sink) = (source.try_clone().unwrap(), sink.try_clone().unwrap());
    let _ = sink.set_nodelay(true);
    thread::spawn(move || {
        let mut buffer = [0; 16 << 10];
        loop {
            let count = source.read(&mut buffer).unwrap_or(0);
            blocks.wait_until_open(flow);
            if count == 0 || sink.write_all(&buffer[..count]).is_err() {
                let _ = sink.shutdown(Shutdown::Both);
                return;
            }
        }
    });
}
