//! A response template, then a request's text. Whatever both hold, JSON stays JSON and no header
//! is added.
#![no_main]

use std::sync::Arc;
use std::time::SystemTime;

use fissure::engine::matching::Probe;
use fissure::engine::response::{
    Draws, ResponseRules, Responses, Scene, Source, Table, TableShelf, TableSource,
};
use fissure::model::{HttpRequest, HttpResponse, Protocol, Reply, Request, Settings};
use rand::SeedableRng;
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((template, sent)) = fissure_fuzz::first_line_and_rest(input) else { return };
    let escaped: String = sent.bytes().map(|byte| format!("%{byte:02x}")).collect();
    let mut request = HttpRequest::new("POST", format!("/orders/42?q={escaped}"));
    request.header_block = b"X-Id: 7\r\n".into();
    request.body = sent.as_bytes().into();
    let request = Request::Http(request);

    if let Some(response) = answer(json!({"body": {"text": template}}), &request) {
        let body: Value = serde_json::from_slice(response.body()).expect("JSON");
        assert!(body["text"].is_string() && body.as_object().is_some_and(|it| it.len() == 1));
    }
    let fields = json!({"headers": {"X-Echo": template}, "body": template});
    if let Some(response) = answer(fields, &request) {
        let lines = response.head().split(|&byte| matches!(byte, b'\r' | b'\n'));
        assert!(lines.filter(|line| !line.is_empty()).count() <= 3, "status, echo and length");
        if !template.contains(['$', '{']) {
            assert_eq!(response.body(), template);
        }
    }
});

struct NoTables;

impl TableShelf for NoTables {
    fn table(&self, _: &Arc<TableSource>) -> Option<&Table> {
        None
    }
}

/// `None` where the template is refused.
fn answer(fields: Value, request: &Request<'_>) -> Option<HttpResponse> {
    let using = json!({"method": "regex", "selector": "([\\s\\S]?)[\\s\\S]*"});
    let copy = json!({"copy": {"from": "body", "into": "$a", "using": using}});
    let response = json!({"is": fields, "behaviors": [copy], "_rift": {"templated": true}});
    let stub = json!({"routePattern": "/orders/:id", "responses": [response]});
    let rules = ResponseRules::compile(&json!({}), Protocol::Http, &Settings::default()).ok()?;
    let responses = Responses::compile(&stub, &rules).ok()?;
    let (response, probe) = (responses.get(0), Probe::new(request));
    let Source::Is(is) = response.source() else { unreachable!("it was written as an `is`") };
    let clock = || SystemTime::UNIX_EPOCH;
    let scene = Scene { probe: &probe, tables: &NoTables, state: &[], written_at: 0, clock };
    let outcome = response.render(is, scene, &mut Draws::seed_from_u64(0));
    match response.conclude(outcome, request).into_owned() {
        Reply::Http(response) => Some(response).filter(|it| it.status() == 200),
        other => panic!("{other:?}"),
    }
}
