//! One shard's scripts: decides where each call runs, and hosts the homes that fall to this shard.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use serde_json::Value;
use tokio::sync::{OnceCell, oneshot};

use super::caller::Caller;
use super::mail::{Answer, Home, Letter, Order, from_json, to_json};
use super::pool::Pool;
use super::profile::Profile;
use super::worker::{Worker, Workshop};
use crate::actors::flows::Owner;
use crate::actors::shard::Services;
use crate::engine::{Catalog, Imposter};
use crate::limits::{self, MAX_COMPILED_SCRIPTS, MAX_SCRIPT_QUEUE_WAIT, MAX_SCRIPT_WAIT};
use crate::model::{Problem, ProblemKind, Request};
use crate::net::peer::Service;
use crate::net::runtime;
use crate::net::upstream::Upstreams;
use crate::script::{Input, Job, Outcome, Script, StateKey};

/// The name under which the flow ring gives a home its owner.
const SUBJECT: &str = "scripts";

/// How a home waits for an imposter that its caller has applied first: up to a second in all.
const CATCH_UP: (usize, Duration) = (200, Duration::from_millis(5));

pub struct ShardScripts(pub(super) Rc<Scripts>);

pub(super) struct Scripts {
    index: usize,
    services: Services,
    workshop: Rc<Workshop>,
    pool: Pool,
    catalog: RefCell<Arc<Catalog>>,
    profiles: RefCell<HashMap<u16, Rc<Profile>>>,
    residences: RefCell<HashMap<Home, Rc<Residence>>>,
    /// Scripts that other nodes have sent, so that each is analysed once.
    received: RefCell<HashMap<u128, Script>>,
    /// Each call that is running on shared state holds a clone.
    calls_in_hand: Rc<()>,
}

/// A home that lives on this shard.
struct Residence {
    worker: Rc<Worker>,
    tenure: u64,
    /// The imposters whose state is here, each set once any state from its other home has come.
    tenants: RefCell<HashMap<StateKey, Rc<OnceCell<()>>>>,
}

impl Drop for Residence {
    fn drop(&mut self) {
        self.worker.retire();
    }
}

impl ShardScripts {
    pub fn new(services: &Services, index: usize) -> Self {
        let scripts = Rc::new(Scripts {
            index,
            services: services.clone(),
            workshop: Rc::new(Workshop {
                stacks: Default::default(),
                library: Rc::default(),
                heap_limit_bytes: limits::MAX_SCRIPT_HEAP_BYTES,
                blocking: Some(services.control_runtime.clone()),
                upstreams: Rc::new(Upstreams::new(services.proxies.outside().clone())),
            }),
            pool: Pool::default(),
            catalog: RefCell::default(),
            profiles: RefCell::default(),
            residences: RefCell::default(),
            received: RefCell::default(),
            calls_in_hand: Rc::default(),
        });
        if let Some(mailbox) = services.scripts.claim(index) {
            runtime::spawn(scripts.clone().read_mail(mailbox));
        }
        Self(scripts)
    }

    /// Drops the state and the timers of imposters that are gone.
    pub fn retain(&self, catalog: &Arc<Catalog>) {
        let scripts = &self.0;
        scripts.catalog.replace(catalog.clone());
        let exists = |key: &StateKey| scripts.imposter(*key).is_some();
        scripts.services.scripts.retain(exists);
        let mut residences = scripts.residences.borrow_mut();
        residences.retain(|home, _| !matches!(home, Home::Own(key) if !exists(key)));
        for (_, gone) in
            scripts.profiles.borrow_mut().extract_if(|_, profile| !exists(&profile.key()))
        {
            if let Some(common) = residences.get(&Home::Common)
                && common.tenants.borrow_mut().remove(&gone.key()).is_some()
            {
                let worker = common.worker.clone();
                runtime::spawn(async move {
                    drop(run_on(&worker, &gone, &Job::ForgetState(gone.key())).await)
                });
            }
        }
    }
}

async fn run_on(worker: &Worker, profile: &Profile, job: &Job<'_>) -> Outcome {
    worker.call(&Rc::new(Caller::new(profile.terms.clone())), job).await
}

