//! Refuses XML on which the parser would spend time or memory out of all proportion to its size.

use std::iter::successors;

use memchr::{memchr, memmem};
use quick_xml::events::Event;
use roxmltree::Error;

use crate::limits::{MAX_DOCUMENT_NODES, MAX_ENTITY_BYTES, MAX_XML_NAMES};
use crate::model::Problem;

/// The references that the parser follows below one in the document.
const NESTED_REFERENCES: usize = 256;

pub(super) fn check(text: &str) -> Result<(), Problem> {
    check_entities(text)?;
    check_attributes(text)?;
    check_namespaces(text)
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
        // `check_namespaces` does not see what entities declare.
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

/// The parser compares each attribute of an element with all the others. No attribute can hold a
/// `<`, so splitting there finds every tag, those inside entities too.
fn check_attributes(text: &str) -> Result<(), Problem> {
    // An attribute takes five bytes or more, so a tag with too many covers one of these whole.
    let mut stretches = text.as_bytes().chunks_exact(2 * MAX_XML_NAMES);
    let mut tags = text.split('<').filter(|tag| !tag.starts_with(['!', '?']));
    let is_crowded = |tag| {
        successors(after_attribute(tag), |rest| after_attribute(rest)).nth(MAX_XML_NAMES).is_some()
    };
    match stretches.any(|stretch| memchr(b'<', stretch).is_none()) && tags.any(is_crowded) {
        true => Err(too_many("attributes on one element")),
        false => Ok(()),
    }
}

fn after_attribute(tag: &str) -> Option<&str> {
    let quoted = tag[tag.find(['=', '>'])?..].strip_prefix('=')?.trim_start();
    let quote = quoted.chars().next().filter(|first| matches!(first, '"' | '\''))?;
    Some(quoted[1..].split_once(quote)?.1)
}

/// The parser gives an element that declares a namespace a copy of all that it inherits.
fn check_namespaces(text: &str) -> Result<(), Problem> {
    const HARMLESS_DECLARATIONS: usize = MAX_DOCUMENT_NODES.isqrt();
    if text.len() < HARMLESS_DECLARATIONS * "xmlns".len()
        || memmem::find_iter(text.as_bytes(), "xmlns").nth(HARMLESS_DECLARATIONS).is_none()
    {
        return Ok(());
    }
    let mut reader = quick_xml::Reader::from_str(text);
    let (mut in_scope, mut copied) = (Vec::new(), 0);
    loop {
        // Readers differ on where a DTD ends, so what follows one cannot be vouched for.
        if text.as_bytes()[reader.buffer_position() as usize..].starts_with(b"<!DOCTYPE") {
            return Err(refuse(format_args!(
                "has a DTD and over {HARMLESS_DECLARATIONS} namespace declarations"
            )));
        }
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
        let mut attributes = tag.attributes();
        let names = attributes.with_checks(false).map_while(Result::ok).map(|it| it.key);
        let declared = names.filter(|name| name.as_namespace_binding().is_some()).count();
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
