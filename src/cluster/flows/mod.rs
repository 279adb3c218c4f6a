//! cluster/flows
