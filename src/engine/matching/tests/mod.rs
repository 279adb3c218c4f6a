mod generate;
mod index;
mod operators;
mod warnings;

use serde_json::Value;

use super::{Predicates, Probe, Verdict};
use crate::model::{HttpRequest, Protocol, Request};

fn compile(predicates: &[Value]) -> Predicates {
    Predicates::compile(predicates, Protocol::Http, true).unwrap()
}

fn request(method: &str, target: &str, headers: &str, body: &str) -> Request<'static> {
    let (header_block, body) = (headers.as_bytes().into(), body.as_bytes().into());
    Request::Http(
        HttpRequest { header_block, body, ..HttpRequest::new(method, target) }.into_owned(),
    )
}

fn posting(body: &str) -> Request<'static> {
    request("POST", "/", "", body)
}

fn matches(predicates: &Predicates, probe: &Probe<'_>) -> bool {
    matches!(predicates.test(probe, &[]).unwrap(), Verdict::Match)
}
