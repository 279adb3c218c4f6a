//! The answer to a request that could not be served.

use crate::model::{Dialect, HttpResponse, Problem, ProblemKind, Protocol, Reply};

/// A problem met while serving, and the header that says in which step.
#[derive(Clone, Debug)]
pub struct Failure {
    pub problem: Problem,
    pub marker: Option<&'static str>,
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        let marker = match problem.kind {
            ProblemKind::InvalidProxy | ProblemKind::UpstreamFailure => Some("x-rift-proxy-error"),
            ProblemKind::ScriptError | ProblemKind::ScriptTimeout => Some("x-rift-script-error"),
            _ => None,
        };
        Self { problem, marker }
    }
}

impl Failure {
    pub fn marked(problem: Problem, marker: &'static str) -> Self {
        Self { problem, marker: Some(marker) }
    }

    /// Every marker header that reports this failure.
    pub fn markers(&self) -> impl Iterator<Item = &'static str> + use<> {
        let timeout = is_script_timeout(&self.problem).then_some("x-rift-script-timeout");
        self.marker.into_iter().chain(timeout)
    }

    pub fn reply(&self, protocol: Protocol, dialect: Dialect) -> Reply {
        let problem = &self.problem;
        if !protocol.is_http() {
            return Reply::Data(problem.to_json(dialect).to_string().into());
        }
        // Rift marks whatever the imposter itself answers, which leaves out the two 503s.
        let is_imposter = dialect.markers && problem.status() != 503;
        let markers = is_imposter.then_some("x-rift-imposter").into_iter().chain(self.markers());
        let response = HttpResponse::problem(problem.serving_status(), problem, dialect);
        Reply::Http(markers.fold(response, |response, name| response.with_header(name, "true")))
    }
}

fn is_script_timeout(problem: &Problem) -> bool {
    matches!(
        problem.kind,
        ProblemKind::ScriptTimeout
            | ProblemKind::InjectionTimeout
            | ProblemKind::PredicateInjectionTimeout
    )
}
