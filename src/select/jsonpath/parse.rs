//! Splits a selector into steps.

use super::Step;
use super::expression::{self, quoted};
use crate::limits::MAX_PATTERN_DEPTH;
use crate::select::json::Kind;

const KINDS: [(&str, &[Kind]); 7] = [
    ("@null()", &[Kind::Null]),
    ("@boolean()", &[Kind::Boolean]),
    ("@number()", &[Kind::Number]),
    ("@string()", &[Kind::String]),
    ("@array()", &[Kind::Array]),
    ("@object()", &[Kind::Array, Kind::Object]),
    ("@scalar()", &[Kind::Null, Kind::Boolean, Kind::Number, Kind::String]),
];

/// Sets `is_too_intricate` if it gave up at a limit, and not at a mistake.
pub(super) fn steps(selector: &str, is_too_intricate: &mut bool) -> Option<Vec<Step>> {
    let is_root = |rest: &&str| rest.is_empty() || rest.starts_with(['.', '[']);
    let mut rest = selector.strip_prefix('$').filter(is_root).unwrap_or(selector);
    let mut steps = Vec::new();
    while let Some(first) = rest.chars().next() {
        let (step, after) = match first {
            '.' if rest.starts_with("..") => (Step::Descend, rest.trim_start_matches('.')),
            '.' => {
                rest = &rest[1..];
                continue;
            }
            '^' => (Step::Parent, &rest[1..]),
            '~' => (Step::OwnName, &rest[1..]),
            '[' => bracket(&rest[1..], is_too_intricate)?,
            _ => word(rest)?,
        };
        steps.push(step);
        rest = after;
    }
    *is_too_intricate |= steps.len() > MAX_PATTERN_DEPTH;
    (!selector.is_empty() && !*is_too_intricate).then_some(steps)
}

fn word(text: &str) -> Option<(Step, &str)> {
    let kind_at = |at: usize| KINDS.iter().find(|(name, _)| text[at..].starts_with(name));
    if let Some((name, kinds)) = kind_at(0) {
        return Some((Step::OfKind(kinds), &text[name.len()..]));
    }
    let ends = |&(at, letter): &(usize, char)| {
        matches!(letter, '.' | '[' | '^' | '~') || kind_at(at).is_some()
    };
    let (word, rest) =
        text.split_at(text.char_indices().find(ends).map_or(text.len(), |(at, _)| at));
    let parts = word.split(',').map(bare).collect::<Option<_>>()?;
    Some((union(parts), rest))
}

/// Reads from after a `[` to after its `]`.
fn bracket<'s>(text: &'s str, is_too_intricate: &mut bool) -> Option<(Step, &'s str)> {
    if let Some(inner) = text.strip_prefix("?(").or(text.strip_prefix('(')) {
        let (expression, rest) = expression::parse(inner, is_too_intricate)?;
        let step = if text.starts_with('?') {
            Step::Filter(expression)
        } else {
            Step::Computed(expression)
        };
        return Some((step, rest.strip_prefix(")]")?));
    }
    let (mut parts, mut rest) = (Vec::new(), text);
    loop {
        let (part, after) = match quoted(rest.trim_start()) {
            Some((name, after)) if name == "*" => (Step::Children, after.trim_start()),
            Some((name, after)) => (Step::Name(name.into()), after.trim_start()),
            None => {
                let (word, after) = rest.split_at(rest.find([',', ']'])?);
                (bare(word.trim())?, after)
            }
        };
        parts.push(part);
        match after.strip_prefix(',') {
            Some(more) => rest = more,
            None => return Some((union(parts), after.strip_prefix(']')?)),
        }
    }
}

fn union(parts: Vec<Step>) -> Step {
    <[Step; 1]>::try_from(parts).map_or_else(Step::Union, |[only]| only)
}

fn bare(word: &str) -> Option<Step> {
    let is_slice =
        word.contains(':') && word.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'-' | b':'));
    if word == "*" {
        return Some(Step::Children);
    } else if !is_slice {
        return Some(Step::Name(word.strip_prefix('`').unwrap_or(word).into()));
    }
    // In this dialect a 0 counts as left out, even for the end.
    let mut numbers =
        word.split(':').map(|part| part.parse::<i64>().ok().filter(|&number| number != 0));
    let mut next = || numbers.next().flatten();
    Some(Step::Slice {
        start: next().unwrap_or(0),
        end: next(),
        stride: next().unwrap_or(1).try_into().ok()?,
    })
}
