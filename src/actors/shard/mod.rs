//! actors/shard
