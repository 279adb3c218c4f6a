//! Starts the binary and talks to it.

mod http;
mod server;

use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::Mutex;
use std::time::{Duration, Instant};

pub use self::http::{Connection, Request, Response};
pub use self::server::{Server, fissure};

/// Long enough for a loaded machine; a passing test never waits it out.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `check` gives a value.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A port that nothing listens on and that no other test, in any process, will be given.
///
/// It lies below the ports that the kernel and the server pick by themselves. The claim is an
/// abstract socket named after it, which ends with this process.
pub fn free_port() -> u16 {
    static CLAIMS: Mutex<Vec<UnixDatagram>> = Mutex::new(Vec::new());
    let claim = |port: &u16| {
        let name = SocketAddr::from_abstract_name(format!("fissure-test-port-{port}")).unwrap();
        let claimed =
            UnixDatagram::bind_addr(&name).map(|claim| CLAIMS.lock().unwrap().push(claim));
        claimed.is_ok() && TcpListener::bind(("0.0.0.0", *port)).is_ok()
    };
    std::iter::repeat_with(|| rand::random_range(10_000..20_000))
        .take(10_000)
        .find(claim)
        .expect("a free port")
}
