//! Bytes to messages and back.

pub mod chunked;
pub mod http1;
pub mod inflate;
pub mod pretty;
pub mod smtp;
pub mod tls;
