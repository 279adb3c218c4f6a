//! Scenario states, flow keys and cursors, wherever in the fleet their owner is.
//!
//! The flows live in a [`Keeper`] that shards use directly. The control thread runs only what
//! crosses nodes: leases, hand-overs, copies and forwarded calls.

mod calls;
mod copies;
mod counters;
mod eventually;
mod fleet;
mod hand_over;
mod requests;
mod saver;
mod spaces;
mod upkeep;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

pub use self::counters::{COMMAND_NAMES, Counters, Paths};
pub use self::eventually::Eventually;
use self::fleet::Fleet;
pub use self::requests::{Owner, Passed};
use self::saver::Saver;
pub use self::spaces::{Listing, Space};
use crate::actors::control::Control;
use crate::cluster::flows::{Keeper, Now, Setup};
use crate::limits::{FLOW_LEASE, FLOW_LEASE_WAIT, LONE_FLOW_SYNC_PERIOD, MAX_FLOW_CALLS_PER_OWNER};
use crate::model::cluster_settings::state_dir;
use crate::model::{Problem, ProblemKind, Settings};
use crate::storage::flows::{FlowLog, Start};

#[derive(Clone)]
pub struct Flows(Arc<Shared>);

struct Shared {
    store: Arc<Store>,
    /// Absent on a lone node.
    fleet: Option<Arc<Fleet>>,
    tasks: Mutex<JoinSet<()>>,
}

/// This node's share of the flows.
struct Store {
    keeper: Arc<Keeper>,
    saver: Option<Saver>,
    /// Bounds the answers held back here for a successor or a disk.
    waiting_room: Arc<Semaphore>,
    counters: Counters,
}

/// Unlike `Instant`, the boot clock runs on while the machine is suspended, as a lease must.
fn steady_ms() -> u64 {
    clock_ms(ClockId::Boottime)
}

fn clock_ms(clock: ClockId) -> u64 {
    let time = clock_gettime(clock);
    time.tv_sec as u64 * 1000 + time.tv_nsec as u64 / 1_000_000
}

fn now() -> Now {
    Now { steady_ms: steady_ms(), unix_ms: clock_ms(ClockId::RealtimeCoarse) }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis() as u64
}

fn internal(error: impl std::fmt::Display) -> Problem {
    Problem::new(ProblemKind::Internal, error.to_string())
}

impl Store {
    /// Blocks while it reads the disk.
    fn open(settings: &Settings, mut setup: Setup, is_voter: bool) -> Result<Self, Problem> {
        let unreadable = |error| {
            internal(format!(
                "cannot load {error}; to start without it, move the file away (a member of a \
                 fleet gets its flows back from the others)"
            ))
        };
        let counters = Counters::default();
        let opened = state_dir(settings).map(|folder| FlowLog::open(&folder, now().unix_ms));
        let opened = opened.transpose().map_err(unreadable)?;
        if let Some((_, start)) = &opened {
            (setup.boot, setup.has_disk) = (start.boot, true);
        }
        let keeper = Arc::new(Keeper::new(setup));
        let start_saving = |(mut log, start): (FlowLog, Start)| {
            let replayed = log.replay(|update| {
                keeper.restore(update, start.follows_crash);
                counters::count(&counters.replayed);
            });
            replayed.map_err(unreadable)?;
            if start.is_first && is_voter {
                keeper.note_lost_disk();
            }
            let cluster = settings.cluster.as_ref();
            let period = cluster.map_or(LONE_FLOW_SYNC_PERIOD, |it| it.flow_fsync_interval);
            Saver::start(log, keeper.clone(), period).map_err(internal)
        };
        let saver = opened.map(start_saving).transpose()?;
        let waiting_room = Arc::new(Semaphore::new(MAX_FLOW_CALLS_PER_OWNER));
        Ok(Self { keeper, saver, waiting_room, counters })
    }

    fn save_soon(&self) {
        self.saver.iter().for_each(Saver::hurry);
    }
}

impl Flows {
    /// Call it on the control thread, once the stored config is loaded and before joining a fleet.
    pub async fn start(settings: Arc<Settings>, control: &Control) -> Result<Self, Problem> {
        let peers = control.peers();
        let mut setup = Setup::lone(settings.flow_max_bytes);
        if let Some(peers) = &peers {
            setup.node = peers.node_id();
            (setup.lease_ms, setup.lease_wait_ms) = (millis(FLOW_LEASE), millis(FLOW_LEASE_WAIT));
        }
        let is_voter = control.roster().is_voter(control.node_id());
        let store = Arc::new(if state_dir(&settings).is_some() {
            let open = move || Store::open(&settings, setup, is_voter);
            tokio::task::spawn_blocking(open).await.map_err(internal)??
        } else {
            Store::open(&settings, setup, is_voter)?
        });

        let mut tasks = JoinSet::new();
        tasks.spawn(upkeep::run(store.clone(), control.clone()));
        let fleet =
            peers.map(|peers| Fleet::start(store.clone(), peers.clone(), control, &mut tasks));
        if fleet.is_none() {
            store.keeper.stand_alone();
            store.save_soon();
        }
        Ok(Self(Arc::new(Shared { store, fleet, tasks: Mutex::new(tasks) })))
    }

    /// Writes everything to disk. Call it once no more requests are served.
    pub async fn shutdown(&self) {
        let mut tasks = std::mem::take(&mut *self.0.tasks.lock());
        tasks.shutdown().await;
        if let Some(fleet) = &self.0.fleet {
            fleet.stop();
        }
        if let Some(saver) = &self.0.store.saver {
            saver.stop().await;
        }
    }

    pub fn counters(&self) -> &Counters {
        &self.0.store.counters
    }

    /// For its gauges: `flow_count`, `bytes`, `unsaved_steps` and `refusals_for_room`.
    pub fn keeper(&self) -> &Keeper {
        &self.0.store.keeper
    }
}
