//! The replica as Raft's state machine, and its snapshots.

use std::io::{self, BufReader, BufWriter};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use futures_util::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias::{SnapshotMetaOf, SnapshotOf, StoredMembershipOf};
use openraft::{EntryPayload, RaftSnapshotBuilder, SnapshotMeta, StoredMembership};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::records::{Members, Position};
use super::{Change, Disk, Entry, LogId, Types, sized_work};
use crate::cluster::replication::{Receipt, Replica};

#[derive(Clone, Default, Serialize, Deserialize)]
struct State {
    applied: Option<Position>,
    membership: Option<(Position, Members)>,
    replica: Replica,
}

impl State {
    fn meta(&self) -> SnapshotMetaOf<Types> {
        let last_membership = self.membership.clone().map_or_else(Default::default, |(at, who)| {
            StoredMembership::new(Some(at.into()), who.into())
        });
        SnapshotMeta { last_log_id: self.applied.map(LogId::from), last_membership }
    }

    fn index(&self) -> u64 {
        self.applied.map_or(0, |position| LogId::from(position).index)
    }
}

/// A snapshot. It is turned into bytes only if a disk or a peer needs them.
pub struct Image {
    state: State,
    packed: OnceLock<Bytes>,
}

impl Image {
    /// Reads gzipped JSON, verifying its checksum. It blocks.
    pub fn unpack(packed: Bytes) -> io::Result<Self> {
        let state = serde_json::from_reader(BufReader::new(GzDecoder::new(&packed[..])))?;
        Ok(Self { state, packed: packed.into() })
    }

    pub async fn pack(self: Arc<Self>) -> io::Result<Bytes> {
        if let Some(packed) = self.packed.get() {
            return Ok(packed.clone());
        }
        let packing = tokio::task::spawn_blocking(move || {
            let mut writer = BufWriter::new(GzEncoder::new(Vec::new(), Compression::fast()));
            serde_json::to_writer(&mut writer, &self.state)?;
            let packed = writer.into_inner()?.finish()?;
            Ok(self.packed.get_or_init(|| packed.into()).clone())
        });
        packing.await?
    }

    pub(super) fn applied(&self) -> Option<LogId> {
        self.state.applied.map(LogId::from)
    }

    pub fn into_snapshot(self: Arc<Self>) -> SnapshotOf<Types, Arc<Self>> {
        openraft::Snapshot { meta: self.state.meta(), snapshot: self }
    }
}

struct Shared {
    state: Mutex<State>,
    /// Held while a snapshot is stored, so that an older one never replaces a newer.
    image: tokio::sync::Mutex<Option<Arc<Image>>>,
    applied: watch::Sender<u64>,
    disk: Disk,
}

#[derive(Clone)]
pub struct Machine(Arc<Shared>);

impl Machine {
    pub(super) fn new(image: Option<Image>, disk: Disk) -> Self {
        let state = image.as_ref().map(|image| image.state.clone()).unwrap_or_default();
        Self(Arc::new(Shared {
            applied: watch::Sender::new(state.index()),
            state: Mutex::new(state),
            image: image.map(Arc::new).into(),
            disk,
        }))
    }

    /// Looks at the replica and the index that it has reached.
    pub fn read<T>(&self, look: impl FnOnce(&Replica, u64) -> T) -> T {
        let state = self.0.state.lock();
        look(&state.replica, state.index())
    }

    pub fn watch_applied(&self) -> watch::Receiver<u64> {
        self.0.applied.subscribe()
    }

    async fn apply_one(&self, Entry { log_id, payload }: Entry) -> io::Result<Option<Receipt>> {
        let shared = self.0.clone();
        match payload {
            EntryPayload::Normal(command) => {
                let judge = sized_work(command.intent.op.len(), move || {
                    let op = command.intent.parse_op();
                    let mut state = shared.state.lock();
                    state.applied = Some(log_id.into());
                    state.replica.apply(&command, op.as_ref(), log_id.index)
                });
                return judge.await.map(Some);
            }
            EntryPayload::Membership(membership) => {
                let mut state = shared.state.lock();
                // Halfway through a change, the voters are still the old ones.
                let voters = membership.get_joint_config().iter().take(1).flatten().copied();
                let members = membership.nodes().map(|(node, member)| (*node, member.clone()));
                let roster = Arc::make_mut(&mut state.replica.roster);
                roster.change(log_id.index, voters.collect(), members.collect());
                state.membership = Some((log_id.into(), (&membership).into()));
                state.applied = Some(log_id.into());
            }
            EntryPayload::Blank => shared.state.lock().applied = Some(log_id.into()),
        }
        Ok(None)
    }

    async fn keep(&self, image: Arc<Image>) -> io::Result<()> {
        let packed =
            if self.0.disk.is_present() { Some(image.clone().pack().await?) } else { None };
        let mut kept = self.0.image.lock().await;
        if kept.as_ref().is_some_and(|kept| kept.applied() > image.applied()) {
            return Ok(());
        }
        if let Some(packed) = packed {
            self.0.disk.write(Change::Snapshot(packed)).await?;
        }
        *kept = Some(image);
        Ok(())
    }
}

impl RaftSnapshotBuilder<Types> for Machine {
    type SnapshotData = Arc<Image>;

    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<Types, Arc<Image>>> {
        let image = Arc::new(Image { state: self.0.state.lock().clone(), packed: OnceLock::new() });
        self.keep(image.clone()).await?;
        Ok(image.into_snapshot())
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = Arc<Image>;
    type SnapshotBuilder = Self;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembershipOf<Types>)> {
        let meta = self.0.state.lock().meta();
        Ok((meta.last_log_id, meta.last_membership))
    }

    async fn apply<Entries>(&mut self, mut entries: Entries) -> io::Result<()>
    where
        Entries: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            let index = entry.log_id.index;
            let receipt = self.apply_one(entry).await?;
            self.0.applied.send_replace(index);
            if let Some(responder) = responder {
                responder.send(receipt);
            }
            // A long catch-up must leave room for heartbeats.
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Self {
        self.clone()
    }

    async fn install_snapshot(
        &mut self,
        _: &SnapshotMetaOf<Types>,
        image: Arc<Image>,
    ) -> io::Result<()> {
        self.keep(image.clone()).await?;
        *self.0.state.lock() = image.state.clone();
        self.0.applied.send_replace(image.state.index());
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<SnapshotOf<Types, Arc<Image>>>> {
        Ok(self.0.image.lock().await.clone().map(Image::into_snapshot))
    }
}
