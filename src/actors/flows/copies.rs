//! Keeping successors up to date, and answering other nodes about this node's copies.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::Notify;

use super::fleet::{Fleet, Link};
use super::steady_ms;
use crate::cluster::flows::{PartitionId, Question, Reply, Scope};
use crate::cluster::replication::{NodeId, wire};
use crate::limits::{
    FLOW_COPY_TIMEOUT, FLOW_PARTITIONS, FLOW_REPAIR_PERIOD, FLOW_SURVEY_PAUSE, SECOND_COPY_DELAY,
    SMALL_FLOW_COPY_BYTES,
};
use crate::net::peer::{Responder, Service};

/// Anything that nodes ask of each other besides steps.
#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub(super) enum Errand {
    Ask(Question),
    ListSpaces(Scope),
}

/// The partitions that may have something for one successor. It is a set, so it is never full.
#[derive(Default)]
pub(super) struct CopyQueue {
    due: [AtomicU64; FLOW_PARTITIONS / 64],
    at_once: Notify,
    soon: Notify,
}

impl CopyQueue {
    fn add(&self, partition: PartitionId) {
        self.due[usize::from(partition / 64)].fetch_or(1 << (partition % 64), Ordering::Release);
    }

    pub fn add_all(&self) {
        self.due.iter().for_each(|word| word.store(u64::MAX, Ordering::Release));
        self.at_once.notify_one();
    }

    /// Puts what is newly due ahead of `partitions`, so that no write waits for a bulk transfer.
    fn drain_into(&self, partitions: &mut VecDeque<PartitionId>) {
        let words = self.due.each_ref().map(|word| word.swap(0, Ordering::Acquire));
        partitions.retain(|id| words[usize::from(id / 64)] & (1 << (id % 64)) == 0);
        for (mut bits, first) in words.into_iter().zip((0..).step_by(64)) {
            while bits != 0 {
                partitions.push_front(first + bits.trailing_zeros() as PartitionId);
                bits &= bits - 1;
            }
        }
    }
}

impl Fleet {
    /// Has a changed partition copied. If an answer waits for that, one successor gets it at once.
    pub fn spread(
        self: &Arc<Self>,
        partition: PartitionId,
        successors: &[NodeId],
        is_awaited: bool,
    ) {
        // The same successor for as many partitions as possible, so that they share messages.
        let rank =
            |node: &&NodeId| (!self.peers.is_up(**node), node.wrapping_sub(self.peers.node_id()));
        let first = if is_awaited { successors.iter().min_by_key(rank) } else { None };
        for node in successors {
            let copies = &self.link(*node).copies;
            copies.add(partition);
            if Some(node) == first { &copies.at_once } else { &copies.soon }.notify_one();
        }
    }

    pub async fn send_copies(self: Arc<Self>, link: Arc<Link>) {
        let (node, queue) = (link.node, &link.copies);
        let mut due = VecDeque::new();
        loop {
            if due.is_empty() {
                let soon = async {
                    queue.soon.notified().await;
                    tokio::time::sleep(SECOND_COPY_DELAY).await;
                };
                tokio::select! { biased; () = queue.at_once.notified() => {}, () = soon => {} }
            }
            while self.is_silent(node) {
                tokio::time::sleep(FLOW_SURVEY_PAUSE).await;
            }
            queue.drain_into(&mut due);
            let next = std::iter::from_fn(|| due.pop_front());
            let Some(batch) = self.store.keeper.pushes_for(node, next) else { continue };
            let sent: Vec<_> = batch.pushes.iter().map(|push| push.update.partition).collect();
            let reply = self.exchange(node, Question::Push(batch)).await;
            let (is_taken, is_held) = match &reply {
                Some(Reply::Pushed { receipts, .. }) => {
                    (true, receipts.iter().all(|it| it.is_held))
                }
                _ => (false, false),
            };
            if let Some(reply) = reply {
                self.store.keeper.hear(node, reply, steady_ms());
            }
            if !is_taken {
                self.stir.notify_one();
                tokio::time::sleep(FLOW_SURVEY_PAUSE).await;
            }
            if !is_held {
                sent.into_iter().for_each(|partition| queue.add(partition));
                queue.at_once.notify_one();
            }
        }
    }

    pub async fn exchange(&self, node: NodeId, question: Question) -> Option<Reply> {
        let is_push = matches!(question, Question::Push(_));
        let body = wire::encode(&Errand::Ask(question));
        let is_small = is_push && body.len() <= SMALL_FLOW_COPY_BYTES;
        let service = if is_small { Service::FlowCopies } else { Service::FlowTransfer };
        let call = self.peers.call(node, service, &body, FLOW_COPY_TIMEOUT);
        drop(body);
        wire::decode(&call.await.ok()?).ok()
    }

    pub fn serve_errand(self: &Arc<Self>, from: NodeId, body: &[u8], responder: Responder) {
        let question = match wire::decode(body) {
            Ok(Errand::Ask(question)) => question,
            Ok(Errand::ListSpaces(scope)) => return self.serve_spaces(scope, responder),
            Err(_) => return,
        };
        let reply = self.store.keeper.answer(&question, steady_ms());
        if let Question::Survey(_) = question {
            // The asker may have restarted, or may want to leave once its flows are on this disk.
            self.check_copies_at(from);
            self.store.save_soon();
            self.stir.notify_one();
        }
        if !matches!(reply, Reply::Pushed { synced: true, .. }) {
            return responder.send(&wire::encode(&reply));
        }
        let store = self.store.clone();
        tokio::spawn(async move {
            if let Some(saver) = &store.saver
                && saver.sync().await
            {
                responder.send(&wire::encode(&reply));
            }
        });
    }

    fn check_copies_at(self: &Arc<Self>, node: NodeId) {
        if self.other_voters().contains(&node) {
            self.store.keeper.doubt(node);
            self.link(node).copies.add_all();
        }
    }

    pub async fn repair(self: Arc<Self>) {
        loop {
            tokio::time::sleep(FLOW_REPAIR_PERIOD).await;
            self.other_voters().into_iter().for_each(|node| self.check_copies_at(node));
        }
    }
}
