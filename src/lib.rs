//! A mock server for load tests that runs Mountebank and Rift configurations.

// The layers, from the top down. Each imports only those below it. They are public for the
// binary, the benchmarks and the fuzz targets, and are not part of the library's interface.
#[doc(hidden)]
pub mod cli;

#[doc(hidden)]
pub mod node;

#[doc(hidden)]
pub mod admin;

#[doc(hidden)]
pub mod actors;

#[doc(hidden)]
pub mod net;

#[doc(hidden)]
pub mod storage;

#[doc(hidden)]
pub mod cluster;

#[doc(hidden)]
pub mod engine;

#[doc(hidden)]
pub mod script;

#[doc(hidden)]
pub mod select;

#[doc(hidden)]
pub mod codec;

#[doc(hidden)]
pub mod model;

#[doc(hidden)]
pub mod limits;
