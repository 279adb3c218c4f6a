//! Runs scripts on the shards, and gives them files, timers and sockets.
//!
//! A script that shares nothing runs in its shard's pool. Any other goes to its *home*: the one
//! engine in the fleet that holds what it shares. Every engine runs on a fiber, and steps aside for
//! the rest of its shard after each time slice.

mod caller;
pub mod config;
mod fiber;
mod files;
mod handles;
mod hooks;
mod host;
mod mail;
mod outbound;
mod pool;
mod profile;
mod shard;
mod worker;

pub use self::hooks::{decorate, ends_request, generate, respond, respond_rift, test, wait_ms};
pub use self::mail::ScriptHomes;
pub use self::shard::ShardScripts;
