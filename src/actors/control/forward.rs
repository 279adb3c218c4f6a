//! Taking a batch of parked writes to the leader and into the log.

use bytes::Bytes;
use futures_util::StreamExt;
use openraft::raft::WriteOption;

use super::Control;
use crate::cluster::replication::replay::Attempt;
use crate::cluster::replication::{Command, NodeId, Receipt, wire};
use crate::limits::{FORWARD_FRESH_FOR, RAFT_TRANSFER_TIMEOUT};
use crate::net::peer::{Peers, Service, unix_ms};
use crate::storage::raft::sized_work;

#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
struct Batch {
    attempts: Vec<Attempt>,
    /// The leader's own clock as the sender last saw it, so that clocks need not agree.
    sent_ms: u64,
}

impl Control {
    /// One receipt for each attempt, or none if some of them may not have been committed.
    pub(super) async fn forward(
        self,
        leader: NodeId,
        attempts: Vec<Attempt>,
    ) -> Option<Vec<Receipt>> {
        let Some(peers) = self.peers().filter(|_| leader != self.node) else {
            return self.propose(attempts, false).await;
        };
        let bytes = attempts.iter().map(|attempt| attempt.intent.op.len()).sum();
        let batch = Batch { attempts, sent_ms: peers.last_clock_ms(leader) };
        let body = sized_work(bytes, move || wire::encode(&batch)).await.ok()?;
        let answer =
            peers.call(leader, Service::Forward, &body, RAFT_TRANSFER_TIMEOUT).await.ok()?;
        serde_json::from_slice(&answer).ok()
    }

    pub(super) fn serve_forwards(&self, peers: &Peers) {
        self.serve(peers, Service::Forward, Self::on_forward);
    }

    async fn on_forward(self, body: Bytes) -> Option<Vec<u8>> {
        let batch =
            sized_work(body.len(), move || wire::decode::<Batch>(&body)).await.ok()?.ok()?;
        let is_delayed =
            u128::from(unix_ms().saturating_sub(batch.sent_ms)) > FORWARD_FRESH_FOR.as_millis();
        serde_json::to_vec(&self.propose(batch.attempts, is_delayed).await?).ok()
    }

    async fn propose(&self, attempts: Vec<Attempt>, is_delayed: bool) -> Option<Vec<Receipt>> {
        let (count, stamped_ms) = (attempts.len(), unix_ms());
        let commands: Vec<_> = attempts
            .into_iter()
            .map(|Attempt { intent, late }| Command {
                intent,
                late: late || is_delayed,
                stamped_ms,
            })
            .collect();
        let mut results =
            self.raft.client_write_many(commands, WriteOption::default()).await.ok()?;
        let mut receipts = Vec::with_capacity(count);
        while receipts.len() < count {
            receipts.push(results.next().await?.ok()?.ok()?.response?);
        }
        Some(receipts)
    }
}
