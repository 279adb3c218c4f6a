//! Parses a JavaScript pattern that has no `u` flag, web-compatibility rules included.

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

use crate::limits::MAX_PATTERN_DEPTH;

/// A pattern with the `i` flag already applied to all but ASCII literals and backreferences.
#[derive(Debug)]
pub(super) enum Ast {
    Char(char),
    Set(ClassUnicode),
    Start,
    End,
    Boundary { negated: bool },
    Capture { group: usize, inner: Box<Ast> },
    Look { behind: bool, negated: bool, inner: Box<Ast> },
    Backreference(usize),
    Repeat { inner: Box<Ast>, count: Count, groups: std::ops::Range<usize> },
    Sequence(Vec<Ast>),
    Choice(Vec<Ast>),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Count {
    pub(super) min: u32,
    /// `u32::MAX` for no limit.
    pub(super) max: u32,
    pub(super) lazy: bool,
}

pub(super) struct Pattern {
    pub(super) ast: Ast,
    /// The whole match counts as the first.
    pub(super) groups: usize,
    pub(super) looks_around: bool,
    pub(super) refers_back: bool,
}

type Parsed<T> = Result<T, &'static str>;

const DIGITS: &[(char, char)] = &[('0', '9')];
const WORD: &[(char, char)] = &[('0', '9'), ('A', 'Z'), ('_', '_'), ('a', 'z')];
pub(super) const LINE_ENDS: &[(char, char)] =
    &[('\n', '\n'), ('\r', '\r'), ('\u{2028}', '\u{2029}')];
const SPACES: &[(char, char)] = &[
    ('\t', '\r'),
    (' ', ' '),
    ('\u{a0}', '\u{a0}'),
    ('\u{1680}', '\u{1680}'),
    ('\u{2000}', '\u{200a}'),
    ('\u{2028}', '\u{2029}'),
    ('\u{202f}', '\u{202f}'),
    ('\u{205f}', '\u{205f}'),
    ('\u{3000}', '\u{3000}'),
    ('\u{feff}', '\u{feff}'),
];

pub(super) fn parse(source: &str, ignore_case: bool) -> Parsed<Pattern> {
    let mut first = Parser::new(source, ignore_case, Vec::new());
    let pattern = first.pattern()?;
    // What `\2` or `\k` means depends on groups that may come later.
    if first.may_refer_back {
        Parser::new(source, ignore_case, first.names).pattern()
    } else {
        Ok(pattern)
    }
}

struct Parser<'s> {
    rest: &'s str,
    ignore_case: bool,
    depth: usize,
    /// The name of each group so far, empty for none.
    names: Vec<&'s str>,
    all_names: Vec<&'s str>,
    may_refer_back: bool,
    looks_around: bool,
    refers_back: bool,
}

/// A code unit or point, which may be half of a surrogate pair, or a class such as `\d`.
enum Escaped {
    Code(u32),
    Class(ClassUnicode),
}

impl<'s> Parser<'s> {
    fn new(rest: &'s str, ignore_case: bool, all_names: Vec<&'s str>) -> Self {
        Self {
            rest,
            ignore_case,
            depth: 0,
            names: Vec::new(),
            all_names,
            may_refer_back: false,
            looks_around: false,
            refers_back: false,
        }
    }

