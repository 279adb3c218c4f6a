//! JSONPath in the dialect of jsonpath-plus, whose filters are JavaScript expressions.

mod expression;
mod operand;
mod parse;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::cell::Cell;

use smallvec::SmallVec;

use self::expression::Expression;
use self::operand::Scope;
use super::Hits;
use super::json::{Json, Kind, Tape};
use crate::limits::{MAX_PATTERN_DEPTH, MAX_SELECTOR_OPERATORS, MAX_SELECTOR_STEPS};
use crate::model::Problem;

#[derive(Debug)]
pub struct JsonPath {
    source: Box<str>,
    /// `None` for a selector that makes no sense, which Mountebank accepts and never matches.
    steps: Option<Vec<Step>>,
    /// It may make sense, so finding nothing would be a wrong answer.
    is_too_intricate: bool,
    fold_keys: bool,
    fold_values: bool,
}

#[derive(Debug)]
enum Step {
    /// A key, an index or `length`.
    Name(Box<str>),
    Children,
    /// The value and every container below it.
    Descend,
    Slice {
        start: i64,
        end: Option<i64>,
        stride: usize,
    },
    Union(Vec<Step>),
    Filter(Expression),
    /// The member whose name the expression gives.
    Computed(Expression),
    Parent,
    OwnName,
    OfKind(&'static [Kind]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JsonHit {
    /// A position for [`Json::at`].
    Value(u32),
    /// A length or an index, which the document does not spell out.
    Count(usize),
}

pub type JsonHits = SmallVec<[JsonHit; 2]>;

impl JsonHit {
    pub fn to_text(self, root: Json<'_>) -> Cow<'_, str> {
        match self {
            Self::Value(position) => root.at(position).to_text(),
            Self::Count(count) => count.to_string().into(),
        }
    }
}

enum Stop {
    /// A filter did what JavaScript throws for, which leaves the selector with no hits.
    Thrown,
    OutOfSteps,
    Failed(Box<Problem>),
}

impl JsonPath {
    pub fn new(selector: &str) -> Self {
        Self::folding(selector, false, false)
    }

    /// A selector that sees keys, and perhaps strings too, in lower case, and is lower-cased itself.
    pub fn folding(selector: &str, fold_keys: bool, fold_values: bool) -> Self {
        let source: Box<str> =
            if fold_keys { selector.to_lowercase().into() } else { selector.into() };
        let mut is_too_intricate = false;
        let steps = parse::steps(&source, &mut is_too_intricate);
        Self { source, steps, is_too_intricate, fold_keys, fold_values }
    }

    /// Why it will select nothing from any document.
    pub fn fault(&self) -> Option<String> {
        self.steps.is_none().then(|| match self.is_too_intricate {
            true => self.too_intricate().message,
            false => format!("the jsonpath `{}` does not parse, so it finds nothing", self.source),
        })
    }

    /// Whether it only follows names, which is quicker than looking up an earlier result.
    pub fn is_plain(&self) -> bool {
        self.steps.iter().flatten().all(|step| matches!(step, Step::Name(_)))
    }

    pub fn select(&self, root: Json<'_>) -> Result<JsonHits, Problem> {
        let mut hits = JsonHits::new();
        let Some(steps) = &self.steps else {
            return if self.is_too_intricate { Err(self.too_intricate()) } else { Ok(hits) };
        };
        let walk = Walk { path: self, root, fuel: Cell::new(MAX_SELECTOR_STEPS) };
        match walk.follow(steps, JsonHit::Value(root.position()), &mut hits) {
            Ok(()) => Ok(hits),
            Err(Stop::Thrown) => Ok(JsonHits::new()),
            Err(Stop::Failed(problem)) => Err(*problem),
            Err(Stop::OutOfSteps) => {
                Err(super::out_of_steps("jsonpath", &self.source, "use `..` less often"))
            }
        }
    }

    #[cold]
    fn too_intricate(&self) -> Problem {
        Problem::bad_data(format!(
            "the jsonpath `{}` has too many parts; keep to {MAX_PATTERN_DEPTH} steps or levels of \
             brackets, and {MAX_SELECTOR_OPERATORS} operators",
            self.source
        ))
    }

    pub fn select_as_text<'a>(&self, root: Json<'a>) -> Result<Hits<'a>, Problem> {
        Ok(self.select(root)?.into_iter().map(|hit| hit.to_text(root)).collect())
    }

    /// The hits in a text, which has none unless it is JSON.
    pub fn select_text<'t>(&self, json: &'t str) -> Result<Hits<'t>, Problem> {
        let Some(tape) = Tape::parse(json)? else { return Ok(Hits::new()) };
        self.select_as_text(tape.root(json)).map(super::into_owned)
    }
}

