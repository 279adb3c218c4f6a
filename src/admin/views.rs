//! Imposters as the API shows them.
//!
//! Stubs and recorded requests are JSON text already, so a view is spliced from compact pieces and
//! indented once. Mountebank's clients compare views whole, so Rift's keys appear only on an
//! imposter that uses something of Rift's.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::journal::Activity;
use super::{AdminRequest, AdminState};
use crate::cluster::config::without_responses;
use crate::model::config::{ImposterConfig, StubConfig};
use crate::model::flow::FlowSettings;
use crate::model::json::{is_truthy, truthy};
use crate::model::normalize::RIFT_FIELDS;
use crate::model::{Dialect, Protocol};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    List,
    Full,
    /// Only what can be posted again.
    Replayable,
}

pub(super) struct Viewer {
    pub(super) form: Form,
    remove_proxies: bool,
    /// As the start of a JSON string: with the opening quote, and without the closing one.
    imposters_url: String,
    admin: AdminState,
}

impl Viewer {
    pub(super) fn new(request: &AdminRequest, form: Form) -> Self {
        let mut imposters_url = json!(request.base_url() + "/imposters/").to_string();
        imposters_url.pop();
        Self { form, remove_proxies: false, imposters_url, admin: request.admin.clone() }
    }

    /// The view that `replayable` and `removeProxies` ask for, and `usual` without them.
    pub(super) fn asked(request: &AdminRequest, usual: Form) -> Self {
        let remove_proxies = request.flag("removeProxies") == Some(true);
        let form = match (request.flag("replayable"), usual) {
            (Some(true), _) | (None, Form::Replayable) => Form::Replayable,
            (_, Form::List) if !remove_proxies => Form::List,
            _ => Form::Full,
        };
        Self { remove_proxies, ..Self::new(request, form) }
    }

