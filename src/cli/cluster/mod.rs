//! cli/cluster
