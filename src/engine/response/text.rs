//! Text with holes in it: the fixed bytes are escaped once, and each hole knows how to escape
//! whatever fills it. What fills a hole is never searched for tokens.

use bytes::Bytes;
use serde_json::Value;

use super::expression::Expression;
use super::tokens::{Token, Vocabulary};
use crate::model::json::number_text;

/// Where a piece of text lands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Escape {
    None,
    /// A string of a body that was written as a JSON value.
    Json,
    /// A string of such a body while it is still a value, to be escaped when it is serialised.
    JsonLater,
    /// Between the quotes of a body that was written as a string of JSON.
    Quoted,
    /// A header's value on the wire.
    Header,
    /// A header's name or value in a response that is still a JSON value.
    HeaderText,
}

impl Escape {
    pub(super) fn write(self, out: &mut Vec<u8>, text: &str) {
        match self {
            Self::None | Self::JsonLater => out.extend_from_slice(text.as_bytes()),
            Self::Json | Self::Quoted => push_json_escaped(out, text),
            Self::HeaderText => out.extend(text.bytes().filter(|&byte| fits_header(byte))),
            Self::Header => {
                // Node sends Latin-1, and reads request headers so; it has no way to send the rest.
                let bytes = match encoding_rs::mem::is_str_latin1(text) {
                    true => encoding_rs::mem::encode_latin1_lossy(text),
                    false => text.as_bytes().into(),
                };
                out.extend(bytes.iter().filter(|&&byte| fits_header(byte)));
            }
        }
    }
}

pub(super) fn fits_header(byte: u8) -> bool {
    byte == b'\t' || !byte.is_ascii_control()
}

/// Appends what stands between the quotes of a JSON string.
pub(super) fn push_json_escaped(out: &mut Vec<u8>, text: &str) {
    let is_special = |byte: u8| (byte < b' ') | (byte == b'"') | (byte == b'\\');
    if text.bytes().fold(false, |found, byte| found | is_special(byte)) {
        let quoted = Value::from(text).to_string();
        out.extend_from_slice(&quoted.as_bytes()[1..quoted.len() - 1]);
    } else {
        out.extend_from_slice(text.as_bytes());
    }
}

pub(super) struct Text {
    pub fixed: Bytes,
    pub holes: Box<[Hole]>,
}

pub(super) struct Hole {
    /// The offset in the fixed bytes.
    pub at: usize,
    pub escape: Escape,
    pub token: Token,
}

impl Text {
    pub(super) fn literal(bytes: impl Into<Bytes>) -> Self {
        Self { fixed: bytes.into(), holes: Box::default() }
    }

    pub(super) fn compile(text: &str, escape: Escape, vocabulary: Vocabulary<'_>) -> Self {
        let mut builder = TextBuilder::new(escape, text.len());
        vocabulary.scan(text, &mut builder);
        builder.finish()
    }

    /// JSON that was written as a string. Tokens between its quotes are escaped, and the others,
    /// which stand for whole values, are not.
    pub(super) fn compile_json_text(text: &str, vocabulary: Vocabulary<'_>) -> Self {
        let mut builder = TextBuilder::new(Escape::None, text.len());
        builder.quotes = Some(Quotes::Outside);
        vocabulary.scan(text, &mut builder);
        builder.finish()
    }

    pub(super) fn compile_json(value: &Value, layout: Layout, vocabulary: Vocabulary<'_>) -> Self {
        let mut builder = TextBuilder::new(Escape::Json, 256);
        builder.json(value, layout, 0, vocabulary);
        builder.finish()
    }

    pub(super) fn is_fixed(&self) -> bool {
        self.holes.is_empty()
    }

    pub(super) fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.holes.iter().filter_map(Hole::expression)
    }

    pub(super) fn state_keys(&self) -> impl Iterator<Item = &str> {
        self.expressions().filter_map(Expression::state_key)
    }
}

