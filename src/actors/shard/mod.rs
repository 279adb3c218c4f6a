//! A shard: one core's listeners, its view of the catalog, and what it has counted and recorded.

mod admin_door;
mod arrivals;
mod call;
mod dispatch;
mod doors;
mod errands;
mod gauge;
mod handle;
mod install;
mod ledger;
mod ports;
mod report;
mod served;
mod threads;
mod waiting;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use futures_util::future::LocalBoxFuture;

pub use self::admin_door::{AdminCall, AdminReply};
use self::arrivals::Neighbours;
pub use self::call::Call;
pub use self::doors::RouteObserver;
pub use self::gauge::{Tally, Window};
pub use self::handle::{Bound, Shards};
pub use self::install::Installed;
pub use self::ledger::{Ledger, RequestEvent, Tap};
use self::ports::Ports;
pub use self::ports::Role;
pub use self::served::Served;
use super::control::Control;
use super::flows::Flows;
use super::perform::{Performer, Tables};
use super::proxy::{Proxies, ShardProxy};
use super::scripts::{ScriptHomes, ShardScripts};
use crate::engine::routes::RouteTable;
use crate::limits::{DRAIN_QUIET, DRAIN_TIMEOUT};
use crate::model::Settings;
use crate::net::door::Serving;
use crate::net::runtime;

/// The rest of the node, as a shard reaches it.
#[derive(Clone)]
pub struct Services {
    pub settings: Arc<Settings>,
    pub control: Control,
    pub flows: Flows,
    pub scripts: ScriptHomes,
    pub tables: Tables,
    pub proxies: Proxies,
    /// For blocking work and child processes.
    pub control_runtime: tokio::runtime::Handle,
}

pub struct Shard {
    pub index: usize,
    pub services: Services,
    pub scripts: ShardScripts,
    pub performer: Performer,
    pub proxy: ShardProxy,
    serving: Rc<Serving>,
    neighbours: Neighbours,
    ports: RefCell<Ports>,
    imposters: RefCell<HashMap<u16, Rc<Served>>>,
    routing: RefCell<Routing>,
    taps: RefCell<Vec<Tap>>,
    tally: RefCell<Tally>,
}

/// The route table, and how many requests each route has claimed here.
#[derive(Default)]
struct Routing {
    table: Arc<RouteTable>,
    /// By rank in `table`.
    claimed: Vec<u64>,
}

/// Work for a shard's own loop. Each runs to its end before the next starts; a sender that finds
/// the mailbox full waits.
enum Command {
    Run(Box<Work>),
    Stop,
}

type Work = dyn FnOnce(Rc<Shard>) -> LocalBoxFuture<'static, ()> + Send;

impl Shard {
    fn new(index: usize, services: Services, serving: Serving, neighbours: Neighbours) -> Self {
        Self {
            index,
            scripts: ShardScripts::new(&services, index),
            performer: Performer::new(&services),
            proxy: ShardProxy::new(&services.proxies),
            services,
            serving: Rc::new(serving),
            neighbours,
            ports: RefCell::default(),
            imposters: RefCell::default(),
            routing: RefCell::default(),
            taps: RefCell::default(),
            tally: RefCell::default(),
        }
    }

    /// The imposter on `port`, whether or not the port could be bound.
    pub fn served(&self, port: u16) -> Option<Rc<Served>> {
        self.imposters.borrow().get(&port).cloned()
    }

    pub fn all_served(&self) -> Vec<Rc<Served>> {
        self.imposters.borrow().values().cloned().collect()
    }

    pub fn tally(&self) -> Tally {
        self.tally.borrow().clone()
    }

    /// How many requests each enabled route has claimed on this shard.
    pub fn route_counts(&self) -> Vec<(String, u64)> {
        let routing = self.routing.borrow();
        routing
            .table
            .routes()
            .iter()
            .map(|route| route.id.clone())
            .zip(routing.claimed.iter().copied())
            .collect()
    }

    /// Stops accepting, and gives the requests in flight a while to finish.
    async fn drain(&self) {
        // Listeners close first: a client told to reconnect must be refused, not queued and reset.
        let listeners = self.ports.borrow().listener_scopes();
        runtime::Scope::close_all(&listeners).await;
        self.serving.start_draining();
        let deadline = Instant::now() + DRAIN_TIMEOUT;
        // A balancer goes on using its pooled connections until an answer closes each of them.
        let counted =
            || self.all_served().iter().map(|it| it.ledger.borrow().requests).sum::<u64>();
        let mut seen = None;
        while self.services.settings.cluster.is_some()
            && seen.replace(counted()) != seen
            && Instant::now() < deadline
        {
            runtime::sleep(DRAIN_QUIET).await;
        }
        while self.serving.requests_in_flight() > 0 && Instant::now() < deadline {
            runtime::sleep(Duration::from_millis(2)).await;
        }
    }
}
