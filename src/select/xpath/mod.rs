//! XPath 1.0.

mod nodes;
mod plain;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};

use serde_json::Value;
use smallvec::{SmallVec, smallvec};
use xpath_eval::{EvaluationContext, Expr, NodeKind};

use self::nodes::{Node, Walk};
use self::plain::PlainPath;
use super::Hits;
use super::xml::{Span, Xml};
use crate::limits::{MAX_PATTERN_DEPTH, MAX_SELECTOR_OPERATORS, MAX_SELECTOR_STEPS};
use crate::model::Problem;
use crate::model::json::to_text;

#[derive(Debug)]
pub struct XPath {
    source: Box<str>,
    expression: Expr,
    plain: Option<PlainPath>,
    namespaces: Namespaces,
}

#[derive(Debug)]
struct Namespaces(Vec<(String, String)>);

impl Namespaces {
    fn get(&self, prefix: &str) -> Option<&str> {
        self.0.iter().find(|(known, _)| known == prefix).map(|(_, uri)| uri.as_str())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum XmlHit {
    /// A node's value, or that of an element's first child.
    Text(Span),
    /// An element that does not start with text. It exists all the same.
    Bare,
    /// The number, boolean or string that an expression gave.
    Computed(Box<str>),
}

pub type XmlHits = SmallVec<[XmlHit; 2]>;

impl XmlHit {
    fn of(xml: &Xml, at: u32) -> Self {
        let is_container = |at| matches!(xml.entry(at).kind, NodeKind::Root | NodeKind::Element);
        let holder = if is_container(at) { xml.children(at).next() } else { Some(at) };
        holder
            .filter(|&at| !is_container(at))
            .map_or(Self::Bare, |at| Self::Text(xml.entry(at).value))
    }
}

impl XPath {
    /// `namespaces` is an object from prefix to URI, or null.
    pub fn new(selector: &str, namespaces: &Value) -> Result<Self, Problem> {
        Self::folding(selector, namespaces, false)
    }

    /// With `fold`, a selector for documents that were parsed in lower case.
    pub fn folding(selector: &str, namespaces: &Value, fold: bool) -> Result<Self, Problem> {
        let cased = |text: &str| if fold { text.to_lowercase() } else { text.to_owned() };
        let bound = namespaces.as_object().into_iter().flatten();
        let bound = bound.map(|(prefix, uri)| (cased(prefix), cased(&to_text(uri))));
        let namespaces =
            Namespaces(bound.chain([("xml".into(), cased(roxmltree::NS_XML_URI))]).collect());
        if is_too_intricate(selector) {
            return Err(malformed(selector, "it has too many operators or brackets"));
        }
        let expression =
            xpath_eval::parse(&cased(selector)).map_err(|error| malformed(selector, error))?;
        let plain = PlainPath::new(&expression, &namespaces);
        let path = Self { source: selector.into(), expression, plain, namespaces };
        // An unknown function, or a wrong number of arguments, shows only when evaluated.
        if path.plain.is_none()
            && let Some(xml) = Xml::parse("<a/>", false)?
        {
            path.evaluate(&xml, &OnceCell::new())?;
        }
        Ok(path)
    }

    /// Whether following it again is quicker than looking up an earlier result.
    pub fn is_plain(&self) -> bool {
        self.plain.is_some()
    }

    pub fn select(&self, xml: &Xml) -> Result<XmlHits, Problem> {
        if let Some(plain) = &self.plain {
            return Ok(plain.follow(xml).iter().map(|&at| XmlHit::of(xml, at)).collect());
        }
        let unbound = OnceCell::new();
        let hits = self.evaluate(xml, &unbound)?;
        unbound.get().map_or(Ok(hits), |prefix| {
            Err(malformed(
                &self.source,
                format_args!("the prefix `{prefix}` is not bound; add it to `ns`"),
            ))
        })
    }

    fn evaluate(&self, xml: &Xml, unbound: &OnceCell<String>) -> Result<XmlHits, Problem> {
        let lookup = |prefix: &str| {
            let uri = self.namespaces.get(prefix).map(str::to_owned);
            if uri.is_none() {
                unbound.get_or_init(|| prefix.to_owned());
            }
            uri
        };
        let walk = Walk { xml, fuel: Cell::new(MAX_SELECTOR_STEPS) };
        let mut context = EvaluationContext::new(Node { walk: &walk, at: 0 });
        context.namespaces = Some(&lookup);
        let hits = match xpath_eval::evaluate(&self.expression, &context) {
            Ok(xpath_eval::Value::NodeSet(nodes)) => {
                nodes.iter().map(|node| XmlHit::of(xml, node.at)).collect()
            }
            Ok(other) => smallvec![XmlHit::Computed(other.to_xpath_string().into())],
            Err(error) => return Err(malformed(&self.source, error)),
        };
        if walk.fuel.get() == 0 {
            return Err(super::out_of_steps(
                "xpath",
                &self.source,
                "use `//` less often inside `[]`",
            ));
        }
        Ok(hits)
    }

    pub fn select_as_text<'a>(&self, xml: &'a Xml) -> Result<Hits<'a>, Problem> {
        let text = |hit| match hit {
            XmlHit::Text(span) => Cow::Borrowed(xml.text(span)),
            XmlHit::Bare => Cow::Borrowed(""),
            XmlHit::Computed(text) => Cow::Owned(text.into()),
        };
        Ok(self.select(xml)?.into_iter().map(text).collect())
    }

    /// The hits in a text, which has none unless it is XML.
    pub fn select_text<'t>(&self, xml: &'t str) -> Result<Hits<'t>, Problem> {
        let Some(xml) = Xml::parse(xml, false)? else { return Ok(Hits::new()) };
        self.select_as_text(&xml).map(super::into_owned)
    }
}

/// Clients compare the message with Mountebank's.
fn malformed(selector: &str, reason: impl std::fmt::Display) -> Problem {
    Problem::bad_data("malformed xpath predicate selector")
        .with("source", selector)
        .with("inner", reason.to_string())
}

/// The library parses and evaluates by recursion, with no limit of its own.
fn is_too_intricate(selector: &str) -> bool {
    let (mut quote, mut depth, mut operators) = (None, 0usize, 0);
    selector.chars().any(|letter| {
        match (quote, letter) {
            (Some(open), _) => quote = (letter != open).then_some(open),
            (None, '\'' | '"') => (quote, operators) = (Some(letter), operators + 1),
            (None, '(' | '[') => (depth, operators) = (depth + 1, operators + 1),
            (None, ')' | ']') => depth = depth.saturating_sub(1),
            (None, _) => operators += usize::from(!letter.is_alphabetic()),
        }
        // A level of brackets takes the parser about a dozen calls.
        depth > MAX_PATTERN_DEPTH / 4 || operators > MAX_SELECTOR_OPERATORS
    })
}
