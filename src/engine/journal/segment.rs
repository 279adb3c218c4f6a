//! Recorded requests, kept as the bytes that arrived and rendered only when read.

use std::net::SocketAddr;

use crate::limits::JOURNAL_SEGMENT_BYTES;
use crate::model::{Fields, HttpRequest, Request};

/// How a request ended.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    serde::Serialize,
    serde::Deserialize,
    rkyv::Archive,
    rkyv::Serialize,
    rkyv::Deserialize,
)]
pub struct Outcome {
    /// Absent until it is answered, and for anything but an HTTP response.
    pub status: Option<u16>,
    pub latency_micros: u32,
    /// The position of the stub that matched.
    pub stub: Option<u32>,
}

#[derive(Clone, Copy, Debug, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub(super) struct Slot {
    pub(super) index: u64,
    pub(super) unix_micros: u64,
    /// Absent for tcp and smtp, whose fields lie in the body as JSON.
    pub(super) peer: Option<SocketAddr>,
    pub(super) outcome: Outcome,
    pub(super) body_omitted: bool,
    /// Where the method, target, headers and body start in the segment, and where the body ends.
    pub(super) bounds: [u32; 5],
}

/// Consecutive entries. It is also the stored form, so a change here needs a new store format.
#[derive(Clone, Debug, Default, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub struct Segment {
    pub(super) slots: Vec<Slot>,
    pub(super) bytes: Vec<u8>,
}

impl Segment {
    /// Copies entries, which must be in order, into segments of the usual size.
    pub fn pack<'a>(entries: impl IntoIterator<Item = Entry<'a>>) -> Vec<Self> {
        let mut segments: Vec<Self> = Vec::new();
        for entry in entries {
            if segments.last().is_none_or(|last| last.size() >= JOURNAL_SEGMENT_BYTES) {
                segments.push(Self::default());
            }
            segments
                .last_mut()
                .into_iter()
                .for_each(|last| _ = last.push(*entry.slot, entry.parts()));
        }
        segments
    }

    /// Numbers the entries by their time, which orders them among those of other nodes. Numbers may
    /// then repeat, but never fall.
    pub fn pack_by_time<'a>(entries: impl IntoIterator<Item = Entry<'a>>) -> Vec<Self> {
        let (mut segments, mut latest) = (Self::pack(entries), 1);
        for slot in segments.iter_mut().flat_map(|segment| &mut segment.slots) {
            latest = slot.unix_micros.max(latest);
            slot.index = latest;
        }
        segments
    }

    pub fn entry_count(&self) -> u64 {
        self.slots.len() as u64
    }

    pub fn last_index(&self) -> u64 {
        self.slots.last().map_or(0, |slot| slot.index)
    }

    pub(super) fn size(&self) -> usize {
        self.bytes.len() + self.slots.len() * size_of::<Slot>()
    }

    pub(super) fn push(&mut self, mut slot: Slot, parts: [&[u8]; 4]) -> Entry<'_> {
        slot.bounds[0] = self.bytes.len() as u32;
        for (part, end) in parts.iter().zip(&mut slot.bounds[1..]) {
            self.bytes.extend_from_slice(part);
            *end = self.bytes.len() as u32;
        }
        Entry { slot: self.slots.push_mut(slot), bytes: &self.bytes }
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.slots.iter().map(|slot| Entry { slot, bytes: &self.bytes })
    }
}

/// One recorded request.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    slot: &'a Slot,
    bytes: &'a [u8],
}

impl<'a> Entry<'a> {
    /// Numbered from 1 per imposter and node, in arrival order across shards.
    pub fn index(&self) -> u64 {
        self.slot.index
    }

    pub fn unix_micros(&self) -> u64 {
        self.slot.unix_micros
    }

    pub fn outcome(&self) -> Outcome {
        self.slot.outcome
    }

    fn parts(&self) -> [&'a [u8]; 4] {
        let bounds = self.slot.bounds;
        [0, 1, 2, 3].map(|part| &self.bytes[bounds[part] as usize..bounds[part + 1] as usize])
    }

    pub fn request(&self) -> Request<'a> {
        let [method, target, headers, body] = self.parts();
        let Some(peer) = self.slot.peer else {
            return Request::Fields(Fields::parse(body).unwrap_or_default());
        };
        Request::Http(HttpRequest {
            method: String::from_utf8_lossy(method),
            target: String::from_utf8_lossy(target),
            header_block: headers.into(),
            body: body.into(),
            compressed_body: None,
            peer,
        })
    }

    pub fn recorded(&self) -> Recorded<'a> {
        Recorded {
            body_omitted: self.slot.body_omitted,
            ..Recorded::new(self.request(), self.slot.unix_micros)
        }
    }
}

/// Mountebank's recorded request.
#[derive(serde::Serialize)]
pub struct Recorded<'a> {
    #[serde(flatten)]
    pub request: Request<'a>,
    #[serde(rename = "_bodyOmitted", skip_serializing_if = "std::ops::Not::not")]
    body_omitted: bool,
    timestamp: String,
}

impl<'a> Recorded<'a> {
    pub fn new(request: Request<'a>, unix_micros: u64) -> Self {
        Self { request, body_omitted: false, timestamp: timestamp(unix_micros) }
    }
}

/// ISO 8601 in UTC, to the millisecond.
pub fn timestamp(unix_micros: u64) -> String {
    let time = chrono::DateTime::from_timestamp_micros(unix_micros as i64).unwrap_or_default();
    time.to_rfc3339_opts(chrono::SecondsFormat::Millis, true)
}
