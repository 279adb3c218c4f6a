//! Starts a thread for each shard, on a core of its own where there are enough.

use std::panic::AssertUnwindSafe;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::thread::JoinHandle;

use futures_util::FutureExt;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use super::arrivals::{self, Arrival, Mailboxes, Neighbours};
use super::{Command, Services, Shard};
use crate::limits::{SHARD_MAILBOX, SHARD_STACK_BYTES};
use crate::model::settings::RuntimeKind;
use crate::model::{Problem, ProblemKind, Settings};
use crate::net::door::Serving;
use crate::net::runtime;

pub(super) struct Start {
    pub services: Services,
    pub body_bytes: Arc<AtomicUsize>,
    pub neighbours: Mailboxes,
    pub arrivals: flume::Receiver<Arrival>,
}

pub(super) struct Threads(Vec<JoinHandle<()>>);

type Started = (Threads, RuntimeKind, Vec<flume::Sender<Start>>, Vec<flume::Sender<Command>>);

impl Threads {
    pub fn start(settings: &Settings) -> Result<Started, Problem> {
        let failed = |error: std::io::Error| {
            Problem::new(ProblemKind::Internal, format!("cannot start the shards: {error}"))
        };
        let kind = choose_runtime(settings.runtime)?;
        let count = match settings.shards {
            Some(count) => count.max(1),
            None => std::thread::available_parallelism().map_err(failed)?.get(),
        };
        let allowed = sched_getaffinity(None).map_err(|error| failed(error.into()))?;
        let cores: Vec<usize> = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect();
        let (mut threads, mut starters, mut mailboxes) = (Vec::new(), Vec::new(), Vec::new());
        for index in 0..count {
            // With cores to spare, as under a CPU quota, pinning would pile every process on the first ones.
            let core = (count == cores.len()).then(|| cores[index]);
            let (starter, started) = flume::bounded(1);
            let (mailbox, commands) = flume::bounded(SHARD_MAILBOX);
            let thread = std::thread::Builder::new()
                .name(format!("shard-{index}"))
                .stack_size(SHARD_STACK_BYTES);
            threads.push(
                thread.spawn(move || run(index, kind, core, started, commands)).map_err(failed)?,
            );
            starters.push(starter);
            mailboxes.push(mailbox);
        }
        tracing::info!("serving from {count} shard(s) on the {} runtime", kind.name());
        Ok((Self(threads), kind, starters, mailboxes))
    }

    pub fn join(&mut self) {
        self.0.drain(..).for_each(|thread| drop(thread.join()));
    }
}

fn choose_runtime(wanted: Option<RuntimeKind>) -> Result<RuntimeKind, Problem> {
    if wanted == Some(RuntimeKind::Portable) {
        return Ok(RuntimeKind::Portable);
    }
    match (runtime::glommio_obstacle(), wanted) {
        (None, _) => Ok(RuntimeKind::Glommio),
        (Some(obstacle), Some(_)) => Err(Problem::bad_data(format!(
            "glommio cannot run here ({obstacle}); use --runtime portable"
        ))),
        (Some(obstacle), None) => {
            tracing::info!("glommio cannot run here: {obstacle}");
            Ok(RuntimeKind::Portable)
        }
    }
}

fn run(
    index: usize,
    kind: RuntimeKind,
    core: Option<usize>,
    started: flume::Receiver<Start>,
    commands: flume::Receiver<Command>,
) {
    let main = async move {
        let Ok(start) = started.recv_async().await else { return };
        let Start { services, body_bytes, neighbours, arrivals } = start;
        // Only now, so that the node does not wait for a busy core to finish starting.
        core.into_iter().for_each(pin);
        let serving = Serving::new(services.settings.clone(), body_bytes);
        let shard = Rc::new(Shard::new(index, services, serving, Neighbours::new(neighbours)));
        runtime::spawn(arrivals::receive(shard.clone(), arrivals));
        runtime::spawn(super::gauge::watch_load(shard.clone()));
        while let Ok(Command::Run(work)) = commands.recv_async().await {
            // The panic hook has reported it, and the sender sees its reply dropped.
            let _ = AssertUnwindSafe(async { work(shard.clone()).await }).catch_unwind().await;
        }
    };
    if let Err(error) = runtime::run(kind, main) {
        tracing::error!("shard {index} stopped: {error}");
    }
}

fn pin(core: usize) {
    let mut only = CpuSet::new();
    only.set(core);
    if let Err(error) = sched_setaffinity(None, &only) {
        tracing::warn!("cannot pin a shard to core {core}: {error}");
    }
}
