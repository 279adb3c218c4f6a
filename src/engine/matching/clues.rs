//! What a request must hold for a stub to match, in the form that the index files stubs under.
//!
//! Clues ignore letter case and which array item or repeated key holds a text, so they admit more
//! requests than the predicates do, and never fewer.

use std::hash::BuildHasher;

use smallvec::{SmallVec, smallvec};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::expected::{Expected, Operator};
use super::field::Field;
use super::lens::Lens;
use super::predicates::{Comparison, Predicate};
use crate::limits::{MAX_INDEX_CLAUSES, MAX_INDEX_COPIES, MAX_INDEX_LITERAL_BYTES};
use crate::select::Position;
use crate::select::case::{self, Scratch};

/// A matching request holds at least one of these.
pub(super) type Clause = SmallVec<[Clue; 1]>;

#[derive(Clone, Debug)]
pub(super) struct Clue {
    pub(super) field: Field,
    pub(super) lens: Lens,
    /// The field as the lens shows it, then each key on the way down.
    pub(super) places: SmallVec<[PlaceName; 2]>,
    pub(super) sign: Sign,
    /// A hash of all the above. One that collides only adds candidates.
    pub(super) key: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct PlaceName {
    pub(super) hash: u64,
    /// From [`length_bit`].
    pub(super) length: u64,
}

#[derive(Clone, Debug)]
pub(super) enum Sign {
    Whole,
    Prefix(usize),
    Suffix(usize),
    Substring(Box<[u8]>),
    Present,
}

impl Sign {
    /// `text` is in lower case.
    pub(super) fn key(&self, place: u64, text: &[u8]) -> u64 {
        xxh3_64_with_seed(text, place.wrapping_add(1 + u64::from(self.rank())))
    }

    /// Lower for the signs that are quicker to look for, or that tell more.
    pub(super) fn rank(&self) -> u8 {
        match self {
            Self::Whole => 0,
            Self::Prefix(_) => 1,
            Self::Suffix(_) => 2,
            Self::Substring(_) => 3,
            Self::Present => 4,
        }
    }
}

/// `key` is in lower case.
pub(super) fn place_below(place: u64, key: &[u8]) -> u64 {
    xxh3_64_with_seed(key, place)
}

/// Lets most keys of a request be passed over without hashing them.
pub(super) fn length_bit(key: &[u8]) -> u64 {
    1 << (key.len() % 64)
}

/// The clauses of predicates that must all hold. None comes from beyond a script, which is to run
/// whenever evaluation would reach it.
pub(super) fn of_all(predicates: &[Predicate]) -> Vec<Clause> {
    let mut clauses = Vec::new();
    for predicate in predicates {
        match predicate {
            Predicate::Compare(comparison) => of_comparison(comparison, &mut clauses),
            Predicate::And(parts) => clauses.extend(of_all(parts)),
            Predicate::Or(branches) => clauses.extend(of_any(branches)),
            Predicate::Not(_) | Predicate::Inject(_) => {}
        }
        if predicate.has_script() {
            break;
        }
    }
    clauses
}

/// Any choice of one clause from each branch is a clause of the whole. Branches tend to be alike,
/// so the first of each are joined, then the second of each, and so on.
fn of_any(branches: &[Predicate]) -> Vec<Clause> {
    let each: Vec<_> = branches.chunks(1).map(of_all).collect();
    if each.iter().any(Vec::is_empty) {
        return Vec::new();
    }
    let joined = |round| {
        let from_each = each.iter().flat_map(|clauses| &clauses[(clauses.len() - 1).min(round)]);
        from_each.cloned().collect::<Clause>()
    };
    let rounds = each.iter().map(Vec::len).max().unwrap_or(0);
    (0..rounds).map(joined).filter(|clause| clause.len() <= MAX_INDEX_COPIES).collect()
}

fn of_comparison(comparison: &Comparison, clauses: &mut Vec<Clause>) {
    let Comparison { operator, lens, fields } = comparison;
    // There `except` applies to numbers too, which the index reads as they are.
    if *operator == Operator::DeepEquals && lens.has_except() {
        return;
    }
    for (field, expected) in fields {
        let hash = foldhash::quality::FixedState::default().hash_one((field, lens.identity()));
        let places = smallvec![PlaceName { hash, length: 0 }];
        Collector { field, lens, places, clauses }.collect(expected);
    }
}

struct Collector<'a> {
    field: &'a Field,
    lens: &'a Lens,
    places: SmallVec<[PlaceName; 2]>,
    clauses: &'a mut Vec<Clause>,
}

impl Collector<'_> {
    fn place(&self) -> u64 {
        self.places[self.places.len() - 1].hash
    }

    fn collect(&mut self, expected: &Expected) {
        if self.clauses.len() >= MAX_INDEX_CLAUSES {
            return;
        }
        match expected {
            Expected::Text(position, text) => {
                self.clauses.extend(self.text(*position, text).map(|clue| smallvec![clue]))
            }
            Expected::Substring(wanted) => {
                let clue = self.text(Position::Anywhere, &wanted.0);
                self.clauses.extend(clue.map(|clue| smallvec![clue]))
            }
            Expected::Exists(true) => self.clauses.push(smallvec![self.clue(Sign::Present, &[])]),
            Expected::Exists(false) | Expected::Null => {}
            Expected::Pattern(pattern) => {
                for literals in pattern.1.iter().take(MAX_INDEX_CLAUSES) {
                    let clause =
                        literals.iter().map(|literal| self.text(literal.position, &literal.text));
                    self.clauses.extend(clause.collect::<Option<Clause>>());
                }
            }
            Expected::Array(items) => items.iter().for_each(|item| self.collect(item)),
            Expected::Object(members) => {
                for (key, value) in members {
                    let key = case::lower(key);
                    let hash = place_below(self.place(), key.as_bytes());
                    self.places.push(PlaceName { hash, length: length_bit(key.as_bytes()) });
                    self.collect(value);
                    self.places.pop();
                }
            }
        }
    }

    fn text(&self, position: Position, text: &str) -> Option<Clue> {
        // What is absent equals "", and a capital sigma lower-cases by what stands beside it.
        if text.is_empty() || position != Position::Whole && !text.is_ascii() && text.contains('Σ')
        {
            return None;
        }
        let mut scratch = Scratch::new();
        let text = case::lower_in(text.as_bytes(), &mut scratch);
        let length = text.len().min(MAX_INDEX_LITERAL_BYTES);
        let (start, end) = (&text[..length], &text[text.len() - length..]);
        Some(match position {
            Position::Whole => self.clue(Sign::Whole, text),
            Position::Start => self.clue(Sign::Prefix(length), start),
            Position::End => self.clue(Sign::Suffix(length), end),
            Position::Anywhere => self.clue(Sign::Substring(start.into()), start),
        })
    }

    fn clue(&self, sign: Sign, text: &[u8]) -> Clue {
        let key = sign.key(self.place(), text);
        Clue {
            field: self.field.clone(),
            lens: self.lens.clone(),
            places: SmallVec::from_slice(&self.places),
            sign,
            key,
        }
    }
}
