//! Raft's appends and votes over the peer links.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendError, AppendResult, SnapshotResponse, StreamAppendResult,
    TransferLeaderRequest, TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::type_config::alias::SnapshotOf;
use openraft::{RaftNetworkFactory, RaftNetworkV2};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Control, Counters};
use crate::cluster::replication::{Member, NodeId, wire};
use crate::limits::{INLINE_CODING_BYTES, RAFT_CALL_TIMEOUT, RAFT_TRANSFER_TIMEOUT};
use crate::net::peer::{Peers, Service};
use crate::storage::raft::records::{Ballot, Position, Record, op_bytes};
use crate::storage::raft::{Image, Types, Vote, sized_work};

/// The last moment at which, as far as this node knows, its leader had a quorum. Hearing from a
/// leader is not enough: it may be in the minority too.
#[derive(Default)]
pub(super) struct Vouched(Mutex<Option<Instant>>);

impl Vouched {
    pub fn note(&self, ago: Duration) {
        let mut latest = self.0.lock();
        *latest = Instant::now().checked_sub(ago).max(*latest);
    }

    pub fn age(&self) -> Option<Duration> {
        self.0.lock().map(|moment| moment.elapsed())
    }
}

#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
struct Append {
    vote: Ballot,
    previous: Option<Position>,
    committed: Option<Position>,
    /// How long ago the leader last had a quorum.
    vouched_ago: Option<Duration>,
    records: Vec<Record>,
}

#[derive(Serialize, Deserialize)]
enum Election {
    PreVote(VoteRequest<Types>),
    Vote(VoteRequest<Types>),
    Transfer(TransferLeaderRequest<Types>),
}

#[derive(Clone)]
pub(super) struct Network {
    /// Absent on a lone node, which has nobody to call.
    peers: Option<Peers>,
    vouched: Arc<Vouched>,
    pub counters: Arc<Counters>,
}

impl Network {
    pub fn new(peers: Option<Peers>, vouched: Arc<Vouched>, counters: Arc<Counters>) -> Self {
        Self { peers, vouched, counters }
    }
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Channel;

    async fn new_client(&mut self, target: NodeId, member: &Member) -> Channel {
        if let Some(peers) = &self.peers {
            peers.introduce(target, &member.address);
        }
        Channel { network: self.clone(), target }
    }
}

pub(super) struct Channel {
    pub network: Network,
    target: NodeId,
}

pub(super) fn unreachable(reason: impl ToString) -> Unreachable<Types> {
    Unreachable::from_string(reason)
}

impl Channel {
    /// Answers are small, and come as JSON.
    pub async fn call<T: DeserializeOwned>(
        &self,
        service: Service,
        body: &[u8],
        timeout: Duration,
    ) -> Result<T, Unreachable<Types>> {
        let peers = self.network.peers.as_ref().ok_or_else(|| unreachable("this node is alone"))?;
        let answer = peers.call(self.target, service, body, timeout).await.map_err(unreachable)?;
        serde_json::from_slice(&answer).map_err(unreachable)
    }

    async fn canvass<T: DeserializeOwned>(&self, message: Election) -> Result<T, RPCError<Types>> {
        let body = serde_json::to_vec(&message).map_err(unreachable)?;
        Ok(self.call(Service::Election, &body, RAFT_CALL_TIMEOUT).await?)
    }
}

impl RaftNetworkV2<Types> for Channel {
    type SnapshotData = Arc<Image>;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendResult<Types>, RPCError<Types>> {
        let bytes = request.entries.iter().map(op_bytes).sum();
        let (service, timeout) = match bytes {
            0 => (Service::Append, RAFT_CALL_TIMEOUT),
            1..=INLINE_CODING_BYTES => (Service::Append, RAFT_TRANSFER_TIMEOUT),
            _ => (Service::LargeAppend, RAFT_TRANSFER_TIMEOUT),
        };
        let append = Append {
            vote: request.vote.into(),
            previous: request.prev_log_id.map(Position::from),
            committed: request.leader_commit.map(Position::from),
            vouched_ago: self.network.vouched.age(),
            records: request.entries.iter().map(Record::from).collect(),
        };
        let body = sized_work(bytes, move || wire::encode(&append)).await.map_err(unreachable)?;
        let result: StreamAppendResult<Types> = self.call(service, &body, timeout).await?;
        Ok(result.map_err(Into::into))
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.canvass(Election::Vote(request)).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.canvass(Election::PreVote(request)).await
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        self.canvass(Election::Transfer(request)).await
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: SnapshotOf<Types, Arc<Image>>,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            sent = self.send_snapshot(vote, snapshot.snapshot) => Ok(SnapshotResponse::new(sent?)),
            closed = cancel => Err(closed.into()),
        }
    }
}

impl Control {
    /// Handles a service's calls in tasks that each get a handle to the control plane.
    pub(super) fn serve<F>(&self, peers: &Peers, service: Service, handle: fn(Self, Bytes) -> F)
    where
        F: Future<Output = Option<Vec<u8>>> + Send + 'static,
    {
        let control = self.clone();
        peers.serve_async(service, move |_, body| handle(control.clone(), body));
    }

    pub(super) fn serve_raft(&self, peers: &Peers) {
        self.serve(peers, Service::Append, Self::on_append);
        self.serve(peers, Service::LargeAppend, Self::on_append);
        self.serve(peers, Service::Election, Self::on_election);
    }

    async fn on_append(self, body: Bytes) -> Option<Vec<u8>> {
        let decoding = sized_work(body.len(), move || wire::decode::<Append>(&body));
        let append = decoding.await.ok()?.ok()?;
        let request = AppendEntriesRequest {
            vote: append.vote.into(),
            prev_log_id: append.previous.map(Into::into),
            leader_commit: append.committed.map(Into::into),
            entries: append.records.into_iter().map(Into::into).collect(),
        };
        self.hear_of_commit(request.leader_commit.map_or(0, |id| id.index));
        let received = Instant::now();
        let result = self.raft.append_entries(request).await.ok()?;
        if let Some(ago) = append.vouched_ago
            && !matches!(result, Err(AppendError::HigherVote(_)))
        {
            self.vouched.note(ago + received.elapsed());
        }
        let result: StreamAppendResult<Types> = result.map_err(Into::into);
        serde_json::to_vec(&result).ok()
    }

    async fn on_election(self, body: Bytes) -> Option<Vec<u8>> {
        let answer = match serde_json::from_slice(&body).ok()? {
            Election::PreVote(request) => {
                serde_json::to_vec(&self.raft.pre_vote(request).await.ok()?)
            }
            Election::Vote(request) => serde_json::to_vec(&self.raft.vote(request).await.ok()?),
            Election::Transfer(request) => {
                serde_json::to_vec(&self.raft.handle_transfer_leader(request).await.ok()?)
            }
        };
        answer.ok()
    }
}
