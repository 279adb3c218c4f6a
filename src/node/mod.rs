//! Starts a node's threads, wires them together and stops them; and the API for embedding one.

mod admin_calls;
mod control_thread;
mod embedding;
mod front_door;
mod history;

use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::JoinHandle;

use tokio::sync::oneshot;

use self::control_thread::Running;
pub use self::front_door::{FrontDoor, bind_front_door, bind_front_door_with_observer};
use crate::actors::shard::Shards;
use crate::limits::CONTROL_STACK_BYTES;
use crate::model::settings::{LogBook, Sources};
use crate::model::{Problem, ProblemKind, Settings};

/// What the command line hands a node besides its settings.
#[derive(Default)]
pub struct StartOptions {
    pub sources: Sources,
    pub logs: LogBook,
}

/// A running server. Dropping it stops it and waits for its threads.
///
/// It has threads of its own, so it works the same from plain and from async code.
pub struct Node {
    settings: Arc<Settings>,
    shards: Shards,
    running: Running,
    _control_thread: ControlThread,
}

struct ControlThread {
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for ControlThread {
    fn drop(&mut self) {
        drop(self.stop.take());
        // The panic hook has reported a panic already.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Node {
    /// Returns once every port is open and the configuration is served.
    #[doc(hidden)]
    pub fn start(settings: Settings, options: StartOptions) -> Result<Self, Problem> {
        let settings = Arc::new(settings);
        let shards = Shards::start(settings.clone())?;
        let (report, started) = flume::bounded(1);
        let (stop, stopped) = oneshot::channel();
        let parts = (settings.clone(), shards.clone());
        let thread = std::thread::Builder::new()
            .name("control".into())
            .stack_size(CONTROL_STACK_BYTES)
            .spawn(move || control_thread::run(parts.0, parts.1, options, report, stopped))
            .map_err(|error| internal(format_args!("cannot start the control thread: {error}")))?;
        let control_thread = ControlThread { stop: Some(stop), thread: Some(thread) };
        let running =
            started.recv().map_err(|_| internal("the control thread ended while starting"))??;
        Ok(Self { settings, shards, running, _control_thread: control_thread })
    }

    /// Where the admin API and the gateway listen.
    pub fn admin_addr(&self) -> SocketAddr {
        self.running.admin_addr
    }

    #[doc(hidden)]
    pub fn front_door_addr(&self) -> Option<SocketAddr> {
        self.running.front_door_addr
    }

    #[doc(hidden)]
    pub fn metrics_addr(&self) -> Option<SocketAddr> {
        self.running.metrics_addr
    }

    /// Leaves the fleet if there is one, lets requests in flight finish, and closes every port.
    pub fn stop(self) {}
}

fn internal(message: impl ToString) -> Problem {
    Problem::new(ProblemKind::Internal, message.to_string())
}
