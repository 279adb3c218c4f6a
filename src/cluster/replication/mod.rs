//! The rules of the replicated log: what is in it, who is a member, and when a write is done.

pub mod roster;
pub mod wire;

pub use roster::{Member, NodeId, Roster};
