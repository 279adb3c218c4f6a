//! Carries recordings into the log, as many at a time as have gathered.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::oneshot;
use uuid::Uuid;

use super::Counters;
use crate::actors::control::{Control, OpStatus, Write, WriteError};
use crate::actors::shard::Call;
use crate::cluster::config::{Op, Placement, Recording};
use crate::limits::{
    MAX_RECORDED_IMPOSTER_BYTES, RECORDING_BATCH_BYTES, RECORDING_MAILBOX, RECORDING_WAIT,
};
use crate::model::{Problem, ProblemKind};
use crate::net::runtime::timeout;

type Done = oneshot::Sender<Result<(), WriteError>>;

/// A sender that finds the mailbox full waits, and with it its response.
struct Queued {
    /// The imposter's port, and the log index that created it.
    imposter: (u16, u64),
    recording: Recording,
    done: Done,
}

pub(super) struct Recorder {
    mailbox: flume::Sender<Queued>,
    counters: Arc<Counters>,
}

impl Recorder {
    pub fn start(control: &Control, counters: Arc<Counters>) -> Self {
        let (mailbox, queued) = flume::bounded(RECORDING_MAILBOX);
        control.spawn(run(control.clone(), queued));
        Self { mailbox, counters }
    }

    /// Returns once every ready node serves the recording. A failure is only logged and counted:
    /// the upstream has acted, so its answer must reach the client all the same.
    pub async fn record(&self, call: &Call, recording: Result<Recording, Problem>) {
        let committing = async {
            let (done, outcome) = oneshot::channel();
            let config = &call.imposter.config;
            let recording = recording?;
            let holds_claim = matches!(recording.placement, Placement::Once { .. });
            let queued = Queued { imposter: (config.port, config.created), recording, done };
            self.mailbox.send_async(queued).await.map_err(|_| stopping())?;
            match outcome.await.map_err(|_| stopping())? {
                // Freeing the claim now would let another request call before this one commits.
                Err(WriteError { op_id: Some(op_id), .. }) if holds_claim => {
                    replayed(call, op_id).await
                }
                outcome => Ok(outcome?),
            }
        };
        let outcome = timeout(RECORDING_WAIT, committing).await;
        match outcome.unwrap_or_else(|| Err(unavailable("the log did not take it in time"))) {
            Ok(()) => drop(self.counters.recordings.fetch_add(1, Relaxed)),
            Err(problem) => {
                // Under load every request fails alike, so the log gets ever fewer of them.
                let count = self.counters.recordings_failed.fetch_add(1, Relaxed) + 1;
                if count <= 16 || count.is_power_of_two() {
                    tracing::warn!(
                        "{}: an answer was served but not recorded ({count} so far): {problem}",
                        call.place()
                    );
                }
            }
        }
    }
}

fn unavailable(message: &str) -> Problem {
    Problem::new(ProblemKind::Unavailable, message)
}

fn stopping() -> Problem {
    unavailable("this node is stopping")
}

/// Returns once the log has judged a write that was left parked.
async fn replayed(call: &Call, op_id: Uuid) -> Result<(), Problem> {
    let services = &call.shard.services;
    let mut views = services.control.watch_view();
    loop {
        let control = services.control.clone();
        let status = services.control_runtime.spawn(async move { control.op_status(op_id).await });
        match status.await.map_err(|_| stopping())? {
            Some(OpStatus::Applied { .. }) => return Ok(()),
            Some(OpStatus::Failed { problem, .. }) => return Err(problem),
            Some(OpStatus::Pending) | None => views.changed().await.map_err(|_| stopping())?,
        }
    }
}

async fn run(control: Control, mailbox: flume::Receiver<Queued>) {
    while let Ok(first) = mailbox.recv_async().await {
        let mut batches: BTreeMap<(u16, u64), (Vec<Recording>, Vec<Done>)> = BTreeMap::new();
        let mut bytes = 0;
        for Queued { imposter, recording, done } in std::iter::once(first).chain(mailbox.try_iter())
        {
            bytes += recording.stub.json.len();
            let (recordings, waiting) = batches.entry(imposter).or_default();
            recordings.push(recording);
            waiting.push(done);
            if bytes >= RECORDING_BATCH_BYTES {
                break;
            }
        }
        for ((port, created), (recordings, waiting)) in batches {
            let outcome = commit(&control, port, created, recordings).await;
            waiting.into_iter().for_each(|done| drop(done.send(outcome.clone())));
        }
    }
}

async fn commit(
    control: &Control,
    port: u16,
    created: u64,
    recordings: Vec<Recording>,
) -> Result<(), WriteError> {
    let stored = control.view().config.imposters.get(&port).cloned();
    let bytes: usize = stored.iter().flat_map(|it| &it.stubs).map(|stub| stub.json.len()).sum();
    if bytes > MAX_RECORDED_IMPOSTER_BYTES {
        let mib = MAX_RECORDED_IMPOSTER_BYTES >> 20;
        let message = format!(
            "the imposter's stubs take over {mib} MiB; save them and DELETE its savedProxyResponses"
        );
        return Err(Problem::new(ProblemKind::TooLarge, message).into());
    }
    control.write(Write::new(Op::Record { port, created, recordings })).await?;
    Ok(())
}