    fn pattern(&mut self) -> Parsed<Pattern> {
        let ast = self.choice()?;
        if !self.rest.is_empty() {
            return Err("a `)` closes nothing");
        }
        let Self { looks_around, refers_back, .. } = *self;
        Ok(Pattern { ast, groups: self.names.len() + 1, looks_around, refers_back })
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn choice(&mut self) -> Parsed<Ast> {
        let first = self.sequence()?;
        if !self.rest.starts_with('|') {
            return Ok(first);
        }
        let mut branches = vec![first];
        while self.eat("|") {
            branches.push(self.sequence()?);
        }
        Ok(Ast::Choice(branches))
    }

    fn sequence(&mut self) -> Parsed<Ast> {
        let mut terms = Vec::with_capacity(self.rest.len().min(48));
        while !self.rest.is_empty() && !self.rest.starts_with(['|', ')']) {
            if self.count()?.is_some() {
                return Err("a quantifier has nothing to repeat");
            }
            let first_group = self.names.len() + 1;
            let atom = self.atom()?;
            let Some(count) = self.count()? else {
                terms.push(atom);
                continue;
            };
            if let Ast::Start | Ast::End | Ast::Boundary { .. } | Ast::Look { behind: true, .. } =
                atom
            {
                return Err("a quantifier has nothing to repeat");
            }
            let groups = first_group..self.names.len() + 1;
            terms.push(Ast::Repeat { inner: Box::new(atom), count, groups });
        }
        Ok(Ast::Sequence(terms))
    }

    fn count(&mut self) -> Parsed<Option<Count>> {
        let (min, max, length) = match self.rest.as_bytes().first() {
            Some(b'*') => (0, u32::MAX, 1),
            Some(b'+') => (1, u32::MAX, 1),
            Some(b'?') => (0, 1, 1),
            Some(b'{') => match braces(&self.rest[1..]) {
                Some((min, max, rest)) => (min, max, self.rest.len() - rest.len()),
                None => return Ok(None),
            },
            _ => return Ok(None),
        };
        if min > max {
            return Err("the numbers in `{}` are out of order");
        }
        self.rest = &self.rest[length..];
        Ok(Some(Count { min, max, lazy: self.eat("?") }))
    }

    fn atom(&mut self) -> Parsed<Ast> {
        Ok(match self.next().ok_or("the pattern ends early")? {
            '^' => Ast::Start,
            '$' => Ast::End,
            '.' => Ast::Set(class(LINE_ENDS, true)),
            '(' => self.group()?,
            '[' => self.set()?,
            '\\' if self.eat("b") => Ast::Boundary { negated: false },
            '\\' if self.eat("B") => Ast::Boundary { negated: true },
            '\\' => match self.backreference()? {
                Some(group) => Ast::Backreference(group),
                None => match self.escape(false)? {
                    Escaped::Code(code) => self.literal(code),
                    Escaped::Class(class) => Ast::Set(class),
                },
            },
            other => self.literal(other.into()),
        })
    }

    fn literal(&self, code: u32) -> Ast {
        match char::from_u32(code) {
            Some(literal) if literal.is_ascii() || !self.ignore_case => Ast::Char(literal),
            _ => Ast::Set(self.with_cases(span(code, code))),
        }
    }

    fn group(&mut self) -> Parsed<Ast> {
        self.depth += 1;
        if self.depth > MAX_PATTERN_DEPTH {
            return Err("its groups are nested too deeply");
        }
        let look = ["?=", "?!", "?<=", "?<!"].into_iter().find(|opening| self.eat(opening));
        let ast = if let Some(opening) = look {
            self.looks_around = true;
            let (behind, negated) = (opening.contains('<'), opening.contains('!'));
            Ast::Look { behind, negated, inner: Box::new(self.choice()?) }
        } else if self.eat("?:") {
            self.choice()?
        } else {
            let name = if self.eat("?<") { self.name()? } else { "" };
            if self.rest.starts_with('?') {
                return Err("JavaScript has no such `(?` group");
            } else if !name.is_empty() && self.names.contains(&name) {
                return Err("two groups have the same name");
            }
            self.names.push(name);
            Ast::Capture { group: self.names.len(), inner: Box::new(self.choice()?) }
        };
        self.depth -= 1;
        if self.eat(")") { Ok(ast) } else { Err("a `(` is never closed") }
    }

    fn name(&mut self) -> Parsed<&'s str> {
        let is_name = |name: &str| {
            name.starts_with(|first: char| !first.is_ascii_digit())
                && name
                    .chars()
                    .all(|letter| letter.is_alphanumeric() || matches!(letter, '_' | '$'))
        };
        let named = self.rest.split_once('>').filter(|(name, _)| is_name(name));
        let (name, rest) = named.ok_or("a group's name is not an identifier")?;
        self.rest = rest;
        Ok(name)
    }

    fn backreference(&mut self) -> Parsed<Option<usize>> {
        if !self.rest.starts_with(|first| matches!(first, '1'..='9' | 'k')) {
            return Ok(None);
        }
        self.may_refer_back = true;
        let group = match number(self.rest) {
            Some((group, rest)) if group as usize <= self.all_names.len() => {
                self.rest = rest;
                group as usize
            }
            None if self.all_names.iter().any(|name| !name.is_empty()) => {
                let name = if self.eat("k<") { self.name()? } else { "?" };
                let known = self.all_names.iter().position(|known| *known == name);
                known.ok_or("`\\k` names no group")? + 1
            }
            _ => return Ok(None),
        };
        self.refers_back = true;
        Ok(Some(group))
    }

    fn escape(&mut self, in_set: bool) -> Parsed<Escaped> {
        let before = self.rest;
        let letter = self.next().ok_or("it ends with a `\\`")?;
        let is_control = |next: char| {
            next.is_ascii_alphabetic() || in_set && (next.is_ascii_digit() || next == '_')
        };
        Ok(Escaped::Code(match letter {
            'd' | 'D' => return Ok(Escaped::Class(class(DIGITS, letter == 'D'))),
            'w' | 'W' => return Ok(Escaped::Class(class(WORD, letter == 'W'))),
            's' | 'S' => return Ok(Escaped::Class(class(SPACES, letter == 'S'))),
            'b' => 8,
            't' => 9,
            'n' => 10,
            'v' => 11,
            'f' => 12,
            'r' => 13,
            'c' if self.rest.starts_with(is_control) => self.next().map_or(0, u32::from) % 32,
            'c' => {
                self.rest = before;
                '\\'.into()
            }
            'x' => self.digits(2, 16).unwrap_or('x'.into()),
            'u' => self.digits(4, 16).map_or('u'.into(), |unit| self.with_low_surrogate(unit)),
            '0'..='7' => {
                self.rest = before;
                let longest = if letter <= '3' { 3 } else { 2 };
                (1..=longest).rev().find_map(|length| self.digits(length, 8)).unwrap_or(0)
            }
            other => other.into(),
        }))
    }

