//! The replicated state and the rules of the fleet, told the time and free of I/O.

pub mod config;
pub mod flows;
pub mod replication;
