//! The flows of one partition, packed so that a small flow is a single allocation.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::entry::{Entry, NEVER, read_changes, read_field, write_change, write_field};
use crate::limits::{FLOW_EXPIRY_SWEEP_MS, PACKED_FLOW_BYTES};

/// What a flow or a hashed entry costs beyond its bytes: a slot in a half-full table, and the
/// allocator's rounding.
const SLOT_BYTES: usize = 80;

pub(super) struct Flow {
    /// The flow's key, then as many entries as fit in [`PACKED_FLOW_BYTES`].
    packed: Vec<u8>,
    hashed: Option<Box<Hashed>>,
}

#[derive(Default)]
struct Hashed {
    entries: foldhash::HashMap<Box<[u8]>, Vec<u8>>,
    bytes: usize,
}

impl Flow {
    fn new(key: &[u8]) -> Self {
        let mut packed = Vec::with_capacity(size_of::<u32>() + key.len());
        write_field(&mut packed, key);
        Self { packed, hashed: None }
    }

    fn split(&self) -> (&[u8], &[u8]) {
        let mut entries = self.packed.as_slice();
        (read_field(&mut entries).unwrap_or_default(), entries)
    }

    pub fn key(&self) -> &[u8] {
        self.split().0
    }

    fn bytes(&self) -> usize {
        SLOT_BYTES + self.packed.capacity() + self.hashed.as_ref().map_or(0, |hashed| hashed.bytes)
    }

    fn is_empty(&self) -> bool {
        self.split().1.is_empty() && self.hashed.is_none()
    }

    /// Expired entries are included until they are swept.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let mut packed = self.split().1;
        let hashed = self.hashed.iter().flat_map(|hashed| hashed.entries.values());
        std::iter::from_fn(move || Entry::read(&mut packed))
            .chain(hashed.filter_map(|bytes| Entry::read(&mut bytes.as_slice())))
    }

    fn find_packed(&self, key: &[u8]) -> Option<(Entry<'_>, Range<usize>)> {
        let mut rest = self.split().1;
        loop {
            let start = self.packed.len() - rest.len();
            let entry = Entry::read(&mut rest)?;
            if entry.key == key {
                return Some((entry, start..self.packed.len() - rest.len()));
            }
        }
    }

    pub fn get(&self, key: &[u8]) -> Option<Entry<'_>> {
        let hashed = || Entry::read(&mut self.hashed.as_ref()?.entries.get(key)?.as_slice());
        self.find_packed(key).map(|(entry, _)| entry).or_else(hashed)
    }

    fn remove(&mut self, key: &[u8]) {
        if let Some((_, range)) = self.find_packed(key) {
            self.packed.drain(range);
        } else if let Some(hashed) = &mut self.hashed
            && let Some(bytes) = hashed.entries.remove(key)
        {
            hashed.bytes -= SLOT_BYTES + key.len() + bytes.len();
            if hashed.entries.is_empty() {
                self.hashed = None;
            }
        }
    }

    fn put(&mut self, entry: &Entry) {
        self.remove(entry.key);
        if entry.value.is_empty() {
            return;
        }
        let length = entry.encoded_len();
        if self.split().1.len() + length <= PACKED_FLOW_BYTES {
            self.packed.reserve_exact(length);
            entry.write(&mut self.packed);
        } else {
            let mut bytes = Vec::with_capacity(length);
            entry.write(&mut bytes);
            let hashed = self.hashed.get_or_insert_default();
            hashed.bytes += SLOT_BYTES + entry.key.len() + length;
            hashed.entries.insert(entry.key.into(), bytes);
        }
    }
}

pub(super) struct Table {
    flows: HashTable<Flow>,
    /// Seeded, because clients choose the ids.
    hasher: RandomState,
    bytes: usize,
    /// No entry expires before this.
    first_expiry: u64,
    swept_at: u64,
    /// If not, a copy read back from a disk at the same stamp lacks nothing.
    pub has_had_volatile: bool,
}

impl Default for Table {
    fn default() -> Self {
        let (flows, hasher) = Default::default();
        Self { flows, hasher, bytes: 0, first_expiry: NEVER, swept_at: 0, has_had_volatile: false }
    }
}

impl Table {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn flows(&self) -> impl ExactSizeIterator<Item = &Flow> {
        self.flows.iter()
    }

    pub fn flow(&self, key: &[u8]) -> Option<&Flow> {
        self.flows.find(self.hasher.hash_one(key), |flow| flow.key() == key)
    }

