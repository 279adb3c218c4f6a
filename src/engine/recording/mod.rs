//! Proxy responses: where they forward to, and the stubs that they record.

mod endpoint;

pub use self::endpoint::{Endpoint, TlsTerms, basic_credentials};
