//! Statistics, metrics and the event stream.

mod events;
mod metrics;
mod stats;
