//! Refuses XML on which the parser would spend time or memory out of all proportion to its size.

use memchr::{memchr, memmem};
use quick_xml::events::{BytesStart, Event};
use roxmltree::Error;

use crate::limits::{MAX_DOCUMENT_NODES, MAX_ENTITY_BYTES, MAX_XML_NAMES};
use crate::model::Problem;

/// The references that the parser follows below one in the document.
const NESTED_REFERENCES: usize = 256;

pub(super) fn check(text: &str) -> Result<(), Problem> {
    check_entities(text)?;
    if may_have_crowded_elements(text) { check_elements(text) } else { Ok(()) }
}

/// The parser's own bounds. A document past one may be well-formed, so it must not count as a miss.
pub(super) fn passed_in(error: &Error) -> Option<Problem> {
    Some(match error {
        Error::NodesLimitReached => too_long(),
        Error::AttributesLimitReached => too_many("attributes on one element"),
        Error::NamespacesLimitReached => {
            refuse(format_args!("has over 65536 different namespaces"))
        }
        Error::EntityReferenceLoop(_) => refuse(format_args!(
            "has an entity that is nested over 10 deep, or refers to others {NESTED_REFERENCES} times"
        )),
        _ => return None,
    })
}

pub(super) fn too_long() -> Problem {
    refuse(format_args!("has over {MAX_DOCUMENT_NODES} nodes or 4 GiB"))
}

fn too_many(names: &str) -> Problem {
    refuse(format_args!("has over {MAX_XML_NAMES} {names}"))
}

fn refuse(excess: std::fmt::Arguments<'_>) -> Problem {
    super::too_large("XML", excess)
}

/// The parser limits how entities nest, but not how often a long one is used.
fn check_entities(text: &str) -> Result<(), Problem> {
    let too_large =
        || refuse(format_args!("has entities that may expand past {MAX_ENTITY_BYTES} bytes"));
    let (mut longest, mut scanned, mut multiplies) = (0, 0, false);
    for (earlier, start) in memmem::find_iter(text.as_bytes(), "<!ENTITY").enumerate() {
        let Some(opening) = text[start..].find(['"', '\'']) else { break };
        let (quote, rest) = text[start + opening..].split_at(1);
        let value = rest.split(quote).next().unwrap_or(rest);
        // `check_elements` does not see what entities declare.
        multiplies |= value.contains('&') || value.contains("xmlns");
        longest = longest.max(value.len());
        scanned += opening + value.len();
        if earlier == MAX_XML_NAMES {
            return Err(too_many("entities"));
        } else if scanned > MAX_ENTITY_BYTES {
            return Err(too_large());
        }
    }
    let each = longest * if multiplies { NESTED_REFERENCES } else { 1 };
    let could_exceed =
        each > 0 && text.matches('&').count().saturating_mul(each) > MAX_ENTITY_BYTES;
    if could_exceed { Err(too_large()) } else { Ok(()) }
}

/// Spares ordinary documents a second reading.
fn may_have_crowded_elements(text: &str) -> bool {
    // An attribute takes five bytes or more, so a tag with too many covers one of these whole.
    const STRETCH: usize = 2 * MAX_XML_NAMES;
    const HARMLESS_DECLARATIONS: usize = MAX_DOCUMENT_NODES.isqrt();
    let bytes = text.as_bytes();
    bytes.len() >= STRETCH
        && (bytes.chunks_exact(STRETCH).any(|stretch| memchr(b'<', stretch).is_none())
            || memmem::find_iter(bytes, "xmlns").nth(HARMLESS_DECLARATIONS).is_some())
}

/// The parser compares each attribute of an element with all the others, and an element that
/// declares a namespace gets a copy of all that it inherits.
fn check_elements(text: &str) -> Result<(), Problem> {
    let mut reader = quick_xml::Reader::from_str(text);
    let (mut in_scope, mut copied) = (Vec::new(), 0);
    loop {
        let (tag, is_open) = match reader.read_event() {
            Ok(Event::Start(tag)) => (tag, true),
            Ok(Event::Empty(tag)) => (tag, false),
            Ok(Event::End(_)) => {
                in_scope.pop();
                continue;
            }
            // Whether it is well-formed is for the parser to say.
            Ok(Event::Eof) | Err(_) => return Ok(()),
            Ok(_) => continue,
        };
        let declared = declared_by(&tag)?;
        let namespaces = declared + in_scope.last().unwrap_or(&0);
        copied += if declared > 0 { namespaces } else { 0 };
        if namespaces > MAX_XML_NAMES {
            return Err(too_many("namespaces declared on and around one element"));
        } else if copied > MAX_DOCUMENT_NODES {
            return Err(too_long());
        }
        in_scope.extend(is_open.then_some(namespaces));
    }
}

/// How many namespaces the tag declares.
fn declared_by(tag: &BytesStart<'_>) -> Result<usize, Problem> {
    let mut declared = 0;
    for (earlier, attribute) in
        tag.attributes().with_checks(false).map_while(Result::ok).enumerate()
    {
        if earlier == MAX_XML_NAMES {
            return Err(too_many("attributes on one element"));
        }
        declared += usize::from(attribute.key.as_namespace_binding().is_some());
    }
    Ok(declared)
}
