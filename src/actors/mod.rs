//! The parts of a node that own state and talk over bounded channels.

pub mod control;
pub mod flows;
pub mod journal_saver;
pub mod perform;
pub mod proxy;
pub mod scripts;
pub mod shard;
