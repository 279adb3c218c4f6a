//! Finds the buckets that a request's values lead to, and merges their stubs in order.

use smallvec::SmallVec;

use super::{Bucket, Place, Sieve, Source, StubIndex};
use crate::engine::matching::actual::{Actual, Text};
use crate::engine::matching::clues::{Sign, length_bit, place_below};
use crate::engine::matching::{Probe, Tested};
use crate::select::case::{self, Scratch};

/// Stubs that are still to come, none of them earlier than `first`.
#[derive(Clone, Copy)]
struct Pending<'a> {
    first: u32,
    rest: Rest<'a>,
}

#[derive(Clone, Copy)]
enum Rest<'a> {
    Stubs(&'a [u32]),
    /// Those behind a sieve's sources, from this one on.
    Unread(&'a Sieve, usize),
    Every,
}

pub(super) struct Candidates<'a, 'r> {
    probe: &'a Probe<'r>,
    /// Sorted, with the earliest last.
    pending: SmallVec<[Pending<'a>; 4]>,
    next: u32,
    end: u32,
}

impl<'a, 'r> Candidates<'a, 'r> {
    pub(super) fn new(index: &'a StubIndex, probe: &'a Probe<'r>) -> Self {
        let mut candidates = Self { probe, pending: SmallVec::new(), next: 0, end: index.stubs };
        candidates.add_sieve(&index.top);
        candidates
    }

    #[inline]
    fn add(&mut self, first: u32, rest: Rest<'a>) {
        if self.pending.last().is_none_or(|earliest| earliest.first >= first) {
            return self.pending.push(Pending { first, rest });
        }
        let position = self.pending.partition_point(|pending| pending.first >= first);
        self.pending.insert(position, Pending { first, rest });
    }

    #[inline]
    fn add_stubs(&mut self, stubs: &'a [u32]) {
        if let Some((&first, rest)) = stubs.split_first() {
            self.add(first, Rest::Stubs(rest));
        }
    }

    #[inline]
    fn add_sources(&mut self, sieve: &'a Sieve, from: usize) {
        if let Some(source) = sieve.sources.get(from) {
            self.add(source.first_stub, Rest::Unread(sieve, from));
        }
    }

    #[inline]
    fn add_sieve(&mut self, sieve: &'a Sieve) {
        self.add_stubs(&sieve.unsorted);
        self.add_sources(sieve, 0);
    }

    fn read(&mut self, sieve: &'a Sieve, source: &'a Source) {
        let (probe, place) = (self.probe, &sieve.places[&source.place]);
        let mut reading = Reading { candidates: self, sieve, source, found: SmallVec::new() };
        if source
            .field
            .read(probe, &mut |actual| reading.visit(source.place, place, actual))
            .is_err()
        {
            // The stubs' own tests report the limit that the request is past, if they get that far.
            self.add(source.first_stub, Rest::Every);
        }
    }
}

impl Iterator for Candidates<'_, '_> {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        loop {
            let Pending { first, rest } = self.pending.pop()?;
            match rest {
                Rest::Unread(sieve, source) => {
                    self.add_sources(sieve, source + 1);
                    self.read(sieve, &sieve.sources[source]);
                    continue;
                }
                Rest::Stubs(rest) => self.add_stubs(rest),
                Rest::Every if first + 1 < self.end => self.add(first + 1, Rest::Every),
                Rest::Every => {}
            }
            if first >= self.next {
                self.next = first + 1;
                return Some(first as usize);
            }
        }
    }
}

struct Reading<'c, 'a, 'r> {
    candidates: &'c mut Candidates<'a, 'r>,
    sieve: &'a Sieve,
    source: &'a Source,
    /// The keys of the buckets taken so far, sorted.
    found: SmallVec<[u64; 4]>,
}

impl Reading<'_, '_, '_> {
    /// Never passes, so that it is shown every value.
    fn visit(&mut self, hash: u64, place: &Place, actual: Actual<'_>) -> Tested {
        let source = self.source;
        source.lens.open(actual, |actual| {
            if place.present && actual.exists() {
                self.take(Sign::Present.key(hash, &[]));
            }
            if actual.is_array() {
                return actual.any_item(|item| self.visit(hash, place, item));
            } else if actual.is_object() {
                return self.visit_members(hash, place, actual);
            }
            actual.scalar(|text| {
                self.look_in(hash, place, text);
                match text.opening() {
                    Some(b'{') if place.key_lengths == 0 => Ok(false),
                    Some(_) => text.parsed(&mut |parsed| self.visit(hash, place, parsed)),
                    None => Ok(false),
                }
            })
        })
    }

    fn visit_members(&mut self, hash: u64, place: &Place, object: Actual<'_>) -> Tested {
        let (sieve, mut scratch) = (self.sieve, Scratch::new());
        let pick = |key: &[u8]| {
            if place.key_lengths & length_bit(key) == 0 && key.is_ascii() {
                return None;
            }
            let below = place_below(hash, case::lower_in(key, &mut scratch));
            Some((below, sieve.places.get(&below)?))
        };
        object.any_member(pick, |(hash, place), value| self.visit(hash, place, value))
    }

    fn look_in(&mut self, hash: u64, place: &Place, text: Text<'_>) {
        let Place { whole, prefixes, suffixes, substrings, .. } = place;
        if text.text.is_empty()
            || !whole && prefixes.is_empty() && suffixes.is_empty() && substrings.is_none()
        {
            return;
        }
        let mut scratch = Scratch::new();
        let text = text.folded(true, &mut scratch);
        if *whole {
            self.take(Sign::Whole.key(hash, text));
        }
        for &length in prefixes.iter().take_while(|&&length| length <= text.len()) {
            self.take(Sign::Prefix(length).key(hash, &text[..length]));
        }
        for &length in suffixes.iter().take_while(|&&length| length <= text.len()) {
            self.take(Sign::Suffix(length).key(hash, &text[text.len() - length..]));
        }
        if let Some((searcher, keys)) = substrings.as_deref() {
            searcher.find_overlapping_iter(text).for_each(|found| self.take(keys[found.pattern()]));
        }
    }

    #[inline]
    fn take(&mut self, key: u64) {
        let Some(bucket) = self.sieve.buckets.get(&key) else { return };
        let Err(position) = self.found.binary_search(&key) else { return };
        self.found.insert(position, key);
        match bucket {
            Bucket::Stubs(stubs) => self.candidates.add_stubs(stubs),
            Bucket::Sieve(sieve) => self.candidates.add_sieve(sieve),
        }
    }
}
