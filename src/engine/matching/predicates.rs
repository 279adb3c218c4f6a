//! A stub's predicates, compiled into a tree of comparisons and scripts.

use serde_json::Value;
use smallvec::SmallVec;

use super::clues::{self, Clause};
use super::expected::{Expected, Operator, Reader};
use super::field::Field;
use super::lens::Lens;
use super::probe::Probe;
use super::{Tested, all, compare};
use crate::model::json::to_text;
use crate::model::{Problem, Protocol};
use crate::script::{Hook, Script, require_injection};

pub enum Verdict<'a> {
    Match,
    Miss,
    /// The caller runs it, adds its answer to the others and tests again.
    NeedsScript(&'a Script),
}

#[derive(Debug)]
pub struct Predicates {
    list: SmallVec<[Predicate; 1]>,
    pub(super) clauses: Box<[Clause]>,
    has_scripts: bool,
}

#[derive(Debug)]
pub(super) enum Predicate {
    Compare(Comparison),
    Not(Box<Predicate>),
    And(Box<[Predicate]>),
    Or(Box<[Predicate]>),
    Inject(Script),
}

#[derive(Debug)]
pub(super) struct Comparison {
    pub(super) operator: Operator,
    pub(super) lens: Lens,
    /// The cheap fields come first.
    pub(super) fields: Box<[(Field, Expected)]>,
}

impl Predicates {
    pub fn compile(
        predicates: &[Value],
        protocol: Protocol,
        allow_injection: bool,
    ) -> Result<Self, Problem> {
        let list: SmallVec<[Predicate; 1]> =
            Compiler { protocol, allow_injection }.list(predicates, "predicates")?;
        let has_scripts = list.iter().any(Predicate::has_script);
        let clauses = clues::of_all(&list).into();
        Ok(Self { list, clauses, has_scripts })
    }

    /// `answers` are those of the scripts that earlier calls asked for, in order.
    pub fn test(&self, probe: &Probe<'_>, answers: &[bool]) -> Result<Verdict<'_>, Problem> {
        match self.run(probe, answers) {
            Ok(None) => Ok(Verdict::Match),
            Ok(Some(_)) => Ok(Verdict::Miss),
            Err(Halt::NeedsScript(script)) => Ok(Verdict::NeedsScript(script)),
            Err(Halt::Failed(problem)) => Err(*problem),
        }
    }

    /// The position of the first predicate that does not hold, once `test` has given `Miss`.
    pub fn first_failed(&self, probe: &Probe<'_>, answers: &[bool]) -> Option<usize> {
        self.run(probe, answers).ok()?
    }

    pub fn has_scripts(&self) -> bool {
        self.has_scripts
    }

    fn run(&self, probe: &Probe<'_>, mut answers: &[bool]) -> Result<Option<usize>, Halt<'_>> {
        for (position, predicate) in self.list.iter().enumerate() {
            if !predicate.holds(probe, &mut answers)? {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }
}

enum Halt<'a> {
    NeedsScript(&'a Script),
    Failed(Box<Problem>),
}

impl Predicate {
    fn holds(&self, probe: &Probe<'_>, answers: &mut &[bool]) -> Result<bool, Halt<'_>> {
        match self {
            Self::Compare(comparison) => {
                comparison.holds(probe).map_err(|problem| Halt::Failed(problem.into()))
            }
            Self::Not(inner) => Ok(!inner.holds(probe, answers)?),
            Self::And(parts) | Self::Or(parts) => {
                let decisive = matches!(self, Self::Or(_));
                for part in parts {
                    if part.holds(probe, answers)? == decisive {
                        return Ok(decisive);
                    }
                }
                Ok(!decisive)
            }
            Self::Inject(script) => {
                answers.split_off_first().copied().ok_or(Halt::NeedsScript(script))
            }
        }
    }

    pub(super) fn has_script(&self) -> bool {
        match self {
            Self::Compare(_) => false,
            Self::Not(inner) => inner.has_script(),
            Self::And(parts) | Self::Or(parts) => parts.iter().any(Self::has_script),
            Self::Inject(_) => true,
        }
    }
}

impl Comparison {
    fn holds(&self, probe: &Probe<'_>) -> Tested {
        let test = if self.operator == Operator::DeepEquals {
            compare::field_is
        } else {
            compare::satisfies
        };
        all(&self.fields, |(field, expected)| {
            field.read(probe, &mut |actual| test(&self.lens, expected, actual))
        })
    }
}

struct Compiler {
    protocol: Protocol,
    allow_injection: bool,
}

impl Compiler {
    fn list<L: FromIterator<Predicate>>(
        &self,
        written: &[Value],
        name: &str,
    ) -> Result<L, Problem> {
        let compile = |(position, predicate)| {
            self.predicate(predicate)
                .map_err(|problem| problem.within(format_args!("{name}[{position}]")))
        };
        written.iter().enumerate().map(compile).collect()
    }

    /// The first key that names an operator counts, and any others do not.
    fn predicate(&self, written: &Value) -> Result<Predicate, Problem> {
        let refuse = |message: String| Problem::bad_data(message).with_source(written);
        for (name, operand) in written.as_object().into_iter().flatten() {
            let parts = || match operand {
                Value::Array(parts) => self.list(parts, name),
                _ => Err(refuse(format!("`{name}` takes an array of predicates"))),
            };
            return match name.as_str() {
                "and" => parts().map(Predicate::And),
                "or" => parts().map(Predicate::Or),
                "not" => Ok(Predicate::Not(
                    self.predicate(operand).map_err(|problem| problem.within(name))?.into(),
                )),
                "inject" => {
                    // The refusal's source is the whole stub, which the caller attaches.
                    require_injection(self.allow_injection, &Value::Null).map_err(
                        |mut problem| {
                            problem.details.clear();
                            problem.within(name)
                        },
                    )?;
                    Ok(Predicate::Inject(Script::new(Hook::Predicate, &to_text(operand))))
                }
                _ => match Operator::named(name) {
                    Some(operator) => self
                        .comparison(written, name, operator)
                        .map_err(|problem| problem.with_source(written)),
                    None => continue,
                },
            };
        }
        Err(refuse("missing predicate".into()))
    }

    fn comparison(
        &self,
        written: &Value,
        name: &str,
        operator: Operator,
    ) -> Result<Predicate, Problem> {
        if operator == Operator::Matches && self.protocol == (Protocol::Tcp { binary: true }) {
            return Err(Problem::bad_data("the matches predicate is not allowed in binary mode"));
        }
        let Value::Object(operand) = &written[name] else {
            let message =
                format!("`{name}` takes an object of request fields, such as {{\"path\": ...}}");
            return Err(Problem::bad_data(message).within(name));
        };
        let lens = Lens::compile(written, self.protocol, operator == Operator::Matches)?;
        let mut fields = Vec::with_capacity(operand.len());
        for (position, (key, value)) in operand.iter().enumerate() {
            if lens.fold_keys
                && operand.keys().skip(position + 1).any(|later| later.eq_ignore_ascii_case(key))
            {
                continue;
            }
            let field = Field::named(key, self.protocol, lens.fold_keys);
            let reader = Reader { operator, lens: &lens, binary: matches!(field, Field::Bytes) };
            fields.push((
                field,
                reader.read(value).map_err(|problem| problem.within(key).within(name))?,
            ));
        }
        fields.sort_by_key(|(field, _)| field.is_costly());
        Ok(Predicate::Compare(Comparison { operator, lens, fields: fields.into() }))
    }
}
