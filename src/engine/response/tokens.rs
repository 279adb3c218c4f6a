//! Finding tokens in text. Each kind is looked for only in what the kinds before it left over.

use super::expression::Expression;
use super::fill::Fill;
use super::text::{Escape, Text, TextBuilder};

pub(super) enum Token {
    /// A `copy` behavior's `TOKEN` or `TOKEN[index]`.
    Copied {
        fill: usize,
        index: Option<usize>,
        otherwise: Text,
    },
    /// A `lookup` behavior's `TOKEN[column]`.
    Cell {
        fill: usize,
        column: Box<str>,
        otherwise: Text,
    },
    Expression(Box<Expression>),
}

/// The tokens that count in one piece of text, in the order in which they are looked for.
#[derive(Clone, Copy, Default)]
pub(super) struct Vocabulary<'a> {
    /// `{{ head | filter }}`.
    pub expressions: bool,
    /// `${request.…}`.
    pub request: bool,
    pub fills: &'a [Fill],
    /// Fills before this one have had their turn.
    pub next_fill: usize,
    /// `{{NOW}}`, `{{DAYS+n}}` and their kin.
    pub dates: bool,
}

const REQUEST_OPENER: &str = "${request.";

/// Whether an `is` with this text would have tokens filled that need no behavior.
pub fn holds_tokens(text: &str) -> bool {
    Vocabulary { request: true, dates: true, ..Vocabulary::default() }.finds_any(text)
}

impl<'a> Vocabulary<'a> {
    pub(super) fn of_fills(fills: &'a [Fill]) -> Self {
        Self { fills, ..Self::default() }
    }

    /// The tokens that count in the top-level field of this name.
    pub(super) fn in_field(self, name: &str) -> Self {
        match name {
            "body" | "data" => self,
            "headers" => Self { dates: false, ..self },
            "_rawBody" => Self::default(),
            _ => Self::of_fills(self.fills),
        }
    }

    /// A quick test that rules out most text.
    pub(super) fn may_find(self, text: &str) -> bool {
        let has_rift_tokens = self.expressions || self.request || self.dates;
        (has_rift_tokens && memchr::memchr(b'{', text.as_bytes()).is_some())
            || self.fills[self.next_fill..].iter().any(|fill| fill.find(text).is_some())
    }

    pub(super) fn finds_any(self, text: &str) -> bool {
        self.may_find(text) && !Text::compile(text, Escape::None, self).is_fixed()
    }

    pub(super) fn scan(self, text: &str, out: &mut TextBuilder) {
        if !self.may_find(text) {
            out.text(text);
        } else if self.expressions {
            let rest = Self { expressions: false, ..self };
            rest.scan_around(text, "{{", out, &|text, _| braced(text, Expression::parse));
        } else if self.request {
            let rest = Self { request: false, ..self };
            rest.scan_around(text, REQUEST_OPENER, out, &|text, _| self.request_token(text));
        } else if let Some(fill) = self.fills.get(self.next_fill) {
            let rest = Self { next_fill: self.next_fill + 1, ..self };
            rest.scan_around(text, fill.token(), out, &|text, out| self.fill_token(text, out));
        } else {
            let rest = Self { dates: false, ..self };
            rest.scan_around(text, "{{", out, &|text, _| braced(text, Expression::parse_date));
        }
    }

    /// Offers `read` the text from each `opener` on, and scans what it does not take.
    fn scan_around(self, text: &str, opener: &str, out: &mut TextBuilder, read: Reader<'_>) {
        let finder = memchr::memmem::Finder::new(opener);
        let (mut scanned, mut from) = (0, 0);
        while let Some(found) = text.as_bytes().get(from..).and_then(|rest| finder.find(rest)) {
            let start = from + found;
            from = start + 1;
            if let Some((token, length)) = read(&text[start..], out) {
                self.scan(&text[scanned..start], out);
                out.hole(token);
                scanned = start + length;
                from = scanned;
            }
        }
        self.scan(&text[scanned..], out);
    }

    fn request_token(self, text: &str) -> Option<(Token, usize)> {
        // A behavior that names this very text as its token gives it Mountebank's meaning.
        let is_claimed = |fill: &Fill| fill.token().len() > 2 && text.starts_with(fill.token());
        if self.fills.iter().any(is_claimed) {
            return None;
        }
        let rest = &text[REQUEST_OPENER.len()..];
        let is_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.');
        let name = &rest[..rest.find(|c| !is_name(c))?];
        let expression = rest[name.len()..].starts_with('}').then(|| Expression::of_request(name));
        Some((Token::Expression(Box::new(expression??)), REQUEST_OPENER.len() + name.len() + 1))
    }

    fn fill_token(self, text: &str, out: &TextBuilder) -> Option<(Token, usize)> {
        let (fill, token_length) = (self.next_fill, self.fills[self.next_fill].token().len());
        // A token that finds no value stays as written, where later behaviors may still claim it.
        let otherwise = |length: usize| {
            let mut branch = out.branch();
            Self { next_fill: fill + 1, ..self }.scan(&text[..length], &mut branch);
            branch.finish()
        };
        let subscript = subscript(&text[token_length..]);
        if self.fills[fill].is_lookup() {
            let subscript = subscript?;
            let unquoted = |quote: char| subscript.strip_prefix(quote)?.strip_suffix(quote);
            let column = unquoted('\'').or(unquoted('"')).unwrap_or(subscript).into();
            let length = token_length + subscript.len() + 2;
            return Some((Token::Cell { fill, column, otherwise: otherwise(length) }, length));
        }
        let indexed = subscript.and_then(|digits| {
            let index = digits.parse::<usize>().ok()?;
            (itoa::Buffer::new().format(index) == digits).then_some((index, digits.len() + 2))
        });
        let length = token_length + indexed.map_or(0, |(_, length)| length);
        let index = indexed.map(|(index, _)| index);
        Some((Token::Copied { fill, index, otherwise: otherwise(length) }, length))
    }
}

/// Reads the token that a text starts with, and gives its length.
type Reader<'a> = &'a dyn Fn(&str, &TextBuilder) -> Option<(Token, usize)>;

/// `{{…}}` with no brace inside.
fn braced(text: &str, parse: fn(&str) -> Option<Expression>) -> Option<(Token, usize)> {
    let rest = &text[2..];
    let inside = &rest[..rest.find(['{', '}'])?];
    let expression = rest[inside.len()..].starts_with("}}").then(|| parse(inside))??;
    Some((Token::Expression(Box::new(expression)), inside.len() + 4))
}

/// What stands inside the `[…]` that `text` starts with. Brackets count as text between quotes.
fn subscript(text: &str) -> Option<&str> {
    let rest = text.strip_prefix('[')?;
    let end = match rest.chars().next()? {
        quote @ ('\'' | '"') => rest[1..].find(quote)? + 2,
        _ => rest.find(['[', ']'])?,
    };
    rest[end..].starts_with(']').then(|| &rest[..end])
}
