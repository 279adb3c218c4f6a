//! Any part of a request, as predicates and the index walk it.
//!
//! Values are handed to a visitor rather than returned, so that whatever had to be decoded or
//! parsed on the way can live on the stack.

use std::borrow::Cow;

use serde_json::{Map, Value};
use smallvec::SmallVec;

use super::pairs::Pairs;
use super::probe::{Document, LazyViews};
use super::{Tested, any};
use crate::model::json::{is_truthy, to_text};
use crate::select::case::{self, Scratch};
use crate::select::json::{Json, Kind};

pub(super) type Visit<'v> = dyn FnMut(Actual<'_>) -> Tested + 'v;

#[derive(Clone, Copy)]
pub(super) enum Actual<'a> {
    Absent,
    /// A string of the request that has not been through the predicate's `except` and selector.
    Sent(Text<'a>),
    Text(Text<'a>),
    /// An XML element without text, which exists although it reads as `""`.
    Bare,
    Json(Json<'a>),
    Pairs(Pairs<'a>),
    /// Part of a tcp or smtp request, other than a string.
    Value(&'a Value),
    /// The values of a repeated name, or a selector's hits.
    List(&'a [Actual<'a>]),
}

#[derive(Clone, Copy)]
pub(super) struct Text<'a> {
    pub(super) text: &'a str,
    /// Set for a body, whose parsed forms are worth keeping.
    pub(super) views: Option<&'a LazyViews>,
}

impl<'a> From<Document<'a>> for Text<'a> {
    fn from(document: Document<'a>) -> Self {
        Self { text: document.text, views: Some(document.views) }
    }
}

impl<'a> Text<'a> {
    pub(super) fn with_document(self, read: impl FnOnce(Document<'_>) -> Tested) -> Tested {
        let fresh = LazyViews::new();
        read(Document { text: self.text, views: self.views.unwrap_or(&fresh) })
    }

    /// The first character of the JSON object or array that it seems to hold.
    pub(super) fn opening(self) -> Option<u8> {
        self.text.trim_ascii_start().bytes().next().filter(|first| matches!(first, b'{' | b'['))
    }

    /// Visits the JSON object or array in the text, or `Absent` if there is none.
    pub(super) fn parsed(self, visit: &mut Visit<'_>) -> Tested {
        if self.opening().is_none() {
            return visit(Actual::Absent);
        }
        self.with_document(|document| visit(document.json()?.map_or(Actual::Absent, Actual::Json)))
    }

    /// In lower case if `fold`.
    pub(super) fn folded<'s>(self, fold: bool, scratch: &'s mut Scratch) -> &'s [u8]
    where
        'a: 's,
    {
        match self.views {
            _ if !fold => self.text.as_bytes(),
            Some(views) if self.text.len() > scratch.inline_size() => {
                Document { text: self.text, views }.lowered().as_bytes()
            }
            _ => case::lower_in(self.text.as_bytes(), scratch),
        }
    }
}

impl<'a> Actual<'a> {
    pub(super) fn sent(text: &'a str) -> Self {
        Self::Sent(Text { text, views: None })
    }

    pub(super) fn text(text: &'a str) -> Self {
        Self::Text(Text { text, views: None })
    }

    fn value(value: &'a Value) -> Self {
        value.as_str().map_or(Self::Value(value), Self::sent)
    }

    pub(super) fn member_of(object: &'a Map<String, Value>, key: &str, fold: bool) -> Self {
        let found =
            object.iter().rfind(|(name, _)| case::same(name.as_bytes(), key.as_bytes(), fold));
        found.map_or(Self::Absent, |(_, value)| Self::value(value))
    }

    /// None is absent, one is itself, and several are an array.
    pub(super) fn among(values: &'a [Self]) -> Self {
        match values {
            [] => Self::Absent,
            [only] => *only,
            _ => Self::List(values),
        }
    }

    pub(super) fn is_array(self) -> bool {
        match self {
            Self::List(_) => true,
            Self::Json(json) => json.kind() == Kind::Array,
            Self::Value(value) => value.is_array(),
            _ => false,
        }
    }

    pub(super) fn is_object(self) -> bool {
        match self {
            Self::Pairs(_) => true,
            Self::Json(json) => json.kind() == Kind::Object,
            Self::Value(value) => value.is_object(),
            _ => false,
        }
    }

    pub(super) fn is_null(self) -> bool {
        matches!(self, Self::Value(Value::Null))
            || matches!(self, Self::Json(json) if json.kind() == Kind::Null)
    }

    pub(super) fn exists(self) -> bool {
        !matches!(
            self,
            Self::Absent | Self::Sent(Text { text: "", .. }) | Self::Text(Text { text: "", .. })
        )
    }

    pub(super) fn is_truthy(self) -> bool {
        match self {
            Self::Json(json) => json.is_truthy(),
            Self::Value(value) => is_truthy(value),
            other => other.exists(),
        }
    }

    /// Tests a scalar as JavaScript would print it, and what is absent as `""`. Containers fail.
    #[inline]
    pub(super) fn scalar(self, test: impl FnOnce(Text<'_>) -> Tested) -> Tested {
        let printed: Cow<'_, str>;
        test(match self {
            Self::Sent(text) | Self::Text(text) => text,
            _ if self.is_array() || self.is_object() => return Ok(false),
            other => {
                printed = match other {
                    Self::Json(json) => json.to_text(),
                    Self::Value(value) => to_text(value),
                    _ => "".into(),
                };
                Text { text: &printed, views: None }
            }
        })
    }

    /// Whether any item of an array passes.
    pub(super) fn any_item(self, mut test: impl FnMut(Actual<'a>) -> Tested) -> Tested {
        match self {
            Self::List(items) => any(items.iter().copied(), test),
            Self::Json(json) => any(json.children(), |item| test(Self::Json(item))),
            Self::Value(Value::Array(items)) => any(items, |item| test(Self::value(item))),
            _ => Ok(false),
        }
    }

    pub(super) fn items(self) -> SmallVec<[Self; 4]> {
        match self {
            Self::List(items) => items.into(),
            Self::Json(json) => json.children().map(Self::Json).collect(),
            Self::Value(Value::Array(items)) => items.iter().map(Self::value).collect(),
            _ => SmallVec::new(),
        }
    }

    /// Visits an object's value for `key`, which is in lower case if `fold`.
    pub(super) fn member(self, key: &str, fold: bool, visit: &mut Visit<'_>) -> Tested {
        match self {
            Self::Json(json) => visit(json.member(key, fold).map_or(Self::Absent, Self::Json)),
            Self::Value(Value::Object(object)) => visit(Self::member_of(object, key, fold)),
            Self::Pairs(pairs) => match &pairs.values(key, fold)[..] {
                [only] => visit(Actual::sent(only)),
                values => visit(Actual::among(
                    &values.iter().map(|value| Actual::sent(value)).collect::<Vec<_>>(),
                )),
            },
            _ => visit(Self::Absent),
        }
    }

    /// Tests the value of each key that `pick` chooses, repeated keys included, until one passes.
    pub(super) fn any_member<P>(
        self,
        mut pick: impl FnMut(&[u8]) -> Option<P>,
        mut test: impl FnMut(P, Actual<'_>) -> Tested,
    ) -> Tested {
        match self {
            Self::Json(json) if json.kind() == Kind::Object => any(json.children(), |value| {
                pick(value.key().spelling().as_bytes())
                    .map_or(Ok(false), |picked| test(picked, Self::Json(value)))
            }),
            Self::Value(Value::Object(object)) => any(object, |(key, value)| {
                pick(key.as_bytes()).map_or(Ok(false), |picked| test(picked, Self::value(value)))
            }),
            Self::Pairs(pairs) => {
                let mut outcome = Ok(false);
                pairs.for_each(|name, value| {
                    if let (Ok(false), Some(picked)) = (&outcome, pick(&name)) {
                        outcome = test(picked, Actual::sent(&value.decode()));
                    }
                });
                outcome
            }
            _ => Ok(false),
        }
    }
}
