//! Regular expressions, JSONPath and XPath, with the meaning that Mountebank gives them.

pub mod case;
pub mod json;
mod jsonpath;
mod regex;
pub mod xml;
mod xml_bounds;
mod xpath;

use std::borrow::Cow;

use smallvec::SmallVec;

pub use self::jsonpath::{JsonHit, JsonHits, JsonPath};
pub use self::regex::{Groups, JsRegex, Literal, Position, Required};
pub use self::xpath::{XPath, XmlHit, XmlHits};
use crate::model::{Problem, ProblemKind};

/// What a selector found: strings bare, anything else as compact JSON.
pub type Hits<'a> = SmallVec<[Cow<'a, str>; 2]>;

pub fn into_owned<'t>(hits: Hits<'_>) -> Hits<'t> {
    hits.into_iter().map(|hit| Cow::Owned(hit.into_owned())).collect()
}

fn too_large(format: &str, excess: std::fmt::Arguments<'_>) -> Problem {
    let message = format!("the request's {format} {excess}, which is too much to select from");
    Problem::new(ProblemKind::TooLarge, message)
}

fn out_of_steps(kind: &str, pattern: &str, remedy: &str) -> Problem {
    let message = format!("the {kind} `{pattern}` takes too many steps on this request; {remedy}");
    Problem::bad_data(message)
}
