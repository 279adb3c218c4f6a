//! Sockets, timers and the protocols spoken over them.

pub mod peer;
pub mod upstream;
