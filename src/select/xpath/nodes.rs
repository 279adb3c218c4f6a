//! Our document as the XPath library walks it, with a bound on the walk.

use std::cell::Cell;
use std::cmp::Ordering;

use xpath_eval::{ExpandedName, NodeKind};

use crate::select::xml::{Entry, Xml};

/// The library cannot be interrupted. Once the fuel is spent every node seems empty, so that it
/// soon ends, and its result is thrown away.
pub(super) struct Walk<'a> {
    pub(super) xml: &'a Xml,
    pub(super) fuel: Cell<usize>,
}

impl Walk<'_> {
    fn spend(&self, steps: usize) -> bool {
        self.fuel.set(self.fuel.get().saturating_sub(steps));
        self.fuel.get() > 0
    }
}

#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    pub(super) walk: &'a Walk<'a>,
    pub(super) at: u32,
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.at == other.at
    }
}

impl Eq for Node<'_> {}

impl<'a> Node<'a> {
    fn entry(self) -> &'a Entry {
        self.walk.xml.entry(self.at)
    }

    fn visit(self, positions: impl Iterator<Item = u32>) -> impl Iterator<Item = Self> {
        positions.take_while(move |_| self.walk.spend(1)).map(move |at| Self { at, ..self })
    }

    fn leading(self, kind: NodeKind) -> impl Iterator<Item = Self> + 'a {
        let leads =
            |node: &Self| matches!(node.entry().kind, NodeKind::Namespace | NodeKind::Attribute);
        self.visit(self.walk.xml.inside(self.at))
            .take_while(leads)
            .filter(move |node| node.entry().kind == kind)
    }
}

impl<'a> xpath_eval::Node<'a> for Node<'a> {
    fn kind(self) -> NodeKind {
        self.entry().kind
    }

    fn parent(self) -> Option<Self> {
        (self.at > 0).then(|| Self { at: self.entry().parent, ..self })
    }

    fn children(self) -> impl Iterator<Item = Self> + 'a {
        self.visit(self.walk.xml.children(self.at))
    }

    fn attributes(self) -> impl Iterator<Item = Self> + 'a {
        self.leading(NodeKind::Attribute)
    }

    fn namespaces(self) -> impl Iterator<Item = Self> + 'a {
        let mut outward = std::iter::successors(Some(self), |node| node.parent());
        let declaring = outward.find(|node| node.leading(NodeKind::Namespace).next().is_some());
        declaring.unwrap_or(self).leading(NodeKind::Namespace)
    }

    fn expanded_name(self) -> Option<ExpandedName> {
        let (xml, entry) = (self.walk.xml, self.entry());
        let is_named = !matches!(entry.kind, NodeKind::Root | NodeKind::Text | NodeKind::Comment);
        is_named.then(|| ExpandedName {
            namespace_uri: Some(xml.text(entry.namespace))
                .filter(|uri| !uri.is_empty())
                .map(str::to_owned),
            local_name: xml.text(entry.name).to_owned(),
        })
    }

    fn has_expanded_name(self, namespace: Option<&str>, name: &str) -> bool {
        let (xml, entry) = (self.walk.xml, self.entry());
        xml.spells(entry.name, name) && xml.spells(entry.namespace, namespace.unwrap_or_default())
    }

    fn string_value(self) -> String {
        self.with_string_value(str::to_owned)
    }

    fn with_string_value<R>(self, read: impl FnOnce(&str) -> R) -> R {
        if !self.walk.spend((self.entry().end - self.at) as usize) {
            return read("");
        }
        let value = self.walk.xml.string_value(self.at);
        self.walk.spend(value.len() / 16);
        read(&value)
    }

    fn document_order(self, other: Self) -> Ordering {
        self.at.cmp(&other.at)
    }
}
