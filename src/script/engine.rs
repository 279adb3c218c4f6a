//! One place where scripts run, one at a time, in either language.

use std::cell::OnceCell;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::javascript::JavaScript;
use super::rift::Surroundings;
use super::rift::rhai::Rhai;
use super::{CallId, Event, Failure, Handle, Host, Language, Script};
use crate::model::Request;

/// Names the `state` of one imposter. A port that is used again gets a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StateKey {
    pub port: u16,
    pub created: u64,
}

/// What a hook passes besides the request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Input {
    None,
    /// The response to decorate.
    Response(Value),
    /// The request's `data` is base64, and the script gets its bytes.
    Binary,
    Rift(Surroundings),
}

pub enum Job<'a> {
    Hook {
        script: &'a Script,
        request: &'a Request<'a>,
        input: &'a Input,
        state: StateKey,
    },
    /// Gives `[text, origins]`, each origin being `[UTF-16 offset, file, line, is literal text]`.
    Template {
        path: &'a str,
        text: &'a str,
    },
    Formatter {
        module: &'a str,
        function: &'a str,
        arguments: &'a [Value],
    },
    /// Removes an imposter's state, and gives it as text for `AdoptState`, or else null.
    TakeState(StateKey),
    AdoptState(StateKey, &'a str),
    ForgetState(StateKey),
}

/// What the engines of one thread have in common.
#[derive(Default)]
pub struct Library {
    pub(super) rhai: OnceCell<Rc<rhai::Module>>,
}

/// Each language is set up when a job first needs it.
pub struct Engine {
    host: Rc<dyn Host>,
    library: Rc<Library>,
    heap_limit_bytes: usize,
    javascript: Option<JavaScript>,
    rhai: Option<Rhai>,
}

impl Engine {
    pub fn new(host: Rc<dyn Host>, library: Rc<Library>, heap_limit_bytes: usize) -> Self {
        Self { host, library, heap_limit_bytes, javascript: None, rhai: None }
    }

    /// Runs a job until it has finished or has nothing to do but wait. The host is told the outcome,
    /// now or during a later [`Engine::deliver`].
    pub fn start(&mut self, call: CallId, job: &Job<'_>) {
        if let Job::Hook { script, request, input, .. } = job
            && script.language() == Language::Rhai
        {
            let rhai = self.rhai.get_or_insert_with(|| Rhai::new(&self.host, &self.library));
            return self.host.finish(call, rhai.run(script, request, input));
        }
        let javascript = match &mut self.javascript {
            Some(javascript) => javascript,
            vacant => match JavaScript::new(self.host.clone(), self.heap_limit_bytes) {
                Ok(javascript) => vacant.insert(javascript),
                Err(error) => {
                    let text = format!("cannot start a JavaScript engine: {error}");
                    return self.host.finish(call, Err(Failure::new(text)));
                }
            },
        };
        javascript.start(call, job);
    }

    /// Hands over an event of work that `call` started. An uncaught error fails that call.
    pub fn deliver(&mut self, call: CallId, handle: Handle, event: Event) {
        if let Some(javascript) = &mut self.javascript {
            javascript.deliver(call, handle, event);
        }
    }

    /// Whether scripts have kept so much that no other could run. Only a new engine helps then.
    pub fn is_full(&self) -> bool {
        self.javascript.as_ref().is_some_and(JavaScript::is_full)
    }
}
