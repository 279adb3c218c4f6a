//! Turns a chosen response into a reply: at once where the engine can do it alone, and otherwise
//! by calling on scripts, commands, upstreams, lookup files and flow state.

mod shell;
mod state;
mod steps;
mod tables;
mod upstream;

use std::borrow::Cow;
use std::cell::RefCell;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use self::shell::Shells;
pub use self::steps::{Performed, perform};
use self::tables::Shelf;
pub use self::tables::{Tables, table_fault};
use crate::actors::shard::Services;
use crate::engine::matching::Probe;
use crate::engine::response::{Draws, Failure, Response, Scene, Source};
use crate::model::{Dialect, Problem, ProblemKind, Protocol, Reply};

/// What one shard keeps for its responses.
pub struct Performer {
    tables: Tables,
    shelf: RefCell<Shelf>,
    shells: Shells,
}

pub enum Plan<'r> {
    Send {
        reply: Cow<'r, Reply>,
        delay: Duration,
    },
    /// Call [`perform`]. Nothing has been drawn yet.
    Perform,
}

impl Performer {
    pub fn new(services: &Services) -> Self {
        Self {
            tables: services.tables.clone(),
            shelf: RefCell::default(),
            shells: Shells::default(),
        }
    }

    #[inline]
    pub fn plan<'r>(
        &self,
        response: &'r Response,
        probe: &Probe,
        written_at: u64,
        draws: &mut Draws,
    ) -> Plan<'r> {
        match response.instant(probe.request()) {
            Some(reply) => Plan::Send { reply, delay: Duration::ZERO },
            None => self.plan_rendering(response, probe, written_at, draws),
        }
    }

    fn plan_rendering<'r>(
        &self,
        response: &'r Response,
        probe: &Probe,
        written_at: u64,
        draws: &mut Draws,
    ) -> Plan<'r> {
        let Source::Is(is) = response.source() else { return Plan::Perform };
        let mut shelf = self.shelf.borrow_mut();
        if response.needs_performing() || !response.tables().iter().all(|it| shelf.is_current(it)) {
            return Plan::Perform;
        }
        let (mut delay, replacement) = response.draw_fault(draws);
        let outcome = match replacement {
            Some(reply) => Ok(Cow::Borrowed(reply)),
            None => {
                delay += response.stages().first().map_or(Duration::ZERO, |it| it.delay(draws));
                response.render(is, scene(probe, &shelf, &[], written_at), draws)
            }
        };
        Plan::Send { reply: response.conclude(outcome, probe.request()), delay }
    }

    /// Lets go of the lookup files of stubs that no longer exist.
    pub fn forget_unused(&self) {
        self.shelf.borrow_mut().forget_unused();
    }
}

/// The answer to any failure while serving.
pub fn failure(problem: &Problem, protocol: Protocol, dialect: Dialect) -> Reply {
    Failure::from(problem.clone()).reply(protocol, dialect)
}

fn scene<'a, 'r>(
    probe: &'a Probe<'r>,
    shelf: &'a Shelf,
    state: &'a [(&'a str, Value)],
    written_at: u64,
) -> Scene<'a, 'r> {
    Scene { probe, tables: shelf, state, written_at, clock: SystemTime::now }
}

fn interrupted(error: tokio::task::JoinError) -> Problem {
    Problem::new(ProblemKind::Unavailable, format!("the node gave up on this response: {error}"))
}
