//! How a call reaches the shard, on this node or another, where its `state` lives.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::sync::oneshot;

use crate::actors::control::Control;
use crate::actors::flows::Owner;
use crate::limits::MAX_SHARED_SCRIPT_CALLS;
use crate::model::{Problem, ProblemKind, Request};
use crate::net::peer::{Responder, Service};
use crate::script::{Hook, Input, Outcome, Script, StateKey};

/// An engine whose contents exist once in the fleet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Home {
    /// One imposter's `state`.
    Own(StateKey),
    /// `global` and users' modules, and the `state` of imposters that use them together with it.
    Common,
}

/// A script's outcome, unless its home could not be reached.
pub type Answer = Result<Outcome, Problem>;

pub struct Order {
    pub home: Home,
    pub state: StateKey,
    /// With none, the home gives up the imposter's state.
    pub run: Option<(Script, Request<'static>, Input)>,
}

/// An [`Order`] between nodes: its home as one line of JSON, then this.
#[derive(Serialize, Deserialize)]
struct WireOrder<'a> {
    state: StateKey,
    run: Option<WireRun<'a>>,
}

/// The script's hook and text, the request's fields, and the rest of its input.
type WireRun<'a> = (Hook, Cow<'a, str>, Map<String, Value>, Cow<'a, Input>);

impl Order {
    pub fn encode(&self) -> Vec<u8> {
        let run = self.run.as_ref().map(|(script, request, input)| {
            (script.hook(), script.source().into(), request.to_json(), Cow::Borrowed(input))
        });
        [to_json(&self.home), to_json(&WireOrder { state: self.state, run })].join(&b'\n')
    }

    /// `known` may give an equal script that has been analysed already.
    pub fn decode(
        home: Home,
        body: &[u8],
        known: impl FnOnce(Script) -> Script,
    ) -> Result<Self, Problem> {
        let WireOrder { state, run } = from_json(body)?;
        let run = run.map(|(hook, source, fields, input)| {
            (known(Script::new(hook, &source)), Request::Fields(fields.into()), input.into_owned())
        });
        Ok(Self { home, state, run })
    }
}

pub fn to_json(message: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(message).expect("these messages have only string keys")
}

pub fn from_json<T: serde::de::DeserializeOwned>(body: &[u8]) -> Result<T, Problem> {
    let unreadable = |error| {
        Problem::new(
            ProblemKind::Internal,
            format!("unreadable script call between nodes: {error}"),
        )
    };
    serde_json::from_slice(body).map_err(unreadable)
}

/// A full mailbox answers 503 at once.
pub enum Letter {
    Local(Box<Order>, oneshot::Sender<Answer>),
    Remote(Home, Bytes, Responder),
}

impl Letter {
    pub fn refuse(self) {
        let message = format!(
            "{MAX_SHARED_SCRIPT_CALLS} calls are already waiting for scripts that share state"
        );
        let answer = Err(Problem::new(ProblemKind::Unavailable, message));
        match self {
            Self::Local(_, reply) => drop(reply.send(answer)),
            Self::Remote(.., responder) => responder.send(&to_json(&answer)),
        }
    }
}

/// The mailboxes of this node's shards.
#[derive(Clone)]
pub struct ScriptHomes(Arc<Shared>);

struct Shared {
    mailboxes: Vec<flume::Sender<Letter>>,
    /// Each is taken by its shard, so that the mailbox closes when the shard stops.
    unclaimed: Mutex<Vec<Option<flume::Receiver<Letter>>>>,
    owners: Mutex<HashMap<Home, Owner>>,
    resets: AtomicU64,
}

impl ScriptHomes {
    pub fn new(shard_count: usize, control: &Control) -> Self {
        let channels = (0..shard_count).map(|_| flume::bounded(MAX_SHARED_SCRIPT_CALLS));
        let (mailboxes, receivers) =
            channels.map(|(sender, receiver)| (sender, Some(receiver))).unzip();
        let homes = Self(Arc::new(Shared {
            mailboxes,
            unclaimed: Mutex::new(receivers),
            owners: Mutex::default(),
            resets: AtomicU64::default(),
        }));
        if let Some(peers) = control.peers() {
            let homes = homes.clone();
            peers.serve(Service::Scripts, move |_, body, responder| {
                let line = memchr::memchr(b'\n', &body).unwrap_or_default();
                match from_json(&body[..line]) {
                    Ok(home) => {
                        homes.post(home, Letter::Remote(home, body.slice(line..), responder))
                    }
                    Err(problem) => responder.send(&to_json(&Answer::Err(problem))),
                }
            });
        }
        homes
    }

    /// How often this node has seen script state lost to a change of owner.
    pub fn resets(&self) -> u64 {
        self.0.resets.load(Ordering::Relaxed)
    }

    pub(super) fn claim(&self, shard: usize) -> Option<flume::Receiver<Letter>> {
        self.0.unclaimed.lock().get_mut(shard)?.take()
    }

    pub(super) fn shard_of(&self, home: Home) -> usize {
        let Home::Own(key) = home else { return 0 };
        // Ports are often multiples of ten, which a plain remainder would crowd together.
        xxhash_rust::xxh3::xxh3_64(&key.port.to_le_bytes()) as usize % self.0.mailboxes.len()
    }

    pub(super) fn post(&self, home: Home, letter: Letter) {
        if let Err(flume::TrySendError::Full(letter)) =
            self.0.mailboxes[self.shard_of(home)].try_send(letter)
        {
            letter.refuse();
        }
    }

    pub(super) fn note_owner(&self, home: Home, owner: Owner) {
        if self.0.owners.lock().insert(home, owner).is_some_and(|earlier| earlier != owner) {
            self.0.resets.fetch_add(1, Ordering::Relaxed);
            match home {
                Home::Own(key) => tracing::warn!(
                    "the script state of imposter {} changed owner, and starts empty",
                    key.port
                ),
                Home::Common => tracing::warn!(
                    "scripts' `global`, and the state kept with it, changed owner and start empty"
                ),
            }
        }
    }

    pub(super) fn retain(&self, exists: impl Fn(&StateKey) -> bool) {
        self.0.owners.lock().retain(|home, _| !matches!(home, Home::Own(key) if !exists(key)));
    }
}
