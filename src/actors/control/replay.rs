//! The actor that parks this node's writes and sees each into the log, in order.

use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use foldhash::HashMap;
use futures_util::future::BoxFuture;
use tokio::sync::oneshot;
use uuid::Uuid;

use super::{Contact, Control};
use crate::cluster::config::is_superseded;
use crate::cluster::replication::replay::Replay;
use crate::cluster::replication::{Intent, Receipt, is_expired, key_reused};
use crate::limits::{LOG_BATCH_WRITES, PARKED_BYTES, PARKED_WRITES};
use crate::model::{Problem, ProblemKind};
use crate::storage::raft::Change;

/// Senders wait for room, within their own deadlines.
pub(super) enum Message {
    Submit(Submission),
    IsParked(u128, oneshot::Sender<bool>),
}

pub(super) struct Submission {
    pub intent: Intent,
    pub awaited_until: Instant,
    /// An error here means that the write will not happen.
    pub parked: oneshot::Sender<Result<(), Problem>>,
    /// Dropped if the node is cut off before the log has judged the write.
    pub settled: oneshot::Sender<Receipt>,
}

/// Submissions with their slots, and whether the disk took them.
type Stored = (Vec<(u64, Submission)>, std::io::Result<()>);

struct Replayer {
    control: Control,
    queue: Replay,
    last_slot: u64,
    clients: HashMap<u128, Vec<oneshot::Sender<Receipt>>>,
    contact: Contact,
}

/// Completes with the task, and never if there is none.
async fn finish<T>(task: &mut Option<Pin<Box<dyn Future<Output = T> + Send>>>) -> T {
    let Some(running) = task else { return std::future::pending().await };
    let output = running.await;
    *task = None;
    output
}

impl Control {
    pub(super) async fn replay_writes(
        self,
        restored: Vec<(u64, Intent)>,
        mailbox: flume::Receiver<Message>,
    ) {
        let mut contacts = self.contact.subscribe();
        let mut replayer = Replayer {
            contact: *contacts.borrow_and_update(),
            control: self,
            queue: Replay::default(),
            last_slot: restored.last().map_or(0, |(slot, _)| *slot),
            clients: HashMap::default(),
        };
        if !restored.is_empty() {
            tracing::info!("{} parked writes will be replayed", restored.len());
        }
        restored.into_iter().for_each(|(slot, intent)| replayer.queue.park(slot, intent, None));
        let mut storing: Option<BoxFuture<Stored>> = None;
        let mut forwarding: Option<BoxFuture<Option<Vec<Receipt>>>> = None;
        loop {
            let Replayer { control, queue, contact, .. } = &mut replayer;
            control.counters.intents_pending.store(queue.len() as u64, Relaxed);
            if let Some(leader) = contact.leader
                && let Some(batch) = queue.take_batch(Instant::now())
            {
                forwarding = Some(Box::pin(control.clone().forward(leader, batch)));
            }
            let retry_at = contact.leader.and(queue.retry_at());
            let is_idle = storing.is_none();
            tokio::select! {
                Ok(first) = mailbox.recv_async(), if is_idle => {
                    let messages = std::iter::once(first).chain(mailbox.try_iter());
                    storing = replayer.on_messages(messages.take(LOG_BATCH_WRITES));
                }
                stored = finish(&mut storing) => replayer.on_stored(stored),
                receipts = finish(&mut forwarding) => match receipts {
                    Some(receipts) => replayer.on_settled(receipts).await,
                    None => replayer.queue.on_failed(Instant::now()),
                },
                Ok(()) = contacts.changed() => {
                    let contact = *contacts.borrow_and_update();
                    if replayer.on_contact(contact) {
                        forwarding = None;
                    }
                }
                () = async { tokio::time::sleep_until(retry_at.unwrap_or_else(Instant::now).into()).await },
                    if retry_at.is_some() => {}
            }
        }
    }
}

