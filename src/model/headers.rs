//! Header lines kept as the bytes that crossed the wire.

use std::borrow::Cow;

use serde_json::{Map, Value};

/// A block of valid `Name: value` lines, each ended by CRLF or LF, in their original case and order.
#[derive(Clone, Copy, Debug, Default)]
pub struct Headers<'a>(pub &'a [u8]);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header<'a> {
    pub name: &'a [u8],
    pub value: &'a [u8],
}

impl<'a> Header<'a> {
    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name.as_bytes())
    }

    pub fn name_text(&self) -> Cow<'a, str> {
        header_text(self.name)
    }

    pub fn value_text(&self) -> Cow<'a, str> {
        header_text(self.value)
    }
}

/// Header bytes as Node reads them: Latin-1.
pub fn header_text(bytes: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(bytes) {
        // Nearly always so, and the standard library finds it out several times faster.
        Ok(text) if text.is_ascii() => text.into(),
        _ => encoding_rs::mem::decode_latin1(bytes),
    }
}

impl<'a> Headers<'a> {
    fn lines(self) -> impl Iterator<Item = &'a [u8]> {
        let mut start = 0;
        memchr::memchr_iter(b'\n', self.0)
            .map(move |end| &self.0[std::mem::replace(&mut start, end + 1)..end])
    }

    pub fn iter(self) -> impl Iterator<Item = Header<'a>> {
        self.lines().filter_map(|line| {
            let colon = line.iter().position(|&byte| byte == b':')?;
            Some(Header { name: &line[..colon], value: line[colon + 1..].trim_ascii() })
        })
    }

    /// Every line of the header, whatever the case of its name.
    pub fn named(self, name: &str) -> impl Iterator<Item = Header<'a>> {
        self.lines().filter_map(move |line| {
            let (found, rest) = line.split_at_checked(name.len())?;
            let value = rest.strip_prefix(b":")?;
            found
                .eq_ignore_ascii_case(name.as_bytes())
                .then(|| Header { name: found, value: value.trim_ascii() })
        })
    }

    pub fn get_all(self, name: &str) -> impl Iterator<Item = &'a [u8]> {
        self.named(name).map(|header| header.value)
    }

    /// The first value of the header, whatever the case of its name.
    pub fn get(self, name: &str) -> Option<&'a [u8]> {
        self.get_all(name).next()
    }

    /// A copy of the block with only the lines that `keep` accepts.
    pub fn filtered(self, keep: impl Fn(&Header<'a>) -> bool) -> Vec<u8> {
        let mut block = Vec::with_capacity(self.0.len());
        self.iter().filter(keep).for_each(|line| push_header(&mut block, line.name, line.value));
        block
    }

    /// An object with names as spelled; a repeat of one spelling gives an array.
    pub fn to_json(self) -> Map<String, Value> {
        pairs_to_json(self.texts())
    }

    pub fn texts(self) -> impl Iterator<Item = (Cow<'a, str>, Cow<'a, str>)> {
        self.iter().map(|header| (header.name_text(), header.value_text()))
    }
}

/// Appends one line. The caller has checked that neither part holds a line break.
pub fn push_header(block: &mut Vec<u8>, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
    block.extend_from_slice(name.as_ref());
    block.extend_from_slice(b": ");
    block.extend_from_slice(value.as_ref());
    block.extend_from_slice(b"\r\n");
}

/// Whether a comma-separated header value lists `token`.
pub fn lists_token(value: &[u8], token: &str) -> bool {
    value
        .split(|&byte| byte == b',')
        .any(|item| item.trim_ascii().eq_ignore_ascii_case(token.as_bytes()))
}

/// An object in which a repeated key holds an array, in arrival order.
pub fn pairs_to_json<'a>(
    pairs: impl Iterator<Item = (Cow<'a, str>, Cow<'a, str>)>,
) -> Map<String, Value> {
    let mut object = Map::new();
    for (key, value) in pairs {
        match object.entry(key).or_insert(Value::Null) {
            slot @ Value::Null => *slot = value.into(),
            Value::Array(values) => values.push(value.into()),
            first => *first = Value::Array(vec![first.take(), value.into()]),
        }
    }
    object
}
