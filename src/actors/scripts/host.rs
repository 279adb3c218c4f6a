//! The outside world as one engine sees it.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::{Rc, Weak};
use std::time::{Instant, SystemTime};

use foldhash::HashMap;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use serde_json::{Map, Value, json};

use super::caller::{Access, Caller, FlowAccess};
use super::fiber::Fiber;
use super::files;
use super::handles::Handles;
use super::worker::{Worker, Workshop};
use crate::limits::{MAX_SCRIPT_TRACE_LINE_CHARS, MAX_SCRIPT_TRACE_LINES, SCRIPT_TIME_SLICE};
use crate::model::flow::{FlowCommand, FlowReply};
use crate::model::{Problem, ProblemKind};
use crate::net::runtime;
use crate::script::{CallId, FileReply, FileRequest, Handle, Host, Level, Operation, Outcome};

pub struct WorkerHost {
    pub workshop: Rc<Workshop>,
    pub fiber: Fiber,
    pub handles: Rc<Handles>,
    /// Kept from one slow turn to the next, so that a queue of them shows all along.
    pub slow_script: Cell<Option<u128>>,
    last_call: Cell<CallId>,
    turn: RefCell<Option<Turn>>,
    /// Calls that have had their first turn and no answer yet.
    unanswered: RefCell<HashMap<CallId, Rc<Caller>>>,
}

struct Turn {
    caller: Rc<Caller>,
    script: Option<u128>,
    started: Instant,
    resumed: Instant,
    has_failed: bool,
}

/// Keeps a call among the unanswered until it is dropped.
pub struct Unanswered<'a>(&'a WorkerHost, CallId);

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        self.0.unanswered.borrow_mut().remove(&self.1);
    }
}

impl WorkerHost {
    pub fn new(workshop: Rc<Workshop>, worker: Weak<Worker>) -> Self {
        Self {
            handles: Rc::new(Handles::new(workshop.clone(), worker)),
            workshop,
            fiber: Fiber::default(),
            slow_script: Cell::default(),
            last_call: Cell::default(),
            turn: RefCell::default(),
            unanswered: RefCell::default(),
        }
    }

    /// Gives the call its id.
    pub fn admit(&self, caller: &Caller) -> CallId {
        self.last_call.update(|last| last + 1);
        caller.id.set(self.last_call.get());
        caller.id.get()
    }

    pub fn begin_turn(&self, caller: &Rc<Caller>, script: Option<u128>, now: Instant) {
        let turn =
            Turn { caller: caller.clone(), script, started: now, resumed: now, has_failed: false };
        self.turn.replace(Some(turn));
    }

    pub fn end_turn(&self) {
        if self.turn.take().is_some_and(|turn| turn.resumed == turn.started) {
            self.slow_script.set(None);
        }
    }

    pub fn await_answer(&self, caller: &Rc<Caller>) -> Unanswered<'_> {
        self.unanswered.borrow_mut().insert(caller.id.get(), caller.clone());
        Unanswered(self, caller.id.get())
    }

    fn in_turn<T>(&self, read: impl FnOnce(&mut Turn) -> T) -> T {
        read(self.turn.borrow_mut().as_mut().expect("an engine calls its host only during a turn"))
    }

    fn caller(&self) -> Rc<Caller> {
        self.in_turn(|turn| turn.caller.clone())
    }

    fn wait<T: 'static>(&self, future: impl Future<Output = T> + 'static) -> Option<T> {
        let result = self.fiber.wait(future);
        self.in_turn(|turn| turn.resumed = Instant::now());
        result
    }

    fn ask_flows<T: 'static>(
        &self,
        ask: impl FnOnce(&dyn FlowAccess) -> LocalBoxFuture<'static, Result<T, Problem>>,
    ) -> Result<T, Problem> {
        let unavailable =
            || Problem::new(ProblemKind::ScriptError, "flow state is out of this script's reach");
        let mut answer = ask(self.caller().flows.as_deref().ok_or_else(unavailable)?);
        // An owner on this node answers at once, with no change of stack.
        (&mut answer).now_or_never().or_else(|| self.wait(answer)).ok_or_else(unavailable)?
    }
}

