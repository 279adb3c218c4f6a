//! Conditional GET: `_rift.conditional`.

use std::time::{Duration, SystemTime};

use super::form::Parts;
use super::written::{Warnings, Written};
use crate::model::headers::{header_text, push_header};
use crate::model::{Headers, HttpRequest, Problem};

pub(super) struct Conditional {
    tag: Tag,
    /// When the stub was written, if absent.
    last_modified: Option<SystemTime>,
}

enum Tag {
    Off,
    OfEachBody,
    Known(String),
}

/// What a 304 repeats of the response that it stands for.
const KEPT_HEADERS: [&str; 6] =
    ["cache-control", "content-location", "expires", "vary", "etag", "last-modified"];

impl Conditional {
    pub(super) fn compile(
        written: Written<'_>,
        warnings: &mut Warnings,
    ) -> Result<Option<Self>, Problem> {
        match written.value.as_bool() {
            Some(false) => return Ok(None),
            Some(true) => {}
            None => written.warn_of_unknown(&["etag", "lastModified"], warnings)?,
        }
        let date = written.get("lastModified").filter(|date| date.value != "load").map(|date| {
            httpdate::parse_http_date(date.text()?).map_err(|_| {
                date.must_be("\"load\" or a date such as \"Sun, 06 Nov 1994 08:49:37 GMT\"")
            })
        });
        let tag = if written.flag("etag")? == Some(false) { Tag::Off } else { Tag::OfEachBody };
        Ok(Some(Self { tag, last_modified: date.transpose()? }))
    }

    /// Spares hashing a body that is the same for every request.
    pub(super) fn fix_body(&mut self, body: &[u8]) {
        if matches!(self.tag, Tag::OfEachBody) {
            self.tag = Tag::Known(entity_tag(body));
        }
    }

    pub(super) fn apply(&self, parts: &mut Parts<'_>, request: &HttpRequest<'_>, written_at: u64) {
        if !(200..300).contains(&parts.status) || !matches!(&*request.method, "GET" | "HEAD") {
            return;
        }
        let hashed = matches!(self.tag, Tag::OfEachBody).then(|| entity_tag(&parts.body));
        let tag = if let Tag::Known(tag) = &self.tag { Some(tag) } else { hashed.as_ref() };
        let modified =
            self.last_modified.unwrap_or(SystemTime::UNIX_EPOCH + Duration::from_secs(written_at));

        let mut headers = Headers(&parts.headers)
            .filtered(|header| !(header.is("last-modified") || tag.is_some() && header.is("etag")));
        if let Some(tag) = tag {
            push_header(&mut headers, "ETag", tag);
        }
        push_header(&mut headers, "Last-Modified", httpdate::fmt_http_date(modified));
        if is_unchanged(request.headers(), tag.map(String::as_bytes), modified) {
            let is_kept = |name: &str| KEPT_HEADERS.iter().any(|it| it.eq_ignore_ascii_case(name));
            headers = Headers(&headers).filtered(|header| is_kept(&header.name_text()));
            (parts.status, parts.is_json) = (304, false);
        }
        parts.headers = headers.into();
    }
}

fn is_unchanged(asked: Headers<'_>, tag: Option<&[u8]>, modified: SystemTime) -> bool {
    if asked.get("if-none-match").is_some() {
        let listed = asked.get_all("if-none-match").flat_map(|list| list.split(|&it| it == b','));
        let mut listed = listed.map(<[u8]>::trim_ascii);
        return listed.any(|it| it == b"*" || Some(it.strip_prefix(b"W/").unwrap_or(it)) == tag);
    }
    let since = asked.get("if-modified-since").map(header_text);
    since.and_then(|it| httpdate::parse_http_date(&it).ok()).is_some_and(|since| modified <= since)
}

/// The 64-bit FNV-1a hash, in Rift's spelling.
fn entity_tag(body: &[u8]) -> String {
    let hash = body.iter().fold(0xcbf2_9ce4_8422_2325_u64, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    });
    format!("\"fnv1a64-{hash:016x}\"")
}
