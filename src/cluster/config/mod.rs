//! cluster/config
