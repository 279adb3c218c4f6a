//! A JSON text parsed into one flat list of positions, which borrows nothing and so can be kept
//! beside the text.

use std::borrow::Cow;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};

use super::case;
use crate::limits::{MAX_DOCUMENT_DEPTH, MAX_DOCUMENT_NODES};
use crate::model::Problem;
use crate::model::json::number_text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

/// A scalar's bytes, or the entries inside a container. An object's are keys and values in turn.
#[derive(Clone, Copy, Debug)]
struct Entry {
    kind: Kind,
    /// The bytes are in `Tape::unescaped`, not in the text.
    escaped: bool,
    start: u32,
    end: u32,
}

#[derive(Debug)]
pub struct Tape {
    entries: Vec<Entry>,
    unescaped: String,
}

enum Stop {
    Malformed,
    LoneSurrogate,
    TooDeep,
    TooLong,
    TooManyDigits,
}

impl From<JiterError> for Stop {
    #[cold]
    fn from(error: JiterError) -> Self {
        use JsonErrorType::*;
        match error.error_type {
            JiterErrorType::JsonError(NumberOutOfRange) => Self::TooManyDigits,
            JiterErrorType::JsonError(
                LoneLeadingSurrogateInHexEscape | UnexpectedEndOfHexEscape,
            ) => Self::LoneSurrogate,
            _ => Self::Malformed,
        }
    }
}

/// JavaScript writes half of a surrogate pair when a string is cut inside an emoji, and reads it
/// back. Each such escape becomes U+FFFD's, which is as long, so that no position moves.
#[cold]
fn without_lone_surrogates(text: &str) -> String {
    const ESCAPE: usize = r"\uFFFD".len();
    let unit =
        |at: usize| u16::from_str_radix(text.get(at..at + ESCAPE)?.strip_prefix(r"\u")?, 16).ok();
    let (mut mended, mut at) = (text.to_owned(), 0);
    while let Some(offset) = text.as_bytes().get(at..).and_then(|rest| memchr::memchr(b'\\', rest))
    {
        at += offset;
        at += match (unit(at), unit(at + ESCAPE)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => 2 * ESCAPE,
            (Some(0xD800..=0xDFFF), _) => {
                mended.replace_range(at..at + ESCAPE, r"\uFFFD");
                ESCAPE
            }
            _ => 2,
        };
    }
    mended
}

impl Tape {
    /// `None` if the text is not JSON.
    pub fn parse(text: &str) -> Result<Option<Self>, Problem> {
        let entries = Vec::with_capacity((text.len() / 6).clamp(8, 4_096));
        let mut tape = Self { entries, unescaped: String::new() };
        let too_large = |excess| Err(super::too_large("JSON", excess));
        let mut read = tape.read_all(text);
        if matches!(read, Err(Stop::LoneSurrogate)) {
            tape = Self { entries: Vec::new(), unescaped: String::new() };
            read = tape.read_all(&without_lone_surrogates(text));
        }
        match read {
            Ok(()) => Ok(Some(tape)),
            Err(Stop::Malformed | Stop::LoneSurrogate) => Ok(None),
            Err(Stop::TooManyDigits) if !text.trim_start().starts_with(['{', '[']) => Ok(None),
            Err(Stop::TooManyDigits) => too_large(format_args!("has a number of over 4300 digits")),
            Err(Stop::TooDeep) => {
                too_large(format_args!("is nested over {MAX_DOCUMENT_DEPTH} deep"))
            }
            Err(Stop::TooLong) => {
                too_large(format_args!("has over {MAX_DOCUMENT_NODES} values or 4 GiB"))
            }
        }
    }

    /// The outermost value. `text` is what was parsed.
    pub fn root<'a>(&'a self, text: &'a str) -> Json<'a> {
        Json { tape: self, text, at: 0 }
    }

    fn read_all(&mut self, text: &str) -> Result<(), Stop> {
        u32::try_from(text.len()).map_err(|_| Stop::TooLong)?;
        let mut reader = Jiter::new(text.as_bytes());
        let first = reader.peek()?;
        self.read(&mut reader, text, first, 0)?;
        Ok(reader.finish()?)
    }

    #[inline(always)]
    fn read(
        &mut self,
        reader: &mut Jiter<'_>,
        text: &str,
        next: Peek,
        depth: usize,
    ) -> Result<(), Stop> {
        let start = reader.current_index() as u32;
        let kind = match next {
            Peek::String => {
                self.push_string(reader.known_str()?, text);
                return Ok(());
            }
            Peek::Array | Peek::Object => {
                return self.read_container(reader, text, next, depth + 1);
            }
            Peek::Null => reader.known_null().map(|()| Kind::Null)?,
            Peek::True | Peek::False => reader.known_bool(next).map(|_| Kind::Boolean)?,
            _ => reader.known_number_bytes(next).map(|_| Kind::Number)?,
        };
        self.entries.push(Entry {
            kind,
            escaped: false,
            start,
            end: reader.current_index() as u32,
        });
        Ok(())
    }

