//! The configuration that every node holds, and the one function that changes it.

mod edit;
mod history;
mod load;
mod op;
mod record;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::edit::{bad_insert_index, find_stub};
pub use self::history::is_superseded;
use self::history::{History, Writes};
pub use self::op::{
    Applied, Certificate, Commit, Edit, Load, LoadMode, LoadedRoutes, Op, Placement, Recording,
    StubAddress,
};
pub use self::record::without_responses;
use crate::model::config::{ImposterConfig, NewImposter, NewStub, StubConfig};
use crate::model::route::Route;
use crate::model::{Problem, ProblemKind};

/// Cloning it copies pointers, not imposters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ConfigState {
    /// An imposter's pointer changes exactly when the imposter does.
    pub imposters: BTreeMap<u16, Arc<ImposterConfig>>,
    pub routes: Arc<Vec<Route>>,
    /// The log index of the table's last change; 0 if it was never written.
    pub routes_revision: u64,
    /// The log index of the last op that succeeded; 0 if none has.
    pub revision: u64,
    pub fleet_name: Option<String>,
    /// The log index of the last rotation. Session cookies are signed over it.
    pub session_epoch: u64,
    /// For `https` imposters that bring none.
    pub certificate: Option<Arc<Certificate>>,
    /// Whether a config file was ever applied.
    pub seeded: bool,
    last_stub_key: u64,
    routes_from_source: bool,
    /// The fingerprints of the imposters and the route table in the last import.
    imported: BTreeSet<u64>,
    histories: Arc<BTreeMap<u16, History>>,
    imposter_writes: Writes,
    route_writes: Writes,
    name_writes: Writes,
}

impl ConfigState {
    /// Deterministic, and atomic: after an error the state is as it was.
    pub fn apply(&mut self, op: &Op, commit: Commit) -> Result<Applied, Problem> {
        let mut change = Change {
            state: self.clone(),
            commit,
            applied: Applied { revision: commit.index, ..Applied::default() },
        };
        change.perform(op)?;
        change.state.revision = commit.index;
        *self = change.state;
        Ok(change.applied)
    }

    /// Whether applying `op` now would succeed and leave everything as it is.
    pub fn is_unchanged_by(&self, op: &Op) -> bool {
        let mut draft = self.clone();
        let outcome = draft.apply(op, Commit { index: self.revision + 1, ..Commit::default() });
        outcome.is_ok() && Self { revision: self.revision, ..draft } == *self
    }

    pub fn imposter(&self, port: u16) -> Result<&Arc<ImposterConfig>, Problem> {
        self.imposters.get(&port).ok_or_else(no_such_imposter)
    }
}

pub fn no_such_imposter() -> Problem {
    Problem::new(ProblemKind::NotFound, "Try POSTing to /imposters first?")
}

/// An op being applied to a draft of the state.
struct Change {
    state: ConfigState,
    commit: Commit,
    applied: Applied,
}

impl Change {
    fn perform(&mut self, op: &Op) -> Result<(), Problem> {
        match op {
            Op::Create { imposter, free_ports, if_match } => {
                self.create(imposter, free_ports, *if_match)?;
            }
            Op::Delete { port, if_match } => {
                self.check_imposter_revision(*port, *if_match)?;
                self.delete(*port)?;
            }
            Op::DeleteAll => self.delete_where(|_, _| true)?,
            Op::Load(load) => self.load(load)?,
            Op::Edit { port, validated_for, if_match, edit } => {
                self.state.imposter(*port)?;
                self.check_imposter_revision(*port, *if_match)?;
                self.edit(*port, *validated_for, edit)?;
            }
            Op::Record { port, created, recordings } => self.record(*port, *created, recordings),
            Op::PutRoutes { routes, if_match } => {
                check_revision("routes", Some(self.state.routes_revision), *if_match)?;
                self.put_routes(routes.clone())?;
                self.state.routes_from_source = false;
            }
            Op::DeleteRoute { id, if_match } => self.delete_route(id, *if_match)?,
            Op::NameFleet(name) => {
                self.state.name_writes.allow_overwrite(self.commit, "the fleet's name")?;
                self.state.name_writes.note(self.commit);
                self.state.fleet_name = Some(name.clone());
            }
            Op::RotateSessions => self.state.session_epoch = self.commit.index,
            Op::OfferCertificate(offered) => {
                self.state.certificate.get_or_insert_with(|| Arc::new(offered.clone()));
            }
        }
        Ok(())
    }

    fn create(
        &mut self,
        imposter: &NewImposter,
        free_ports: &[u16],
        if_match: Option<u64>,
    ) -> Result<(), Problem> {
        let is_taken = |port: &u16| self.state.imposters.contains_key(port);
        let port = match imposter.port {
            Some(port) => port,
            None => *free_ports.iter().find(|port| !is_taken(port)).ok_or_else(no_free_port)?,
        };
        if if_match.is_none() && is_taken(&port) {
            let message = format!(
                "port {port} already has an imposter; delete it first, or replace it by sending \
                 its revision in If-Match"
            );
            return Err(Problem::new(ProblemKind::PortInUse, message));
        }
        self.check_imposter_revision(port, if_match)?;
        self.allow_overwrite(port, |history| history.any)?;
        self.put_afresh(port, imposter);
        Ok(())
    }

