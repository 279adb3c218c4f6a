//! Proxy responses: where they forward to, and the stubs that they record.

mod compile;
mod endpoint;
mod fields;
mod generators;
mod growth;
mod latencies;
mod stub;

use serde_json::{Map, Value};

pub use self::endpoint::{Endpoint, TlsTerms, basic_credentials};
pub use self::fields::http_fields;
pub use self::generators::{Generated, Generator};
pub use self::growth::{grow, growth};
use crate::model::{Dialect, Problem};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Once,
    Always,
    Transparent,
}

/// How a recording replays the time that the upstream took.
#[derive(Clone, Copy, PartialEq)]
enum Timing {
    AtOnce,
    AsMeasured,
    Distribution,
}

pub struct Proxy {
    /// The upstream's URL as written, less any credentials.
    pub address: String,
    /// An error is an address that Mountebank accepts and fails on when it is called.
    pub endpoint: Result<Endpoint, Problem>,
    /// Goes before each request's path. It has no `/` at its end.
    pub base_path: String,
    pub mode: Mode,
    pub timeout: std::time::Duration,
    /// Header lines: the URL's credentials, then `injectHeaders`.
    pub headers: Vec<u8>,
    /// Whether a tcp connection is left open after its answer.
    pub keeps_open: bool,
    pub generators: Vec<Generator>,
    /// One message for each key that was accepted but has no effect.
    pub warnings: Vec<String>,
    /// How much of `headers`, at their start, is the credentials.
    credentials_length: usize,
    timing: Timing,
    decorator: Option<String>,
    /// What confines the proxy's stub to a space or a scenario state, and so its recordings too.
    confinement: Map<String, Value>,
    dialect: Dialect,
}

impl Proxy {
    /// Whether a live answer says in a header how long the upstream took, as Rift's does.
    pub fn reports_latency(&self) -> bool {
        self.dialect.markers && self.timing == Timing::AsMeasured
    }
}

/// The members of an object, or nothing for any other value.
fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}
