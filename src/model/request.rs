//! A request as predicates, scripts and recordings see it. Nothing is parsed until it is asked for.

use std::borrow::Cow;
use std::net::SocketAddr;

use percent_encoding::{
    AsciiSet, CONTROLS, percent_decode, percent_decode_str, utf8_percent_encode,
};
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Map, Value};
use smallvec::SmallVec;
use xxhash_rust::xxh3::Xxh3;

use super::Fields;
use super::headers::{Headers, pairs_to_json};
use crate::limits::MAX_QUERY_PAIRS;

#[derive(Clone, Debug, serde::Serialize)]
#[serde(untagged)]
pub enum Request<'a> {
    Http(HttpRequest<'a>),
    Fields(Fields),
}

/// Borrows from the read buffer until something has to wait, and is then copied once.
#[derive(Clone, Debug)]
pub struct HttpRequest<'a> {
    pub method: Cow<'a, str>,
    /// The path and query, as sent.
    pub target: Cow<'a, str>,
    /// Header lines, read through [`HttpRequest::headers`].
    pub header_block: Cow<'a, [u8]>,
    /// The body without its transfer coding, inflated if it came as `gzip` or `br`.
    pub body: Cow<'a, [u8]>,
    /// The bytes as sent, where `body` was inflated from them.
    pub compressed_body: Option<Cow<'a, [u8]>>,
    pub peer: SocketAddr,
}

impl Request<'_> {
    pub fn http(&self) -> Option<&HttpRequest<'_>> {
        match self {
            Self::Http(request) => Some(request),
            Self::Fields(_) => None,
        }
    }

    pub fn into_owned(self) -> Request<'static> {
        match self {
            Self::Http(request) => Request::Http(request.into_owned()),
            Self::Fields(fields) => Request::Fields(fields),
        }
    }

    /// Mountebank's request object, without `timestamp`.
    pub fn to_json(&self) -> Map<String, Value> {
        to_object(self)
    }
}

impl<'a> HttpRequest<'a> {
    /// A request with no headers or body, from loopback.
    pub fn new(method: impl Into<Cow<'a, str>>, target: impl Into<Cow<'a, str>>) -> Self {
        Self {
            method: method.into(),
            target: target.into(),
            header_block: Cow::Borrowed(&[]),
            body: Cow::Borrowed(&[]),
            compressed_body: None,
            peer: SocketAddr::from(([127, 0, 0, 1], 0)),
        }
    }

    pub fn into_owned(self) -> HttpRequest<'static> {
        HttpRequest {
            method: Cow::Owned(self.method.into_owned()),
            target: Cow::Owned(self.target.into_owned()),
            header_block: Cow::Owned(self.header_block.into_owned()),
            body: Cow::Owned(self.body.into_owned()),
            compressed_body: self.compressed_body.map(|body| Cow::Owned(body.into_owned())),
            peer: self.peer,
        }
    }

    pub fn headers(&self) -> Headers<'_> {
        Headers(&self.header_block)
    }

    /// The path and the query as sent, without `?` or a fragment.
    pub fn split_target(&self) -> (&str, &str) {
        match memchr::memchr2(b'?', b'#', self.target.as_bytes()) {
            None => (&self.target, ""),
            Some(end) => {
                let (path, rest) = self.target.split_at(end);
                let query = rest.strip_prefix('?').unwrap_or("");
                (path, query.split_once('#').map_or(query, |(query, _)| query))
            }
        }
    }

    /// The path as a browser would normalise it. Escapes stay escaped.
    pub fn path(&self) -> Cow<'_, str> {
        normalize_path(self.split_target().0)
    }

    /// Decoded query pairs in arrival order.
    pub fn query(&self) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
        decode_pairs(self.split_target().1.as_bytes())
    }

    /// Decoded form pairs, if the body is a URL-encoded form.
    pub fn form(&self) -> Option<impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)>> {
        if self.body.is_empty() {
            return None;
        }
        let media_type = self.headers().get("content-type")?.split(|&byte| byte == b';').next()?;
        let is_form =
            media_type.trim_ascii().eq_ignore_ascii_case(b"application/x-www-form-urlencoded");
        is_form.then(|| decode_pairs(&self.body))
    }

    pub fn body_text(&self) -> Cow<'_, str> {
        encoding_rs::UTF_8.decode_without_bom_handling(&self.body).0
    }

    /// A digest of the bytes of the query and the body that read as U+FFFD, which is all that
    /// their text does not tell.
    pub fn undecoded(&self) -> String {
        let query = Cow::from(percent_decode_str(self.split_target().1));
        let body = match self.form() {
            Some(_) => percent_decode(&self.body).into(),
            None => Cow::Borrowed(&*self.body),
        };
        let mut digest = Xxh3::new();
        for chunk in query.utf8_chunks().chain(body.utf8_chunks()) {
            let spelled_out = chunk.valid().matches(char::REPLACEMENT_CHARACTER).map(str::as_bytes);
            for bytes in spelled_out.chain([chunk.invalid()]).filter(|bytes| !bytes.is_empty()) {
                digest.update(bytes);
                digest.update(b",");
            }
        }
        format!("{:016x}", digest.digest())
    }

    pub fn request_from(&self) -> String {
        request_from(self.peer)
    }

    pub fn to_json(&self) -> Map<String, Value> {
        to_object(self)
    }
}

