//! engine/matching