impl Hole {
    pub(super) fn expression(&self) -> Option<&Expression> {
        match &self.token {
            Token::Expression(expression) => Some(expression),
            Token::Copied { .. } | Token::Cell { .. } => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    /// Indented by four, with keys as written.
    Indented,
    /// No white space, and sorted keys.
    Compact,
}

#[derive(Clone, Copy, PartialEq)]
enum Quotes {
    Outside,
    Inside,
    AfterBackslash,
}

pub(super) struct TextBuilder {
    fixed: Vec<u8>,
    holes: Vec<Hole>,
    escape: Escape,
    /// Followed only in JSON that was written as a string.
    quotes: Option<Quotes>,
}

impl TextBuilder {
    pub(super) fn new(escape: Escape, capacity: usize) -> Self {
        Self { fixed: Vec::with_capacity(capacity), holes: Vec::new(), escape, quotes: None }
    }

    /// An empty builder for text that would stand at this one's end.
    pub(super) fn branch(&self) -> Self {
        Self { quotes: self.quotes, ..Self::new(self.escape, 0) }
    }

    /// Syntax, which needs no escaping.
    pub(super) fn raw(&mut self, bytes: &[u8]) {
        self.fixed.extend_from_slice(bytes);
    }

    pub(super) fn text(&mut self, text: &str) {
        self.escape.write(&mut self.fixed, text);
        self.quotes = self.quotes.map(|start| {
            text.bytes().fold(start, |quotes, byte| match (quotes, byte) {
                (Quotes::Outside, b'"') | (Quotes::AfterBackslash, _) => Quotes::Inside,
                (Quotes::Inside, b'"') => Quotes::Outside,
                (Quotes::Inside, b'\\') => Quotes::AfterBackslash,
                _ => quotes,
            })
        });
    }

    pub(super) fn hole(&mut self, token: Token) {
        let is_quoted = self.quotes.is_some_and(|quotes| quotes != Quotes::Outside);
        let escape = if is_quoted { Escape::Quoted } else { self.escape };
        self.holes.push(Hole { at: self.fixed.len(), escape, token });
    }

    pub(super) fn finish(self) -> Text {
        Text { fixed: self.fixed.into_boxed_slice().into(), holes: self.holes.into() }
    }

    fn json(&mut self, value: &Value, layout: Layout, depth: usize, vocabulary: Vocabulary<'_>) {
        match value {
            Value::Null => self.raw(b"null"),
            Value::Bool(flag) => self.raw(if *flag { b"true" } else { b"false" }),
            Value::Number(number) => self.raw(number_text(number.as_str()).as_bytes()),
            Value::String(text) => self.json_string(text, vocabulary),
            Value::Array(items) => {
                let mut entries = items.iter().map(|item| (None, item));
                self.json_entries(*b"[]", &mut entries, layout, depth, vocabulary);
            }
            Value::Object(members) => {
                let mut entries = members.iter().map(|(key, value)| (Some(key.as_str()), value));
                if layout == Layout::Indented {
                    return self.json_entries(*b"{}", &mut entries, layout, depth, vocabulary);
                }
                let mut sorted: Vec<_> = entries.collect();
                sorted.sort_unstable_by_key(|(key, _)| *key);
                self.json_entries(*b"{}", &mut sorted.into_iter(), layout, depth, vocabulary);
            }
        }
    }

    fn json_entries(
        &mut self,
        [open, close]: [u8; 2],
        entries: &mut dyn Iterator<Item = (Option<&str>, &Value)>,
        layout: Layout,
        depth: usize,
        vocabulary: Vocabulary<'_>,
    ) {
        self.fixed.push(open);
        let mut is_empty = true;
        for (key, value) in entries {
            if !std::mem::take(&mut is_empty) {
                self.fixed.push(b',');
            }
            self.new_line(layout, depth + 1);
            if let Some(key) = key {
                self.json_string(key, vocabulary);
                self.raw(if layout == Layout::Indented { b": " } else { b":" });
            }
            self.json(value, layout, depth + 1, vocabulary);
        }
        if !is_empty {
            self.new_line(layout, depth);
        }
        self.fixed.push(close);
    }

    fn json_string(&mut self, text: &str, vocabulary: Vocabulary<'_>) {
        self.fixed.push(b'"');
        vocabulary.scan(text, self);
        self.fixed.push(b'"');
    }

    fn new_line(&mut self, layout: Layout, depth: usize) {
        if layout == Layout::Indented {
            self.fixed.push(b'\n');
            self.fixed.resize(self.fixed.len() + 4 * depth, b' ');
        }
    }
}
