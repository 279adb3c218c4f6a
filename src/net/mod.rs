//! Sockets, timers and the protocols spoken over them.

pub mod listener;
pub mod peer;
pub mod runtime;
mod socket;
pub mod upstream;

pub use socket::Socket;
