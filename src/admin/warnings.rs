//! Advisory findings about an imposter. None of them blocks a write.

use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::AdminState;
use crate::engine::matching;
use crate::engine::response::{ResponseRules, Responses};
use crate::limits::{MAX_IMPOSTER_WARNINGS, MAX_STUBS_CHECKED_AT_LOAD, REMEMBERED_STUB_BYTES};
use crate::model::Settings;
use crate::model::config::{ImposterConfig, NewImposter, protocol_of};
use crate::model::json::{is_truthy, to_text, truthy};
use crate::model::schema::Vocabulary;

static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(Vocabulary::default);

/// Keys that other servers act on and this one accepts, with what to do instead.
const IGNORED_FIELDS: [(&str, &str); 4] = [
    ("/recordMatches", "`recordMatches` has no effect; start the server with --debug"),
    ("/ciphers", "`ciphers` has no effect; the cipher suites are fixed"),
    ("/_rift/metrics", "`_rift.metrics` has no effect; metrics are always kept"),
    ("/_rift/proxy", "`_rift.proxy` has no effect; set these on the proxy response"),
];

/// The stubs of the large imposter that was looked at last, already parsed and checked. Every edit
/// replies with the warnings, and should not cost a reading of all the stubs that it left alone.
#[derive(Default)]
pub(super) struct Memo(Mutex<Option<Reading>>);

/// Each stub's text, its tree, and what is said of its keys.
struct Reading {
    fields: Arc<Value>,
    texts: Vec<Arc<str>>,
    trees: Vec<Value>,
    remarks: Vec<Vec<String>>,
}

impl Memo {
    /// The entries of `_rift.warnings`.
    pub(super) fn list(&self, settings: &Settings, imposter: &ImposterConfig) -> Vec<Value> {
        let fields = &imposter.fields;
        let mut known = HashMap::default();
        if let Some(last) = self.0.lock().take_if(|last| Arc::ptr_eq(&last.fields, fields)) {
            known.extend(last.texts.into_iter().zip(last.trees.into_iter().zip(last.remarks)));
        }
        let rules = ResponseRules::compile(fields, protocol_of(fields), settings).ok();
        let read = |text: &Arc<str>| {
            known.remove(text).unwrap_or_else(|| {
                let mut alone = Value::from_iter([("stubs", vec![parse(text)])]);
                let mut remarks = ignored_in_stub(&alone["stubs"][0], rules.as_ref());
                let unknown = unknown_keys(&alone);
                remarks.extend(unknown.map(|remark| remark.replacen("stubs[0].", "", 1)));
                (alone["stubs"][0].take(), remarks)
            })
        };
        let texts: Vec<_> = imposter.stubs.iter().map(|stub| stub.json.clone()).collect();
        let (trees, remarks): (Vec<_>, Vec<_>) = texts.iter().map(read).unzip();

        let mut found = findings(fields, rules.as_ref(), &trees, &remarks);
        found.extend(unknown_keys(fields).map(|remark| ignored(&remark, None)));
        if found.len() > MAX_IMPOSTER_WARNINGS {
            found.truncate(MAX_IMPOSTER_WARNINGS);
            let message = format!("only the first {MAX_IMPOSTER_WARNINGS} findings are listed");
            found.push(json!({ "warningType": "truncated", "message": message }));
        }
        if REMEMBERED_STUB_BYTES.contains(&texts.iter().map(|text| text.len()).sum()) {
            let reading = Reading { fields: fields.clone(), texts, trees, remarks };
            let _displaced = self.0.lock().replace(reading);
        }
        found
    }
}

/// Logs the findings about imposters that a config file has just brought, whose views may not show
/// them. It is off the path of starting, as it reads every stub again.
pub(super) fn log_for(admin: &AdminState, ports: impl Iterator<Item = u16>) {
    let (view, settings) = (admin.control.view(), admin.settings.clone());
    let imposters: Vec<_> =
        ports.filter_map(|port| view.config.imposters.get(&port).cloned()).collect();
    tokio::task::spawn_blocking(move || {
        for imposter in imposters.iter().filter(|it| it.stubs.len() <= MAX_STUBS_CHECKED_AT_LOAD) {
            // A catch-all is a mistake only when stubs follow it, which has a finding of its own.
            for finding in Memo::default()
                .list(&settings, imposter)
                .iter()
                .filter(|it| it["warningType"] != "catch_all")
            {
                let stub = finding
                    .get("stubIndex")
                    .map(|index| format!(", stub {index}"))
                    .unwrap_or_default();
                tracing::warn!(
                    "imposter {}{stub}: {}",
                    imposter.port,
                    to_text(&finding["message"])
                );
            }
        }
    });
}

/// Every finding but unknown keys.
pub(super) fn of_new(settings: &Settings, imposter: &NewImposter) -> Vec<Value> {
    let fields = &imposter.fields;
    let rules = ResponseRules::compile(fields, protocol_of(fields), settings).ok();
    let trees: Vec<_> = imposter.stubs.iter().map(|stub| parse(&stub.json)).collect();
    let remarks: Vec<_> = trees.iter().map(|stub| ignored_in_stub(stub, rules.as_ref())).collect();
    findings(fields, rules.as_ref(), &trees, &remarks)
}

fn parse(stub: &str) -> Value {
    serde_json::from_str(stub).unwrap_or_default()
}

fn findings(
    fields: &Value,
    rules: Option<&ResponseRules>,
    stubs: &[Value],
    remarks: &[Vec<String>],
) -> Vec<Value> {
    let is_set = |pointer| fields.pointer(pointer).is_some_and(is_truthy);
    let set = IGNORED_FIELDS.iter().filter(|(pointer, _)| is_set(pointer));
    let mut found: Vec<Value> = set.map(|(_, message)| ignored(message, None)).collect();
    if let Some(refusal) = truthy(&fields["capacity"], "refusal") {
        let remarks = ignored_in_stub(&json!({ "responses": [refusal] }), rules);
        let placed = |remark: &String| remark.replacen("responses[0]", "capacity.refusal", 1);
        found.extend(remarks.iter().map(|remark| ignored(&placed(remark), None)));
    }
    found.extend(matching::warnings(stubs));
    for (index, remarks) in remarks.iter().enumerate() {
        found.extend(remarks.iter().map(|remark| ignored(remark, Some(index))));
    }
    found
}

fn unknown_keys(imposter: &Value) -> impl Iterator<Item = String> + use<> {
    VOCABULARY.unknown_keys(imposter).into_iter().map(|problem| problem.to_string())
}

fn ignored_in_stub(stub: &Value, rules: Option<&ResponseRules>) -> Vec<String> {
    let mut responses = stub["responses"].as_array().into_iter().flatten();
    // A response of one key has none to ignore, which spares compiling most stubs again.
    let is_bare = |keys: &serde_json::Map<_, _>| keys.len() == 1 && !keys.contains_key("fault");
    if responses.clone().all(|response| response.as_object().is_some_and(is_bare)) {
        return Vec::new();
    }
    let compiled = rules.and_then(|rules| Responses::compile(stub, rules).ok());
    let mut remarks = compiled.map(|compiled| compiled.warnings().to_vec()).unwrap_or_default();
    if responses.any(|response| truthy(response, "_behaviors").is_some()) {
        remarks.push("`_behaviors` has no effect beside `behaviors`; move them there".into());
    }
    remarks
}

fn ignored(message: &str, stub: Option<usize>) -> Value {
    let mut warning = json!({ "warningType": "config_key_ignored", "message": message });
    if let Some(index) = stub {
        warning["stubIndex"] = index.into();
    }
    warning
}
