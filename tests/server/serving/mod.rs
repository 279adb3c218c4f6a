//! Connections, protocols and doors.

mod capacity;
mod doors;
mod http1;
mod http2;
mod mail;
mod raw_tcp;
mod runtime;
mod shards;
mod tls;
