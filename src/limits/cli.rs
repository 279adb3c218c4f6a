//! Bounds: cli.
