//! A mock server for load tests that runs Mountebank and Rift configurations.
//!
//! The library starts the same server as the `fissure` binary inside your own process, which is
//! what a Rust test usually wants:
//!
//! ```
//! use serde_json::json;
//!
//! let node = fissure::Node::local()?;
//! let port = node.add_imposter(&json!({
//!     "protocol": "http",
//!     "recordRequests": true,
//!     "stubs": [{"responses": [{"is": {"body": "in stock"}}]}],
//! }))?;
//!
//! let mut answer = ureq::get(format!("http://127.0.0.1:{port}/stock/7")).call()?;
//! assert_eq!(answer.body_mut().read_to_string()?, "in stock");
//! assert_eq!(node.count_requests(port, &json!([{"equals": {"path": "/stock/7"}}]))?, 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`bind_front_door`] adds a listener that routes by the table given to [`Node::set_routes`].

pub use actors::shard::RouteObserver;
pub use model::{Dialect, Problem, ProblemKind, Settings};
pub use node::{FrontDoor, Node, bind_front_door, bind_front_door_with_observer};

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryPage;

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