    fn read_container(
        &mut self,
        reader: &mut Jiter<'_>,
        text: &str,
        opening: Peek,
        depth: usize,
    ) -> Result<(), Stop> {
        if depth > MAX_DOCUMENT_DEPTH {
            return Err(Stop::TooDeep);
        }
        let at = self.entries.len();
        let kind = if opening == Peek::Array { Kind::Array } else { Kind::Object };
        self.entries.push(Entry { kind, escaped: false, start: at as u32 + 1, end: 0 });
        if kind == Kind::Array {
            let mut item = reader.known_array()?;
            while let Some(next) = item.filter(|_| self.has_room()) {
                self.read(reader, text, next, depth)?;
                item = reader.array_step()?;
            }
        } else {
            let mut key = reader.known_object()?;
            while let Some(name) = key.filter(|_| self.has_room()) {
                self.push_string(name, text);
                let next = reader.peek()?;
                self.read(reader, text, next, depth)?;
                key = reader.next_key()?;
            }
        }
        self.entries[at].end = self.entries.len() as u32;
        if self.has_room() { Ok(()) } else { Err(Stop::TooLong) }
    }

    fn has_room(&self) -> bool {
        self.entries.len() <= MAX_DOCUMENT_NODES
    }

    /// The parser lends a string from the text, unless it had to undo escapes.
    #[inline]
    fn push_string(&mut self, string: &str, text: &str) {
        let mut start = string.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
        let escaped = start >= text.len();
        if escaped {
            start = self.unescaped.len();
            self.unescaped.push_str(string);
        }
        let (start, end) = (start as u32, (start + string.len()) as u32);
        self.entries.push(Entry { kind: Kind::String, escaped, start, end });
    }
}

/// One value of a parsed text.
#[derive(Clone, Copy)]
pub struct Json<'a> {
    tape: &'a Tape,
    text: &'a str,
    at: u32,
}

impl<'a> Json<'a> {
    /// Its place in the document, which [`Json::at`] turns back into a value.
    pub fn position(self) -> u32 {
        self.at
    }

    pub fn at(self, position: u32) -> Self {
        Self { at: position, ..self }
    }

    #[inline]
    fn entry(self) -> Entry {
        self.tape.entries[self.at as usize]
    }

    #[inline]
    pub fn kind(self) -> Kind {
        self.entry().kind
    }

    pub fn is_container(self) -> bool {
        matches!(self.kind(), Kind::Array | Kind::Object)
    }

    /// The position of whatever follows this value and its contents.
    #[inline]
    pub(super) fn end(self) -> u32 {
        if self.is_container() { self.entry().end } else { self.at + 1 }
    }

    /// A string's contents, or another scalar as it was written.
    #[inline]
    pub fn spelling(self) -> &'a str {
        let Entry { escaped, start, end, .. } = self.entry();
        let source = if escaped { &self.tape.unescaped } else { self.text };
        &source[start as usize..end as usize]
    }

    /// An array's items, or an object's values.
    pub fn children(self) -> impl Iterator<Item = Self> {
        let (mut next, end, key) =
            (self.at + 1, self.end(), u32::from(self.kind() == Kind::Object));
        std::iter::from_fn(move || {
            let child = (next < end).then(|| self.at(next + key))?;
            next = child.end();
            Some(child)
        })
    }

    /// The key of a value in an object.
    #[inline]
    pub fn key(self) -> Self {
        self.at(self.at - 1)
    }

    /// An object's value for `key`, which is in lower case if `fold`. Of repeats, the last counts.
    pub fn member(self, key: &str, fold: bool) -> Option<Self> {
        if self.kind() != Kind::Object {
            return None;
        }
        let is_named =
            |child: &Self| case::same(child.key().spelling().as_bytes(), key.as_bytes(), fold);
        self.children().filter(is_named).last()
    }

    pub fn is_truthy(self) -> bool {
        match self.kind() {
            Kind::Null => false,
            Kind::Boolean => self.spelling() == "true",
            Kind::Number => self.spelling().parse() != Ok(0.0),
            Kind::String => !self.spelling().is_empty(),
            Kind::Array | Kind::Object => true,
        }
    }

    /// A string bare, and anything else as compact JSON.
    pub fn to_text(self) -> Cow<'a, str> {
        match self.kind() {
            Kind::Number => number_text(self.spelling()),
            Kind::Null | Kind::Boolean | Kind::String => self.spelling().into(),
            Kind::Array | Kind::Object => {
                let mut text = String::new();
                self.write(&mut text);
                text.into()
            }
        }
    }

    fn write(self, out: &mut String) {
        let (opening, closing) = match self.kind() {
            Kind::Array => ('[', ']'),
            Kind::Object => ('{', '}'),
            Kind::String => {
                return out.push_str(&serde_json::Value::from(self.spelling()).to_string());
            }
            _ => return out.push_str(&self.to_text()),
        };
        out.push(opening);
        for (position, child) in self.children().enumerate() {
            if position > 0 {
                out.push(',');
            }
            if self.kind() == Kind::Object {
                child.key().write(out);
                out.push(':');
            }
            child.write(out);
        }
        out.push(closing);
    }
}
