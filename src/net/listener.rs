//! Listening sockets: one for each shard, all on the same port.

use std::future::poll_fn;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::os::fd::AsRawFd;

use mio::net::TcpStream;
use rustix::io::Errno;
use socket2::{Domain, Type};

use super::runtime::{self, Direction, Readiness};
use crate::limits::{ACCEPT_RETRY, SOCKET_TURN};
use crate::model::{Problem, ProblemKind};

/// Listens `count` times on one port of `host`, or of every interface in both families.
pub fn bind(
    host: Option<&str>,
    port: u16,
    count: usize,
    backlog: i32,
) -> Result<Vec<TcpListener>, Problem> {
    let listen = |socket: socket2::Socket| {
        socket.set_tcp_nodelay(true)?;
        socket.listen(backlog)?;
        io::Result::Ok(TcpListener::from(socket))
    };
    let all = || {
        // The first socket binds before it offers to share, so a port that another process listens
        // on is refused even if that process shares too.
        let first = claim(host, port)?;
        first.set_reuse_port(count > 1)?;
        let first = listen(first)?;
        let address = first.local_addr()?;
        let others = (1..count).map(|_| listen(bound(address, true)?));
        std::iter::once(Ok(first)).chain(others).collect::<io::Result<_>>()
    };
    all().map_err(|error| refusal(host, port, &error))
}

/// Whether the port could be bound now.
pub fn check(host: Option<&str>, port: u16) -> Result<(), Problem> {
    claim(host, port).map(drop).map_err(|error| refusal(host, port, &error))
}

fn claim(host: Option<&str>, port: u16) -> io::Result<socket2::Socket> {
    let Some(host) = host else {
        return match bound((Ipv6Addr::UNSPECIFIED, port).into(), false) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::AFNOSUPPORT) => {
                bound((Ipv4Addr::UNSPECIFIED, port).into(), false)
            }
            dual_stack => dual_stack,
        };
    };
    let addresses = (host.trim_matches(['[', ']']), port).to_socket_addrs()?;
    // A name such as `localhost` has both kinds, and more clients try IPv4.
    let address =
        addresses.min_by_key(SocketAddr::is_ipv6).ok_or(io::ErrorKind::AddrNotAvailable)?;
    bound(address, false)
}

fn bound(address: SocketAddr, share: bool) -> io::Result<socket2::Socket> {
    let socket =
        socket2::Socket::new(Domain::for_address(address), Type::STREAM.nonblocking(), None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_reuse_port(share)?;
    socket.bind(&address.into())?;
    Ok(socket)
}

fn refusal(host: Option<&str>, port: u16, error: &io::Error) -> Problem {
    match error.kind() {
        io::ErrorKind::AddrInUse => {
            Problem::new(ProblemKind::PortInUse, format!("Port {port} is already in use"))
        }
        io::ErrorKind::PermissionDenied => Problem::new(
            ProblemKind::PortForbidden,
            format!("port {port} needs privileges; choose one above 1023"),
        ),
        _ if Errno::from_io_error(error) == Some(Errno::MFILE) => Problem::bad_data(format!(
            "cannot listen on port {port}: out of file descriptors; raise the limit with `ulimit -n`"
        )),
        _ => Problem::bad_data(format!(
            "cannot listen on {}:{port}: {error}; name an address of this machine",
            host.unwrap_or("*")
        )),
    }
}

/// One shard's share of a port.
pub struct Listener {
    socket: mio::net::TcpListener,
    readiness: Readiness,
    accepted_this_turn: u8,
}

impl Listener {
    pub fn new(socket: TcpListener) -> Self {
        let readiness = Readiness::new(socket.as_raw_fd(), true);
        Self { socket: mio::net::TcpListener::from_std(socket), readiness, accepted_this_turn: 0 }
    }

    /// The next connection. While descriptors have run out, clients wait in the backlog.
    pub async fn accept(&mut self, on_failure: impl Fn()) -> (TcpStream, SocketAddr) {
        self.accepted_this_turn = (self.accepted_this_turn + 1) % SOCKET_TURN;
        if self.accepted_this_turn == 0 {
            runtime::yield_now().await;
        }
        let mut reported = false;
        loop {
            let accept = || self.socket.accept();
            match poll_fn(|context| self.readiness.poll_io(context, Direction::Read, accept)).await
            {
                Ok(connection) => return connection,
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    on_failure();
                    if !std::mem::replace(&mut reported, true) {
                        tracing::warn!("cannot accept a connection: {error}; check `ulimit -n`");
                    }
                    runtime::sleep(ACCEPT_RETRY).await;
                }
            }
        }
    }
}
