//! An XML text parsed into one flat list of nodes in document order. It owns its strings, so it
//! can be lower-cased after parsing and kept beside the request.

use std::borrow::Cow;

use hashbrown::HashMap;
use roxmltree::{NodeType, ParsingOptions};
use xpath_eval::NodeKind;

use super::xml_bounds::{self, too_long};
use crate::limits::{MAX_DOCUMENT_DEPTH, MAX_DOCUMENT_NODES};
use crate::model::Problem;

/// A string of the document, for [`Xml::text`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Span {
    start: u32,
    end: u32,
}

/// An element is followed by its namespaces (if it declares any), its attributes, then its content.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub(super) kind: NodeKind,
    pub(super) parent: u32,
    /// The position of the first node that is not inside this one.
    pub(super) end: u32,
    pub(super) name: Span,
    pub(super) namespace: Span,
    pub(super) value: Span,
}

#[derive(Debug)]
pub struct Xml {
    pub(super) entries: Vec<Entry>,
    /// Every name and value, end to end.
    pub(super) strings: String,
}

impl Xml {
    /// `None` if the text is not XML. With `fold`, every name and value is lower-cased.
    pub fn parse(text: &str, fold: bool) -> Result<Option<Self>, Problem> {
        let text =
            text.trim_start_matches(|first: char| first.is_whitespace() || first == '\u{feff}');
        if !text.starts_with('<') {
            return Ok(None);
        }
        xml_bounds::check(text)?;
        let options = ParsingOptions {
            allow_dtd: true,
            nodes_limit: MAX_DOCUMENT_NODES as u32,
            ..ParsingOptions::default()
        };
        let document = match roxmltree::Document::parse_with_options(text, options) {
            Ok(document) => document,
            Err(error) => return xml_bounds::passed_in(&error).map_or(Ok(None), Err),
        };
        let entries = Vec::with_capacity(document.descendants().len() * 3 / 2);
        let xml = Self { entries, strings: String::with_capacity(text.len()) };
        let mut builder = Builder { xml, fold, namespaces: HashMap::new() };
        builder.add(document.root(), 0, 0)?;
        Ok(Some(builder.xml))
    }

    pub fn text(&self, span: Span) -> &str {
        &self.strings[span.start as usize..span.end as usize]
    }

    #[inline]
    pub(super) fn spells(&self, span: Span, text: &str) -> bool {
        (span.end - span.start) as usize == text.len()
            && self.strings.as_bytes()[span.start as usize..span.end as usize] == *text.as_bytes()
    }

    #[inline]
    pub(super) fn entry(&self, at: u32) -> &Entry {
        &self.entries[at as usize]
    }

    /// The nodes directly inside one, namespaces and attributes included.
    pub(super) fn inside(&self, at: u32) -> impl Iterator<Item = u32> {
        let end = self.entry(at).end;
        let within = move |next: u32| (next < end).then_some(next);
        std::iter::successors(within(at + 1), move |&previous| within(self.entry(previous).end))
    }

    pub(super) fn children(&self, at: u32) -> impl Iterator<Item = u32> {
        self.inside(at)
            .filter(|&at| !matches!(self.entry(at).kind, NodeKind::Attribute | NodeKind::Namespace))
    }

    /// XPath's string value: for an element, all the text inside it.
    pub(super) fn string_value(&self, at: u32) -> Cow<'_, str> {
        let entry = self.entry(at);
        let inside = &self.entries[at as usize + 1..entry.end as usize];
        let texts = inside.iter().filter(|entry| entry.kind == NodeKind::Text);
        texts.fold(self.text(entry.value).into(), |all, entry| all + self.text(entry.value))
    }
}

struct Builder {
    xml: Xml,
    fold: bool,
    /// Namespace names stored so far, by their address in the parser's document.
    namespaces: HashMap<usize, Span>,
}

impl Builder {
    fn store(&mut self, text: &str) -> Span {
        let strings = &mut self.xml.strings;
        let start = strings.len();
        if self.fold && !text.is_ascii() {
            strings.push_str(&text.to_lowercase());
        } else {
            strings.push_str(text);
        }
        Span { start: start as u32, end: strings.len() as u32 }
    }

    fn store_namespace(&mut self, uri: Option<&str>) -> Span {
        let Some(uri) = uri.filter(|uri| !uri.is_empty()) else { return Span::default() };
        let known = self.namespaces.get(&uri.as_ptr().addr()).copied();
        known.unwrap_or_else(|| {
            let span = self.store(uri);
            self.namespaces.insert(uri.as_ptr().addr(), span);
            span
        })
    }

    fn push(
        &mut self,
        kind: NodeKind,
        parent: u32,
        name: &str,
        namespace: Option<&str>,
        value: Span,
    ) {
        let (name, namespace) = (self.store(name), self.store_namespace(namespace));
        let end = self.xml.entries.len() as u32 + 1;
        self.xml.entries.push(Entry { kind, parent, end, name, namespace, value });
    }

    fn add(
        &mut self,
        node: roxmltree::Node<'_, '_>,
        parent: u32,
        depth: usize,
    ) -> Result<(), Problem> {
        let at = self.xml.entries.len() as u32;
        let (kind, name, value) = match (node.node_type(), node.pi()) {
            (_, Some(pi)) => (NodeKind::ProcessingInstruction, pi.target, pi.value),
            (NodeType::Element, _) => (NodeKind::Element, node.tag_name().name(), None),
            (NodeType::Text, _) => (NodeKind::Text, "", node.text()),
            (NodeType::Comment, _) => (NodeKind::Comment, "", node.text()),
            _ => (NodeKind::Root, "", None),
        };
        let value = self.store(value.unwrap_or_default());
        self.push(kind, parent, name, node.tag_name().namespace(), value);
        if kind == NodeKind::Element {
            if depth > MAX_DOCUMENT_DEPTH {
                return Err(super::too_large(
                    "XML",
                    format_args!("is nested over {MAX_DOCUMENT_DEPTH} deep"),
                ));
            }
            self.add_attributes(node, at);
        }
        if self.xml.entries.len() > MAX_DOCUMENT_NODES
            || u32::try_from(self.xml.strings.len()).is_err()
        {
            return Err(too_long());
        }
        for child in node.children() {
            self.add(child, at, depth + 1)?;
        }
        self.xml.entries[at as usize].end = self.xml.entries.len() as u32;
        if self.fold && kind == NodeKind::Root {
            self.xml.strings.make_ascii_lowercase();
        }
        Ok(())
    }

    fn add_attributes(&mut self, element: roxmltree::Node<'_, '_>, at: u32) {
        if !element.parent().is_some_and(|parent| parent.namespaces().eq(element.namespaces())) {
            for bound in element.namespaces() {
                let uri = self.store_namespace(Some(bound.uri()));
                self.push(NodeKind::Namespace, at, bound.name().unwrap_or_default(), None, uri);
            }
        }
        for attribute in element.attributes() {
            let value = self.store(attribute.value());
            self.push(NodeKind::Attribute, at, attribute.name(), attribute.namespace(), value);
        }
    }
}