impl Replayer {
    /// Starts one disk write for all the new submissions.
    fn on_messages(
        &mut self,
        messages: impl Iterator<Item = Message>,
    ) -> Option<BoxFuture<'static, Stored>> {
        let mut fresh: Vec<(u64, Submission)> = Vec::new();
        for message in messages {
            match message {
                Message::IsParked(id, answer) => drop(answer.send(self.queue.find(id).is_some())),
                Message::Submit(submission) if self.queue.find(submission.intent.id).is_some() => {
                    self.accept(0, submission);
                }
                Message::Submit(submission) if self.queue.is_full() => {
                    submission.parked.send(Err(queue_full())).ok();
                }
                Message::Submit(submission) => {
                    self.last_slot += 1;
                    fresh.push((self.last_slot, submission));
                }
            }
        }
        if fresh.is_empty() {
            return None;
        }
        if self.control.peers.is_none() {
            // A lone node's own log is the first disk that a write reaches anyway.
            self.on_stored((fresh, Ok(())));
            return None;
        }
        let disk = self.control.disk.clone();
        Some(Box::pin(async move {
            let intents = fresh.iter().map(|(slot, new)| (*slot, new.intent.clone())).collect();
            (fresh, disk.write(Change::Park(intents)).await)
        }))
    }

    fn on_stored(&mut self, (submissions, result): Stored) {
        match result {
            Ok(()) => submissions.into_iter().for_each(|(slot, new)| self.accept(slot, new)),
            Err(error) => self.control.fail(error),
        }
    }

    /// Queues a stored write, or lets a retry wait for the same write that is queued already.
    fn accept(
        &mut self,
        slot: u64,
        Submission { intent, awaited_until, parked, settled }: Submission,
    ) {
        let id = intent.id;
        match self.queue.find(id) {
            Some(Some(fingerprint)) if Some(fingerprint) != intent.fingerprint => {
                parked.send(Err(key_reused())).ok();
                return;
            }
            Some(_) => {}
            None => self.queue.park(slot, intent, (!self.contact.cut_off).then_some(awaited_until)),
        }
        parked.send(Ok(())).ok();
        if !self.contact.cut_off {
            let clients = self.clients.entry(id).or_default();
            clients.retain(|client| !client.is_closed());
            clients.push(settled);
        }
    }

    async fn on_settled(&mut self, receipts: Vec<Receipt>) {
        let settled = self.queue.on_settled();
        self.control.counters.intents_pending.store(self.queue.len() as u64, Relaxed);
        for ((_, id), receipt) in settled.iter().zip(receipts) {
            self.control.hear_of_commit(receipt.index);
            self.count(*id, &receipt);
            for client in self.clients.remove(id).into_iter().flatten() {
                client.send(receipt.clone()).ok();
            }
        }
        if let Some((slot, _)) = settled.last()
            && self.control.peers.is_some()
        {
            // If this is lost, the writes are replayed and the log recognises them.
            self.control.disk.write_lazily(Change::UnparkThrough(*slot)).await.ok();
        }
    }

    fn count(&self, id: u128, receipt: &Receipt) {
        let counters = &self.control.counters;
        if receipt.repeated {
            counters.dedup_hits.fetch_add(1, Relaxed);
        }
        let (counter, problem) = match &receipt.outcome {
            Err(problem) if is_superseded(problem) => (&counters.intents_superseded, problem),
            Err(problem) if is_expired(problem) => (&counters.intents_expired, problem),
            _ => return,
        };
        counter.fetch_add(1, Relaxed);
        tracing::warn!("parked write {} was not applied: {problem}", Uuid::from_u128(id));
    }

    /// Returns whether the batch in flight is to be abandoned.
    fn on_contact(&mut self, contact: Contact) -> bool {
        let before = std::mem::replace(&mut self.contact, contact);
        if contact.cut_off {
            self.queue.on_clients_dismissed();
            self.clients.clear();
        }
        let is_new_leader = (before.leader, before.term) != (contact.leader, contact.term);
        if is_new_leader {
            self.queue.on_new_leader();
        }
        is_new_leader
    }
}

fn queue_full() -> Problem {
    let message = format!(
        "this node has parked as many writes as it may ({PARKED_WRITES}, or {} MiB) and did not \
         take this one; restore the fleet's majority and send it again",
        PARKED_BYTES >> 20
    );
    Problem::new(ProblemKind::Unavailable, message)
}
