//! Compiles configuration and decides what each request gets. It performs nothing.

pub mod journal;
pub mod matching;
pub mod recording;
pub mod response;
pub mod routes;
