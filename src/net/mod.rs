//! Sockets, timers and the protocols spoken over them.

mod buffers;
pub mod connection;
pub mod door;
mod http1;
mod http2;
pub mod listener;
mod mirror;
pub mod peer;
pub mod runtime;
mod slow_body;
mod smtp;
mod socket;
pub mod spread;
mod stream;
pub mod tcp;
pub mod tls;
pub mod upstream;

pub use socket::Socket;
pub use stream::Stream;