    /// Sets or removes one key. A flow exists for as long as it has a key.
    pub fn put(&mut self, key: &[u8], entry: &Entry) {
        self.has_had_volatile |= entry.volatile;
        let Self { flows, hasher, bytes, first_expiry, .. } = self;
        let rehash = |flow: &Flow| hasher.hash_one(flow.key());
        let mut slot = flows
            .entry(hasher.hash_one(key), |flow| flow.key() == key, rehash)
            .or_insert_with(|| {
                let flow = Flow::new(key);
                *bytes += flow.bytes();
                flow
            });
        let flow = slot.get_mut();
        *bytes -= flow.bytes();
        flow.put(entry);
        *first_expiry = entry.expires_at.min(*first_expiry);
        if flow.is_empty() {
            slot.remove();
        } else {
            *bytes += flow.bytes();
        }
    }

    pub fn apply(&mut self, changes: &[u8]) {
        read_changes(changes).for_each(|(flow, entry)| self.put(flow, &entry));
    }

    /// The changes that build this table from nothing.
    pub fn to_changes(&self, with_volatile: bool) -> Vec<u8> {
        let mut changes = Vec::new();
        for flow in &self.flows {
            let entries = flow.entries().filter(|entry| with_volatile || !entry.volatile);
            entries.for_each(|entry| write_change(&mut changes, flow.key(), &entry));
        }
        changes
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&mut Flow) -> bool) {
        let Self { flows, hasher, bytes, .. } = self;
        *bytes = 0;
        flows.retain(|flow| {
            let is_kept = keep(flow);
            *bytes += if is_kept { flow.bytes() } else { 0 };
            is_kept
        });
        if flows.len() < flows.capacity() / 4 {
            flows.shrink_to_fit(|flow| hasher.hash_one(flow.key()));
        }
    }

    /// Returns how many flows it examined.
    pub fn sweep_expired(&mut self, unix_ms: u64) -> usize {
        if unix_ms < self.first_expiry || unix_ms.abs_diff(self.swept_at) < FLOW_EXPIRY_SWEEP_MS {
            return 0;
        }
        let examined = self.flows.len();
        let mut first_expiry = NEVER;
        self.retain(|flow| {
            let mut expired = Vec::new();
            for entry in flow.entries() {
                if entry.expires_at <= unix_ms {
                    expired.push(entry.key.to_vec());
                } else {
                    first_expiry = entry.expires_at.min(first_expiry);
                }
            }
            expired.iter().for_each(|key| flow.remove(key));
            !flow.is_empty()
        });
        (self.first_expiry, self.swept_at) = (first_expiry, unix_ms);
        examined
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    type Contents = BTreeMap<(Vec<u8>, Vec<u8>), (Vec<u8>, u64)>;

    fn contents(table: &Table) -> Contents {
        read_changes(&table.to_changes(true))
            .map(|(flow, it)| {
                ((flow.to_vec(), it.key.to_vec()), (it.value.to_vec(), it.expires_at))
            })
            .collect()
    }

    proptest! {
        #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn a_table_holds_what_a_plain_map_would_and_gives_all_its_memory_back(
            writes in prop::collection::vec(
                (0..3u8, 0..12u8, prop::sample::select(vec![0, 1, 90, 600]), 1..100u64),
                0..120,
            ),
        ) {
            let (mut table, mut expected) = (Table::default(), Contents::new());
            for (flow, key, length, seconds) in writes {
                let (value, expires_at) = (vec![key; length], seconds * 1000);
                let entry = Entry { key: &[key], value: &value, expires_at, volatile: false };
                table.put(&[flow], &entry);
                let found = table.flow(&[flow]).and_then(|flow| flow.get(&[key]));
                prop_assert_eq!(found, (length > 0).then_some(entry));
                expected.insert((vec![flow], vec![key]), (value, expires_at));
            }
            expected.retain(|_, (value, _)| !value.is_empty());
            prop_assert_eq!(&contents(&table), &expected);
            prop_assert_eq!(table.bytes(), table.flows().map(Flow::bytes).sum::<usize>());

            table.sweep_expired(50_000);
            expected.retain(|_, (_, expires_at)| *expires_at > 50_000);
            prop_assert_eq!(&contents(&table), &expected);
            table.sweep_expired(100_000);
            prop_assert_eq!((table.flows().len(), table.bytes()), (0, 0));
        }
    }
}
