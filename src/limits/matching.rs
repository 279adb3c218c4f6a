//! Bounds: matching.
