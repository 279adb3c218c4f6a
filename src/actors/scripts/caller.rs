//! One run of a script: on whose behalf it runs, within what limits, and its outcome.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::{Rc, Weak};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use futures_util::future::LocalBoxFuture;
use serde_json::Value;

use crate::limits::MAX_SCRIPT_WAIT;
use crate::model::Problem;
use crate::model::flow::{FlowCommand, FlowReply};
use crate::net::runtime;
use crate::script::{CallId, Failure, Outcome};

/// What a script may touch outside its engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Everything,
    /// A config template, which runs without `--allowInjection`.
    ReadFiles,
    /// A config template that came from another machine.
    Nothing,
}

/// What holds for every script of one imposter.
pub struct Terms {
    /// Starts each log line.
    pub label: String,
    pub limit: Duration,
    /// Whether a call may outlast `limit` while its own timers or sockets are open.
    pub is_patient: bool,
    pub access: Access,
    /// Dead once the imposter is deleted and its last call has ended.
    pub imposter: Weak<()>,
}

/// The flows of the imposter that a `_rift.script` serves.
pub trait FlowAccess {
    fn run(
        &self,
        flow_id: &str,
        command: FlowCommand,
    ) -> LocalBoxFuture<'static, Result<FlowReply, Problem>>;

    fn scenario_state(
        &self,
        flow_id: &str,
        scenario: &str,
    ) -> LocalBoxFuture<'static, Result<Value, Problem>>;
}

pub struct Caller {
    pub id: Cell<CallId>,
    pub terms: Rc<Terms>,
    pub flows: Option<Box<dyn FlowAccess>>,
    /// Log lines, kept only where a debug header will show them.
    pub trace: Option<RefCell<Vec<String>>>,
    pub open_handles: Cell<usize>,
    pub ran_late: Cell<bool>,
    /// Not so for a script that reaches `global`, whose timers other imposters may rely on.
    pub ends_with_imposter: Cell<bool>,
    is_over: Cell<bool>,
    outcome: Cell<Option<Outcome>>,
    waker: Cell<Option<Waker>>,
}

impl Caller {
    pub fn new(terms: Rc<Terms>) -> Self {
        Self {
            id: Cell::default(),
            terms,
            flows: None,
            trace: None,
            open_handles: Cell::default(),
            ran_late: Cell::default(),
            ends_with_imposter: Cell::default(),
            is_over: Cell::default(),
            outcome: Cell::default(),
            waker: Cell::default(),
        }
    }

    /// Whether its timers and sockets are to end. An endless chain of them would never stop.
    pub fn is_cancelled(&self) -> bool {
        self.ran_late.get()
            || (self.ends_with_imposter.get() && self.terms.imposter.strong_count() == 0)
    }

    /// Hands `outcome` back if the call already has one.
    pub fn finish(&self, outcome: Outcome) -> Option<Outcome> {
        if self.is_over.replace(true) {
            return Some(outcome);
        }
        self.outcome.set(Some(outcome));
        self.waker.take().into_iter().for_each(Waker::wake);
        None
    }

    pub fn take_outcome(&self) -> Option<Outcome> {
        self.outcome.take()
    }

    /// Waits for a script that returned before it had an answer.
    pub async fn outcome(&self, started: Instant) -> Outcome {
        let mut allowed = self.terms.limit;
        loop {
            let arrival = poll_fn(|context| {
                self.waker.set(Some(context.waker().clone()));
                self.outcome.take().map_or(Poll::Pending, Poll::Ready)
            });
            if let Some(outcome) =
                runtime::timeout(allowed.saturating_sub(started.elapsed()), arrival).await
            {
                return outcome;
            }
            if !self.terms.is_patient || self.open_handles.get() == 0 || allowed >= MAX_SCRIPT_WAIT
            {
                self.is_over.set(true);
                self.ran_late.set(true);
                let ms = allowed.as_millis();
                return Err(Failure::late(format!(
                    "the script neither returned a result nor called back within {ms} ms"
                )));
            }
            allowed += self.terms.limit;
        }
    }
}
