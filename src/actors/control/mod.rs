//! actors/control