fn unavailable(reason: impl std::fmt::Display) -> Problem {
    Problem::new(
        ProblemKind::BackendUnavailable,
        format!("cannot reach the state that this script shares: {reason}"),
    )
    .with("feature", "scriptState")
}

impl Scripts {
    pub fn profile(&self, imposter: &Imposter) -> Rc<Profile> {
        let mut profiles = self.profiles.borrow_mut();
        let known = profiles.get(&imposter.config.port);
        if let Some(known) = known.filter(|known| Arc::ptr_eq(&known.config, &imposter.config)) {
            return known.clone();
        }
        let profile = Rc::new(Profile::new(imposter, known.map(|known| &**known)));
        // A request that began before an edit must not displace the newer revision.
        if known.is_none_or(|known| known.config.revision <= imposter.config.revision) {
            profiles.insert(imposter.config.port, profile.clone());
        }
        profile
    }

    pub fn any_worker(&self, script: &Script) -> Rc<Worker> {
        self.pool.pick(&self.workshop, script)
    }

    pub async fn run(
        self: &Rc<Self>,
        imposter: &Imposter,
        script: &Script,
        request: &Request<'_>,
        input: Input,
    ) -> Answer {
        let (profile, needs) = (self.profile(imposter), script.needs());
        let state = profile.key();
        if !needs.state && !needs.global {
            let job = Job::Hook { script, request, input: &input, state };
            return Ok(run_on(&self.any_worker(script), &profile, &job).await);
        }
        let home =
            if needs.global || profile.joins_common() { Home::Common } else { Home::Own(state) };
        let owner = self.owner_of(imposter, home).await?;
        if profile.last_owners[usize::from(home == Home::Common)].replace(Some(owner))
            != Some(owner)
        {
            self.services.scripts.note_owner(home, owner);
        }
        let order =
            Order { home, state, run: Some((script.clone(), request.clone().into_owned(), input)) };
        let is_here =
            !matches!(owner, Owner::Peer(_)) && self.services.scripts.shard_of(home) == self.index;
        // With no room, it goes by mail like any other call, and is refused there.
        if !is_here || !self.has_room() {
            return self.send(owner, &profile, order).await;
        }
        let scripts = self.clone();
        let mut obeyed = Box::pin(async move { scripts.obey(Ok(order)).await });
        if let Some(answer) = obeyed.as_mut().now_or_never() {
            return answer;
        }
        // A client that hangs up must not stop a script halfway through changing shared state.
        let (reply, answer) = oneshot::channel();
        self.take_in_hand(async move { drop(reply.send(obeyed.await)) });
        answer.await.map_err(|_| unavailable("this node is stopping"))?
    }

    fn imposter(&self, key: StateKey) -> Option<Arc<Imposter>> {
        self.catalog
            .borrow()
            .imposters
            .get(&key.port)
            .filter(|imposter| imposter.config.created == key.created)
            .cloned()
    }

    async fn owner_of(&self, imposter: &Imposter, home: Home) -> Result<Owner, Problem> {
        match home {
            Home::Own(_) => self.services.flows.owner_of(imposter, SUBJECT).await,
            Home::Common => self.services.flows.owner_of_fleet(SUBJECT).await,
        }
    }

    async fn send(&self, owner: Owner, profile: &Profile, order: Order) -> Answer {
        if let (Owner::Peer(node), Some(peers)) = (owner, self.services.control.peers()) {
            let patience = MAX_SCRIPT_QUEUE_WAIT + MAX_SCRIPT_WAIT.max(profile.terms.limit);
            let reply = peers.call(node, Service::Scripts, &order.encode(), patience).await;
            return from_json(&reply.map_err(unavailable)?)?;
        }
        let (reply, answer) = oneshot::channel();
        self.services.scripts.post(order.home, Letter::Local(Box::new(order), reply));
        answer.await.map_err(|_| unavailable("this node is stopping"))?
    }

