//! The value written in a predicate, normalised once.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use memchr::memmem::Finder;
use serde_json::Value;

use super::lens::Lens;
use super::probe::bytes_as_text;
use crate::model::Problem;
use crate::model::json::{is_truthy, to_text};
use crate::select::{JsRegex, Position, Required, case};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Equals,
    DeepEquals,
    Contains,
    StartsWith,
    EndsWith,
    Matches,
    Exists,
}

impl Operator {
    pub(super) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "equals" => Self::Equals,
            "deepEquals" => Self::DeepEquals,
            "contains" => Self::Contains,
            "startsWith" => Self::StartsWith,
            "endsWith" => Self::EndsWith,
            "matches" => Self::Matches,
            "exists" => Self::Exists,
            _ => return None,
        })
    }

    fn expecting(self, text: Box<str>) -> Expected {
        match self {
            Self::Contains => {
                let finder = Finder::new(&*text).into_owned();
                Expected::Substring(Box::new((text, finder)))
            }
            Self::StartsWith => Expected::Text(Position::Start, text),
            Self::EndsWith => Expected::Text(Position::End, text),
            _ => Expected::Text(Position::Whole, text),
        }
    }
}

#[derive(Debug)]
pub(super) enum Expected {
    Text(Position, Box<str>),
    /// For `contains`, with a search that is prepared once.
    Substring(Box<(Box<str>, Finder<'static>)>),
    /// For `equals`, which tells it from `"null"`.
    Null,
    Pattern(Box<(JsRegex, Required)>),
    Exists(bool),
    Array(Box<[Expected]>),
    /// Sorted by key.
    Object(Box<[(Box<str>, Expected)]>),
}

pub(super) struct Reader<'a> {
    pub(super) operator: Operator,
    pub(super) lens: &'a Lens,
    /// Strings are base64.
    pub(super) binary: bool,
}

impl Reader<'_> {
    pub(super) fn read(&self, value: &Value) -> Result<Expected, Problem> {
        Ok(match (value, self.operator) {
            (Value::Array(items), _) => {
                let read = |(position, item)| {
                    self.read(item).map_err(|problem| problem.within(format_args!("[{position}]")))
                };
                Expected::Array(items.iter().enumerate().map(read).collect::<Result<_, _>>()?)
            }
            (Value::Object(object), _) => {
                let mut members = Vec::with_capacity(object.len());
                // Backward, because of keys that fold alike the last wins and `dedup` keeps the first.
                for (key, value) in object.iter().rev() {
                    let value = self.read(value).map_err(|problem| problem.within(key))?;
                    members.push((
                        Box::<str>::from(if self.lens.fold_keys {
                            case::lower(key)
                        } else {
                            key.into()
                        }),
                        value,
                    ));
                }
                members.sort_by(|left, right| left.0.cmp(&right.0));
                members.dedup_by(|left, right| left.0 == right.0);
                Expected::Object(members.into())
            }
            (_, Operator::Matches) => Expected::Pattern(
                JsRegex::with_literals(&to_text(value), self.lens.fold_keys)?.into(),
            ),
            (Value::String(text), Operator::Exists) => {
                Expected::Exists(!self.lens.normalize(text)?.is_empty())
            }
            (_, Operator::Exists) => Expected::Exists(is_truthy(value)),
            (Value::Null, Operator::Equals) => Expected::Null,
            (Value::String(text), operator) if self.binary => {
                operator.expecting(self.lens.normalize(&bytes_as_text(&decode_base64(text)?))?)
            }
            (Value::String(_), operator) | (_, operator @ Operator::DeepEquals) => {
                operator.expecting(self.lens.normalize(&to_text(value))?)
            }
            (_, operator) => operator.expecting(to_text(value).into()),
        })
    }
}

fn decode_base64(text: &str) -> Result<Vec<u8>, Problem> {
    let digits = text.replace(|letter: char| letter.is_whitespace() || letter == '=', "");
    BASE64_STANDARD_NO_PAD.decode(digits).map_err(|error| {
        Problem::bad_data(format!(
            "in binary mode `data` is base64, which `{text}` is not: {error}"
        ))
    })
}