struct Walk<'a> {
    path: &'a JsonPath,
    root: Json<'a>,
    fuel: Cell<usize>,
}

impl<'a> Walk<'a> {
    fn spend(&self, steps: usize) -> Result<(), Stop> {
        self.fuel.set(self.fuel.get().checked_sub(steps).ok_or(Stop::OutOfSteps)?);
        Ok(())
    }

    fn follow(&self, steps: &[Step], from: JsonHit, hits: &mut JsonHits) -> Result<(), Stop> {
        self.spend(1)?;
        match (steps.split_first(), from) {
            (None, hit) => hits.push(hit),
            (Some((step, rest)), JsonHit::Value(at)) => {
                self.take(step, rest, self.root.at(at), hits)?
            }
            (Some(_), JsonHit::Count(_)) => {}
        }
        Ok(())
    }

    fn take(
        &self,
        step: &Step,
        rest: &[Step],
        from: Json<'a>,
        hits: &mut JsonHits,
    ) -> Result<(), Stop> {
        let mut go = |to: Json<'a>| self.follow(rest, JsonHit::Value(to.position()), hits);
        match step {
            Step::Name(name) => {
                self.named(from, name)?.map_or(Ok(()), |hit| self.follow(rest, hit, hits))
            }
            Step::Children => from.children().try_for_each(go),
            Step::Descend => {
                self.spend((from.end() - from.position()) as usize)?;
                go(from)?;
                let below = (from.position() + 1..from.end()).map(|position| from.at(position));
                below.filter(|value| value.is_container()).try_for_each(go)
            }
            &Step::Slice { start, end, stride } if from.kind() == Kind::Array => {
                let length = self.length(from)? as i64;
                let place = |index: i64| {
                    (if index < 0 { index + length } else { index }).clamp(0, length) as usize
                };
                let items = from.children().take(place(end.unwrap_or(length))).skip(place(start));
                items.step_by(stride).try_for_each(go)
            }
            Step::Union(steps) => {
                steps.iter().try_for_each(|step| self.take(step, rest, from, hits))
            }
            Step::Filter(test) => from.children().enumerate().try_for_each(|(index, value)| {
                let scope = Scope { walk: self, value, within: Some((from, index)) };
                if scope.evaluate(test)?.is_truthy() { go(value) } else { Ok(()) }
            }),
            Step::Computed(name) => {
                let name =
                    Scope { walk: self, value: from, within: None }.evaluate(name)?.into_text();
                self.named(from, &name)?.map_or(Ok(()), |hit| self.follow(rest, hit, hits))
            }
            Step::Parent => self.parent(from)?.map_or(Ok(()), |(parent, _)| go(parent)),
            Step::OwnName => match self.parent(from)? {
                Some((parent, _)) if parent.kind() == Kind::Object => go(from.key()),
                Some((_, index)) => self.follow(rest, JsonHit::Count(index), hits),
                None => Ok(()),
            },
            Step::OfKind(kinds) if kinds.contains(&from.kind()) => go(from),
            Step::Slice { .. } | Step::OfKind(_) => Ok(()),
        }
    }

    fn length(&self, of: Json<'a>) -> Result<usize, Stop> {
        let length = if of.is_container() {
            of.children().count()
        } else {
            of.spelling().encode_utf16().count()
        };
        self.spend(length).map(|()| length)
    }

    fn named(&self, of: Json<'a>, name: &str) -> Result<Option<JsonHit>, Stop> {
        let found = match of.kind() {
            Kind::Object => of.member(name, self.path.fold_keys),
            Kind::Array | Kind::String if name == "length" && of.is_truthy() => {
                return Ok(Some(JsonHit::Count(self.length(of)?)));
            }
            Kind::Array if name == "0" || !name.starts_with(['0', '+']) => {
                name.parse().ok().and_then(|index| of.children().nth(index))
            }
            _ => None,
        };
        Ok(found.map(|value| JsonHit::Value(value.position())))
    }

    /// The container of a value, and the value's place in it.
    fn parent(&self, of: Json<'a>) -> Result<Option<(Json<'a>, usize)>, Stop> {
        let mut container = self.root;
        loop {
            let holds = |(_, child): &(usize, Json<'a>)| {
                (child.position()..child.end()).contains(&of.position())
            };
            let Some((index, child)) = container.children().enumerate().find(holds) else {
                return Ok(None);
            };
            self.spend(index)?;
            if child.position() == of.position() {
                return Ok(Some((container, index)));
            }
            container = child;
        }
    }
}
