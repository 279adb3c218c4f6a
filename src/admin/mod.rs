//! The admin API.

pub mod fleet;
pub mod flows;