impl Host for WorkerHost {
    fn must_stop(&self) -> bool {
        let now = Instant::now();
        let (is_late, has_had_its_slice, script) = {
            // An engine also allocates while it is being dropped.
            let Some(turn) = &*self.turn.borrow() else { return false };
            let is_late = now - turn.started > turn.caller.terms.limit;
            turn.caller.ran_late.update(|earlier| earlier || is_late);
            (is_late, now - turn.resumed > SCRIPT_TIME_SLICE, turn.script)
        };
        if has_had_its_slice {
            self.slow_script.set(script);
            self.wait(runtime::yield_now());
        }
        is_late || self.fiber.is_abandoned()
    }

    fn stack_is_low(&self) -> bool {
        self.fiber.stack_is_low()
    }

    fn finish(&self, call: CallId, outcome: Outcome) {
        let current = self.caller();
        let was_failing =
            outcome.is_err() && self.in_turn(|turn| std::mem::replace(&mut turn.has_failed, true));
        let caller = if current.id.get() == call {
            Some(current)
        } else {
            self.unanswered.borrow().get(&call).cloned()
        };
        let unheard = match caller {
            Some(caller) => caller.finish(outcome),
            None => Some(outcome),
        };
        if let (Some(Err(failure)), false) = (unheard, was_failing) {
            let line = failure.line.map(|line| format!(" on line {line}")).unwrap_or_default();
            self.log(
                Level::Error,
                &format!("a script failed{line} after its request was answered: {}", failure.text),
            );
        }
    }

    fn logs(&self, level: Level) -> bool {
        let level = match level {
            Level::Debug => tracing::Level::DEBUG,
            Level::Info => tracing::Level::INFO,
            Level::Warn => tracing::Level::WARN,
            Level::Error => tracing::Level::ERROR,
        };
        level <= tracing::level_filters::LevelFilter::current() || self.caller().trace.is_some()
    }

    fn log(&self, level: Level, text: &str) {
        let caller = self.caller();
        if let Some(trace) =
            caller.trace.as_ref().filter(|trace| trace.borrow().len() < MAX_SCRIPT_TRACE_LINES)
        {
            trace.borrow_mut().push(text.chars().take(MAX_SCRIPT_TRACE_LINE_CHARS).collect());
        }
        let label = &caller.terms.label;
        match level {
            Level::Debug => tracing::debug!("[{label}] {text}"),
            Level::Info => tracing::info!("[{label}] {text}"),
            Level::Warn => tracing::warn!("[{label}] {text}"),
            Level::Error => tracing::error!("[{label}] {text}"),
        }
    }

    fn now(&self) -> SystemTime {
        SystemTime::now()
    }

    fn process(&self) -> Value {
        let variables = std::env::vars_os();
        let env: Map<String, Value> = variables
            .map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()))
            .collect();
        let arch = match std::env::consts::ARCH {
            "x86_64" => "x64",
            "aarch64" => "arm64",
            other => other,
        };
        json!({
            "env": env,
            "cwd": std::env::current_dir().unwrap_or_else(|_| "/".into()).to_string_lossy(),
            "pid": std::process::id(),
            "platform": std::env::consts::OS,
            "arch": arch,
            "hostname": rustix::system::uname().nodename().to_string_lossy(),
            "tmpdir": std::env::temp_dir().to_string_lossy(),
        })
    }

    fn file(&self, request: FileRequest) -> io::Result<FileReply> {
        let refuse = |reason| Err(io::Error::new(io::ErrorKind::PermissionDenied, reason));
        match (self.caller().terms.access, &request) {
            (Access::Nothing, _) => {
                return refuse("a config fetched from a URL may not read files");
            }
            (Access::Everything, _) | (Access::ReadFiles, FileRequest::Read(_)) => {}
            (Access::ReadFiles, _) => return refuse("a config template may only read files"),
        }
        match &self.workshop.blocking {
            Some(runtime) if files::is_slow(&request) => {
                let done = self.wait(runtime.spawn_blocking(move || files::serve(request)));
                done.ok_or(io::ErrorKind::Interrupted)??
            }
            _ => files::serve(request),
        }
    }

    fn flow(&self, flow_id: &str, command: FlowCommand) -> Result<FlowReply, Problem> {
        self.ask_flows(|flows| flows.run(flow_id, command))
    }

    fn scenario_state(&self, flow_id: &str, scenario: &str) -> Result<Value, Problem> {
        self.ask_flows(|flows| flows.scenario_state(flow_id, scenario))
    }

    fn perform(&self, handle: Handle, operation: Operation) -> Result<(), String> {
        let caller = self.caller();
        if caller.terms.access != Access::Everything {
            return Err("a config template may not use timers or the network".to_owned());
        }
        self.handles.perform(caller, handle, operation)
    }
}
