//! The `from` and `using` of a `copy` or `lookup`: which text of the request, and what part of it.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::behaviors::Field;
use crate::engine::matching::Probe;
use crate::model::headers::header_text;
use crate::model::json::{to_text, truthy};
use crate::model::{Problem, Request};
use crate::select::json::{Kind, Tape};
use crate::select::{Hits, JsRegex, JsonHit, JsonPath, XPath, into_owned};

pub(super) struct Selector {
    /// The field's name, and the names inside it.
    names: Vec<String>,
    place: Place,
    method: Method,
}

/// Where an http request keeps the text, so that its JSON form need not be built.
#[derive(PartialEq)]
enum Place {
    Method,
    Path,
    Body,
    Query(String),
    Header(String),
    Form(String),
    Elsewhere,
}

enum Method {
    Regex(JsRegex),
    JsonPath(JsonPath),
    XPath(XPath),
}

impl Selector {
    pub(super) fn compile(written: &Field<'_>) -> Result<Self, Problem> {
        let names = names_of(&written.required("from")?)?;
        let place = match &names[..] {
            [name] if name.eq_ignore_ascii_case("method") => Place::Method,
            [name] if name.eq_ignore_ascii_case("path") => Place::Path,
            [name] if name.eq_ignore_ascii_case("body") => Place::Body,
            [field, name] if field == "query" => Place::Query(name.clone()),
            [field, name] if field == "headers" => Place::Header(name.clone()),
            [field, name] if field == "form" => Place::Form(name.clone()),
            _ => Place::Elsewhere,
        };
        Ok(Self { names, place, method: Method::compile(&written.object("using")?)? })
    }

    pub(super) fn is_regex(&self) -> bool {
        matches!(self.method, Method::Regex(_))
    }

    /// Whether its results are pieces of the body as sent, escapes and all.
    pub(super) fn cuts_raw_body(&self) -> bool {
        self.is_regex() && self.place == Place::Body
    }

    pub(super) fn select<'a>(&self, probe: &'a Probe<'_>) -> Result<Hits<'a>, Problem> {
        // The probe parses the body once for all predicates and behaviors.
        match (&self.method, &self.place) {
            (Method::XPath(path), Place::Body) => return probe.xml_hits(path),
            (Method::JsonPath(path), Place::Body) => {
                let hits = probe.json_hits(path)?;
                let may_hold_array = hits.iter().any(|hit| hit.starts_with('['));
                if !may_hold_array {
                    return Ok(hits);
                }
            }
            _ => {}
        }
        match self.text(probe.request()) {
            None => Ok(Hits::new()),
            Some(Cow::Borrowed(text)) => self.method.apply(text),
            Some(Cow::Owned(text)) => self.method.apply(&text).map(into_owned),
        }
    }

    fn text<'a>(&self, request: &'a Request<'_>) -> Option<Cow<'a, str>> {
        let request = match request {
            Request::Http(request) => request,
            Request::Fields(fields) => return self.text_in(fields.including(self.names.first()?)),
        };
        let named = |name: &str, (key, value): (Cow<'_, str>, Cow<'a, str>)| {
            key.eq_ignore_ascii_case(name).then_some(value)
        };
        match &self.place {
            Place::Method => Some(Cow::Borrowed(&request.method)),
            Place::Path => Some(request.path()),
            Place::Body => Some(request.body_text()),
            Place::Query(name) => request.query().find_map(|pair| named(name, pair)),
            Place::Header(name) => request.headers().get(name).map(header_text),
            Place::Form(name) => request.form()?.find_map(|pair| named(name, pair)),
            Place::Elsewhere => Some(self.text_in(&request.to_json())?.into_owned().into()),
        }
    }

    /// Only the last name may differ in case, and a repeated value gives its first.
    fn text_in<'a>(&self, fields: &'a Map<String, Value>) -> Option<Cow<'a, str>> {
        let (last, outer) = self.names.split_last()?;
        let members =
            outer.iter().try_fold(fields, |members, name| members.get(name)?.as_object())?;
        let (_, value) = members.iter().find(|(name, _)| name.eq_ignore_ascii_case(last))?;
        value.as_array().map_or(Some(value), |values| values.first()).map(to_text)
    }
}

fn names_of(from: &Field<'_>) -> Result<Vec<String>, Problem> {
    let (mut names, mut rest) = (Vec::new(), from.value);
    while let Value::Object(members) = rest {
        let only = members.iter().next().filter(|_| members.len() == 1);
        let (name, inner) = only.ok_or_else(|| from.refuse("must have exactly one key"))?;
        names.push(name.clone());
        rest = inner;
    }
    let last = rest.as_str().ok_or_else(|| {
        from.refuse("must be a string or an object, representing the request field to select from")
    })?;
    names.push(last.to_owned());
    Ok(names)
}

impl Method {
    fn compile(using: &Field<'_>) -> Result<Self, Problem> {
        let method = using.required("method")?;
        let selector = using.required("selector")?.text("the regex, xpath or jsonpath")?;
        let option = |name| truthy(&using.value["options"], name).is_some();
        Ok(match method.value.as_str() {
            Some("regex") => {
                Self::Regex(JsRegex::new(selector, option("ignoreCase"), option("multiline"))?)
            }
            Some("xpath") => Self::XPath(XPath::new(selector, &using.value["ns"])?),
            Some("jsonpath") => Self::JsonPath(JsonPath::new(selector)),
            _ => return Err(method.refuse("must be one of [regex, xpath, jsonpath]")),
        })
    }

    fn apply<'t>(&self, text: &'t str) -> Result<Hits<'t>, Problem> {
        match self {
            Self::Regex(regex) => {
                let groups = regex.captures(text)?.into_iter().flatten();
                Ok(groups.map(|group| group.map_or("", |range| &text[range]).into()).collect())
            }
            Self::JsonPath(path) => json_results(path, text),
            Self::XPath(path) => path.select_text(text),
        }
    }
}

/// An array of scalars reads as JavaScript prints it: its elements, joined by commas.
fn json_results<'t>(path: &JsonPath, text: &'t str) -> Result<Hits<'t>, Problem> {
    let Some(tape) = Tape::parse(text)? else { return Ok(Hits::new()) };
    let root = tape.root(text);
    let text_of = |hit: JsonHit| match hit {
        JsonHit::Value(position)
            if let list = root.at(position)
                && list.kind() == Kind::Array
                && !list.children().any(|item| item.is_container()) =>
        {
            list.children().map(|item| item.to_text()).collect::<Vec<_>>().join(",")
        }
        other => other.to_text(root).into_owned(),
    };
    Ok(path.select(root)?.into_iter().map(|hit| text_of(hit).into()).collect())
}
