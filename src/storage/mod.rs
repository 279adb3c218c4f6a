//! What a node keeps on disk.

mod file;
pub mod flows;
mod header;
pub mod journal;
#[cfg(test)]
mod mishaps;
pub mod raft;
