//! The paths that users mostly write, such as `//order[@id='7']/total`, followed directly on the
//! flat document. That takes a fraction of the general evaluator's time and allocates nothing.

use memchr::memmem::Finder;
use smallvec::{SmallVec, smallvec};
use xpath_eval::{Axis, EqualityOp, Expr, FilterExpr, NodeKind, NodeTest, PathExpr, PrimaryExpr};

use super::Namespaces;
use crate::select::xml::Xml;

pub(super) type Positions = SmallVec<[u32; 8]>;

#[derive(Debug)]
pub(super) struct PlainPath {
    steps: Vec<Step>,
    /// A value that some attribute must have. Stubs often differ in nothing else, and searching
    /// for it is quicker than walking the document.
    required: Option<Box<Finder<'static>>>,
}

#[derive(Debug)]
struct Step {
    /// At any depth, as after `//`.
    descends: bool,
    test: Test,
    filters: Vec<Filter>,
}

#[derive(Debug)]
struct Test {
    kind: NodeKind,
    /// The local name and the namespace, which is empty for none.
    name: Option<(Box<str>, Box<str>)>,
}

#[derive(Debug)]
enum Filter {
    LocalName(Box<str>),
    /// An attribute or a child has this string value.
    Holds(Test, Box<str>),
}

impl PlainPath {
    pub(super) fn new(expression: &Expr, namespaces: &Namespaces) -> Option<Self> {
        let Expr::Path(PathExpr::Location(path)) = expression else { return None };
        let (mut steps, mut descends) = (Vec::new(), false);
        for step in &path.steps {
            if step.axis == Axis::DescendantOrSelf
                && step.node_test == NodeTest::Node
                && step.predicates.is_empty()
            {
                descends = true;
                continue;
            }
            let filters = step.predicates.iter().map(|filter| Filter::new(filter, namespaces));
            let (test, filters) = (Test::new(step, namespaces)?, filters.collect::<Option<_>>()?);
            steps.push(Step { descends: std::mem::take(&mut descends), test, filters });
        }
        let required =
            steps.iter().flat_map(|step| &step.filters).find_map(|filter| match filter {
                Filter::Holds(Test { kind: NodeKind::Attribute, .. }, text) => {
                    Some(Finder::new(&**text).into_owned().into())
                }
                _ => None,
            });
        (!descends).then_some(Self { steps, required })
    }

    pub(super) fn follow(&self, xml: &Xml) -> Positions {
        if self.required.as_ref().is_some_and(|value| value.find(xml.strings.as_bytes()).is_none())
        {
            return Positions::new();
        }
        let mut reached: Positions = smallvec![0];
        for step in &self.steps {
            let passes = |&at: &u32| {
                step.test.passes(xml, at)
                    && step.filters.iter().all(|filter| filter.passes(xml, at))
            };
            let (mut next, mut searched) = (Positions::new(), 0);
            for &from in &reached {
                if step.descends {
                    let end = xml.entry(from).end;
                    ((from + 1).max(searched)..end).filter(passes).for_each(|at| next.push(at));
                    searched = searched.max(end);
                } else {
                    xml.inside(from).filter(passes).for_each(|at| next.push(at));
                }
            }
            next.sort_unstable();
            reached = next;
        }
        reached
    }
}

impl Test {
    fn new(step: &xpath_eval::Step, namespaces: &Namespaces) -> Option<Self> {
        let kind = match step.axis {
            Axis::Child => NodeKind::Element,
            Axis::Attribute => NodeKind::Attribute,
            _ => return None,
        };
        match &step.node_test {
            NodeTest::AnyName => Some(Self { kind, name: None }),
            NodeTest::Text if step.axis == Axis::Child => {
                Some(Self { kind: NodeKind::Text, name: None })
            }
            NodeTest::QName(name) => {
                let namespace =
                    name.prefix.as_ref().map_or(Some(""), |prefix| namespaces.get(prefix))?;
                Some(Self { kind, name: Some((name.local.as_str().into(), namespace.into())) })
            }
            _ => None,
        }
    }

    #[inline]
    fn passes(&self, xml: &Xml, at: u32) -> bool {
        let entry = xml.entry(at);
        entry.kind == self.kind
            && self.name.as_ref().is_none_or(|(name, namespace)| {
                xml.spells(entry.name, name) && xml.spells(entry.namespace, namespace)
            })
    }
}

impl Filter {
    fn new(expression: &Expr, namespaces: &Namespaces) -> Option<Self> {
        let Expr::Equality(left, EqualityOp::Eq, right) = expression else { return None };
        let PrimaryExpr::Literal(text) = primary(right)? else { return None };
        match (&**left, primary(left)) {
            (_, Some(PrimaryExpr::Function(call))) => {
                let is_local_name = call.name.prefix.is_none() && call.name.local == "local-name";
                (is_local_name && call.args.is_empty())
                    .then(|| Self::LocalName(text.as_str().into()))
            }
            (Expr::Path(PathExpr::Location(path)), _) => match &path.steps[..] {
                [step] if !path.is_absolute && step.predicates.is_empty() => {
                    Some(Self::Holds(Test::new(step, namespaces)?, text.as_str().into()))
                }
                _ => None,
            },
            _ => None,
        }
    }

    fn passes(&self, xml: &Xml, at: u32) -> bool {
        match self {
            Self::LocalName(name) => xml.spells(xml.entry(at).name, name),
            Self::Holds(test, text) => {
                xml.inside(at).any(|at| test.passes(xml, at) && xml.string_value(at) == **text)
            }
        }
    }
}

fn primary(expression: &Expr) -> Option<&PrimaryExpr> {
    match expression {
        Expr::Path(PathExpr::Filter(FilterExpr { primary, predicates }))
            if predicates.is_empty() =>
        {
            Some(primary)
        }
        _ => None,
    }
}
