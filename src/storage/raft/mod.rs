//! storage/raft
