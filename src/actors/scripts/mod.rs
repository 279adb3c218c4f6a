//! actors/scripts
