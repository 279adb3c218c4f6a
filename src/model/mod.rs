//! The types that every layer shares.

pub mod cluster_settings;
pub mod config;
mod dialect;
mod fields;
pub mod flow;
pub mod headers;
pub mod json;
pub mod normalize;
mod problem;
mod protocol;
mod reply;
mod request;
pub mod route;
pub mod schema;
pub mod settings;
pub mod size;

pub use dialect::Dialect;
pub use fields::Fields;
pub use headers::{Header, Headers};
pub use problem::{Problem, ProblemKind};
pub use protocol::Protocol;
pub use reply::{ConnectionFault, HttpResponse, Mirror, Pacing, Piece, Reply};
pub use request::{HttpRequest, Request, request_from, to_object};
pub use settings::Settings;
