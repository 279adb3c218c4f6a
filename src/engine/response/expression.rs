//! What Rift's tokens stand for: `${request.…}`, dates, and `{{ head | filter }}`.

use std::borrow::Cow;

use chrono::format::{Item, StrftimeItems};
use chrono::{DateTime, Months, TimeDelta, Utc};
use rand::RngExt;

use super::Draws;
use super::filler::Filler;
use super::text::push_json_escaped;
use crate::model::HttpRequest;
use crate::model::headers::header_text;
use crate::model::json::to_text;
use crate::select::{JsRegex, JsonPath};

pub(super) struct Expression {
    /// What stood between the braces.
    written: Box<str>,
    head: Head,
    filters: Vec<Filter>,
}

enum Head {
    /// An expression's view of the request, in which a missing value is a failure.
    Required(Part),
    /// A request token, for which a missing value is no text.
    Optional(Part),
    Json(JsonPath),
    Now {
        offset: TimeDelta,
        format: Option<Vec<Item<'static>>>,
    },
    Days(i64),
    Months(i64),
    Uuid,
    RandomInt(i64, i64),
    State(String),
    /// The old value of the key that a `set` writes. There is no key anywhere else.
    Previous(Option<String>),
    Invalid(String),
}

enum Part {
    Method,
    Path,
    Body,
    Query(String),
    Header(String),
    Param(String),
    Unknown,
}

enum Filter {
    LastSegment,
    Regex(JsRegex, usize),
    Json,
}

/// Why an expression gives no text.
type Cause = Cow<'static, str>;

impl Expression {
    fn new(written: &str, head: Head) -> Self {
        Self { written: written.into(), head, filters: Vec::new() }
    }

    /// `name` is what follows `${request.`.
    pub(super) fn of_request(name: &str) -> Option<Self> {
        let is_name = |name: &str| name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        if !name.split('.').all(is_name) {
            return None;
        }
        let part = match name.split_once('.') {
            None if name == "method" => Part::Method,
            None if name == "path" => Part::Path,
            None if name == "body" => Part::Body,
            Some((_, name)) if name.contains('.') => return None,
            Some(("query", name)) => Part::Query(name.into()),
            Some(("headers", name)) => Part::Header(name.into()),
            Some(("pathParams" | "path_params", name)) => Part::Param(name.into()),
            _ => Part::Unknown,
        };
        Some(Self::new(name, Head::Optional(part)))
    }

    pub(super) fn parse_date(written: &str) -> Option<Self> {
        let count = |unit: &str| {
            written.strip_prefix(unit).filter(|it| it.starts_with(['+', '-']))?.parse::<i64>().ok()
        };
        let head = match written {
            "NOW" => Head::Days(0),
            _ => count("DAYS").map(Head::Days).or(count("MONTHS").map(Head::Months))?,
        };
        Some(Self::new(written, head))
    }

    /// One that cannot be read is still an expression, which fails each time.
    pub(super) fn parse(written: &str) -> Option<Self> {
        Self::parse_date(written).or_else(|| {
            let pipeline = || {
                let steps = split_steps(written)?;
                let head = parse_head(&steps[0])?;
                let filters = steps[1..].iter().map(|words| parse_filter(words));
                Ok(Self {
                    filters: filters.collect::<Result<_, String>>()?,
                    ..Self::new(written, head)
                })
            };
            let expression =
                pipeline().unwrap_or_else(|why: String| Self::new(written, Head::Invalid(why)));
            (!written.is_empty()).then_some(expression)
        })
    }

    /// Makes `previousValue` mean the value of `key`.
    pub(super) fn bind_previous(&mut self, key: &str) {
        if let Head::Previous(bound) = &mut self.head {
            *bound = Some(key.to_owned());
        }
    }

    /// The key of the flow that this reads.
    pub(super) fn state_key(&self) -> Option<&str> {
        match &self.head {
            Head::State(key) | Head::Previous(Some(key)) => Some(key),
            _ => None,
        }
    }

    pub(super) fn has_filters(&self) -> bool {
        !self.filters.is_empty()
    }

