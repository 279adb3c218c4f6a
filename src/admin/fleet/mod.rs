//! What operators and balancers ask about the fleet.

mod probes;

pub use self::probes::serve_probes;
