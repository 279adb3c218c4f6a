//! What a node keeps on disk.

mod file;
pub mod flows;
pub mod hand_over;
mod header;
pub mod journal;
#[cfg(test)]
mod mishaps;
pub mod raft;
