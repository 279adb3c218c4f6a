//! One request, with each view of it made at most once and only when something asks for it.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};
use hashbrown::HashMap;

use super::pairs::HeaderLookup;
use crate::model::headers::header_text;
use crate::model::{Headers, HttpRequest, Problem, Request};
use crate::select::json::{Json, Tape};
use crate::select::xml::Xml;
use crate::select::{Hits, JsonHits, JsonPath, XPath, XmlHits};

pub struct Probe<'a> {
    request: &'a Request<'a>,
    path: Kept<'a>,
    body: Kept<'a>,
    bytes: OnceCell<String>,
    /// The name and value of the header read last, which the next stub is likely to test too.
    last_header: Cell<Option<(&'a [u8], &'a str)>>,
    /// Boxed, so that a request whose body nothing reads does not pay for setting it up.
    views: OnceCell<Box<Views>>,
}

impl<'a> Probe<'a> {
    pub fn new(request: &'a Request<'a>) -> Self {
        Self {
            request,
            path: Kept::default(),
            body: Kept::default(),
            bytes: OnceCell::new(),
            last_header: Cell::new(None),
            views: OnceCell::new(),
        }
    }

    pub fn request(&self) -> &'a Request<'a> {
        self.request
    }

    /// What `path` selects from the body, or from a tcp request's data. Nothing is case-folded.
    pub fn json_hits(&self, path: &JsonPath) -> Result<Hits<'_>, Problem> {
        self.body().json()?.map_or(Ok(Hits::new()), |root| path.select_as_text(root))
    }

    /// As [`Probe::json_hits`], for XML.
    pub fn xml_hits(&self, path: &XPath) -> Result<Hits<'_>, Problem> {
        self.body().xml(false)?.map_or(Ok(Hits::new()), |xml| path.select_as_text(xml))
    }

    pub(super) fn path(&self, request: &'a HttpRequest<'a>) -> &str {
        self.path.get_or(|| request.path())
    }

    pub(super) fn body(&self) -> Document<'_> {
        let text = self.body.get_or(|| match self.request {
            Request::Http(request) => request.body_text(),
            Request::Fields(fields) => {
                fields.get("data").and_then(|data| data.as_str()).unwrap_or_default().into()
            }
        });
        Document { text, views: &self.views }
    }

    /// Binary data with one character for each byte, so that tests on text compare bytes.
    pub(super) fn bytes(&self) -> &str {
        self.bytes.get_or_init(|| {
            bytes_as_text(&BASE64_STANDARD.decode(self.body().text).unwrap_or_default())
        })
    }
}

impl HeaderLookup for Probe<'_> {
    fn headers(&self) -> Headers<'_> {
        self.request.http().map(HttpRequest::headers).unwrap_or_default()
    }

    fn unrepeated(&self, name: &str) -> Option<Option<Cow<'_, str>>> {
        if let Some((last_name, value)) = self.last_header.get()
            && last_name.eq_ignore_ascii_case(name.as_bytes())
        {
            return Some(Some(value.into()));
        }
        let mut lines = self.request.http()?.headers().named(name);
        let Some(only) = lines.next() else { return Some(None) };
        if lines.next().is_some() {
            return None;
        }
        let value = header_text(only.value);
        if let Cow::Borrowed(value) = value {
            self.last_header.set(Some((only.name, value)));
        }
        Some(Some(value))
    }
}

pub(super) fn bytes_as_text(bytes: &[u8]) -> String {
    encoding_rs::mem::decode_latin1(bytes).into_owned()
}

/// A `Cow` made once. Its halves are apart so that dropping a probe does not count as using the
/// request, which callers go on to move.
#[derive(Default)]
struct Kept<'a> {
    borrowed: Cell<Option<&'a str>>,
    owned: OnceCell<String>,
}

impl<'a> Kept<'a> {
    #[inline]
    fn get_or(&self, make: impl FnOnce() -> Cow<'a, str>) -> &str {
        if let Some(text) = self.borrowed.get().or_else(|| self.owned.get().map(String::as_str)) {
            return text;
        }
        match make() {
            Cow::Borrowed(text) => {
                self.borrowed.set(Some(text));
                text
            }
            Cow::Owned(text) => self.owned.get_or_init(|| text),
        }
    }
}

pub(super) type LazyViews = OnceCell<Box<Views>>;

/// Results by the identity of the selector or pattern that gave them.
pub(super) type Memo<T> = RefCell<HashMap<u128, Rc<T>>>;

#[derive(Default)]
pub(super) struct Views {
    lowered: OnceCell<String>,
    json: OnceCell<Result<Option<Tape>, Problem>>,
    /// As written, and in lower case.
    xml: [OnceCell<Result<Option<Xml>, Problem>>; 2],
    pub(super) json_hits: Memo<JsonHits>,
    pub(super) xml_hits: Memo<XmlHits>,
    /// What each `except` leaves of the text.
    pub(super) trimmed: Memo<(String, LazyViews)>,
}

pub(super) fn remember<T>(
    memo: &Memo<T>,
    key: u128,
    make: impl FnOnce() -> Result<T, Problem>,
) -> Result<Rc<T>, Problem> {
    if let Some(known) = memo.borrow().get(&key) {
        return Ok(known.clone());
    }
    let made = Rc::new(make()?);
    memo.borrow_mut().insert(key, made.clone());
    Ok(made)
}

/// A text, and the place where what is derived from it is kept.
#[derive(Clone, Copy)]
pub(super) struct Document<'a> {
    pub(super) text: &'a str,
    pub(super) views: &'a LazyViews,
}

impl<'a> Document<'a> {
    pub(super) fn views(self) -> &'a Views {
        self.views.get_or_init(Box::default)
    }

    pub(super) fn lowered(self) -> &'a str {
        self.views().lowered.get_or_init(|| self.text.to_lowercase())
    }

    pub(super) fn json(self) -> Result<Option<Json<'a>>, Problem> {
        let tape = self.views().json.get_or_init(|| Tape::parse(self.text));
        Ok(tape.as_ref().map_err(Problem::clone)?.as_ref().map(|tape| tape.root(self.text)))
    }

    pub(super) fn xml(self, fold: bool) -> Result<Option<&'a Xml>, Problem> {
        let xml = self.views().xml[usize::from(fold)].get_or_init(|| Xml::parse(self.text, fold));
        Ok(xml.as_ref().map_err(Problem::clone)?.as_ref())
    }
}
