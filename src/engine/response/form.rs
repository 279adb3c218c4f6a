//! A response's fields, with the imposter's defaults, as the bytes that will be sent.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD, STANDARD};
use bytes::Bytes;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::Draws;
use super::failure::Failure;
use super::fault::connection_fault;
use super::filler::Filler;
use super::raw_body::raw_body;
use super::rules::{Rules, Strictness};
use super::text::{Escape, Layout, Text, TextBuilder, fits_header};
use super::tokens::Vocabulary;
use crate::model::headers::push_header;
use crate::model::json::{is_empty_list, one_or_many, to_text, truthy};
use crate::model::{
    ConnectionFault, Headers, HttpResponse, Pacing, Problem, ProblemKind, Protocol, Reply,
};

pub(super) struct Form {
    fault: Option<ConnectionFault>,
    status: Text,
    /// The header lines.
    headers: Text,
    body: Text,
    is_json: bool,
}

/// A response with every token filled.
pub(super) struct Parts<'a> {
    pub fault: Option<ConnectionFault>,
    pub status: u16,
    pub headers: Cow<'a, [u8]>,
    pub body: Bytes,
    /// The body was written as a JSON value other than a string.
    pub is_json: bool,
}

impl Form {
    /// Whether tokens stand only where filling them cannot change how the rest is read. If not,
    /// they must be filled first, as a [`Draft`](super::draft::Draft).
    pub(super) fn suits(fields: &Value, vocabulary: Vocabulary<'_>, rules: &Rules) -> bool {
        let fills = Vocabulary::of_fills(vocabulary.fills);
        let has_fills = |key: &str| fields[key].as_str().is_some_and(|text| fills.finds_any(text));
        let names = fields["headers"].as_object().into_iter().flat_map(|headers| headers.keys());
        let key = body_key(rules.protocol);
        // A body that is filled may turn out empty, or be base64, or still equal its recording.
        let is_body_reread = is_binary(fields, rules)
            || [key, "statusCode"].iter().any(|key| truthy(&rules.defaults, key).is_some());
        let has_body_tokens = || {
            has_fills("statusCode")
                || fields[key].as_str().is_some_and(|it| vocabulary.finds_any(it))
        };
        !(has_fills("_mode")
            || has_fills("fault")
            || names.into_iter().any(|name| fills.finds_any(name))
            || is_body_reread && has_body_tokens()
            || !fills.fills.is_empty() && fields.get("_rawBody").is_some())
    }

    pub(super) fn compile(
        fields: &Value,
        vocabulary: Vocabulary<'_>,
        rules: &Rules,
    ) -> Result<Self, Failure> {
        // Defaults come after behaviors, so none of their tokens count there.
        let field = |name: &str| match truthy(fields, name) {
            Some(value) => Some((value, vocabulary.in_field(name))),
            None => truthy(&rules.defaults, name).map(|value| {
                (value, Vocabulary { dates: true, ..Vocabulary::default() }.in_field(name))
            }),
        };
        let status = field("statusCode").filter(|_| rules.protocol.is_http());
        let status = status.map_or(Text::literal(Bytes::new()), |(status, vocabulary)| {
            Text::compile(&to_text(status), Escape::None, vocabulary)
        });
        let mut headers = TextBuilder::new(Escape::Header, 0);
        if let Some((written, vocabulary)) = field("headers").filter(|_| rules.protocol.is_http()) {
            write_headers(written, vocabulary, &mut headers)?;
        }
        let written = field(body_key(rules.protocol));
        let (body, is_json) = match (raw_body(fields), written) {
            (Some(raw), _) => (Text::literal(raw.to_owned()), false),
            (None, None) => (Text::literal(Bytes::new()), false),
            (None, Some((Value::String(text), _))) if is_binary(fields, rules) => {
                (Text::literal(decode_base64(text, rules.strictness, &mut headers)?), false)
            }
            (None, Some((Value::String(text), vocabulary))) => {
                let headers = field("headers").map_or(&Value::Null, |(headers, _)| headers);
                (compile_text_body(text, headers, vocabulary), false)
            }
            (None, Some((value, vocabulary))) => match buffer_bytes(value, fields, rules) {
                Some(bytes) => (Text::literal(bytes), false),
                None => {
                    let is_compact = rules.dialect.compact_json || !rules.protocol.is_http();
                    let layout = if is_compact { Layout::Compact } else { Layout::Indented };
                    (Text::compile_json(value, layout, vocabulary), true)
                }
            },
        };
        let fault = connection_fault(&fields["fault"]);
        Ok(Self { fault, status, headers: headers.finish(), body, is_json })
    }

    pub(super) fn is_fixed(&self) -> bool {
        self.texts().iter().all(|text| text.is_fixed())
    }

    pub(super) fn texts(&self) -> [&Text; 3] {
        [&self.status, &self.headers, &self.body]
    }

    pub(super) fn fixed_body(&self) -> Option<&Bytes> {
        self.body.is_fixed().then_some(&self.body.fixed)
    }

    /// The parts of a form that [is fixed](Self::is_fixed).
    pub(super) fn fixed_parts(&self) -> Result<Parts<'_>, Failure> {
        self.parts(&self.status.fixed, Cow::Borrowed(&self.headers.fixed), self.body.fixed.clone())
    }

    pub(super) fn fill(&self, filler: &Filler, draws: &mut Draws) -> Result<Parts<'_>, Failure> {
        let status = filler.bytes(&self.status, draws)?;
        let headers = filler.bytes(&self.headers, draws)?;
        let body = match filler.bytes(&self.body, draws)? {
            Cow::Borrowed(_) => self.body.fixed.clone(),
            Cow::Owned(body) => body.into(),
        };
        self.parts(&status, headers, body)
    }

    fn parts<'a>(
        &self,
        status: &[u8],
        headers: Cow<'a, [u8]>,
        body: Bytes,
    ) -> Result<Parts<'a>, Failure> {
        let status = if status.is_empty() { 200 } else { parse_status(status)? };
        Ok(Parts { fault: self.fault, status, headers, body, is_json: self.is_json })
    }
}

