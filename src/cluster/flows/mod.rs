//! Who owns each flow, and how its state survives the loss of a node.
//!
//! Flows are hashed into partitions. A [`Ring`] (one committed set of voters) gives each partition
//! an owner and two successors. Four rules make a fleet answer as one server:
//!
//! 1. Only the owner runs a step, and only while its lease lasts ([`Keeper::execute`]).
//! 2. A step is answered once everything it saw or wrote is held by one successor too.
//! 3. A node that has heard of a newer ring neither runs nor accepts steps under an older one.
//! 4. A new or restarted owner first hears from enough earlier holders to meet every answered
//!    step, and waits out the lease of any earlier owner that stays silent (`claim`).
//!
//! Nothing here does I/O or reads a clock, so a simulation drives the same code as a node does.

mod claim;
mod entry;
mod keeper;
mod key;
mod lead;
mod messages;
mod partition;
mod ring;
#[cfg(test)]
mod simulation;
mod standing;
mod steps;
mod table;
#[cfg(test)]
mod tests;

pub use keeper::{Executed, Keeper, Now, Refusal, Setup};
pub use key::{FlowKey, Home, Kind, Scope};
pub use messages::{Push, Pushes, Question, Reply, Stamp, Update};
pub use partition::Release;
pub use ring::{Holders, Ring, Rings};
pub use standing::{Farewell, Wants};
pub use steps::{
    Candidate, CursorKey, Edit, Keeping, Outcome, Step, flow_unavailable, not_a_state,
};

use super::replication::NodeId;

pub type PartitionId = u16;