    /// Creates the imposter on `port`, in place of any other and without its runtime state.
    fn put_afresh(&mut self, port: u16, imposter: &NewImposter) {
        let config = ImposterConfig {
            port,
            created: self.commit.index,
            revision: self.commit.index,
            enabled: imposter.enabled,
            fields: imposter.fields.clone(),
            stubs: imposter.stubs.iter().map(|stub| self.store(stub)).collect(),
        };
        match self.state.imposters.insert(port, Arc::new(config)) {
            Some(_) => self.applied.replaced.push(port),
            None => self.applied.created.push(port),
        }
        let commit = self.commit;
        let history = self.note_write(port);
        history.stubs.note(commit);
        history.switch.note(commit);
    }

    fn put_stubs(&mut self, old: &ImposterConfig, stubs: Vec<StubConfig>) {
        let (revision, fields) = (self.commit.index, old.fields.clone());
        let config = ImposterConfig { revision, fields, stubs, ..*old };
        self.state.imposters.insert(old.port, Arc::new(config));
        self.applied.stub_patched.push(old.port);
        let commit = self.commit;
        self.note_write(old.port).stubs.note(commit);
    }

    fn switch(&mut self, port: u16, enabled: bool) {
        let commit = self.commit;
        let Some(imposter) = self.state.imposters.get_mut(&port) else { return };
        if imposter.enabled != enabled {
            self.applied.toggled.push(port);
        }
        let config = ImposterConfig { revision: commit.index, enabled, ..(**imposter).clone() };
        *imposter = Arc::new(config);
        self.note_write(port).switch.note(commit);
    }

    fn delete(&mut self, port: u16) -> Result<(), Problem> {
        self.allow_overwrite(port, |history| history.any)?;
        if self.state.imposters.remove(&port).is_some() {
            Arc::make_mut(&mut self.state.histories).remove(&port);
            self.state.imposter_writes.note(self.commit);
            self.applied.deleted.push(port);
        }
        Ok(())
    }

    fn delete_where(&mut self, doomed: impl Fn(u16, &History) -> bool) -> Result<(), Problem> {
        let histories = self.state.histories.iter();
        let ports: Vec<u16> = histories
            .filter_map(|(port, history)| doomed(*port, history).then_some(*port))
            .collect();
        ports.into_iter().try_for_each(|port| self.delete(port))
    }

    fn put_routes(&mut self, routes: Vec<Route>) -> Result<(), Problem> {
        self.state.route_writes.allow_overwrite(self.commit, "the route table")?;
        self.state.route_writes.note(self.commit);
        self.state.routes = Arc::new(routes);
        self.state.routes_revision = self.commit.index;
        Ok(())
    }

    fn delete_route(&mut self, id: &str, if_match: Option<u64>) -> Result<(), Problem> {
        let mut routes = Vec::clone(&self.state.routes);
        let position = routes.iter().position(|route| route.id == id).ok_or_else(|| {
            Problem::new(ProblemKind::NotFound, format!("there is no route `{id}`"))
        })?;
        check_revision("routes", Some(self.state.routes_revision), if_match)?;
        routes.remove(position);
        self.put_routes(routes)
    }

    fn next_key(&mut self) -> u64 {
        self.state.last_stub_key += 1;
        self.state.last_stub_key
    }

    fn store(&mut self, stub: &NewStub) -> StubConfig {
        stub.stored(self.next_key(), self.unix_seconds())
    }

    fn unix_seconds(&self) -> u64 {
        self.commit.unix_ms / 1000
    }

    fn note_write(&mut self, port: u16) -> &mut History {
        self.state.imposter_writes.note(self.commit);
        let history = Arc::make_mut(&mut self.state.histories).entry(port).or_default();
        history.any.note(self.commit);
        history
    }

    fn allow_overwrite(&self, port: u16, part: fn(&History) -> Writes) -> Result<(), Problem> {
        let writes = self.state.histories.get(&port).map(part).unwrap_or_default();
        writes.allow_overwrite(self.commit, format_args!("imposter {port}"))
    }

    fn check_imposter_revision(&self, port: u16, if_match: Option<u64>) -> Result<(), Problem> {
        let current = self.state.imposters.get(&port).map(|imposter| imposter.revision);
        check_revision(port, current, if_match)
    }
}

fn check_revision(
    subject: impl std::fmt::Display,
    current: Option<u64>,
    if_match: Option<u64>,
) -> Result<(), Problem> {
    let Some(expected) = if_match.filter(|expected| Some(*expected) != current) else {
        return Ok(());
    };
    let now = current.map_or("it does not exist".into(), |now| format!("it is {subject}@{now}"));
    let message = format!(
        "revision conflict: If-Match expects {subject}@{expected} but {now}; read it again and retry"
    );
    Err(Problem::new(ProblemKind::Conflict, message))
}

fn no_free_port() -> Problem {
    let message = "other writes took every free port that was on offer; retry, or name a 'port'";
    Problem::new(ProblemKind::Conflict, message)
}
