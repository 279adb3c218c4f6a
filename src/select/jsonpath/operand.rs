//! Evaluates a filter with JavaScript's conversions.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::expression::{Expression, Operator};
use super::{JsonHit, Stop, Walk};
use crate::select::json::{Json, Kind};
use crate::select::{JsRegex, case};

pub(super) enum Operand<'a> {
    Undefined,
    Null,
    Boolean(bool),
    Number(f64),
    Text(Cow<'a, str>),
    Regex(&'a JsRegex),
    Container(Json<'a>),
}

impl<'a> Operand<'a> {
    pub(super) fn is_truthy(&self) -> bool {
        match self {
            Self::Undefined | Self::Null => false,
            Self::Boolean(flag) => *flag,
            Self::Number(number) => *number != 0.0 && !number.is_nan(),
            Self::Text(text) => !text.is_empty(),
            Self::Regex(_) | Self::Container(_) => true,
        }
    }

    pub(super) fn into_text(self) -> Cow<'a, str> {
        match self {
            Self::Undefined => "undefined".into(),
            Self::Null => "null".into(),
            Self::Boolean(flag) => flag.to_string().into(),
            Self::Number(number) => ryu_js::Buffer::new().format(number).to_owned().into(),
            Self::Text(text) => text,
            Self::Container(array) if array.kind() == Kind::Array => {
                array.children().map(Json::to_text).collect::<Vec<_>>().join(",").into()
            }
            Self::Regex(_) | Self::Container(_) => "[object Object]".into(),
        }
    }

    fn into_number(self) -> f64 {
        match self {
            Self::Null => 0.0,
            Self::Boolean(flag) => f64::from(flag),
            Self::Number(number) => number,
            other => match other.into_text().trim() {
                "" => 0.0,
                digits => digits.parse().unwrap_or(f64::NAN),
            },
        }
    }

    /// Whether JavaScript turns it into a string, not a number, to compare or add it.
    fn is_textual(&self) -> bool {
        matches!(self, Self::Text(_) | Self::Regex(_) | Self::Container(_))
    }

    fn is_identical(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Undefined, Self::Undefined) | (Self::Null, Self::Null) => true,
            (Self::Boolean(left), Self::Boolean(right)) => left == right,
            (Self::Number(left), Self::Number(right)) => left == right,
            (Self::Text(left), Self::Text(right)) => left == right,
            (Self::Container(left), Self::Container(right)) => left.position() == right.position(),
            _ => false,
        }
    }

    fn loosely_equals(self, other: Self) -> bool {
        match (&self, &other) {
            (Self::Undefined | Self::Null, Self::Undefined | Self::Null) => true,
            (Self::Undefined | Self::Null, _) | (_, Self::Undefined | Self::Null) => false,
            (Self::Container(_), Self::Container(_)) => self.is_identical(&other),
            _ => self.compare(other) == Some(Ordering::Equal),
        }
    }

    fn compare(self, other: Self) -> Option<Ordering> {
        if self.is_textual() && other.is_textual() {
            return Some(self.into_text().cmp(&other.into_text()));
        }
        self.into_number().partial_cmp(&other.into_number())
    }

    fn type_name(&self) -> &'static str {
        match self {
            Self::Undefined => "undefined",
            Self::Boolean(_) => "boolean",
            Self::Number(_) => "number",
            Self::Text(_) => "string",
            Self::Null | Self::Regex(_) | Self::Container(_) => "object",
        }
    }
}

