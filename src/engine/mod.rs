//! Compiles configuration and decides what each request gets. It performs nothing.

pub mod capacity;
mod compile;
mod imposter;
pub mod journal;
pub mod matching;
pub mod recording;
pub mod response;
pub mod routes;
pub mod search;
pub mod stats;
pub mod tls;

pub use compile::Compiler;
pub use imposter::{Catalog, CompiledStub, Imposter, Stub, Traits};
