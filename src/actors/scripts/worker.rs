//! An engine with its queue: calls and events take turns on it, in the order they came.

use std::io;
use std::rc::{Rc, Weak};
use std::time::Instant;

use tokio::sync::{Mutex, MutexGuard};

use super::caller::Caller;
use super::fiber::Stacks;
use super::host::WorkerHost;
use crate::limits::MAX_SCRIPT_QUEUE_WAIT;
use crate::net::runtime;
use crate::net::upstream::Upstreams;
use crate::script::{Engine, Event, Failure, Handle, Job, Library, Outcome};

/// What the workers of one thread share.
pub struct Workshop {
    pub stacks: Stacks,
    pub library: Rc<Library>,
    pub heap_limit_bytes: usize,
    /// For reading large files. Without it the thread is ours to block.
    pub blocking: Option<tokio::runtime::Handle>,
    pub upstreams: Rc<Upstreams>,
}

pub struct Worker {
    engine: Mutex<Engine>,
    host: Rc<WorkerHost>,
}

impl Worker {
    pub fn new(workshop: &Rc<Workshop>) -> Rc<Self> {
        Rc::new_cyclic(|worker: &Weak<Self>| {
            let host = Rc::new(WorkerHost::new(workshop.clone(), worker.clone()));
            Self { engine: Mutex::new(new_engine(&host)), host }
        })
    }

    pub fn is_busy(&self) -> bool {
        self.engine.try_lock().is_err()
    }

    /// The script that this worker is running, if it has outlasted a time slice.
    pub fn slow_script(&self) -> Option<u128> {
        self.host.slow_script.get().filter(|_| self.is_busy())
    }

    /// Cancels its timers and sockets, which would otherwise keep it alive.
    pub fn retire(&self) {
        self.host.handles.clear();
    }

    pub async fn call(&self, caller: &Rc<Caller>, job: &Job<'_>) -> Outcome {
        let engine = match self.engine.try_lock() {
            Ok(engine) => engine,
            Err(_) => Box::pin(runtime::timeout(MAX_SCRIPT_QUEUE_WAIT, self.engine.lock()))
                .await
                .ok_or_else(|| {
                let seconds = MAX_SCRIPT_QUEUE_WAIT.as_secs();
                Failure::late(format!(
                    "slow scripts ahead of this one kept its engine busy for {seconds} s"
                ))
            })?,
        };
        let (id, started) = (self.host.admit(caller), Instant::now());
        let script = if let Job::Hook { script, .. } = job { Some(script) } else { None };
        caller.ends_with_imposter.set(script.is_some_and(|script| !script.needs().global));
        self.host.begin_turn(caller, script.map(|script| script.id()), started);
        let ran = self.turn(engine, &mut |engine| engine.start(id, job)).await;
        ran.map_err(|error| Failure::new(format!("no memory for the script's stack: {error}")))?;
        if let Some(outcome) = caller.take_outcome() {
            return outcome;
        }
        let _waiting = self.host.await_answer(caller);
        Box::pin(caller.outcome(started)).await
    }

    pub async fn deliver(&self, caller: &Rc<Caller>, handle: Handle, event: Event) {
        let engine = self.engine.lock().await;
        self.host.begin_turn(caller, None, Instant::now());
        let mut event = Some(event);
        let mut work = |engine: &mut Engine| {
            event
                .take()
                .into_iter()
                .for_each(|event| engine.deliver(caller.id.get(), handle, event));
        };
        if let Err(error) = self.turn(engine, &mut work).await {
            caller.finish(Err(Failure::new(format!("no memory for the script's stack: {error}"))));
        }
    }

    async fn turn(
        &self,
        mut engine: MutexGuard<'_, Engine>,
        work: &mut dyn FnMut(&mut Engine),
    ) -> io::Result<()> {
        let ran = self.host.fiber.run(&self.host.workshop.stacks, &mut || work(&mut engine)).await;
        if engine.is_full() {
            tracing::warn!(
                "scripts kept all of their engine's memory, so it and the `state` in it were reset"
            );
            self.retire();
            *engine = new_engine(&self.host);
        }
        self.host.end_turn();
        ran
    }
}

fn new_engine(host: &Rc<WorkerHost>) -> Engine {
    Engine::new(host.clone(), host.workshop.library.clone(), host.workshop.heap_limit_bytes)
}
