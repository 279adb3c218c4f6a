//! The path of every config write: its idempotency key, its `If-Match`, the log, and the headers
//! that report the outcome.

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde_json::json;

use super::{AdminRequest, AdminState, reply};
use crate::actors::control::{Committed, RequestKey, Write, WriteError, Written};
use crate::cluster::config::{Applied, Op};
use crate::model::Problem;

pub(super) type WriteAnswer = Result<Response, Unfinished>;

/// The reply to a write that has no outcome to show: it was refused, or is only parked so far.
pub(super) struct Unfinished(Box<Response>);

impl Unfinished {
    pub(super) fn is_accepted(&self) -> bool {
        self.0.status() == StatusCode::ACCEPTED
    }
}

impl IntoResponse for Unfinished {
    fn into_response(self) -> Response {
        *self.0
    }
}

impl From<Problem> for Unfinished {
    fn from(problem: Problem) -> Self {
        Self(Box::new(problem.into_response()))
    }
}

impl From<WriteError> for Unfinished {
    fn from(WriteError { problem, op_id }: WriteError) -> Self {
        let mut refusal = Self::from(problem);
        if let Some(op_id) = op_id {
            reply::set_header(&mut refusal.0, "rift-cluster-op-id", op_id);
        }
        refusal
    }
}

/// What a revision is of.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Subject {
    Imposter(u16),
    Imposters,
    Routes,
    Fleet,
}

impl std::fmt::Display for Subject {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Imposter(port) => port.fmt(formatter),
            Self::Imposters => formatter.write_str("imposters"),
            Self::Routes => formatter.write_str("routes"),
            Self::Fleet => formatter.write_str("fleet"),
        }
    }
}

/// A write that the log has applied.
pub(super) struct Done {
    admin: AdminState,
    committed: Committed,
}

impl Done {
    pub(super) fn applied(&self) -> &Applied {
        &self.committed.applied
    }

    /// Adds the headers of a successful write.
    pub(super) fn stamp(&self, mut response: Response, subject: Subject) -> Response {
        let Committed { op_id, applied, warnings, .. } = &self.committed;
        reply::set_header(&mut response, "rift-cluster-op-id", op_id);
        stamp_revision(&mut response, subject, applied.revision);
        let port = match subject {
            Subject::Imposter(port) => Some(port),
            _ => None,
        };
        stamp_bind_failures(&mut response, &self.admin, port.into_iter().chain(applied.opened()));
        if let Some(warnings) = warnings.header(port) {
            reply::set_header(&mut response, "rift-cluster-warnings", warnings);
        }
        response
    }
}

pub(super) fn stamp_revision(response: &mut Response, subject: Subject, revision: u64) {
    reply::set_header(response, "rift-cluster-revision", format_args!("{subject}@{revision}"));
}

/// Names those of `ports` that this node could not bind.
pub(super) fn stamp_bind_failures(
    response: &mut Response,
    admin: &AdminState,
    ports: impl IntoIterator<Item = u16>,
) {
    let view = admin.control.view();
    let failure = |port| Some((port, view.installed.bind_failures.get(&port)?));
    let failures: std::collections::BTreeMap<_, _> =
        ports.into_iter().filter_map(failure).collect();
    let Some((_, first_reason)) = failures.first_key_value() else { return };
    let listed: Vec<_> = failures.iter().map(|(port, why)| format!("{port}={why}")).collect();
    reply::set_header(response, "rift-cluster-bind-failures", listed.join(","));
    reply::set_header(
        response,
        "rift-cluster-warnings",
        format_args!("local-engine={first_reason}"),
    );
}

impl AdminRequest {
    /// Commits the op that `prepare` validates and builds. A repeat of an earlier request gets that
    /// one's outcome, and is not prepared: it might no longer be valid.
    pub(super) async fn write(
        &self,
        prepare: impl Future<Output = Result<Op, Problem>>,
    ) -> Result<Done, Unfinished> {
        let control = &self.admin.control;
        if control.is_behind() {
            control.serves_committed().await;
        }
        let key = self.idempotency_key();
        let earlier = match &key {
            Some(key) => control.repeat(key).await,
            None => None,
        };
        let written = match earlier {
            Some(outcome) => outcome,
            None => {
                let detach = self.admin.settings.cluster.as_ref().is_some_and(|it| it.admin_async);
                control.write(Write { op: prepare.await?, key, detach }).await
            }
        };
        match written? {
            Written::Done(committed) => {
                let (method, path) = (&self.head.method, self.head.uri.path());
                tracing::info!("{method} {path} is revision {}", committed.applied.revision);
                Ok(Done { admin: self.admin.clone(), committed })
            }
            Written::Parked { op_id } => {
                let mut accepted = reply::ok(&json!({ "opId": op_id, "opIds": [op_id] }));
                reply::set_header(&mut accepted, "rift-cluster-op-id", op_id);
                Err(Unfinished(Box::new(reply::with_status(StatusCode::ACCEPTED, accepted))))
            }
        }
    }

    fn idempotency_key(&self) -> Option<RequestKey> {
        let key = self.header("idempotency-key").filter(|key| !key.is_empty())?;
        let target = self.head.uri.path_and_query().map_or("", |target| target.as_str());
        let request = [
            self.head.method.as_str().as_bytes(),
            target.as_bytes(),
            self.header("if-match").unwrap_or_default(),
            &self.body,
        ];
        Some(RequestKey::new(&String::from_utf8_lossy(key), &request))
    }

    /// The revision of `subject` that the write is conditional on.
    pub(super) fn if_match(&self, subject: Subject) -> Result<Option<u64>, Problem> {
        let mut lines = self.head.headers.get_all("if-match").iter();
        let Some(line) = lines.next() else { return Ok(None) };
        if matches!(subject, Subject::Imposters | Subject::Fleet) {
            let message = "If-Match applies to one imposter, by its port, or to the route table";
            return Err(Problem::bad_data(message));
        }
        let token = line.to_str().ok().filter(|_| lines.next().is_none());
        token.and_then(|token| parse_revision(token, subject)).map(Some).ok_or_else(|| {
            Problem::bad_data(format!(
                "If-Match must be one revision of this resource, such as {subject}@7 or just 7, as \
                 the Rift-Cluster-Revision header gave it"
            ))
        })
    }
}

fn parse_revision(token: &str, subject: Subject) -> Option<u64> {
    let token = token.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(token);
    match token.split_once('@') {
        Some((named, revision)) if named == subject.to_string() => revision.parse().ok(),
        Some(_) => None,
        None => token.parse().ok(),
    }
}
