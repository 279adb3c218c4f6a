//! Runs predicates over the recorded requests, each member over its own.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::local::Read;
use super::shown::{Compact, Detail, show};
use super::{Filter, Gathered, gather, mark_truncated, records};
use crate::admin::views::push_array;
use crate::admin::{AdminRequest, AdminState, Answer, off_thread, reply};
use crate::engine::Imposter;
use crate::engine::journal::Entry;
use crate::engine::matching::{Predicates, Probe, Verdict};
use crate::model::Problem;
use crate::model::config::COMPARISONS;

#[derive(Default, Deserialize, utoipa::ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Verification {
    /// All must hold.
    #[schema(value_type = Option<Vec<Object>>)]
    predicates: Option<Vec<Value>>,
    /// Look only at the requests of this flow.
    flow_id: Option<String>,
    include_requests: Option<bool>,
    /// Show the request that came nearest without matching.
    include_closest: Option<bool>,
}

/// Count the recorded requests, on every node, for which the predicates hold
#[utoipa::path(post, path = "/imposters/{port}/verify", request_body = Verification,
    responses((status = 200, description = "`matched` out of `total`")))]
pub(super) async fn verify(request: AdminRequest) -> Answer {
    let imposter = request.config()?;
    if request.body.is_empty() {
        return Err(Problem::bad_data(r#"send a body such as {"predicates": [...]}, or {}"#));
    }
    let asked: Verification = request.json_as()?;
    let wants_requests = asked.include_requests == Some(true);
    let read = Read {
        filter: asked.flow_id.as_deref().map(Filter::of_flow).unwrap_or_default(),
        detail: wants_requests.then_some(Detail::WithOutcome),
        predicates: asked.predicates.unwrap_or_default(),
        wants_closest: asked.include_closest == Some(true),
        ..Read::of(&imposter)
    };
    let Gathered { value: found, partial } = gather::read(&request.admin, read).await?;

    // A count of zero must not pass for "never called" when the evidence is missing.
    let mut report = json!({ "matched": found.matched, "total": found.total });
    if !records(&request.admin, &imposter) {
        report["warning"] = "this imposter records nothing; create it with 'recordRequests'".into();
    }
    if found.evicted > 0 {
        report["evicted"] = found.evicted.into();
        report["warning"] =
            "older requests were evicted and not checked; raise --journal-max-bytes".into();
    }
    if partial {
        report["partial"] = true.into();
    }
    let mut response = off_thread(move || {
        let mut out = report.to_string();
        out.pop();
        if let Some(Closest { request, failed, .. }) = found.closest {
            out.extend([r#","closest":{"request":"#, request.get(), r#","failedPredicates":"#]);
            out.extend([&Value::from(failed).to_string(), "}"]);
        }
        if wants_requests {
            out.push_str(",\"requests\":");
            push_array(&mut out, found.entries, |out, entry| out.push_str(entry.get()));
        }
        out.push('}');
        Ok(reply::from_compact(out.as_bytes()))
    })
    .await?;
    mark_truncated(&mut response, found.evicted > 0);
    reply::mark_partial(&mut response, partial);
    Ok(response)
}

/// The request that passed the most predicates without passing all.
#[derive(Serialize, Deserialize)]
pub(super) struct Closest {
    passed: usize,
    unix_micros: u64,
    request: Compact,
    failed: Vec<Value>,
}

impl Closest {
    /// The newest wins a tie.
    pub(super) fn rank(&self) -> (usize, u64) {
        (self.passed, self.unix_micros)
    }
}

/// Predicates being tried on one member's entries, oldest first. It blocks while a script runs.
pub(super) struct Expectation<'a> {
    admin: &'a AdminState,
    port: u16,
    written: &'a [Value],
    compiled: Vec<Predicates>,
    wants_closest: bool,
    /// The nearest miss so far, and the positions of the predicates that it failed.
    nearest: Option<(Entry<'a>, Vec<usize>)>,
}

impl<'a> Expectation<'a> {
    pub(super) fn compile(
        admin: &'a AdminState,
        imposter: &Imposter,
        written: &'a [Value],
        wants_closest: bool,
    ) -> Result<Self, Problem> {
        let allow_injection = admin.settings.allow_injection;
        let compile = |one| Predicates::compile(one, imposter.protocol, allow_injection);
        let compiled = written.chunks(1).map(compile).collect::<Result<_, _>>()?;
        Ok(Self {
            admin,
            port: imposter.config.port,
            written,
            compiled,
            wants_closest,
            nearest: None,
        })
    }

    pub(super) fn holds_for(&mut self, entry: &Entry<'a>) -> Result<bool, Problem> {
        if self.compiled.is_empty() {
            return Ok(true);
        }
        let request = entry.request();
        let probe = Probe::new(&request);
        let mut failed = Vec::new();
        for (position, predicate) in self.compiled.iter().enumerate() {
            if self.test(predicate, &probe)? {
                continue;
            } else if !self.wants_closest {
                return Ok(false);
            }
            failed.push(position);
        }
        if failed.is_empty() {
            return Ok(true);
        }
        if self.nearest.as_ref().is_none_or(|(_, nearest)| failed.len() <= nearest.len()) {
            self.nearest = Some((*entry, failed));
        }
        Ok(false)
    }

    fn test(&self, predicate: &Predicates, probe: &Probe<'_>) -> Result<bool, Problem> {
        let mut answers = Vec::new();
        loop {
            let script = match predicate.test(probe, &answers)? {
                Verdict::Match => return Ok(true),
                Verdict::Miss => return Ok(false),
                Verdict::NeedsScript(script) => script.clone(),
            };
            let request = probe.request().clone().into_owned();
            let answer = self.admin.shards.test_script(self.port, script, request);
            answers.push(tokio::runtime::Handle::current().block_on(answer)?);
        }
    }

    pub(super) fn into_closest(self) -> Option<Closest> {
        let (entry, failed) = self.nearest?;
        let seen = entry.request().to_json();
        let explain = |position: &usize| {
            let predicate = &self.written[*position];
            json!({ "predicate": predicate, "actual": actual(predicate, &seen) })
        };
        Some(Closest {
            passed: self.written.len() - failed.len(),
            unix_micros: entry.unix_micros(),
            request: show(&entry, Detail::WithOutcome),
            failed: failed.iter().map(explain).collect(),
        })
    }
}

/// The fields of the request that the predicate names; all of them unless it simply compares.
fn actual(predicate: &Value, request: &Map<String, Value>) -> Map<String, Value> {
    let selects = ["jsonpath", "xpath"].iter().any(|key| predicate.get(key).is_some());
    let named = COMPARISONS.iter().find_map(|key| predicate[key].as_object()).filter(|_| !selects);
    let mut shown = request.clone();
    if let Some(named) = named {
        shown.retain(|field, _| named.keys().any(|name| name.eq_ignore_ascii_case(field)));
    }
    shown
}