    fn digits(&mut self, length: usize, radix: u32) -> Option<u32> {
        let (digits, rest) = self.rest.split_at_checked(length)?;
        let value = digits
            .chars()
            .try_fold(0, |value, digit| Some(value * radix + digit.to_digit(radix)?))?;
        self.rest = rest;
        Some(value)
    }

    fn with_low_surrogate(&mut self, unit: u32) -> u32 {
        let before = self.rest;
        if (0xd800..0xdc00).contains(&unit)
            && self.eat("\\u")
            && let Some(low @ 0xdc00..0xe000) = self.digits(4, 16)
        {
            return 0x1_0000 + ((unit - 0xd800) << 10) + (low - 0xdc00);
        }
        self.rest = before;
        unit
    }

    fn set(&mut self) -> Parsed<Ast> {
        let negated = self.eat("^");
        let mut ranges = Vec::new();
        let mut add = |member| match member {
            Escaped::Code(code) => ranges.extend(span(code, code).iter()),
            Escaped::Class(class) => ranges.extend(class.iter().copied()),
        };
        while !self.eat("]") {
            let low = self.set_member()?;
            if self.rest.starts_with("-]") || !self.eat("-") {
                add(low);
                continue;
            }
            match (low, self.set_member()?) {
                (Escaped::Code(low), Escaped::Code(high)) if low > high => {
                    return Err("a range in `[]` is out of order");
                }
                (Escaped::Code(low), Escaped::Code(high)) => add(Escaped::Class(span(low, high))),
                (low, high) => {
                    [low, Escaped::Code('-'.into()), high].into_iter().for_each(&mut add)
                }
            }
        }
        let mut set = self.with_cases(ClassUnicode::new(ranges));
        if negated {
            set.negate();
        }
        Ok(Ast::Set(set))
    }

    fn set_member(&mut self) -> Parsed<Escaped> {
        match self.next().ok_or("a `[` is never closed")? {
            '\\' => self.escape(true),
            other => Ok(Escaped::Code(other.into())),
        }
    }

    /// Unlike Unicode's folding, JavaScript's never pairs an ASCII letter with another script's.
    fn with_cases(&self, mut set: ClassUnicode) -> ClassUnicode {
        if !self.ignore_case {
            return set;
        }
        let ascii = span(0, 0x7f);
        let mut wide = set.clone();
        wide.difference(&ascii);
        // Folding walks every character, and a set this wide is a negated class, closed already.
        if wide.iter().all(|range| range.len() < 0x1_0000) {
            wide.case_fold_simple();
            wide.difference(&ascii);
        }
        set.intersect(&ascii);
        set.case_fold_simple();
        set.intersect(&ascii);
        set.union(&wide);
        set
    }
}

fn class(ranges: &[(char, char)], negated: bool) -> ClassUnicode {
    let mut class =
        ClassUnicode::new(ranges.iter().map(|&(low, high)| ClassUnicodeRange::new(low, high)));
    if negated {
        class.negate();
    }
    class
}

/// The characters from `low` to `high`. A high surrogate stands for those that begin with it.
fn span(low: u32, high: u32) -> ClassUnicode {
    let astral = |unit: u32| 0x1_0000 + ((unit.clamp(0xd800, 0xdc00) - 0xd800) << 10);
    let parts =
        [(low, high.min(0xd7ff)), (low.max(0xe000), high), (astral(low), astral(high + 1) - 1)];
    ClassUnicode::new(parts.into_iter().filter(|(low, high)| low <= high).filter_map(
        |(low, high)| Some(ClassUnicodeRange::new(char::from_u32(low)?, char::from_u32(high)?)),
    ))
}

fn number(text: &str) -> Option<(u32, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    (!digits.is_empty()).then(|| (digits.parse().unwrap_or(u32::MAX), rest))
}

/// The bounds of `{n}`, `{n,}` or `{n,m}`, read from after the brace, and what follows.
fn braces(text: &str) -> Option<(u32, u32, &str)> {
    let (min, rest) = number(text)?;
    let (max, rest) = match rest.strip_prefix(',') {
        Some(rest) => number(rest).unwrap_or((u32::MAX, rest)),
        None => (min, rest),
    };
    Some((min, max, rest.strip_prefix('}')?))
}
