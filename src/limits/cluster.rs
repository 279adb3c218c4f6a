//! Bounds: cluster.
