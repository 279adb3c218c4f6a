//! Getting a step to its owner, and the owner's side of that.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::sync::{Semaphore, oneshot};

use super::counters::count;
use super::fleet::Fleet;
use super::requests::mismatch;
use super::{Eventually, Owner, Store, millis, now, steady_ms};
use crate::cluster::flows::{
    Edit, FlowKey, Keeping, Outcome, Refusal, Release, Step, flow_unavailable,
};
use crate::cluster::replication::{NodeId, wire};
use crate::limits::{
    FLOW_BATCH_BYTES, FLOW_CALL_GATHERING, FLOW_CALL_TIMEOUT, FLOW_LEASE_GRACE, FLOW_RETRY_PAUSE,
    MAX_FLOW_CALLS_PER_OWNER,
};
use crate::model::Problem;
use crate::model::flow::Durability;
use crate::net::peer::{PeerError, Responder, Service};

#[derive(Clone, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub(super) struct Call {
    pub key: Vec<u8>,
    pub keeping: Keeping,
    pub step: Step,
}

impl Call {
    fn bytes(&self) -> usize {
        self.key.len()
            + match &self.step {
                Step::Run(commands) => commands.len(),
                Step::Pass(candidates) => size_of_val(candidates.as_slice()),
                Step::Advance | Step::Locate => 0,
            }
    }
}

pub(super) enum Attempt {
    Taken(Eventually<Outcome>),
    Elsewhere(NodeId),
    /// Not taken, for a reason that should pass in a moment.
    NotYet,
}

/// What an owner says to one call. `None` means that it did not take the step.
type Answer = Option<Result<Outcome, Problem>>;

pub(super) struct Queued {
    call: Arc<Call>,
    /// Dropped only if the call was never sent.
    answer: oneshot::Sender<Result<Answer, PeerError>>,
}

/// Calls for one owner. When it is full a request gets a 503, so a silent owner stalls no shard.
pub(super) struct CallQueue {
    sender: flume::Sender<Queued>,
    /// Counts calls in flight as well as queued ones.
    room: Arc<Semaphore>,
}

impl CallQueue {
    pub fn new() -> (Self, flume::Receiver<Queued>) {
        let (sender, receiver) = flume::bounded(MAX_FLOW_CALLS_PER_OWNER);
        (Self { sender, room: Semaphore::new(MAX_FLOW_CALLS_PER_OWNER).into() }, receiver)
    }
}

fn refused(detail: String) -> Attempt {
    Attempt::Taken(Eventually::Now(Err(flow_unavailable(detail))))
}

impl Store {
    /// Takes the step if this node is the owner.
    pub fn attempt(
        &self,
        fleet: Option<&Arc<Fleet>>,
        key: &[u8],
        keeping: Keeping,
        step: impl FnOnce(&mut Edit) -> Result<Outcome, Problem>,
    ) -> Attempt {
        if self.waiting_room.available_permits() == 0 {
            count(&self.counters.shed);
            return refused(format!(
                "{MAX_FLOW_CALLS_PER_OWNER} requests are already waiting for this node's \
                 successors or its disk; check them, or send less"
            ));
        }
        let mut is_safe = None;
        let waiter = || -> Release {
            let (sender, receiver) = oneshot::channel();
            is_safe = Some(receiver);
            let seat = self.waiting_room.clone().try_acquire_owned();
            Box::new(move || drop((sender.send(()), seat)))
        };
        let executed = match (self.keeper.execute(key, keeping, now(), step, waiter), fleet) {
            (Ok(executed), _) => executed,
            (Err(refusal), Some(fleet)) => return fleet.weigh(refusal),
            (Err(_), None) => return Attempt::NotYet,
        };
        if let Some((partition, holders)) = executed.changed {
            if let Some(fleet) = fleet {
                fleet.spread(partition, &holders[1..], is_safe.is_some());
            }
            if keeping.durability == Durability::Sync {
                self.save_soon();
            }
        }
        let Some(is_safe) = is_safe else {
            return Attempt::Taken(Eventually::Now(executed.result));
        };
        Attempt::Taken(Eventually::later(async move {
            is_safe.await.map_err(|_| {
                flow_unavailable(
                    "the flow's owner could not get a successor or its disk to confirm it in time, \
                     so a change may or may not have been made; check /_fleet/members and the log",
                )
            })?;
            executed.result
        }))
    }
}

