//! storage/flows
