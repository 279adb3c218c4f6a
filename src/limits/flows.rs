//! Bounds: flows.