    /// What is wrong with it, if it can never give any text.
    pub(super) fn warning(&self) -> Option<String> {
        match &self.head {
            Head::Invalid(cause) => Some(self.complaint(cause)),
            _ => None,
        }
    }

    pub(super) fn complaint(&self, cause: &str) -> String {
        format!("{{{{{}}}}} gives no text: {cause}", self.written)
    }

    /// Text that `lands_in_json` is escaped there, so a closing `json` filter is left out.
    pub(super) fn evaluate<'a>(
        &'a self,
        filler: &'a Filler<'_, '_>,
        lands_in_json: bool,
        draws: &mut Draws,
    ) -> Result<Cow<'a, str>, Cause> {
        let head = self.evaluate_head(filler, draws)?;
        let filters = match &self.filters[..] {
            [before @ .., Filter::Json] if lands_in_json => before,
            all => all,
        };
        filters.iter().try_fold(head, |text, filter| filter.apply(&text).map(Cow::Owned))
    }

    fn evaluate_head<'a>(
        &'a self,
        filler: &'a Filler<'_, '_>,
        draws: &mut Draws,
    ) -> Result<Cow<'a, str>, Cause> {
        let scene = filler.scene;
        let read = |part: &'a Part| part.read(scene.probe.request().http()?, filler);
        let state = |key: &str| scene.state.iter().find(|it| it.0 == key).map(|it| to_text(&it.1));
        let now = || DateTime::<Utc>::from(filler.now());
        let date = |date: Option<DateTime<Utc>>| {
            date.map_or_else(|| format!("{{{{{}}}}}", self.written), |date| date.to_rfc3339())
                .into()
        };
        Ok(match &self.head {
            Head::Required(part) => read(part).ok_or("the request has no such value")?,
            Head::Optional(part) => read(part).unwrap_or_default(),
            Head::Json(path) => {
                let hits = scene.probe.json_hits(path).map_err(|problem| problem.message)?;
                hits.into_iter().next().ok_or("the body has no such value")?
            }
            Head::Now { offset, format } => {
                let time = now().checked_add_signed(*offset).ok_or("the offset is too large")?;
                let Some(format) = format else { return Ok(time.to_rfc3339().into()) };
                let mut text = String::new();
                let written = time.format_with_items(format.iter()).write_to(&mut text);
                written.map_err(|_| "the format cannot be applied")?;
                text.into()
            }
            Head::Days(days) => {
                date(TimeDelta::try_days(*days).and_then(|days| now().checked_add_signed(days)))
            }
            Head::Months(count) => {
                let months = u32::try_from(count.unsigned_abs()).ok().map(Months::new);
                date(months.and_then(|months| match count.is_negative() {
                    true => now().checked_sub_months(months),
                    false => now().checked_add_months(months),
                }))
            }
            Head::Uuid => {
                let uuid = uuid::Builder::from_random_bytes(draws.random::<u128>().to_le_bytes());
                uuid.into_uuid().hyphenated().encode_lower(&mut [0; 36]).to_owned().into()
            }
            Head::RandomInt(low, high) => draws.random_range(*low..=*high).to_string().into(),
            Head::State(key) => state(key).ok_or("the flow has no such key")?,
            Head::Previous(key) => key.as_deref().and_then(state).unwrap_or_default(),
            Head::Invalid(cause) => return Err(cause.clone().into()),
        })
    }
}

impl Part {
    fn read<'a>(
        &'a self,
        request: &'a HttpRequest<'_>,
        filler: &'a Filler<'_, '_>,
    ) -> Option<Cow<'a, str>> {
        match self {
            Self::Method => Some(Cow::Borrowed(&request.method)),
            Self::Path => Some(request.split_target().0.into()),
            Self::Body => Some(request.body_text()),
            Self::Query(name) => {
                let values = request.query().filter(|(key, _)| key == name).map(|(_, value)| value);
                values.reduce(|joined, value| joined + "," + value)
            }
            Self::Header(name) => request.headers().get(name).map(header_text),
            Self::Param(name) => {
                let mut params = filler.route?.params(request.split_target().0);
                params.find(|(key, _)| key == name).map(|(_, value)| value.into())
            }
            Self::Unknown => None,
        }
    }
}

