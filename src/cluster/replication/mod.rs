//! The rules of the replicated log: what is in it, who is a member, and when a write is done.

pub mod barrier;
mod command;
mod ledger;
pub mod membership;
pub mod replay;
mod replica;
pub mod roster;
#[cfg(test)]
mod tests;
pub mod wire;

pub use command::{Command, Intent, Receipt, RequestKey};
pub use ledger::{is_expired, key_reused};
pub use replica::Replica;
pub use roster::{Member, NodeId, Roster};