/// Mountebank's request object, written without building it first.
impl Serialize for HttpRequest<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_map(None)?;
        let from = self.request_from();
        fields.serialize_entry("requestFrom", &from)?;
        fields.serialize_entry("method", &self.method)?;
        fields.serialize_entry("path", &self.path())?;
        fields.serialize_entry("query", &Grouped(self.query().collect()))?;
        fields.serialize_entry("headers", &Grouped(self.headers().texts().collect()))?;
        fields.serialize_entry("body", &self.body_text())?;
        fields.serialize_entry("ip", &from.rsplit_once(':').map(|(ip, _)| ip))?;
        if let Some(form) = self.form() {
            fields.serialize_entry("form", &Grouped(form.collect()))?;
        }
        fields.end()
    }
}

/// Pairs that serialise as [`pairs_to_json`] has them, and need no map while they are few and distinct.
struct Grouped<'a>(SmallVec<[(Cow<'a, str>, Cow<'a, str>); 24]>);

impl Serialize for Grouped<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let pairs = &self.0;
        let is_repeat = |at: usize| pairs[..at].iter().any(|(name, _)| *name == pairs[at].0);
        if pairs.spilled() || (1..pairs.len()).any(is_repeat) {
            return pairs_to_json(pairs.iter().cloned()).serialize(serializer);
        }
        serializer.collect_map(pairs.iter().map(|(name, value)| (name, value)))
    }
}

/// The members of something that serialises as an object.
pub fn to_object(object: &impl Serialize) -> Map<String, Value> {
    match serde_json::to_value(object) {
        Ok(Value::Object(members)) => members,
        _ => unreachable!("it serialises as an object with text for keys"),
    }
}

/// `ip:port`, with no brackets around an IPv6 address.
pub fn request_from(peer: SocketAddr) -> String {
    format!("{}:{}", peer.ip(), peer.port())
}

fn decode_pairs(text: &[u8]) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
    form_urlencoded::parse(text).take(MAX_QUERY_PAIRS)
}

/// The URL Standard's path percent-encode set.
const PATH_ESCAPES: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`').add(b'{').add(b'}');

fn normalize_path(path: &str) -> Cow<'_, str> {
    let mut previous = 0;
    let unusual = path.bytes().fold(false, |unusual, byte| {
        let starts_segment = std::mem::replace(&mut previous, byte) == b'/';
        unusual
            | (starts_segment & matches!(byte, b'.' | b'%'))
            | matches!(byte, 0..=b'"' | b'<' | b'>' | b'\\' | b'`' | b'{' | b'}' | 0x7f..)
    });
    if !unusual {
        return Cow::Borrowed(path);
    }
    let mut normal = String::with_capacity(path.len());
    let mut segments = path.strip_prefix('/').unwrap_or(path).split(['/', '\\']).peekable();
    while let Some(segment) = segments.next() {
        match segment.to_ascii_lowercase().replace("%2e", ".").as_str() {
            "." => {}
            ".." => normal.truncate(normal.rfind('/').unwrap_or(0)),
            _ => {
                normal.push('/');
                normal.extend(utf8_percent_encode(segment, PATH_ESCAPES));
                continue;
            }
        }
        if segments.peek().is_none() {
            normal.push('/');
        }
    }
    Cow::Owned(normal)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn paths_are_normalised_like_a_browser_url() {
        for (sent, seen) in [
            ("/a/./b/../c", "/a/c"),
            ("/a/b/..", "/a/"),
            ("/a/%2E%2e/b", "/b"),
            ("/../..", "/"),
            ("//a//b", "//a//b"),
            ("/a%20b/\"c\"", "/a%20b/%22c%22"),
            ("/.well-known/x", "/.well-known/x"),
        ] {
            assert_eq!(HttpRequest::new("GET", sent).path(), seen);
        }
    }

    #[test]
    fn repeated_keys_become_arrays_and_bad_escapes_stay() {
        let mut request = HttpRequest::new("GET", "/?a=1&a=2+3&y&z=%zz#ignored");
        request.header_block = b"X-A: 1\r\nx-a: 2\r\nX-A:  3 \r\n".into();
        let fields = request.to_json();
        assert_eq!(fields["query"], json!({"a": ["1", "2 3"], "y": "", "z": "%zz"}));
        assert_eq!(fields["headers"], json!({"X-A": ["1", "3"], "x-a": "2"}));
    }
}