impl Filter {
    fn apply(&self, text: &str) -> Result<String, Cause> {
        Ok(match self {
            Self::LastSegment => text.trim_end_matches('/').rsplit('/').next().unwrap_or("").into(),
            Self::Regex(pattern, group) => {
                let groups = pattern.captures(text).map_err(|problem| problem.message)?;
                let range = groups.and_then(|groups| groups.get(*group)?.clone());
                text[range.ok_or("the regex does not match")?].into()
            }
            Self::Json => {
                let mut escaped = Vec::with_capacity(text.len());
                push_json_escaped(&mut escaped, text);
                String::from_utf8_lossy(&escaped).into_owned()
            }
        })
    }
}

/// The words of the head and of each filter. Single quotes protect spaces and `|`.
fn split_steps(written: &str) -> Result<Vec<Vec<String>>, String> {
    let (mut steps, mut words, mut word) = (Vec::new(), Vec::new(), None::<String>);
    let mut is_quoted = false;
    for character in written.chars().chain(['|']) {
        if character == '\'' {
            is_quoted = !is_quoted;
            word.get_or_insert_default();
        } else if is_quoted || !(character == '|' || character.is_whitespace()) {
            word.get_or_insert_default().push(character);
        } else {
            words.extend(word.take());
            if character == '|' {
                steps.push(std::mem::take(&mut words));
            }
        }
    }
    if is_quoted { Err("a quote is not closed".into()) } else { Ok(steps) }
}

fn parse_head(words: &[String]) -> Result<Head, String> {
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    Ok(match words[..] {
        ["request.method"] => Head::Required(Part::Method),
        ["request.path"] => Head::Required(Part::Path),
        ["request.header", name] => Head::Required(Part::Header(name.into())),
        ["request.json", path] => Head::Json(JsonPath::new(path)),
        ["now", ref options @ ..] => parse_now(options)?,
        ["uuid"] => Head::Uuid,
        ["randomInt", low, high] => match (low.parse(), high.parse()) {
            (Ok(low), Ok(high)) if low <= high => Head::RandomInt(low, high),
            _ => return Err("randomInt takes two integers, the lower first".into()),
        },
        ["previousValue"] => Head::Previous(None),
        [word] if let Some(name) = word.strip_prefix("request.query.") => {
            Head::Required(Part::Query(name.into()))
        }
        [word] if let Some(name) = word.strip_prefix("request.pathParams.") => {
            Head::Required(Part::Param(name.into()))
        }
        [word] if let Some(key) = word.strip_prefix("state.") => Head::State(key.into()),
        _ => return Err(format!("`{}` is not a known value", words.join(" "))),
    })
}

fn parse_now(options: &[&str]) -> Result<Head, String> {
    let (mut offset, mut format) = (TimeDelta::zero(), None);
    for option in options {
        match option.split_once('=') {
            Some(("offset", text)) => {
                let units = [('s', 1), ('m', 60), ('h', 3_600), ('d', 86_400)];
                let parsed = units.into_iter().find_map(|(unit, seconds)| {
                    let count = text.strip_suffix(unit)?.parse::<i64>().ok()?;
                    TimeDelta::try_seconds(count.checked_mul(seconds)?)
                });
                offset = parsed.ok_or("an offset is an integer followed by s, m, h or d")?;
            }
            Some(("format", text)) => {
                let items = StrftimeItems::new(text).parse_to_owned();
                format = Some(items.map_err(|_| format!("`{text}` is not a strftime format"))?);
            }
            _ => return Err(format!("now takes offset='…' and format='…', not `{option}`")),
        }
    }
    Ok(Head::Now { offset, format })
}

fn parse_filter(words: &[String]) -> Result<Filter, String> {
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    match words[..] {
        ["last_segment"] => Ok(Filter::LastSegment),
        ["json"] => Ok(Filter::Json),
        ["regex", pattern, group] if let Ok(group) = group.parse() => {
            let pattern = JsRegex::new(pattern, false, false).map_err(|problem| problem.message)?;
            Ok(Filter::Regex(pattern, group))
        }
        _ => Err(format!(
            "`{}` is not a filter; use last_segment, json or regex 'PATTERN' GROUP",
            words.join(" ")
        )),
    }
}
