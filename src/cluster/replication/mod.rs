//! cluster/replication
