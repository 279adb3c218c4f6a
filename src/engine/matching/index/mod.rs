//! Narrows the stubs to those that could match a request, in their order.
//!
//! Each stub is filed under its rarest clause. Stubs that share one are sorted again by another,
//! so a request's path is looked up first and its body only if that leaves many stubs.

mod build;
mod lookup;

use aho_corasick::AhoCorasick;
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::field::Field;
use super::lens::Lens;
use super::predicates::Predicates;
use super::probe::Probe;

pub struct StubIndex {
    top: Sieve,
    stubs: u32,
}

/// Ascending positions of stubs.
type Stubs = SmallVec<[u32; 4]>;

#[derive(Default)]
struct Sieve {
    /// Stubs that no clue tells apart from the others here.
    unsorted: Stubs,
    /// In the order of their first stubs.
    sources: Vec<Source>,
    places: HashMap<u64, Place>,
    /// By the key of a clue.
    buckets: HashMap<u64, Bucket>,
}

enum Bucket {
    Stubs(Stubs),
    Sieve(Box<Sieve>),
}

/// A field to read, as some lens shows it.
struct Source {
    field: Field,
    lens: Lens,
    place: u64,
    /// The field need not be read if an earlier stub than this matches.
    first_stub: u32,
}

/// The signs to look for in one field or below one key.
#[derive(Default)]
struct Place {
    whole: bool,
    present: bool,
    prefixes: Vec<usize>,
    suffixes: Vec<usize>,
    /// With the key of each pattern.
    substrings: Option<Box<(AhoCorasick, Vec<u64>)>>,
    /// A bit for the length of each key that leads to a place below.
    key_lengths: u64,
}

impl StubIndex {
    pub fn build(stubs: &[&Predicates]) -> Self {
        Self { top: build::sieve(stubs), stubs: stubs.len() as u32 }
    }

    /// Ascending. The request is read no further than the candidates taken so far require.
    pub fn candidates<'a>(&'a self, probe: &'a Probe<'_>) -> impl Iterator<Item = usize> {
        lookup::Candidates::new(self, probe)
    }
}
