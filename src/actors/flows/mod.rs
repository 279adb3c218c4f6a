//! actors/flows
