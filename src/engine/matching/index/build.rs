//! Files stubs under their clues.

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{Bucket, Sieve, Source};
use crate::engine::matching::Predicates;
use crate::engine::matching::clues::{Clause, Clue, Sign};
use crate::limits::{INDEX_LEAF_STUBS, MAX_INDEX_COPIES, MAX_INDEX_DEPTH};

#[derive(Clone, Copy)]
struct Filing {
    stub: u32,
    /// How many places the stub has in the index so far.
    copies: u32,
}

type Filings = SmallVec<[Filing; 2]>;

pub(super) fn sieve(stubs: &[&Predicates]) -> Sieve {
    let filings: Filings = (0..stubs.len() as u32).map(|stub| Filing { stub, copies: 1 }).collect();
    match bucket(stubs, &filings, 0) {
        Bucket::Sieve(sieve) => *sieve,
        Bucket::Stubs(unsorted) => Sieve { unsorted, ..Sieve::default() },
    }
}

fn bucket(stubs: &[&Predicates], filings: &[Filing], depth: usize) -> Bucket {
    let listed = || Bucket::Stubs(filings.iter().map(|filing| filing.stub).collect());
    if filings.len() <= INDEX_LEAF_STUBS || depth == MAX_INDEX_DEPTH {
        return listed();
    }
    let clauses = |filing: &Filing| &stubs[filing.stub as usize].clauses;
    let mut sharers = HashMap::<u64, u32>::with_capacity(filings.len());
    for clue in filings.iter().flat_map(clauses).flatten() {
        *sharers.entry(clue.key).or_default() += 1;
    }
    let mut builder =
        Builder { filed: HashMap::with_capacity(filings.len()), ..Builder::default() };
    for filing in filings {
        let affordable = clauses(filing)
            .iter()
            .filter(|clause| clause.len() * filing.copies as usize <= MAX_INDEX_COPIES);
        let ranked =
            affordable.filter_map(|clause| Some((rank(clause, &sharers, filings.len())?, clause)));
        match ranked.min_by_key(|(rank, _)| *rank) {
            Some((_, clause)) => {
                let copy = Filing { copies: filing.copies * clause.len() as u32, ..*filing };
                clause.iter().for_each(|clue| builder.file(clue, copy));
            }
            None => builder.sieve.unsorted.push(filing.stub),
        }
    }
    let Builder { mut sieve, filed, substrings } = builder;
    if filed.is_empty() {
        return listed();
    }
    for (place, (patterns, keys)) in substrings {
        let searcher =
            AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(patterns);
        // It fails only past two billion states.
        let Ok(searcher) = searcher else { return listed() };
        sieve.places.entry(place).or_default().substrings = Some(Box::new((searcher, keys)));
    }
    sieve.buckets =
        filed.into_iter().map(|(key, filings)| (key, bucket(stubs, &filings, depth + 1))).collect();
    Bucket::Sieve(sieve.into())
}

/// Lowest for the clause to file under: one that spares the body, then the one that fewest stubs
/// share. `None` if all of them share it, as they do the clause that brought them together.
fn rank(clause: &Clause, sharers: &HashMap<u64, u32>, stubs: usize) -> Option<(bool, u32, u8)> {
    clause.iter().try_fold((false, 0, 0), |(costly, shared, sign), clue| {
        let sharers = Some(sharers[&clue.key]).filter(|&sharers| (sharers as usize) < stubs)?;
        let is_costly = clue.field.is_costly() || clue.lens.has_selector();
        Some((costly || is_costly, shared + sharers, clue.sign.rank().max(sign)))
    })
}

#[derive(Default)]
struct Builder<'a> {
    sieve: Sieve,
    filed: HashMap<u64, Filings>,
    /// The patterns to look for at each place, and their keys.
    substrings: HashMap<u64, (Vec<&'a [u8]>, Vec<u64>)>,
}

impl<'a> Builder<'a> {
    fn file(&mut self, clue: &'a Clue, filing: Filing) {
        let filings = self.filed.entry(clue.key).or_default();
        let previous = filings.last().map(|last| last.stub);
        if previous != Some(filing.stub) {
            filings.push(filing);
        }
        if previous.is_none() {
            self.look_for(clue, filing.stub);
        }
    }

    fn look_for(&mut self, clue: &'a Clue, first_stub: u32) {
        let Sieve { places, sources, .. } = &mut self.sieve;
        let mut hash = clue.places[0].hash;
        if !places.contains_key(&hash) {
            sources.push(Source {
                field: clue.field.clone(),
                lens: clue.lens.clone(),
                place: hash,
                first_stub,
            });
        }
        for below in &clue.places[1..] {
            places.entry(hash).or_default().key_lengths |= below.length;
            hash = below.hash;
        }
        let place = places.entry(hash).or_default();
        let add = |lengths: &mut Vec<usize>, length| {
            if let Err(position) = lengths.binary_search(length) {
                lengths.insert(position, *length);
            }
        };
        match &clue.sign {
            Sign::Whole => place.whole = true,
            Sign::Present => place.present = true,
            Sign::Prefix(length) => add(&mut place.prefixes, length),
            Sign::Suffix(length) => add(&mut place.suffixes, length),
            Sign::Substring(text) => {
                let (patterns, keys) = self.substrings.entry(hash).or_default();
                patterns.push(text);
                keys.push(clue.key);
            }
        }
    }
}
