//! A predicate's parameters: how it folds case, what it leaves out, and what it selects.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::Tested;
use super::actual::{Actual, Text, Visit};
use super::probe::{Document, LazyViews, remember};
use crate::model::json::{to_text, truthy};
use crate::model::{Problem, Protocol};
use crate::select::json::{Json, Kind};
use crate::select::xml::Xml;
use crate::select::{JsRegex, JsonHit, JsonPath, XPath, XmlHit, case};

#[derive(Clone, Debug)]
pub(super) struct Lens {
    pub(super) fold_keys: bool,
    pub(super) fold_values: bool,
    /// Few predicates have these, so they are kept out of line.
    except: Option<Arc<Identified<JsRegex>>>,
    selector: Option<Arc<Identified<Selector>>>,
}

/// With a hash that is the same in every predicate that writes it alike.
#[derive(Debug)]
struct Identified<T> {
    identity: u128,
    value: T,
}

#[derive(Debug)]
enum Selector {
    Json(JsonPath),
    Xml(Box<XPath>),
}

impl Lens {
    /// `matches` ignores case with a flag on its pattern, so it folds no values.
    pub(super) fn compile(
        predicate: &Value,
        protocol: Protocol,
        is_matches: bool,
    ) -> Result<Self, Problem> {
        let bare = predicate.as_object().is_some_and(|keys| keys.len() == 1);
        let parameter = |name| if bare { None } else { truthy(predicate, name) };
        let binary = protocol == Protocol::Tcp { binary: true };
        let ignore_case = parameter("caseSensitive").is_none();
        let fold_values = ignore_case && !is_matches && !binary;
        let fold_keys = ignore_case || !is_matches && predicate["keyCaseSensitive"] == false;
        let identified = |written: &Value| {
            let folding = u64::from(fold_keys) << 1 | u64::from(fold_values);
            xxh3_128_with_seed(written.to_string().as_bytes(), folding)
        };
        let except = parameter("except").map(|pattern| {
            let value = JsRegex::new(&to_text(pattern), fold_values, false)
                .map_err(|problem| problem.within("except"))?;
            Ok::<_, Problem>(Arc::new(Identified { identity: identified(pattern), value }))
        });
        let selector =
            ["jsonpath", "xpath"].into_iter().find_map(|kind| Some((kind, parameter(kind)?)));
        let selector = selector.map(|(kind, written)| {
            if binary {
                return Err(Problem::bad_data(format!(
                    "the {kind} predicate parameter is not allowed in binary mode"
                )));
            }
            let unnamed = || {
                Problem::bad_data(format!("write `{kind}` as {{\"selector\": \"...\"}}"))
                    .within(kind)
            };
            let text = written["selector"].as_str().ok_or_else(unnamed)?;
            let (value, tag) = if kind == "jsonpath" {
                (Selector::Json(JsonPath::folding(text, fold_keys, fold_values)), 0)
            } else {
                let path = XPath::folding(text, &written["ns"], fold_values)
                    .map_err(|problem| problem.within(kind))?;
                (Selector::Xml(path.into()), 1)
            };
            Ok(Arc::new(Identified { identity: identified(written) ^ tag, value }))
        });
        Ok(Self {
            fold_keys,
            fold_values,
            except: except.transpose()?,
            selector: selector.transpose()?,
        })
    }

    /// Equal for lenses that show the same values, letter case aside.
    pub(super) fn identity(&self) -> (Option<u128>, Option<u128>) {
        (
            self.except.as_ref().map(|except| except.identity),
            self.selector.as_ref().map(|selector| selector.identity),
        )
    }

    pub(super) fn has_except(&self) -> bool {
        self.except.is_some()
    }

    pub(super) fn has_selector(&self) -> bool {
        self.selector.is_some()
    }

    /// An expected string as it is compared.
    pub(super) fn normalize(&self, text: &str) -> Result<Box<str>, Problem> {
        let text = if self.fold_values { case::lower(text) } else { text.into() };
        Ok(if self.has_except() { self.trim(&text)?.into() } else { text.into() })
    }