    /// Appends the imposter as compact JSON.
    pub(super) fn imposter(&self, out: &mut String, imposter: &ImposterConfig, seen: &Activity) {
        let shows_rift = self.admin.settings.dialect == Dialect::RIFT || uses_rift(imposter);
        open_object(out, &Value::from(self.head(imposter, seen.count, shows_rift)).to_string());
        if self.form == Form::Full {
            out.push_str("\"requests\":");
            push_array(out, &seen.requests, |out, request| out.push_str(request.get()));
            out.push(',');
        }
        if self.form != Form::List {
            out.push_str("\"stubs\":");
            self.stubs(out, imposter, seen);
            out.push(',');
        }
        if self.form == Form::Replayable {
            out.pop();
        } else {
            let own = format!("{}{}", self.imposters_url, imposter.port);
            out.extend([r#""_links":{"self":{"href":"#, &own, r#""},"stubs":{"href":"#]);
            out.extend([&own, r#"/stubs"}}"#]);
        }
        if let Some(block) = shows_rift.then(|| self.rift_block(imposter)).flatten() {
            out.extend([",\"_rift\":", &block.to_string()]);
        }
        out.push('}');
    }

    fn head(&self, imposter: &ImposterConfig, count: u64, shows_rift: bool) -> Map<String, Value> {
        let fields = &*imposter.fields;
        let given = |key: &'static str| (key, truthy(fields, key).cloned());
        let flag = |key: &'static str| (key, Some(is_truthy(&fields[key]).into()));
        let mut members = vec![given("protocol"), ("port", Some(imposter.port.into()))];
        if self.form == Form::Replayable {
            members.push(given("host"));
        }
        members.extend([given("name"), given("defaultResponse")]);
        if self.form != Form::Replayable {
            members.push(("numberOfRequests", Some(count.into())));
        }
        if self.form != Form::List || shows_rift {
            members.push(flag("recordRequests"));
        }
        match imposter.protocol() {
            _ if self.form == Form::List => {}
            Protocol::Tcp { binary } => {
                members.push(("mode", Some(if binary { "binary" } else { "text" }.into())));
            }
            Protocol::Https => members.extend([
                given("key"),
                given("cert"),
                // Without it an encrypted key could not be posted again.
                ("passphrase", given("passphrase").1.filter(|_| self.form == Form::Replayable)),
                flag("mutualAuth"),
                flag("rejectUnauthorized"),
                ("ca", Some(fields["ca"].clone())),
                ("ciphers", fields["ciphers"].as_str().map(|list| list.to_uppercase().into())),
            ]),
            Protocol::Http | Protocol::Smtp => {}
        }
        members.extend([given("endOfRequestResolver"), given("allowCORS")]);
        if !imposter.enabled || (shows_rift && self.form != Form::Replayable) {
            members.push(("enabled", Some(imposter.enabled.into())));
        }
        if self.form != Form::List {
            members.extend(RIFT_FIELDS.into_iter().filter(|key| *key != "_rift").map(given));
        } else if shows_rift {
            members.push(("stubCount", Some(imposter.stubs.len().into())));
        }
        members.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
    }

    pub(super) fn stubs(&self, out: &mut String, imposter: &ImposterConfig, seen: &Activity) {
        let shown = imposter.stubs.iter().enumerate().filter_map(|(index, stub)| {
            let is_proxy = |response: &Value| response.get("proxy").is_some();
            let text = match self.remove_proxies {
                true => without_responses(&stub.json, "\"proxy\"", is_proxy)?,
                false => stub.json.clone(),
            };
            Some((index, stub.key, text))
        });
        push_array(out, shown, |out, (index, key, text)| match self.form {
            Form::Replayable => push_without_timings(out, &text),
            Form::List | Form::Full => {
                open_object(out, &text);
                if let Some(matches) = seen.matches.get(&key) {
                    out.push_str("\"matches\":");
                    push_array(out, matches, |out, found| out.push_str(found.get()));
                    out.push(',');
                }
                self.close_with_stub_link(out, imposter.port, index);
            }
        });
    }

    pub(super) fn stub(&self, out: &mut String, imposter: &ImposterConfig, index: usize) {
        open_object(out, &imposter.stubs[index].json);
        self.close_with_stub_link(out, imposter.port, index);
    }

    fn close_with_stub_link(&self, out: &mut String, port: u16, index: usize) {
        let (mut port_text, mut index_text) = (itoa::Buffer::new(), itoa::Buffer::new());
        out.extend([r#""_links":{"self":{"href":"#, &self.imposters_url, port_text.format(port)]);
        out.extend(["/stubs/", index_text.format(index), r#""}}}"#]);
    }

    fn rift_block(&self, imposter: &ImposterConfig) -> Option<Value> {
        let fields = &*imposter.fields;
        match self.form {
            Form::List => return None,
            Form::Replayable => return truthy(fields, "_rift").cloned(),
            Form::Full => {}
        }
        let mut block = Map::new();
        let warnings = self.admin.warnings.list(&self.admin.settings, imposter);
        if !warnings.is_empty() {
            block.insert("warnings".into(), warnings.into());
        }
        let flow_state = fields["_rift"]["flowState"].as_object();
        if let Some(flow_state) = flow_state {
            // `redis` has no effect, and its URL may hold a password.
            let mut shown = flow_state.clone();
            shown.shift_remove("redis");
            block.insert("flowState".into(), shown.into());
        }
        if flow_state.is_some() || self.admin.settings.cluster.is_some() {
            block.insert("flowStateResolved".into(), FlowSettings::resolved(fields));
        }
        (!block.is_empty()).then(|| block.into())
    }
}

/// About how much JSON a view of the imposter holds.
pub(super) fn weight(imposter: &ImposterConfig, seen: &Activity) -> usize {
    let recorded = seen.requests.iter().chain(seen.matches.values().flatten());
    let stubs = imposter.stubs.iter().map(|stub| stub.json.len());
    stubs.chain(recorded.map(|entry| entry.get().len())).sum()
}

/// The stubs of one space, in order.
pub fn space_stubs(imposter: &ImposterConfig, space: &str) -> Value {
    let in_space = |stub: &&StubConfig| stub.space.as_deref() == Some(space);
    let parse = |stub: &StubConfig| serde_json::from_str::<Value>(&stub.json).unwrap_or_default();
    imposter.stubs.iter().filter(in_space).map(parse).collect()
}

fn uses_rift(imposter: &ImposterConfig) -> bool {
    let mut ids = HashSet::new();
    let mut repeats_id = |stub: &StubConfig| stub.id.clone().is_some_and(|id| !ids.insert(id));
    !imposter.enabled
        || RIFT_FIELDS.iter().any(|key| imposter.fields.get(key).is_some())
        || imposter.stubs.iter().any(|stub| stub.uses_rift || repeats_id(stub))
}

/// Appends a compact object, left open for more members.
fn open_object(out: &mut String, object: &str) {
    out.push_str(&object[..object.len() - 1]);
    if object != "{}" {
        out.push(',');
    }
}

pub(super) fn push_array<T>(
    out: &mut String,
    items: impl IntoIterator<Item = T>,
    mut push: impl FnMut(&mut String, T),
) {
    out.push('[');
    for (position, item) in items.into_iter().enumerate() {
        if position > 0 {
            out.push(',');
        }
        push(out, item);
    }
    out.push(']');
}

fn push_without_timings(out: &mut String, stub: &str) {
    if !stub.contains("\"_proxyResponseTime\"") {
        return out.push_str(stub);
    }
    let mut stub: Value = serde_json::from_str(stub).unwrap_or_default();
    let responses = stub.get_mut("responses").and_then(Value::as_array_mut).into_iter().flatten();
    for is in responses.filter_map(|response| response.get_mut("is")?.as_object_mut()) {
        is.shift_remove("_proxyResponseTime");
    }
    out.push_str(&stub.to_string());
}
