//! Regular expressions with JavaScript's syntax and meaning.
//!
//! Short text is searched by backtracking, which needs nothing built and no cache, so that a
//! hundred thousand patterns cost little memory. Longer text, and a search that backtracks much,
//! goes to an automaton built on first need.

mod automaton;
mod backtrack;
mod literals;
mod program;
mod syntax;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use smallvec::SmallVec;

use self::automaton::{Automaton, Wanted};
use self::backtrack::{OutOfSteps, Search};
pub use self::literals::{Literal, Position, Required};
use self::program::Program;
use crate::limits::{MAX_AUTOMATON_POSITIONS, MAX_REGEX_STEPS, SHORT_TEXT_BYTES, SHORT_TEXT_STEPS};
use crate::model::Problem;

/// The whole match, then each group; `None` for one that took no part.
pub type Groups = SmallVec<[Option<Range<usize>>; 4]>;

#[derive(Debug)]
pub struct JsRegex {
    source: Box<str>,
    program: Program,
    groups: usize,
    automaton: OnceLock<Option<Automaton>>,
}

impl JsRegex {
    pub fn new(pattern: &str, ignore_case: bool, multiline: bool) -> Result<Self, Problem> {
        Self::compile(pattern, ignore_case, multiline).map(|(regex, _)| regex)
    }

    /// A pattern without the `m` flag, and what any text that it matches must hold.
    pub fn with_literals(pattern: &str, ignore_case: bool) -> Result<(Self, Required), Problem> {
        Self::compile(pattern, ignore_case, false)
            .map(|(regex, ast)| (regex, literals::required(&ast)))
    }

    fn compile(
        source: &str,
        ignore_case: bool,
        multiline: bool,
    ) -> Result<(Self, syntax::Ast), Problem> {
        let invalid =
            |reason| Problem::bad_data(format!("invalid regular expression /{source}/: {reason}"));
        let pattern = syntax::parse(source, ignore_case).map_err(invalid)?;
        let program = Program::new(&pattern, ignore_case, multiline)
            .ok_or_else(|| invalid("it is too large; lower the counts in `{}`"))?;
        let backtracks_only = pattern.looks_around
            || pattern.refers_back
            || automaton::positions(&pattern.ast) > MAX_AUTOMATON_POSITIONS;
        let automaton = if backtracks_only { OnceLock::from(None) } else { OnceLock::new() };
        Ok((
            Self { source: source.into(), program, groups: pattern.groups, automaton },
            pattern.ast,
        ))
    }

    pub fn is_match(&self, text: &str) -> Result<bool, Problem> {
        self.search(
            text,
            Wanted::Verdict,
            |search| Ok(search.find(0)?.is_some()),
            |automaton| automaton.is_match(text),
        )
    }

    /// The groups of the first match.
    pub fn captures(&self, text: &str) -> Result<Option<Groups>, Problem> {
        self.search(
            text,
            Wanted::Places,
            |search| Ok(search.find(0)?.map(|_| search.groups(self.groups))),
            |automaton| automaton.captures(text, self.groups),
        )
    }

    /// The text without any of its matches.
    pub fn remove_all<'t>(&self, text: &'t str) -> Result<Cow<'t, str>, Problem> {
        self.search(
            text,
            Wanted::Places,
            |search| remove_all(text, &mut |start| search.find(start)),
            |automaton| {
                remove_all(text, &mut |start| Ok(automaton.find(text, start))).unwrap_or_default()
            },
        )
    }

    fn search<T>(
        &self,
        text: &str,
        wanted: Wanted,
        backtrack: impl Fn(&mut Search<'_>) -> Result<T, OutOfSteps>,
        scan: impl FnOnce(&Automaton) -> T,
    ) -> Result<T, Problem> {
        if text.len() <= SHORT_TEXT_BYTES
            && let Ok(found) = backtrack(&mut Search::new(&self.program, text, SHORT_TEXT_STEPS))
        {
            return Ok(found);
        }
        if let Some(automaton) = self.automaton().filter(|it| it.is_exact(text, wanted)) {
            return Ok(scan(automaton));
        }
        // One pass over the text is never refused, however long it is.
        let mut search = Search::new(&self.program, text, MAX_REGEX_STEPS + 4 * text.len());
        backtrack(&mut search).map_err(|OutOfSteps| {
            let remedy = "anchor it with ^, or write it without lookaround and backreferences";
            super::out_of_steps("regular expression", &self.source, remedy)
        })
    }

    fn automaton(&self) -> Option<&Automaton> {
        let Program { ignore_case, multiline, .. } = self.program;
        let build = || {
            Automaton::new(
                &syntax::parse(&self.source, ignore_case).ok()?.ast,
                ignore_case,
                multiline,
            )
        };
        self.automaton.get_or_init(build).as_ref()
    }
}

type Find<'a> = dyn FnMut(usize) -> Result<Option<Range<usize>>, OutOfSteps> + 'a;

fn remove_all<'t>(text: &'t str, find: &mut Find<'_>) -> Result<Cow<'t, str>, OutOfSteps> {
    let (mut kept, mut copied, mut start) = (String::new(), 0, 0);
    while start < text.len()
        && let Some(found) = find(start)?
    {
        if found.is_empty() {
            start = text.ceil_char_boundary(found.end + 1);
        } else {
            kept.push_str(&text[copied..found.start]);
            (copied, start) = (found.end, found.end);
        }
    }
    Ok(match &text[copied..] {
        rest if kept.is_empty() => Cow::Borrowed(rest),
        rest => Cow::Owned(kept + rest),
    })
}