    /// The text without what `except` matches.
    pub(super) fn trim<'t>(&self, text: &'t str) -> Result<Cow<'t, str>, Problem> {
        let Some(except) = &self.except else { return Ok(text.into()) };
        match if self.fold_values { case::lower(text) } else { text.into() } {
            Cow::Borrowed(text) => except.value.remove_all(text),
            Cow::Owned(text) => Ok(except.value.remove_all(&text)?.into_owned().into()),
        }
    }

    /// Visits a value as the predicate sees it, which is never `Sent` or a JSON string. Its case
    /// is left for the comparison to fold.
    #[inline]
    pub(super) fn open(
        &self,
        actual: Actual<'_>,
        mut visit: impl FnMut(Actual<'_>) -> Tested,
    ) -> Tested {
        match actual {
            Actual::Sent(text) if self.except.is_none() && self.selector.is_none() => {
                visit(Actual::Text(text))
            }
            Actual::Sent(text) => self.open_sent(text, &mut visit),
            Actual::Json(json) if json.kind() == Kind::String => {
                visit(Actual::text(&self.trim(json.spelling())?))
            }
            other => visit(other),
        }
    }

    fn open_sent(&self, text: Text<'_>, visit: &mut Visit<'_>) -> Tested {
        match (&self.except, text.views) {
            (None, _) => self.select(text, visit),
            (Some(_), None) => {
                self.select(Text { text: &self.trim(text.text)?, views: None }, visit)
            }
            (Some(except), Some(views)) => {
                let memo = &Document { text: text.text, views }.views().trimmed;
                let trimmed = remember(memo, except.identity, || {
                    Ok((self.trim(text.text)?.into(), LazyViews::new()))
                })?;
                self.select(Text { text: &trimmed.0, views: Some(&trimmed.1) }, visit)
            }
        }
    }

    fn select(&self, text: Text<'_>, visit: &mut Visit<'_>) -> Tested {
        let Some(selector) = &self.selector else { return visit(Actual::Text(text)) };
        text.with_document(|document| match &selector.value {
            Selector::Json(path) => match document.json()? {
                None => visit(Actual::Absent),
                Some(root) if path.is_plain() => self.visit_json(root, &path.select(root)?, visit),
                Some(root) => {
                    let hits = remember(&document.views().json_hits, selector.identity, || {
                        path.select(root)
                    })?;
                    self.visit_json(root, &hits, visit)
                }
            },
            Selector::Xml(path) => match document.xml(self.fold_values)? {
                None => visit(Actual::Absent),
                Some(xml) if path.is_plain() => visit_xml(xml, &path.select(xml)?, visit),
                Some(xml) => visit_xml(
                    xml,
                    &remember(&document.views().xml_hits, selector.identity, || path.select(xml))?,
                    visit,
                ),
            },
        })
    }

    fn visit_json(&self, root: Json<'_>, hits: &[JsonHit], visit: &mut Visit<'_>) -> Tested {
        match *hits {
            [] => return visit(Actual::Absent),
            [JsonHit::Value(position)] => return self.open(Actual::Json(root.at(position)), visit),
            _ => {}
        }
        let is_count = |hit: &&JsonHit| matches!(hit, JsonHit::Count(_));
        let counts: Vec<_> = hits.iter().filter(is_count).map(|hit| hit.to_text(root)).collect();
        let values = hits.iter().filter_map(|hit| match hit {
            JsonHit::Value(position) => Some(Actual::Json(root.at(*position))),
            JsonHit::Count(_) => None,
        });
        let hits: SmallVec<[_; 8]> =
            values.chain(counts.iter().map(|count| Actual::text(count))).collect();
        visit(Actual::among(&hits))
    }
}

fn visit_xml(xml: &Xml, hits: &[XmlHit], visit: &mut Visit<'_>) -> Tested {
    let hits = hits.iter().map(|hit| match hit {
        XmlHit::Text(span) => Actual::text(xml.text(*span)),
        XmlHit::Bare => Actual::Bare,
        XmlHit::Computed(text) => Actual::text(text),
    });
    visit(Actual::among(&hits.collect::<SmallVec<[_; 4]>>()))
}
