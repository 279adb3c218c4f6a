//! The JavaScript expressions that filters are written in.

use crate::limits::{MAX_PATTERN_DEPTH, MAX_SELECTOR_OPERATORS};
use crate::select::JsRegex;

#[derive(Debug)]
pub(super) enum Expression {
    Undefined,
    Null,
    Boolean(bool),
    Number(f64),
    Text(Box<str>),
    Regex(Box<JsRegex>),
    /// `@`, `@root`, `@parent` and `@property`.
    Current,
    Root,
    Parent,
    Property,
    Member(Box<[Expression; 2]>),
    Call {
        target: Box<Expression>,
        method: Box<str>,
        argument: Box<Expression>,
    },
    Not(Box<Expression>),
    TypeOf(Box<Expression>),
    Binary(Operator, Box<[Expression; 2]>),
    Conditional(Box<[Expression; 3]>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operator {
    Or,
    And,
    Equal {
        strict: bool,
        negated: bool,
    },
    /// Holds for this ordering, and perhaps for equal values.
    Order {
        ordering: std::cmp::Ordering,
        or_equal: bool,
    },
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// Each with its precedence, and ahead of any that it starts with.
const OPERATORS: [(&str, u8, Operator); 15] = {
    use std::cmp::Ordering::{Greater, Less};
    [
        ("||", 1, Operator::Or),
        ("&&", 2, Operator::And),
        ("===", 3, Operator::Equal { strict: true, negated: false }),
        ("!==", 3, Operator::Equal { strict: true, negated: true }),
        ("==", 3, Operator::Equal { strict: false, negated: false }),
        ("!=", 3, Operator::Equal { strict: false, negated: true }),
        ("<=", 4, Operator::Order { ordering: Less, or_equal: true }),
        (">=", 4, Operator::Order { ordering: Greater, or_equal: true }),
        ("<", 4, Operator::Order { ordering: Less, or_equal: false }),
        (">", 4, Operator::Order { ordering: Greater, or_equal: false }),
        ("+", 5, Operator::Add),
        ("-", 5, Operator::Subtract),
        ("*", 6, Operator::Multiply),
        ("/", 6, Operator::Divide),
        ("%", 6, Operator::Remainder),
    ]
};

/// An expression at the start of `text`, and what follows it.
pub(super) fn parse<'s>(
    text: &'s str,
    is_too_intricate: &mut bool,
) -> Option<(Expression, &'s str)> {
    let mut parser = Parser { rest: text, depth: 0, operators: 0 };
    let expression = parser.conditional();
    *is_too_intricate |=
        parser.depth > MAX_PATTERN_DEPTH || parser.operators > MAX_SELECTOR_OPERATORS;
    Some((expression?, parser.rest.trim_start()))
}

/// A string literal at the start of `text`, and what follows it.
pub(super) fn quoted(text: &str) -> Option<(String, &str)> {
    let mut letters = text.chars();
    let quote = letters.next().filter(|first| matches!(first, '\'' | '"'))?;
    let mut string = String::new();
    loop {
        string.push(match letters.next()? {
            letter if letter == quote => return Some((string, letters.as_str())),
            '\\' => match letters.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                other => other,
            },
            letter => letter,
        });
    }
}

struct Parser<'s> {
    rest: &'s str,
    depth: usize,
    operators: usize,
}

impl<'s> Parser<'s> {
    fn eat(&mut self, token: &str) -> bool {
        let rest = self.rest.trim_start().strip_prefix(token);
        self.operators += usize::from(rest.is_some());
        rest.filter(|_| self.operators <= MAX_SELECTOR_OPERATORS)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'s str {
        let (taken, rest) =
            self.rest.split_at(self.rest.find(|letter| !wanted(letter)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn word(&mut self) -> &'s str {
        self.take_while(|letter| letter.is_alphanumeric() || matches!(letter, '_' | '$'))
    }

    fn closed_by(&mut self, closing: &str) -> Option<Expression> {
        self.conditional().filter(|_| self.eat(closing))
    }

    fn conditional(&mut self) -> Option<Expression> {
        let test = self.binary(0)?;
        if !self.eat("?") {
            return Some(test);
        }
        Some(Expression::Conditional(Box::new([test, self.closed_by(":")?, self.conditional()?])))
    }

    fn binary(&mut self, above: u8) -> Option<Expression> {
        let mut left = self.unary()?;
        while let Some(&(_, precedence, operator)) =
            OPERATORS.iter().find(|(token, precedence, _)| *precedence > above && self.eat(token))
        {
            left = Expression::Binary(operator, Box::new([left, self.binary(precedence)?]));
        }
        Some(left)
    }

    fn unary(&mut self) -> Option<Expression> {
        self.depth += 1;
        (self.depth <= MAX_PATTERN_DEPTH).then_some(())?;
        let times = |factor, value| {
            Expression::Binary(Operator::Multiply, Box::new([Expression::Number(factor), value]))
        };
        let expression = match ["!", "-", "+", "typeof"].into_iter().find(|token| self.eat(token)) {
            Some("!") => Expression::Not(self.unary()?.into()),
            Some("-") => times(-1.0, self.unary()?),
            Some("+") => times(1.0, self.unary()?),
            Some(_) => Expression::TypeOf(self.unary()?.into()),
            None => self.members()?,
        };
        self.depth -= 1;
        Some(expression)
    }

    fn members(&mut self) -> Option<Expression> {
        let mut target = self.primary()?;
        loop {
            target = if self.eat("[") {
                Expression::Member(Box::new([target, self.closed_by("]")?]))
            } else if self.eat(".") {
                let name = Some(self.word()).filter(|name| !name.is_empty())?.into();
                if self.eat("(") {
                    let argument =
                        if self.eat(")") { Expression::Undefined } else { self.closed_by(")")? };
                    Expression::Call {
                        target: target.into(),
                        method: name,
                        argument: argument.into(),
                    }
                } else {
                    Expression::Member(Box::new([target, Expression::Text(name)]))
                }
            } else {
                return Some(target);
            };
        }
    }

    fn primary(&mut self) -> Option<Expression> {
        self.rest = self.rest.trim_start();
        if let Some((text, rest)) = quoted(self.rest) {
            self.rest = rest;
            return Some(Expression::Text(text.into()));
        } else if self.rest.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
            let digits = self.take_while(|letter| matches!(letter, '0'..='9' | '.' | 'e' | 'E'));
            return digits.parse().ok().map(Expression::Number);
        } else if self.eat("(") {
            return self.closed_by(")");
        } else if self.eat("/") {
            return self.regex();
        }
        Some(match (self.eat("@"), self.word()) {
            (true, "") => Expression::Current,
            (true, "root") => Expression::Root,
            (true, "parent") => Expression::Parent,
            (true, "property") => Expression::Property,
            (false, "true") => Expression::Boolean(true),
            (false, "false") => Expression::Boolean(false),
            (false, "null") => Expression::Null,
            (false, "undefined") => Expression::Undefined,
            _ => return None,
        })
    }

    fn regex(&mut self) -> Option<Expression> {
        let (mut escaped, mut in_set) = (false, false);
        let end = self.rest.find(|letter| {
            let plain = !escaped;
            escaped = plain && letter == '\\';
            in_set = if plain && matches!(letter, '[' | ']') { letter == '[' } else { in_set };
            plain && !in_set && letter == '/'
        })?;
        let pattern = &self.rest[..end];
        self.rest = &self.rest[end + 1..];
        let flags = self.word();
        let regex = JsRegex::new(pattern, flags.contains('i'), flags.contains('m')).ok()?;
        Some(Expression::Regex(regex.into()))
    }
}
