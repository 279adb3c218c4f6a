//! Runs scripts on the shards, and gives them files, timers and sockets.

pub mod config;
