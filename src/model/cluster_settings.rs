//! What an operator chooses about a node's place in a fleet.

#[derive(Clone)]
pub struct ClusterSettings {}