    async fn read_mail(self: Rc<Self>, mailbox: flume::Receiver<Letter>) {
        while let Ok(letter) = mailbox.recv_async().await {
            if !self.has_room() {
                letter.refuse();
                continue;
            }
            let scripts = self.clone();
            self.take_in_hand(async move {
                match letter {
                    Letter::Local(order, reply) => drop(reply.send(scripts.obey(Ok(*order)).await)),
                    Letter::Remote(home, body, responder) => {
                        let order = Order::decode(home, &body, |script| scripts.known(script));
                        responder.send(&to_json(&scripts.obey(order).await));
                    }
                }
            });
        }
    }

    fn has_room(&self) -> bool {
        Rc::strong_count(&self.calls_in_hand) <= limits::MAX_SHARED_SCRIPT_CALLS
    }

    fn take_in_hand(&self, call: impl Future<Output = ()> + 'static) {
        let counted = self.calls_in_hand.clone();
        runtime::spawn(async move {
            call.await;
            drop(counted);
        });
    }

    fn known(&self, script: Script) -> Script {
        let mut received = self.received.borrow_mut();
        if received.len() >= MAX_COMPILED_SCRIPTS {
            received.clear();
        }
        received.entry(script.id()).or_insert(script).clone()
    }

    async fn obey(&self, order: Result<Order, Problem>) -> Answer {
        let Order { home, state, run } = order?;
        for _ in (0..CATCH_UP.0).take_while(|_| self.imposter(state).is_none()) {
            runtime::sleep(CATCH_UP.1).await;
        }
        let imposter = self
            .imposter(state)
            .ok_or_else(|| unavailable("its owner does not have the imposter"))?;
        let Owner::Here { tenure } = self.owner_of(&imposter, home).await? else {
            return Err(unavailable("its owner has just changed"));
        };
        let job = match &run {
            Some((script, request, input)) => Job::Hook { script, request, input, state },
            None => Job::TakeState(state),
        };
        Ok(self.run_at_home(&imposter, home, tenure, &job).await)
    }

    async fn run_at_home(
        &self,
        imposter: &Imposter,
        home: Home,
        tenure: u64,
        job: &Job<'_>,
    ) -> Outcome {
        let (residence, profile) = (self.residence(home, tenure), self.profile(imposter));
        match job {
            Job::Hook { script, state, .. } if script.needs().state => {
                let tenant = residence.tenants.borrow_mut().entry(*state).or_default().clone();
                tenant.get_or_init(|| self.fetch_state(imposter, home, &residence.worker)).await;
            }
            Job::TakeState(state) if residence.tenants.borrow_mut().remove(state).is_none() => {
                return Ok(Value::Null);
            }
            _ => {}
        }
        run_on(&residence.worker, &profile, job).await
    }

    fn residence(&self, home: Home, tenure: u64) -> Rc<Residence> {
        let mut residences = self.residences.borrow_mut();
        if let Some(residence) =
            residences.get(&home).filter(|residence| residence.tenure == tenure)
        {
            return residence.clone();
        }
        let residence = Rc::new(Residence {
            worker: Worker::new(&self.workshop),
            tenure,
            tenants: RefCell::default(),
        });
        residences.insert(home, residence.clone());
        residence
    }

    /// An edit that adds or removes a script needing both `state` and `global` changes the home of
    /// the imposter's state, which then has to follow.
    fn fetch_state<'a>(
        &'a self,
        imposter: &'a Imposter,
        home: Home,
        worker: &'a Worker,
    ) -> LocalBoxFuture<'a, ()> {
        Box::pin(async move {
            if imposter.config.revision == imposter.config.created {
                return;
            }
            let profile = self.profile(imposter);
            let state = profile.key();
            let other = if home == Home::Common { Home::Own(state) } else { Home::Common };
            // With that home's owner gone, so is any state that it held.
            let Ok(owner) = self.owner_of(imposter, other).await else { return };
            let moved =
                match self.send(owner, &profile, Order { home: other, state, run: None }).await {
                    Ok(Ok(Value::String(text))) => {
                        run_on(worker, &profile, &Job::AdoptState(state, &text)).await
                    }
                    Ok(outcome) => outcome,
                    Err(_) => return,
                };
            if let Err(failure) = moved {
                tracing::warn!(
                    "the script state of imposter {} was lost in an edit: {}",
                    state.port,
                    failure.text
                );
            }
        })
    }
}