impl Parts<'_> {
    pub(super) fn suggest_content_type(&mut self, content_type: &str) {
        if Headers(&self.headers).get("content-type").is_none() {
            push_header(self.headers.to_mut(), "Content-Type", content_type);
        }
    }

    /// `markers` are further header lines.
    pub(super) fn into_reply(
        mut self,
        rules: &Rules,
        markers: &[u8],
        pacing: Option<Pacing>,
    ) -> Reply {
        if let Some(fault) = self.fault {
            return Reply::Fault(fault);
        } else if !rules.protocol.is_http() {
            return Reply::Data(self.body);
        }
        if self.is_json && rules.dialect.compact_json {
            self.suggest_content_type("application/json");
        }
        if rules.dialect.markers && Headers(&self.headers).get("x-rift-imposter").is_none() {
            push_header(self.headers.to_mut(), "x-rift-imposter", "true");
        }
        if !markers.is_empty() {
            self.headers.to_mut().extend_from_slice(markers);
        }
        Reply::Http(HttpResponse::paced(self.status, Headers(&self.headers), self.body, pacing))
    }
}

pub(super) fn body_key(protocol: Protocol) -> &'static str {
    if protocol.is_http() { "body" } else { "data" }
}

fn is_binary(fields: &Value, rules: &Rules) -> bool {
    match rules.protocol {
        Protocol::Tcp { binary } => binary,
        _ => truthy(fields, "_mode").unwrap_or(&rules.defaults["_mode"]) == "binary",
    }
}

fn invalid(message: String) -> Failure {
    Problem::bad_data(message).into()
}

fn parse_status(text: &[u8]) -> Result<u16, Failure> {
    let text = String::from_utf8_lossy(text);
    let status = text.trim().parse::<f64>().ok().map(|status| status as u16);
    let status = status.filter(|status| (100..=999).contains(status));
    status.ok_or_else(|| invalid(format!("statusCode must be from 100 to 999, not `{text}`")))
}

fn write_headers(
    written: &Value,
    vocabulary: Vocabulary<'_>,
    out: &mut TextBuilder,
) -> Result<(), Failure> {
    if is_empty_list(written) {
        return Ok(());
    }
    let headers = written.as_object();
    let headers =
        headers.ok_or_else(|| invalid(format!("headers must be an object: {written}")))?;
    for (name, values) in headers {
        if http::HeaderName::try_from(name).is_err() {
            return Err(invalid(format!("{name:?} cannot be the name of a header")));
        }
        for value in one_or_many(values) {
            let value = to_text(value);
            if !value.bytes().all(fits_header) {
                return Err(invalid(format!("the header {name} holds a control character")));
            }
            out.raw(name.as_bytes());
            out.raw(b": ");
            vocabulary.scan(&value, out);
            out.raw(b"\r\n");
        }
    }
    Ok(())
}

/// A body that was written as a string, which may well be JSON.
pub(super) fn compile_text_body(text: &str, headers: &Value, vocabulary: Vocabulary<'_>) -> Text {
    let is_json = || {
        let mut headers = headers.as_object().into_iter().flatten();
        match headers.find(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
            Some((_, content_type)) => to_text(content_type).to_ascii_lowercase().contains("json"),
            None => serde_json::from_str::<IgnoredAny>(text).is_ok(),
        }
    };
    match vocabulary.may_find(text) && is_json() {
        true => Text::compile_json_text(text, vocabulary),
        false => Text::compile(text, Escape::None, vocabulary),
    }
}

/// The bytes of a `Buffer` that a script gave as tcp data or as a binary body.
fn buffer_bytes(value: &Value, fields: &Value, rules: &Rules) -> Option<Vec<u8>> {
    let takes_bytes = !rules.protocol.is_http() || is_binary(fields, rules);
    let is_buffer = takes_bytes && value["type"] == "Buffer";
    let bytes = value["data"].as_array().filter(|_| is_buffer)?;
    bytes.iter().map(|byte| u8::try_from(byte.as_u64()?).ok()).collect()
}

fn decode_base64(
    text: &str,
    strictness: Strictness,
    headers: &mut TextBuilder,
) -> Result<Vec<u8>, Failure> {
    const MARKER: &str = "x-rift-binary-error";
    const FORGIVING: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        NO_PAD.with_decode_allow_trailing_bits(true),
    );
    let decoded = STANDARD.decode(text).or_else(|error| {
        if strictness != Strictness::Mountebank {
            return Err(error);
        }
        let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/');
        let digits = text.bytes().take_while(|&byte| byte != b'=').filter(is_digit);
        let digits: Vec<u8> = digits.collect();
        FORGIVING.decode(&digits[..digits.len() - usize::from(digits.len() % 4 == 1)])
    });
    match decoded {
        Ok(bytes) => Ok(bytes),
        Err(_) if strictness == Strictness::Lenient => {
            headers.raw(format!("{MARKER}: true\r\n").as_bytes());
            Ok(text.into())
        }
        Err(error) => {
            let message = format!("a binary response must be base64: {error}");
            Err(Failure::marked(Problem::new(ProblemKind::BehaviorError, message), MARKER))
        }
    }
}
