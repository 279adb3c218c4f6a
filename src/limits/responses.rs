//! Bounds: responses.
