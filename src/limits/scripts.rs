//! Bounds: scripts.
