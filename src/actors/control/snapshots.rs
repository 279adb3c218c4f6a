//! Sending a snapshot in pieces. The receiver keeps what it has, so a broken transfer resumes.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use openraft::errors::Unreachable;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Control;
use super::network::{Channel, unreachable};
use crate::limits::{RAFT_TRANSFER_TIMEOUT, SNAPSHOT_BYTES, SNAPSHOT_PIECE_BYTES};
use crate::net::peer::{Peers, Service};
use crate::storage::raft::records::Ballot;
use crate::storage::raft::{Image, Types, Vote, sized_work};

/// A line of JSON ahead of each piece's bytes.
#[derive(Serialize, Deserialize)]
struct Label {
    vote: Ballot,
    digest: u64,
    length: usize,
    offset: usize,
}

#[derive(Serialize, Deserialize)]
enum Received {
    /// The offset to go on from.
    Partly(usize),
    Whole(Ballot),
}

/// The snapshot that is arriving.
#[derive(Default)]
struct Assembly {
    digest: u64,
    bytes: Vec<u8>,
}

impl Assembly {
    /// The whole snapshot if this piece completes it, else the offset that is needed next.
    fn add(&mut self, label: &Label, piece: &[u8]) -> Result<Bytes, usize> {
        if self.digest != label.digest {
            *self = Self { digest: label.digest, bytes: Vec::new() };
        }
        if label.offset == self.bytes.len() {
            self.bytes.extend_from_slice(piece);
        }
        if self.bytes.len() < label.length {
            return Err(self.bytes.len());
        }
        Ok(std::mem::take(self).bytes.into())
    }
}

impl Channel {
    /// Gives the receiver's vote once it has installed the snapshot.
    pub(super) async fn send_snapshot(
        &self,
        vote: Vote,
        image: Arc<Image>,
    ) -> Result<Vote, Unreachable<Types>> {
        let packed = image.pack().await.map_err(unreachable)?;
        let hashed = packed.clone();
        let digest =
            sized_work(packed.len(), move || xxh3_64(&hashed)).await.map_err(unreachable)?;
        let mut label = Label { vote: vote.into(), digest, length: packed.len(), offset: 0 };
        loop {
            let rest = packed.get(label.offset..).unwrap_or_default();
            let mut body = serde_json::to_vec(&label).map_err(unreachable)?;
            body.push(b'\n');
            body.extend_from_slice(&rest[..rest.len().min(SNAPSHOT_PIECE_BYTES)]);
            match self.call(Service::Snapshot, &body, RAFT_TRANSFER_TIMEOUT).await? {
                Received::Partly(offset) => label.offset = offset,
                Received::Whole(vote) => {
                    self.network.counters.snapshot_transfers.fetch_add(1, Relaxed);
                    return Ok(vote.into());
                }
            }
        }
    }
}

impl Control {
    pub(super) fn serve_snapshots(&self, peers: &Peers) {
        let (control, assembly) = (self.clone(), Arc::new(Mutex::new(Assembly::default())));
        peers.serve_async(Service::Snapshot, move |_, body| {
            control.clone().on_piece(assembly.clone(), body)
        });
    }

    async fn on_piece(self, assembly: Arc<Mutex<Assembly>>, body: Bytes) -> Option<Vec<u8>> {
        let (line, piece) = body.split_at(memchr::memchr(b'\n', &body)? + 1);
        let label: Label = serde_json::from_slice(line).ok()?;
        if label.length > SNAPSHOT_BYTES {
            tracing::error!("refused a snapshot of {} bytes, over {SNAPSHOT_BYTES}", label.length);
            return None;
        }
        self.counters.snapshot_fetch_bytes.fetch_add(piece.len() as u64, Relaxed);
        let added = assembly.lock().add(&label, piece);
        let packed = match added {
            Ok(packed) => packed,
            Err(offset) => return serde_json::to_vec(&Received::Partly(offset)).ok(),
        };
        let unpacked = tokio::task::spawn_blocking(|| Image::unpack(packed)).await.ok()?;
        let image = unpacked.inspect_err(|error| tracing::error!("bad snapshot: {error}")).ok()?;
        let snapshot = Arc::new(image).into_snapshot();
        let index = snapshot.meta.last_log_id.map_or(0, |id| id.index);
        let answer = self.raft.install_full_snapshot(label.vote.into(), snapshot).await.ok()?;
        if answer.vote == label.vote.into() {
            self.counters.snapshots_installed.fetch_add(1, Relaxed);
            tracing::info!("caught up to index {index} from a snapshot");
        }
        serde_json::to_vec(&Received::Whole(answer.vote.into())).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transfer_resumes_where_it_broke_and_another_snapshot_starts_afresh() {
        let vote = Vote::new(1, 1).into();
        let label = |digest, offset| Label { vote, digest, length: 6, offset };
        let mut assembly = Assembly::default();
        assert_eq!(assembly.add(&label(1, 0), b"xx"), Err(2));
        assert_eq!(assembly.add(&label(2, 2), b"cd"), Err(0));
        assert_eq!(assembly.add(&label(2, 0), b"ab"), Err(2));
        assert_eq!(assembly.add(&label(2, 2), b"cd"), Err(4));
        assert_eq!(assembly.add(&label(2, 0), b"ab"), Err(4));
        assert_eq!(assembly.add(&label(2, 4), b"ef"), Ok(Bytes::from("abcdef")));
    }
}