impl Fleet {
    /// Decides whether a refusal is worth waiting out.
    fn weigh(&self, refusal: Refusal) -> Attempt {
        let counters = &self.store.counters;
        let me = || self.describe(self.peers.node_id());
        match refusal {
            Refusal::Elsewhere(owner) => Attempt::Elsewhere(owner),
            Refusal::Unleased { for_ms } => {
                count(&counters.isolated_conflicts);
                if for_ms < millis(FLOW_LEASE_GRACE) {
                    return Attempt::NotYet;
                }
                refused(format!(
                    "the flow's owner, {}, is cut off from a majority of the fleet; restore the \
                     network or restart the stopped nodes",
                    me()
                ))
            }
            Refusal::HandingOver => {
                count(&counters.fence_conflicts);
                // By this age a hand-over has finished every partition that it can.
                let ring = self.store.keeper.ring();
                let is_old =
                    ring.is_some_and(|(_, since)| steady_ms() > since + millis(FLOW_CALL_TIMEOUT));
                let silent = self.awaited.lock().iter().copied().find(|node| self.is_silent(*node));
                let Some(node) = silent.filter(|_| is_old) else { return Attempt::NotYet };
                refused(format!(
                    "the flow's owner, {}, must first hear from {}, which may hold a newer copy; {}",
                    me(),
                    self.describe(node),
                    remedy(node)
                ))
            }
        }
    }

    fn attempt(self: &Arc<Self>, call: &Call) -> Attempt {
        self.store.attempt(Some(self), &call.key, call.keeping, |flow| call.step.take(flow))
    }

    /// Follows a step to its owner. It is sent again only when it is known not to have been taken.
    pub async fn pursue(
        self: Arc<Self>,
        call: Call,
        mut attempt: Attempt,
    ) -> Result<Outcome, Problem> {
        let (call, deadline_ms) = (Arc::new(call), steady_ms() + millis(FLOW_CALL_TIMEOUT));
        loop {
            let owner = match attempt {
                Attempt::Taken(outcome) => return outcome.await,
                Attempt::Elsewhere(owner) => match self.forward(owner, &call).await? {
                    Some(outcome) => return outcome,
                    None => owner,
                },
                Attempt::NotYet => self.peers.node_id(),
            };
            if steady_ms() >= deadline_ms {
                return Err(flow_unavailable(format!(
                    "the flow's owner, {}, is still waiting for a leader or for a hand-over; try \
                     again, and check /_fleet/members for nodes that are down",
                    self.describe(owner)
                )));
            }
            self.pause(FLOW_RETRY_PAUSE).await;
            attempt = self.attempt(&call);
        }
    }

    pub fn locate(self: &Arc<Self>, key: FlowKey) -> Eventually<Owner> {
        let keeping = Keeping { hasty: true, ..Keeping::default() };
        let here = |flow: &mut Edit| Step::Locate.take(flow);
        let owner = |outcome: Result<Outcome, Problem>| match outcome? {
            Outcome::Tenure(tenure) => Ok(Owner::Here { tenure }),
            Outcome::Owner(node) => Ok(Owner::Peer(node)),
            other => Err(mismatch(&other)),
        };
        match self.store.attempt(Some(self), key.bytes(), keeping, here) {
            Attempt::Taken(outcome) => outcome.map(owner),
            Attempt::Elsewhere(node) if self.peers.is_up(node) => {
                Eventually::Now(Ok(Owner::Peer(node)))
            }
            attempt => {
                let call = Call { key: key.bytes().to_vec(), keeping, step: Step::Locate };
                Eventually::later(self.clone().pursue(call, attempt)).map(owner)
            }
        }
    }

