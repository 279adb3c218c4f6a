//! What operators and balancers ask about the fleet.

mod probes;
mod routes;

pub use self::probes::serve_probes;
pub(super) use self::routes::router;
