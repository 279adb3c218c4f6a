//! The `match` clauses that choose among recorded requests.

use serde::{Deserialize, Serialize};

use crate::engine::Imposter;
use crate::model::{Problem, Request};

/// Every clause must hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Filter(Vec<Clause>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Clause {
    Method(String),
    Path(String),
    Header { name: String, value: String },
    Flow(String),
}

impl Filter {
    pub fn parse(clauses: impl Iterator<Item = String>) -> Result<Self, Problem> {
        let parse = |text: String| {
            Clause::parse(&text).ok_or_else(|| {
                Problem::bad_data(format!(
                    "cannot match on `{text}`; write method=M, path=P, header:NAME=VALUE or \
                     flow_id=ID"
                ))
            })
        };
        clauses.map(parse).collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn of_flow(flow: &str) -> Self {
        Self(vec![Clause::Flow(flow.to_owned())])
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn accepts(&self, imposter: &Imposter, request: &Request<'_>) -> bool {
        self.0.iter().all(|clause| match (clause, request.http()) {
            (Clause::Flow(id), _) => imposter.flow.flow_id(request, &imposter.port_text) == *id,
            (_, None) => false,
            (Clause::Method(method), Some(http)) => http.method == *method,
            (Clause::Path(path), Some(http)) => http.path() == *path,
            (Clause::Header { name, value }, Some(http)) => {
                http.headers().get_all(name).any(|sent| sent == value.as_bytes())
            }
        })
    }
}

impl Clause {
    fn parse(text: &str) -> Option<Self> {
        let (field, value) = text.split_once('=')?;
        let value = value.to_owned();
        Some(match field {
            "method" => Self::Method(value),
            "path" => Self::Path(value),
            "flow_id" => Self::Flow(value),
            _ => {
                let name = field.strip_prefix("header:").filter(|name| !name.is_empty())?;
                Self::Header { name: name.to_owned(), value }
            }
        })
    }
}