    async fn forward(self: &Arc<Self>, owner: NodeId, call: &Arc<Call>) -> Result<Answer, Problem> {
        let lost = |why: &str| {
            flow_unavailable(format!(
                "the flow's owner, {}, {why}; {}",
                self.describe(owner),
                remedy(owner)
            ))
        };
        if self.is_silent(owner) {
            return Err(lost("is not answering"));
        }
        let link = self.link(owner);
        let (answer, answered) = oneshot::channel();
        let seat = link.calls.room.clone().try_acquire_owned();
        if seat.is_err()
            || link.calls.sender.try_send(Queued { call: call.clone(), answer }).is_err()
        {
            count(&self.store.counters.shed);
            return Err(lost("has too many requests waiting for it"));
        }
        // A channel keeps its messages while any sender lives. If the owner leaves now, holding on
        // would keep this call queued, and unanswered, for ever.
        drop(link);
        match answered.await {
            Ok(Ok(Some(Ok(Outcome::Tenure(_))))) => Ok(Some(Ok(Outcome::Owner(owner)))),
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(error)) if error.may_have_arrived() => {
                Err(lost(&format!("may or may not have made the change ({error})")))
            }
            Ok(Err(error)) if self.roster.borrow().is_voter(owner) => {
                Err(lost(&format!("cannot be reached ({error})")))
            }
            // The voters are changing under the call.
            Ok(Err(_)) | Err(_) => Ok(None),
        }
    }

    /// Sends whatever has gathered, as one message, each time the previous one is answered.
    pub async fn send_calls(self: Arc<Self>, owner: NodeId, queue: flume::Receiver<Queued>) {
        while let Ok(first) = queue.recv_async().await {
            let (mut calls, mut answers, mut bytes) = (Vec::new(), Vec::new(), 0);
            for Queued { call, answer } in std::iter::once(first).chain(queue.try_iter()) {
                bytes += call.bytes();
                calls.push(call);
                answers.push(answer);
                if bytes >= FLOW_BATCH_BYTES {
                    break;
                }
            }
            let sent =
                self.peers.call(owner, Service::Flows, &wire::encode(&calls), FLOW_CALL_TIMEOUT);
            let delivery = tokio::spawn(async move {
                let decode = |body: bytes::Bytes| {
                    wire::decode::<Vec<Vec<u8>>>(&body).or(Err(PeerError::Unanswered))
                };
                let texts = sent.await.and_then(decode);
                for (index, answer) in answers.into_iter().enumerate() {
                    let parse =
                        |texts: &Vec<Vec<u8>>| serde_json::from_slice(texts.get(index)?).ok();
                    let parsed = texts.as_ref().map(parse).map_err(PeerError::clone);
                    answer.send(parsed.and_then(|it| it.ok_or(PeerError::Unanswered))).ok();
                }
            });
            tokio::time::timeout(FLOW_CALL_GATHERING, delivery).await.ok();
        }
    }

    pub fn serve_calls(self: &Arc<Self>, body: &[u8], responder: Responder) {
        let Ok(calls) = wire::decode::<Vec<Arc<Call>>>(body) else { return };
        let take = |call: &Arc<Call>| {
            let attempt = self.attempt(call);
            if let Attempt::Elsewhere(_) = attempt {
                count(&self.store.counters.misroute_conflicts);
            }
            async {
                let answer: Answer = match attempt {
                    Attempt::Taken(outcome) => Some(outcome.await),
                    Attempt::Elsewhere(_) | Attempt::NotYet => None,
                };
                serde_json::to_vec(&answer).expect("answers have only string keys")
            }
        };
        let answers = join_all(calls.iter().map(take));
        tokio::spawn(answers.map(move |answers| responder.send(&wire::encode(&answers))));
    }
}

fn remedy(node: NodeId) -> String {
    format!("restart it, or retire it with `fissure cluster remove-node {node}`")
}
