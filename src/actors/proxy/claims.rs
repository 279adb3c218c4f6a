//! Lets one request for each signature call a `proxyOnce` upstream, and makes the rest wait for
//! its recording.
//!
//! A node's requests queue for a turn. In a fleet, the one whose turn it is then takes a lease from
//! the claim's owner. The lease is flow state, so it outlives a change of owner, and it lapses if
//! its holder crashes.

use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use foldhash::HashMap;
use futures_util::future::select;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use uuid::Uuid;

use crate::actors::flows::Flows;
use crate::actors::shard::{Call, Served};
use crate::engine::Imposter;
use crate::limits::{CLAIM_LEASE, CLAIM_POLL, CLAIM_RENEWAL, MAX_CLAIM_WAITERS, RECORDING_WAIT};
use crate::model::flow::{FlowCommand, FlowReply};
use crate::model::{Problem, ProblemKind};
use crate::net::runtime::{self, sleep, timeout};

/// The imposter's port, the log index that created it, and the signature.
type Subject = (u16, u64, u64);

#[derive(Default)]
pub(super) struct Claims {
    /// Each queue, and how many requests are in it.
    queues: Mutex<HashMap<Subject, (Arc<Semaphore>, usize)>>,
}

pub(super) enum Turn<'a> {
    Granted(Claim<'a>),
    Recorded((Rc<Served>, usize)),
}

/// Freed when dropped.
pub(super) struct Claim<'a> {
    _lease: Option<Lease>,
    _turn: OwnedSemaphorePermit,
    _place: Place<'a>,
}

struct Place<'a>(&'a Claims, Subject);

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut queues = self.0.queues.lock();
        if let Some((_, length)) = queues.get_mut(&self.1) {
            *length -= 1;
            if *length == 0 {
                queues.remove(&self.1);
            }
        }
    }
}

impl Claims {
    /// `call_time` is how long the holder's upstream may take.
    pub async fn take(
        &self,
        call: &Call,
        signature: u64,
        call_time: Duration,
    ) -> Result<Turn<'_>, Problem> {
        let counters = &call.shard.proxy.node.counters;
        if let Some(replay) = recorded(call, signature) {
            counters.claims_already_recorded.fetch_add(1, Relaxed);
            return Ok(Turn::Recorded(replay));
        }
        let turn = timeout(call_time + RECORDING_WAIT, self.wait(call, signature)).await;
        let turn = turn.unwrap_or_else(|| {
            Err(refusal("the request that is calling the upstream has not finished"))
        });
        let outcome = match turn {
            Ok(Turn::Granted(_)) => &counters.claims_granted,
            Ok(Turn::Recorded(_)) => &counters.claims_inflight,
            Err(_) => &counters.claims_refused,
        };
        outcome.fetch_add(1, Relaxed);
        turn.map_err(|problem| {
            let message = format!(
                "{}: proxyOnce cannot go ahead, and it is safe to retry: {}",
                call.place(),
                problem.message
            );
            Problem { message, ..problem }
        })
    }

    async fn wait(&self, call: &Call, signature: u64) -> Result<Turn<'_>, Problem> {
        let config = &call.imposter.config;
        let (place, queue) = self.join((config.port, config.created, signature))?;
        let turn = queue.acquire_owned().await.expect("nothing closes a queue");
        let mut lease = None;
        loop {
            if let Some(replay) = recorded(call, signature) {
                return Ok(Turn::Recorded(replay));
            } else if lease.is_some() || call.shard.services.control.peers().is_none() {
                return Ok(Turn::Granted(Claim { _lease: lease, _turn: turn, _place: place }));
            }
            let mut views = call.shard.services.control.watch_view();
            lease = Lease::take(call, signature).await?;
            match lease {
                // An earlier holder's recording may be committed and not have reached this node.
                Some(_) => catch_up(call).await?,
                None => _ = timeout(CLAIM_POLL, views.changed()).await,
            }
        }
    }

    fn join(&self, subject: Subject) -> Result<(Place<'_>, Arc<Semaphore>), Problem> {
        let mut queues = self.queues.lock();
        let (queue, length) =
            queues.entry(subject).or_insert_with(|| (Arc::new(Semaphore::new(1)), 0));
        if *length > MAX_CLAIM_WAITERS {
            return Err(refusal("too many requests are waiting for the same recording"));
        }
        *length += 1;
        Ok((Place(self, subject), queue.clone()))
    }
}

