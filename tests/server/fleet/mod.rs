//! The replicated control plane, with real processes.

pub mod harness;
