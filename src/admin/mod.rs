//! The admin API: Mountebank's routes, Rift's additions and the fleet's, behind one front.

mod access;
mod console;
pub mod fleet;
pub mod flows;
mod front;
mod imposters;
mod inheritance;
mod journal;
mod members;
mod observe;
mod openapi;
mod place;
pub mod reply;
mod request;
mod routes;
mod session;
mod sources;
mod stubs;
mod system;
mod trial;
mod validate;
mod views;
mod warnings;
mod write;

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use axum::response::Response;
use bytes::Bytes;
use utoipa_axum::router::OpenApiRouter;
use uuid::Uuid;

use self::front::Front;
pub use self::reply::Answer;
pub use self::request::AdminRequest;
pub use self::validate::Validator;
use crate::actors::control::Control;
use crate::actors::flows::Flows;
use crate::actors::shard::Shards;
use crate::limits::INLINE_WORK_BYTES;
use crate::model::cluster_settings::state_dir;
use crate::model::settings::{LogBook, Sources};
use crate::model::{Problem, ProblemKind, Settings};

pub struct AdminParts {
    pub settings: Arc<Settings>,
    pub control: Control,
    pub shards: Shards,
    pub flows: Flows,
    pub sources: Sources,
    pub logs: LogBook,
    /// As bound, which `settings.port` is not when it is 0.
    pub admin_port: u16,
}

/// What every handler can reach.
pub struct Context {
    pub settings: Arc<Settings>,
    pub control: Control,
    pub shards: Shards,
    pub flows: Flows,
    sources: Sources,
    logs: LogBook,
    admin_port: u16,
    started: Instant,
    /// A node that stores nothing forgets its session epoch, so its cookies must die with it.
    session_salt: Uuid,
    cursors: journal::Cursors,
    inheritance: parking_lot::Mutex<inheritance::Inheritance>,
    events: observe::Events,
    warnings: warnings::Memo,
}

pub type AdminState = Arc<Context>;

#[derive(Clone)]
pub struct Admin {
    context: AdminState,
    /// Built on the first request, which keeps it out of the time to start.
    front: Arc<OnceLock<Front>>,
}

impl Admin {
    pub fn new(parts: AdminParts) -> Self {
        let AdminParts { settings, control, shards, flows, sources, logs, admin_port } = parts;
        let session_salt = state_dir(&settings).map_or_else(Uuid::new_v4, |_| Uuid::nil());
        let context = Arc::new(Context {
            settings,
            control,
            shards,
            flows,
            sources,
            logs,
            admin_port,
            started: Instant::now(),
            session_salt,
            cursors: journal::Cursors::default(),
            inheritance: Default::default(),
            events: observe::Events::default(),
            warnings: warnings::Memo::default(),
        });
        journal::serve_members(&context);
        observe::serve_members(&context);
        Self { context, front: Arc::default() }
    }

    /// Applies the config sources, as a node does once, before it is ready.
    pub async fn load_at_start(&self) -> Result<(), Problem> {
        sources::load_at_start(&self.context).await
    }

    /// Answers any request to the admin port but those for the gateway. Needs a tokio runtime.
    pub async fn handle(&self, request: http::Request<Bytes>, peer: SocketAddr) -> Response {
        let front = self.front.get_or_init(|| Front::new(self.context.clone(), router()));
        front.handle(request, peer).await
    }

    /// Answers a request to `--metrics-port`, which serves one page and asks for no key.
    pub async fn handle_metrics(&self, request: &http::Request<Bytes>) -> Response {
        observe::on_metrics_port(&self.context, request).await
    }
}

fn router() -> OpenApiRouter<AdminState> {
    system::router()
        .merge(session::router())
        .merge(fleet::router())
        .merge(imposters::router())
        .merge(stubs::router())
        .merge(journal::router())
        .merge(observe::router())
        .merge(routes::router())
        .merge(trial::router())
        .merge(sources::router())
        .merge(flows::router())
}

/// Does work whose cost follows `bytes`: here if that is little, else on another thread.
async fn compute<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    if bytes <= INLINE_WORK_BYTES { work() } else { off_thread(work).await }
}

/// Does slow or blocking work away from the control thread.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    let failed =
        |error: tokio::task::JoinError| Problem::new(ProblemKind::Internal, error.to_string());
    tokio::task::spawn_blocking(work).await.map_err(failed)?
}
