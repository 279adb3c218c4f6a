//! actors/proxy
