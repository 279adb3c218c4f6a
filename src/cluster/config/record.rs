//! Places what proxies recorded among an imposter's stubs.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::{Change, Placement, Recording};
use crate::engine::recording::grow;
use crate::model::config::StubConfig;

impl Change {
    pub(super) fn record(&mut self, port: u16, created: u64, recordings: &[Recording]) {
        let current = self.state.imposters.get(&port);
        let Some(imposter) = current.filter(|imposter| imposter.created == created).cloned() else {
            return;
        };
        let mut stubs = imposter.stubs.clone();
        // By stub key, so that a batch rewrites the text of each stub once.
        let mut appended: BTreeMap<u64, Vec<Value>> = BTreeMap::new();
        for Recording { proxy_key, placement, stub } in recordings {
            let Some(proxy) = stubs.iter().position(|stub| stub.key == *proxy_key) else {
                continue;
            };
            if let Placement::Once { signature } = *placement {
                let recorded_for = Some(signature);
                if !stubs.iter().any(|stub| stub.recorded_for == recorded_for) {
                    stubs.insert(proxy, StubConfig { recorded_for, ..self.store(stub) });
                }
                continue;
            }
            let group = stubs[proxy + 1..].iter().find(|later| {
                later.predicates_digest == stub.predicates_digest && later.space == stub.space
            });
            match group {
                Some(group) => appended.entry(group.key).or_default().extend(responses(&stub.json)),
                None => stubs.push(self.store(stub)),
            }
        }
        for stub in &mut stubs {
            if let Some(more) = appended.remove(&stub.key) {
                stub.json = grow(&stub.json, more).into();
                stub.written_at = self.unix_seconds();
            }
        }
        self.put_stubs(&imposter, stubs);
    }
}

fn responses(stub: &str) -> Vec<Value> {
    let mut stub: Value = serde_json::from_str(stub).unwrap_or_default();
    stub.get_mut("responses").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default()
}

/// The new text of the stub, and how many responses it has.
fn edit_responses(stub: &str, edit: impl FnOnce(&mut Vec<Value>)) -> (Arc<str>, usize) {
    let mut stub: Value = serde_json::from_str(stub).unwrap_or_default();
    let responses = stub.get_mut("responses").and_then(Value::as_array_mut);
    let count = responses.map_or(0, |responses| {
        edit(responses);
        responses.len()
    });
    (stub.to_string().into(), count)
}

/// A stub's text without the `unwanted` responses, or nothing if none is left. Every unwanted
/// response contains the text `sign`, which spares parsing the stubs that have none.
pub fn without_responses(
    stub: &Arc<str>,
    sign: &str,
    unwanted: fn(&Value) -> bool,
) -> Option<Arc<str>> {
    if !stub.contains(sign) {
        return Some(stub.clone());
    }
    let (text, left) = edit_responses(stub, |responses| responses.retain(|it| !unwanted(it)));
    (left > 0).then_some(text)
}
