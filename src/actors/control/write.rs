//! A config write, from acceptance to acknowledgement.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use tokio::sync::oneshot;
use uuid::Uuid;

use super::replay::{Message, Submission};
use super::{Control, Warnings};
use crate::cluster::config::{Applied, Op};
use crate::cluster::replication::{Intent, Receipt, RequestKey};
use crate::limits::{COMMIT_TIMEOUT, CUT_OFF_AFTER, INLINE_CODING_BYTES, LOG_ENTRY_BYTES};
use crate::model::{Problem, ProblemKind};
use crate::net::peer::unix_ms;

pub struct Write {
    /// Already validated.
    pub op: Op,
    pub key: Option<RequestKey>,
    /// Whether to answer as soon as the write is parked.
    pub detach: bool,
}

impl Write {
    pub fn new(op: Op) -> Self {
        Self { op, key: None, detach: false }
    }
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "the large variant is the usual one")]
pub enum Written {
    Parked { op_id: Uuid },
    Done(Committed),
}

#[derive(Debug)]
pub struct Committed {
    pub op_id: Uuid,
    pub applied: Applied,
    pub warnings: Warnings,
}

#[derive(Clone, Debug)]
pub struct WriteError {
    pub problem: Problem,
    /// Present when the write is parked, and so will still be judged by the log.
    pub op_id: Option<Uuid>,
}

impl From<Problem> for WriteError {
    fn from(problem: Problem) -> Self {
        Self { problem, op_id: None }
    }
}

impl From<WriteError> for Problem {
    fn from(error: WriteError) -> Self {
        error.problem
    }
}

#[derive(Debug)]
pub enum OpStatus {
    Pending,
    Applied { revision: u64 },
    Failed { revision: u64, problem: Problem },
}

impl Control {
    /// Parks, commits and waits at the barrier. Dropping the future does not stop the write.
    pub async fn write(&self, write: Write) -> Result<Written, WriteError> {
        let writing = self.runtime.spawn(self.clone().carry_out(write));
        writing.await.unwrap_or_else(|_| Err(shutting_down().into()))
    }

    /// The first outcome of a request that this node knows to have been judged already.
    pub async fn repeat(&self, key: &RequestKey) -> Option<Result<Written, WriteError>> {
        let (id, fingerprint) = (key.op_id.as_u128(), Some(key.fingerprint));
        let receipt = self.machine.read(|replica, _| replica.recall(id, fingerprint, unix_ms()))?;
        self.counters.dedup_hits.fetch_add(receipt.repeated.into(), Relaxed);
        Some(self.acknowledge(key.op_id, receipt).await)
    }

    /// Call it on the control thread.
    pub async fn op_status(&self, op_id: Uuid) -> Option<OpStatus> {
        let (answer, is_parked) = oneshot::channel();
        self.replay.send_async(Message::IsParked(op_id.as_u128(), answer)).await.ok()?;
        let is_parked = is_parked.await.ok()?;
        if !is_parked {
            // The leader's word on a write can arrive before the write itself does.
            self.serves_committed().await;
        }
        let find =
            self.machine.read(|replica, _| replica.receipt(op_id.as_u128(), unix_ms()).cloned());
        Some(match find {
            Some(Receipt { index, .. }) if index > self.view().applied => OpStatus::Pending,
            Some(Receipt { index, outcome: Ok(_), .. }) => OpStatus::Applied { revision: index },
            Some(Receipt { index, outcome: Err(problem), .. }) => {
                OpStatus::Failed { revision: index, problem }
            }
            None => is_parked.then_some(OpStatus::Pending)?,
        })
    }

    async fn carry_out(self, Write { op, key, detach }: Write) -> Result<Written, WriteError> {
        if self.readiness.borrow().failure.is_some() {
            return Err(self.failure().await.into());
        }
        let op_id = key.map_or_else(Uuid::new_v4, |key| key.op_id);
        let intent = Intent {
            id: op_id.as_u128(),
            fingerprint: key.map(|key| key.fingerprint),
            repeatable: key.is_some() || self.peers.is_some(),
            origin: self.node,
            op: encode(op).await?,
            seen: self.machine.read(|_, index| index),
            accepted_ms: unix_ms(),
        };
        // Nobody waits for a detached write, but its client cannot tell one delay from another
        // until the fleet has had time to elect a leader.
        let awaited_until = Instant::now() + if detach { CUT_OFF_AFTER } else { COMMIT_TIMEOUT };
        let ((parked, parking), (settled, settling)) = (oneshot::channel(), oneshot::channel());
        let submission = Submission { intent, awaited_until, parked, settled };
        self.replay.send_async(Message::Submit(submission)).await.map_err(|_| shutting_down())?;
        match parking.await {
            Ok(parked) => parked?,
            Err(_) if self.disk.failure().is_some() => return Err(self.failure().await.into()),
            Err(_) => return Err(shutting_down().into()),
        }
        if detach {
            return Ok(Written::Parked { op_id });
        }
        let problem = tokio::select! {
            biased;
            settled = settling => match settled {
                Ok(receipt) => return self.acknowledge(op_id, receipt).await,
                Err(_) => parked_problem(ProblemKind::Unavailable, "this node has no leader", op_id),
            },
            problem = self.failure() => problem,
            () = tokio::time::sleep_until(awaited_until.into()) => {
                parked_problem(ProblemKind::Timeout, "the write was not committed in time", op_id)
            }
        };
        Err(WriteError { problem, op_id: self.peers.is_some().then_some(op_id) })
    }

    async fn acknowledge(&self, op_id: Uuid, receipt: Receipt) -> Result<Written, WriteError> {
        let Receipt { index, outcome, .. } = receipt;
        let applied = outcome?;
        let stopped = || WriteError { problem: shutting_down(), op_id: Some(op_id) };
        let warnings = self.pass_barrier(index).await.ok_or_else(stopped)?;
        Ok(Written::Done(Committed { op_id, applied, warnings }))
    }
}

async fn encode(op: Op) -> Result<Arc<str>, Problem> {
    let internal =
        |error: &dyn std::fmt::Display| Problem::new(ProblemKind::Internal, error.to_string());
    // Only trying tells whether an op is small enough to encode without delaying heartbeats.
    let mut small = std::io::Cursor::new(vec![0; INLINE_CODING_BYTES]);
    if serde_json::to_writer(&mut small, &op).is_ok() {
        let json = &small.get_ref()[..small.position() as usize];
        return str::from_utf8(json).map(Arc::from).map_err(|error| internal(&error));
    }
    let encoding =
        tokio::task::spawn_blocking(move || serde_json::to_string(&op).map(Arc::<str>::from));
    let json =
        encoding.await.map_err(|error| internal(&error))?.map_err(|error| internal(&error))?;
    if json.len() > LOG_ENTRY_BYTES {
        let message = format!(
            "this write takes {} MiB in the log, over the limit of {} MiB; send it in parts",
            json.len() >> 20,
            LOG_ENTRY_BYTES >> 20
        );
        return Err(Problem::new(ProblemKind::TooLarge, message));
    }
    Ok(json)
}

fn parked_problem(kind: ProblemKind, cause: &str, op_id: Uuid) -> Problem {
    let message = format!(
        "{cause}; the write is kept and takes effect once it can be committed. Follow it at \
         /_fleet/ops/{op_id}, or retry with Idempotency-Key: {op_id}"
    );
    Problem::new(kind, message)
}

fn shutting_down() -> Problem {
    Problem::new(ProblemKind::Unavailable, "this node is shutting down; use another")
}
