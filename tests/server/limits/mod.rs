//! Bounds: what happens just past each, and what a job costs as it grows.

mod beyond;
mod configs;
mod connections;
mod fleet;
mod growth;
mod queues;
mod requests;
mod scripts;

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::{Value, json};

use crate::support::{Response, Server};

/// Address space that a server may make writable. Past it an allocation ends the process.
const MEMORY_CAP_BYTES: u64 = 4 << 30;

/// A server under the memory cap, which reloads the file `mocks`.
fn capped(flags: &[&str]) -> Server {
    let flags = [&["--allowInjection", "--configfile", "mocks"], flags].concat();
    let server = Server::with_files(&flags, &[("mocks", "[]")]);
    restrict(&server, Resource::Data, MEMORY_CAP_BYTES);
    server
}

fn restrict(server: &Server, resource: Resource, most: u64) {
    let limit = Rlimit { current: Some(most), maximum: Some(most) };
    prlimit(Pid::from_raw(server.pid() as i32), resource, limit).unwrap();
}

/// Whether to run the cases that take gigabytes or minutes, and the full sizes of the others.
fn is_full_run() -> bool {
    std::env::var_os("FULL_LIMITS").is_some()
}

/// An imposter that answers `hit` where the predicate holds.
fn testing(server: &Server, predicate: Value) -> u16 {
    let stub = json!({"predicates": [predicate], "responses": [{"is": {"body": "hit"}}]});
    server.imposter(json!({"stubs": [stub]}))
}

fn selecting(language: &str, selector: &str) -> Value {
    json!({"exists": {"body": true}, language: {"selector": selector}})
}

fn nested(open: &str, inner: &str, close: &str, depth: usize) -> String {
    [&open.repeat(depth), inner, &close.repeat(depth)].concat()
}

fn nested_json(depth: usize) -> Value {
    (0..depth).fold(json!(1), |inner, _| json!([inner]))
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    let mut packer = flate2::read::GzEncoder::new(bytes, flate2::Compression::fast());
    std::io::copy(&mut packer, &mut packed).unwrap();
    packed
}

#[track_caller]
fn assert_refused(response: Response, status: u16, cause: impl ToString) {
    let (text, cause) = (response.text(), cause.to_string());
    let start = &text[..text.floor_char_boundary(400)];
    assert!(
        response.status == status && text.contains(&cause),
        "expected {status} with `{cause}`, and got {}: {start}",
        response.status
    );
}
