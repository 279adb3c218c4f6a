//! An upstream that sends exactly the bytes that a test gives it.

use std::io::{self, Write};
use std::net::{Shutdown, TcpListener};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::support::{Connection, eventually};

#[derive(Clone, Debug)]
pub struct Seen {
    /// The request line and the header lines.
    pub head: Vec<String>,
    pub body: Vec<u8>,
    /// How many requests came before it, on any connection and on its own.
    pub number: usize,
    pub number_on_connection: usize,
}

pub enum Act {
    Send(Vec<u8>),
    SendAndClose(Vec<u8>),
}

pub fn ok(body: impl AsRef<[u8]>) -> Act {
    answer("200 OK", body)
}

/// `head` is the status and any header lines.
pub fn answer(head: &str, body: impl AsRef<[u8]>) -> Act {
    let head = format!("HTTP/1.1 {head}\r\nContent-Length: {}\r\n\r\n", body.as_ref().len());
    Act::Send([head.as_bytes(), body.as_ref()].concat())
}

#[derive(Default)]
struct State {
    seen: Mutex<Vec<Seen>>,
    connections: AtomicUsize,
    is_holding: AtomicBool,
}

pub struct Upstream {
    pub url: String,
    state: Arc<State>,
}

impl Upstream {
    pub fn start(act: impl Fn(&Seen) -> Act + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (state, act) = (Arc::<State>::default(), Arc::new(act));
        let shared = state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                shared.connections.fetch_add(1, SeqCst);
                let (state, act) = (shared.clone(), act.clone());
                thread::spawn(move || serve(Connection::over(stream, ""), &state, &*act));
            }
        });
        Self { url, state }
    }

    /// Answers `call 0`, `call 1` and so on.
    pub fn counting() -> Self {
        Self::start(|seen| ok(format!("call {}", seen.number)))
    }

    /// While this is on, requests are read but not answered.
    pub fn hold(&self, is_holding: bool) {
        self.state.is_holding.store(is_holding, SeqCst);
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.state.seen.lock().unwrap().clone()
    }

    pub fn wait_for_calls(&self, count: usize) {
        eventually("the upstream is called", || (self.seen().len() >= count).then_some(()));
    }

    pub fn connections(&self) -> usize {
        self.state.connections.load(SeqCst)
    }
}

impl Drop for Upstream {
    fn drop(&mut self) {
        self.hold(false);
    }
}

fn serve(mut connection: Connection, state: &State, act: &dyn Fn(&Seen) -> Act) -> io::Result<()> {
    for number_on_connection in 0.. {
        let lines = std::iter::repeat_with(|| connection.line());
        let head: Vec<_> = lines
            .take_while(|line| !matches!(line.as_deref(), Ok("")))
            .collect::<Result<_, _>>()?;
        let length = head
            .iter()
            .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let body = connection.bytes(length.unwrap_or(0))?;
        let mut all = state.seen.lock().unwrap();
        let seen = Seen { head, body, number: all.len(), number_on_connection };
        all.push(seen.clone());
        drop(all);
        eventually("the upstream may answer", || (!state.is_holding.load(SeqCst)).then_some(()));
        let stream = connection.reader.get_mut();
        match act(&seen) {
            Act::Send(bytes) => stream.write_all(&bytes)?,
            Act::SendAndClose(bytes) => {
                return stream.write_all(&bytes).and(stream.shutdown(Shutdown::Both));
            }
        }
    }
    Ok(())
}
