//! Linear-time search, for patterns without lookaround or backreferences.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::{Arc, Weak};

use hashbrown::HashMap;
use regex_automata::Input;
use regex_automata::meta::{Cache, Regex};
use regex_syntax::hir::{Capture, Class, Hir, Look, Repetition};

use super::Groups;
use super::program::cases;
use super::syntax::Ast;
use crate::limits::{MAX_REGEX_CACHES, REGEX_CACHE_BYTES};

type Caches = HashMap<*const Regex, (Weak<Regex>, Box<Cache>)>;

thread_local! {
    /// The library's own caches sit behind locks that all threads share. The weak pointer keeps
    /// an automaton's address, which is the key, from being used again.
    static CACHES: RefCell<Caches> = RefCell::default();
}

#[derive(Debug)]
pub(super) struct Automaton {
    regex: Arc<Regex>,
    has_line_anchors: bool,
    has_odd_rounds: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    Verdict,
    /// Where matches and groups lie.
    Places,
}

impl Automaton {
    pub(super) fn new(ast: &Ast, ignore_case: bool, multiline: bool) -> Option<Self> {
        let config = Regex::config().hybrid_cache_capacity(REGEX_CACHE_BYTES).dfa(false);
        let hir = translate(ast, ignore_case, multiline)?;
        Some(Self {
            regex: Regex::builder().configure(config).build_from_hir(&hir).ok()?.into(),
            has_line_anchors: hir.properties().look_set().contains_anchor_crlf(),
            has_odd_rounds: has_odd_rounds(ast, false),
        })
    }

    /// Whether it gives JavaScript's answer for this text. There, a line also ends between CR and
    /// LF, and at Unicode's two separators.
    pub(super) fn is_exact(&self, text: &str, wanted: Wanted) -> bool {
        let has_odd_line_end = || text.contains("\r\n") || text.contains(['\u{2028}', '\u{2029}']);
        !(self.has_line_anchors && has_odd_line_end()
            || self.has_odd_rounds && wanted == Wanted::Places && self.is_match(text))
    }

    pub(super) fn is_match(&self, text: &str) -> bool {
        let input = Input::new(text).earliest(true);
        self.with_cache(|cache| self.regex.search_half_with(cache, &input).is_some())
    }

    pub(super) fn find(&self, text: &str, start: usize) -> Option<Range<usize>> {
        let input = Input::new(text).range(start..);
        self.with_cache(|cache| self.regex.search_with(cache, &input)).map(|found| found.range())
    }

    pub(super) fn captures(&self, text: &str, groups: usize) -> Option<Groups> {
        let mut found = self.regex.create_captures();
        self.with_cache(|cache| {
            self.regex.search_captures_with(cache, &Input::new(text), &mut found)
        });
        let range = |group| found.get_group(group).map(|span| span.range());
        found.is_match().then(|| (0..groups).map(range).collect())
    }

    fn with_cache<T>(&self, search: impl FnOnce(&mut Cache) -> T) -> T {
        CACHES.with_borrow_mut(|caches| {
            let key = Arc::as_ptr(&self.regex);
            if let Some((_, cache)) = caches.get_mut(&key) {
                return search(cache);
            }
            if caches.len() >= MAX_REGEX_CACHES {
                caches.clear();
            } else if caches.len().is_power_of_two() {
                caches.retain(|_, (regex, _)| regex.strong_count() > 0);
            }
            let fresh = (Arc::downgrade(&self.regex), Box::new(self.regex.create_cache()));
            search(&mut caches.entry(key).or_insert(fresh).1)
        })
    }
}

/// How many characters the pattern names once its counted repeats are written out.
pub(super) fn positions(ast: &Ast) -> u64 {
    match ast {
        Ast::Capture { inner, .. } | Ast::Look { inner, .. } => positions(inner),
        Ast::Repeat { inner, count, .. } => {
            let copies = if count.max == u32::MAX { count.min } else { count.max };
            positions(inner).saturating_mul(copies.max(1).into())
        }
        Ast::Sequence(parts) | Ast::Choice(parts) => {
            parts.iter().map(positions).fold(1, u64::saturating_add)
        }
        _ => 1,
    }
}

/// Whether a repeat may meet a rule that JavaScript has and the library lacks: an optional round
/// must advance, and each round forgets the groups of the one before. `in_rounds` is for a part of
/// something repeated.
fn has_odd_rounds(ast: &Ast, in_rounds: bool) -> bool {
    match ast {
        Ast::Capture { inner, .. } => has_odd_rounds(inner, in_rounds),
        Ast::Repeat { inner, count, groups } => {
            count.min < count.max && can_be_empty(inner)
                || in_rounds && count.min == 0 && !groups.is_empty()
                || has_odd_rounds(inner, in_rounds || count.max > 1)
        }
        Ast::Choice(branches) if in_rounds && branches.iter().any(has_group) => true,
        Ast::Sequence(parts) | Ast::Choice(parts) => {
            parts.iter().any(|part| has_odd_rounds(part, in_rounds))
        }
        _ => false,
    }
}

fn can_be_empty(ast: &Ast) -> bool {
    match ast {
        Ast::Char(_) | Ast::Set(_) => false,
        Ast::Capture { inner, .. } => can_be_empty(inner),
        Ast::Repeat { inner, count, .. } => count.min == 0 || can_be_empty(inner),
        Ast::Sequence(terms) => terms.iter().all(can_be_empty),
        Ast::Choice(branches) => branches.iter().any(can_be_empty),
        _ => true,
    }
}

fn has_group(ast: &Ast) -> bool {
    match ast {
        Ast::Capture { .. } => true,
        Ast::Repeat { groups, .. } => !groups.is_empty(),
        Ast::Sequence(parts) | Ast::Choice(parts) => parts.iter().any(has_group),
        _ => false,
    }
}

fn translate(ast: &Ast, ignore_case: bool, multiline: bool) -> Option<Hir> {
    let part = |ast| translate(ast, ignore_case, multiline);
    Some(match ast {
        Ast::Char(letter) => Hir::class(Class::Unicode(cases(*letter, ignore_case))),
        Ast::Set(class) => Hir::class(Class::Unicode(class.clone())),
        Ast::Start => Hir::look(if multiline { Look::StartCRLF } else { Look::Start }),
        Ast::End => Hir::look(if multiline { Look::EndCRLF } else { Look::End }),
        Ast::Boundary { negated: false } => Hir::look(Look::WordAscii),
        // The library's `\B` also holds between the bytes of one character.
        Ast::Boundary { negated: true } | Ast::Look { .. } | Ast::Backreference(_) => return None,
        Ast::Capture { group, inner } => Hir::capture(Capture {
            index: u32::try_from(*group).ok()?,
            name: None,
            sub: part(inner)?.into(),
        }),
        Ast::Repeat { inner, count, .. } => Hir::repetition(Repetition {
            min: count.min,
            max: Some(count.max).filter(|&max| max != u32::MAX),
            greedy: !count.lazy,
            sub: part(inner)?.into(),
        }),
        Ast::Sequence(terms) => Hir::concat(terms.iter().map(part).collect::<Option<_>>()?),
        Ast::Choice(branches) => {
            Hir::alternation(branches.iter().map(part).collect::<Option<_>>()?)
        }
    })
}
