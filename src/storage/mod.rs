//! What a node keeps on disk.

pub mod flows;
pub mod journal;
pub mod raft;