fn refusal(message: &str) -> Problem {
    Problem::new(ProblemKind::Unavailable, message)
}

/// The imposter as this shard now serves it, and its stub that was recorded for the signature.
fn recorded(call: &Call, signature: u64) -> Option<(Rc<Served>, usize)> {
    let config = &call.imposter.config;
    let imposter =
        call.shard.served(config.port).filter(|now| now.config.created == config.created)?;
    let stub =
        imposter.config.stubs.iter().position(|stub| stub.recorded_for == Some(signature))?;
    Some((imposter, stub))
}

/// Returns once this node serves all that the fleet has committed.
async fn catch_up(call: &Call) -> Result<(), Problem> {
    let services = &call.shard.services;
    let control = services.control.clone();
    let confirming = services.control_runtime.spawn(async move { control.confirm().await });
    let stopping = || refusal("this node is stopping");
    let index = confirming.await.map_err(|_| stopping())??.index;
    let mut views = services.control.watch_view();
    views.wait_for(|view| view.applied >= index).await.map(drop).map_err(|_| stopping())
}

/// A task of its own asks for, renews and frees the lease, so a request can be dropped at any point.
struct Lease {
    _held: oneshot::Sender<()>,
}

impl Lease {
    /// `None` if another node holds it.
    async fn take(call: &Call, signature: u64) -> Result<Option<Self>, Problem> {
        let holder = Holder {
            flows: call.shard.services.flows.clone(),
            imposter: call.imposter.imposter.clone(),
            name: format!("{signature:016x}"),
            token: Uuid::new_v4().to_string().into(),
        };
        let ((held, released), (tell, is_taken)) = (oneshot::channel(), oneshot::channel());
        runtime::spawn(holder.hold(tell, released));
        let is_taken = is_taken.await.map_err(|_| refusal("this node is stopping"))??;
        Ok(is_taken.then_some(Self { _held: held }))
    }
}

struct Holder {
    flows: Flows,
    imposter: Arc<Imposter>,
    name: String,
    token: Value,
}

const HOLDER: &str = "holder";

impl Holder {
    async fn hold(
        self,
        tell: oneshot::Sender<Result<bool, Problem>>,
        mut released: oneshot::Receiver<()>,
    ) {
        let is_taken = self.take().await;
        // After an error the lease may be ours all the same.
        let may_be_ours = is_taken != Ok(false);
        drop(tell.send(is_taken));
        if !may_be_ours {
            return;
        }
        let renewing = async {
            loop {
                sleep(CLAIM_RENEWAL).await;
                if self.swap(&self.token, &self.token).await == Ok(false) {
                    return;
                }
            }
        };
        select(&mut released, pin!(renewing)).await;
        // If this fails, the lease lapses.
        drop(self.swap(&self.token, &Value::Null).await);
    }

    async fn take(&self) -> Result<bool, Problem> {
        // A swap that fails still renews the lease, which would keep a dead holder's alive.
        let look = [FlowCommand::Get { key: HOLDER.into() }];
        match self.flows.run_on_claim(&self.imposter, &self.name, &look).await?.first() {
            Some(FlowReply::Value(holder)) if !holder.is_null() => Ok(false),
            _ => self.swap(&Value::Null, &self.token).await,
        }
    }

    async fn swap(&self, expected: &Value, value: &Value) -> Result<bool, Problem> {
        let commands = [
            FlowCommand::CompareAndSet {
                key: HOLDER.into(),
                expected: expected.clone(),
                value: value.clone(),
            },
            FlowCommand::Expire { key: Some(HOLDER.into()), seconds: CLAIM_LEASE.as_secs() as i64 },
        ];
        let replies = self.flows.run_on_claim(&self.imposter, &self.name, &commands).await?;
        Ok(replies.first() == Some(&FlowReply::Done))
    }
}