pub(super) struct Scope<'w, 'a> {
    pub(super) walk: &'w Walk<'a>,
    pub(super) value: Json<'a>,
    /// The container being filtered, and the value's place in it.
    pub(super) within: Option<(Json<'a>, usize)>,
}

impl<'a> Scope<'_, 'a> {
    pub(super) fn evaluate<'e>(&self, expression: &'e Expression) -> Result<Operand<'e>, Stop>
    where
        'a: 'e,
    {
        self.walk.spend(1)?;
        Ok(match expression {
            Expression::Undefined => Operand::Undefined,
            Expression::Null => Operand::Null,
            Expression::Boolean(flag) => Operand::Boolean(*flag),
            Expression::Number(number) => Operand::Number(*number),
            Expression::Text(text) => Operand::Text(Cow::Borrowed(text)),
            Expression::Regex(regex) => Operand::Regex(regex),
            Expression::Current => self.operand(self.value),
            Expression::Root => self.operand(self.walk.root),
            Expression::Parent => {
                let inner = self.within.map_or(self.value, |(container, _)| container);
                self.walk.parent(inner)?.map_or(Operand::Null, |(parent, _)| self.operand(parent))
            }
            Expression::Property => match self.within {
                Some((container, index)) if container.kind() == Kind::Array => {
                    Operand::Number(index as f64)
                }
                Some(_) => text_operand(self.value.key().spelling(), self.walk.path.fold_keys),
                None => Operand::Undefined,
            },
            Expression::Member(parts) => {
                self.member(self.evaluate(&parts[0])?, &self.evaluate(&parts[1])?.into_text())?
            }
            Expression::Call { target, method, argument } => {
                self.call(self.evaluate(target)?, method, self.evaluate(argument)?)?
            }
            Expression::Not(inner) => Operand::Boolean(!self.evaluate(inner)?.is_truthy()),
            Expression::TypeOf(inner) => Operand::Text(self.evaluate(inner)?.type_name().into()),
            Expression::Binary(operator, sides) => match (operator, self.evaluate(&sides[0])?) {
                (Operator::Or, left) if left.is_truthy() => left,
                (Operator::And, left) if !left.is_truthy() => left,
                (_, left) => combine(*operator, left, self.evaluate(&sides[1])?),
            },
            Expression::Conditional(parts) => {
                self.evaluate(&parts[if self.evaluate(&parts[0])?.is_truthy() { 1 } else { 2 }])?
            }
        })
    }

    fn operand<'e>(&self, value: Json<'e>) -> Operand<'e> {
        match value.kind() {
            Kind::Null => Operand::Null,
            Kind::Boolean => Operand::Boolean(value.is_truthy()),
            Kind::Number => Operand::Number(value.spelling().parse().unwrap_or(f64::NAN)),
            Kind::String => text_operand(value.spelling(), self.walk.path.fold_values),
            Kind::Array | Kind::Object => Operand::Container(value),
        }
    }

    fn member(&self, target: Operand<'_>, name: &str) -> Result<Operand<'a>, Stop> {
        let root = self.walk.root;
        Ok(match target {
            Operand::Undefined | Operand::Null => return Err(Stop::Thrown),
            Operand::Text(text) if name == "length" => {
                Operand::Number(text.encode_utf16().count() as f64)
            }
            Operand::Container(container) => {
                match self.walk.named(root.at(container.position()), name)? {
                    Some(JsonHit::Value(position)) => self.operand(root.at(position)),
                    Some(JsonHit::Count(count)) => Operand::Number(count as f64),
                    None => Operand::Undefined,
                }
            }
            _ => Operand::Undefined,
        })
    }

    fn call<'e>(
        &self,
        target: Operand<'e>,
        method: &str,
        argument: Operand<'e>,
    ) -> Result<Operand<'e>, Stop> {
        let test = |regex: &JsRegex, text: &str| {
            regex.is_match(text).map_err(|problem| Stop::Failed(problem.into()))
        };
        let found = |index: Option<usize>| match method {
            "includes" => Operand::Boolean(index.is_some()),
            _ => Operand::Number(index.map_or(-1.0, |index| index as f64)),
        };
        Ok(match (target, method, argument) {
            (Operand::Regex(regex), "test", text) => {
                Operand::Boolean(test(regex, &text.into_text())?)
            }
            (Operand::Text(text), "match", Operand::Regex(regex)) => {
                if test(regex, &text)? {
                    Operand::Boolean(true)
                } else {
                    Operand::Null
                }
            }
            (Operand::Text(text), "includes" | "indexOf", part) => {
                found(text.find(&*part.into_text()).map(|at| text[..at].encode_utf16().count()))
            }
            (Operand::Container(array), "includes" | "indexOf", item)
                if array.kind() == Kind::Array =>
            {
                self.walk.spend((array.end() - array.position()) as usize)?;
                found(array.children().position(|child| self.operand(child).is_identical(&item)))
            }
            (Operand::Text(text), "startsWith", part) => {
                Operand::Boolean(text.starts_with(&*part.into_text()))
            }
            (Operand::Text(text), "endsWith", part) => {
                Operand::Boolean(text.ends_with(&*part.into_text()))
            }
            (Operand::Text(text), "toLowerCase", _) => Operand::Text(text.to_lowercase().into()),
            (Operand::Text(text), "toUpperCase", _) => Operand::Text(text.to_uppercase().into()),
            (Operand::Text(text), "trim", _) => Operand::Text(text.trim().to_owned().into()),
            (Operand::Undefined | Operand::Null, ..) => return Err(Stop::Thrown),
            (value, "toString", _) => Operand::Text(value.into_text()),
            _ => return Err(Stop::Thrown),
        })
    }
}

fn text_operand(text: &str, fold: bool) -> Operand<'_> {
    Operand::Text(if fold { case::lower(text) } else { text.into() })
}

fn combine<'a>(operator: Operator, left: Operand<'a>, right: Operand<'a>) -> Operand<'a> {
    match operator {
        Operator::Or | Operator::And => right,
        Operator::Equal { strict: true, negated } => {
            Operand::Boolean(left.is_identical(&right) != negated)
        }
        Operator::Equal { strict: false, negated } => {
            Operand::Boolean(left.loosely_equals(right) != negated)
        }
        Operator::Order { ordering, or_equal } => Operand::Boolean(
            left.compare(right).is_some_and(|found| found == ordering || or_equal && found.is_eq()),
        ),
        Operator::Add if left.is_textual() || right.is_textual() => {
            Operand::Text(left.into_text() + right.into_text())
        }
        Operator::Add => Operand::Number(left.into_number() + right.into_number()),
        Operator::Subtract => Operand::Number(left.into_number() - right.into_number()),
        Operator::Multiply => Operand::Number(left.into_number() * right.into_number()),
        Operator::Divide => Operand::Number(left.into_number() / right.into_number()),
        Operator::Remainder => Operand::Number(left.into_number() % right.into_number()),
    }
}
