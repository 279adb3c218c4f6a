//! Tells a user why a request did or did not match: `X-Rift-Debug`, and `matches` under `--debug`.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rand::SeedableRng;
use serde_json::{Map, Value, json};

use super::Call;
use super::dispatch::Picked;
use super::ledger::unix_micros;
use crate::actors::scripts;
use crate::engine::journal::timestamp;
use crate::engine::matching::{Probe, Verdict};
use crate::engine::response::{Draws, preview};
use crate::model::flow::FIRST_STATE;
use crate::model::{Headers, HttpResponse, Problem, Reply, Request};

const DEBUG_HEADER: &str = "x-rift-debug";

#[inline]
pub(super) fn is_asked_for(request: &Request<'_>) -> bool {
    let asked = request.http().and_then(|http| http.headers().get(DEBUG_HEADER));
    asked.is_some_and(|value| value == b"1" || value.eq_ignore_ascii_case(b"true"))
}

fn stored_stub(call: &Call, stub: usize) -> Value {
    serde_json::from_str(&call.imposter.config.stubs[stub].json).unwrap_or_default()
}

/// Tests each stub in order, and moves no cursor or scenario.
pub(super) async fn explain(call: &mut Call) -> Result<Value, Problem> {
    let imposter = call.imposter.clone();
    let flow_id = call.flow_id().into_owned();
    let gated = imposter.stubs.iter().any(|stub| stub.compiled.gate.is_some());
    let states = if gated {
        call.shard.services.flows.scenarios(&imposter, &flow_id).await?
    } else {
        Default::default()
    };
    let mut tried = Vec::new();
    let mut result = None;
    for (position, stub) in imposter.stubs.iter().enumerate() {
        let (compiled, stored) = (&stub.compiled, stored_stub(call, position));
        let state = compiled
            .gate
            .as_ref()
            .map(|gate| (gate, states.get(&gate.scenario).map_or(FIRST_STATE, String::as_str)));
        let why = if compiled.space.as_ref().is_some_and(|space| **space != flow_id) {
            Some(json!({"reason": "skippedSpace", "flowId": flow_id}))
        } else if let Some((_, state)) = state.filter(|(gate, state)| !gate.admits(state)) {
            Some(json!({"reason": "skippedScenarioState", "state": state}))
        } else {
            call.stub = Some(position);
            failed_predicate(call, position).await?
        };
        let predicates = stored.get("predicates").cloned().unwrap_or_else(|| json!([]));
        let Some(why) = why else {
            let next =
                compiled.responses.pick(stub.cursor.load(Relaxed), &mut Draws::seed_from_u64(0));
            let preview = preview(&stored["responses"][next]);
            result = Some(
                json!({"matched": true, "stubIndex": position, "stubId": stored["id"], "predicates": predicates, "responsePreview": preview, "tried": tried}),
            );
            break;
        };
        let responses = stored["responses"].as_array().map_or(0, Vec::len);
        tried.push(without_nulls(json!({"index": position, "id": stored["id"], "predicates": predicates, "responseCount": responses, "why": why})));
        if position % 256 == 255 {
            crate::net::runtime::yield_now().await;
        }
    }
    let reason = if imposter.stubs.is_empty() {
        "the imposter has no stubs"
    } else {
        "no stub matched; see `why` on each"
    };
    let result =
        result.unwrap_or_else(|| json!({"matched": false, "reason": reason, "allStubs": tried}));
    let about = json!({"port": imposter.config.port, "name": imposter.config.fields["name"], "protocol": imposter.protocol.name(), "stubCount": imposter.stubs.len()});
    let report = json!({"debug": true, "request": shown_request(&call.request), "imposter": without_nulls(about), "matchResult": without_nulls(result)});
    Ok(report)
}

pub(super) async fn answer(call: &mut Call) -> Result<Reply, Problem> {
    let headers = Headers(b"Content-Type: application/json\r\nX-Rift-Debug-Response: true\r\n");
    Ok(Reply::Http(HttpResponse::new(200, headers, format!("{:#}", explain(call).await?))))
}

async fn failed_predicate(call: &Call, stub: usize) -> Result<Option<Value>, Problem> {
    let predicates = &call.imposter.stubs[stub].compiled.predicates;
    let probe = Probe::new(&call.request);
    let mut answers = Vec::new();
    loop {
        match predicates.test(&probe, &answers)? {
            Verdict::Match => return Ok(None),
            Verdict::NeedsScript(script) => answers.push(scripts::test(call, script).await?),
            Verdict::Miss => {
                let failed = predicates.first_failed(&probe, &answers);
                return Ok(Some(json!({"reason": "failedPredicate", "predicateIndex": failed})));
            }
        }
    }
}

fn shown_request(request: &Request<'_>) -> Value {
    let Some(http) = request.http() else { return Value::Null };
    let headers = Headers(&http.headers().filtered(|header| !header.is(DEBUG_HEADER))).to_json();
    let (query, body) = (http.split_target().1, http.body_text());
    let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    without_nulls(
        json!({"method": http.method, "path": http.path(), "query": given(query), "headers": headers, "body": given(&body)}),
    )
}

fn without_nulls(mut object: Value) -> Value {
    object
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|_, value| !value.is_null()));
    object
}

pub(super) fn record_match(call: &Call, picked: Picked, reply: &Reply, taken: Duration) {
    let Picked::Stub { stub, response } = picked else { return };
    let written = stored_stub(call, stub)["responses"][response].take();
    let is_sent_as_written = written["behaviors"]
        .as_array()
        .into_iter()
        .flatten()
        .all(|behavior| behavior.get("wait").is_some());
    let resolved = written
        .get("is")
        .filter(|_| is_sent_as_written)
        .cloned()
        .unwrap_or_else(|| shown_reply(call, reply, &written));
    let record = json!({
        "timestamp": timestamp(unix_micros()),
        "request": call.request.to_json(),
        "response": resolved,
        "responseConfig": written,
        "processingTime": taken.as_millis() as u64,
    });
    call.imposter.ledger.borrow_mut().note_match(call.imposter.stubs[stub].key, record);
}

/// What was sent, without the framing that we added.
fn shown_reply(call: &Call, reply: &Reply, written: &Value) -> Value {
    let mut fields = Map::new();
    match reply {
        Reply::Http(response) => {
            let headers = response.headers().filtered(|header| !header.is("content-length"));
            if response.status() != 200 || written["is"].get("statusCode").is_some() {
                fields.insert("statusCode".into(), response.status().into());
            }
            if !headers.is_empty() {
                fields.insert("headers".into(), Headers(&headers).to_json().into());
            }
            let was_json =
                !written["is"]["body"].is_string() && response.body().starts_with(b"{\n    \"");
            let parsed = was_json.then(|| serde_json::from_slice(response.body()).ok()).flatten();
            fields.insert(
                "body".into(),
                parsed.unwrap_or_else(|| String::from_utf8_lossy(response.body()).into()),
            );
        }
        Reply::Data(data) => {
            fields.insert("data".into(), call.imposter.protocol.data_text(data).into());
        }
        Reply::Fault(_) => return written.clone(),
    }
    fields.into()
}
