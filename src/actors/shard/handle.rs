//! The shards of a node, as other threads reach them.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::oneshot;

use super::install::Installer;
use super::ports::{Opening, Role};
use super::threads::{Start, Threads};
use super::{Command, Services, Shard, Tap, arrivals};
use crate::engine::Compiler;
use crate::engine::journal::{Entry, JournalSnapshot};
use crate::limits::FREE_PORTS;
use crate::model::settings::RuntimeKind;
use crate::model::{Problem, ProblemKind, Settings};
use crate::net::connection::Speaks;
use crate::net::listener;
use crate::net::spread::Spread;
use crate::net::tls::DefaultIdentity;
use crate::storage::journal::StoredJournal;

type EntryTest = dyn Fn(&Entry<'_>) -> bool + Send + Sync;

#[derive(Clone)]
pub struct Shards(pub(super) Arc<Inner>);

pub(super) struct Inner {
    pub settings: Arc<Settings>,
    pub compiler: Compiler,
    pub installer: tokio::sync::Mutex<Installer>,
    pub default_identity: Arc<DefaultIdentity>,
    runtime: RuntimeKind,
    pub mailboxes: Vec<flume::Sender<Command>>,
    /// Present until the shards have been given the rest of the node.
    starters: Mutex<Vec<flume::Sender<Start>>>,
    threads: Mutex<Threads>,
    last_port_id: AtomicU64,
}

impl Shards {
    /// Starts the threads. They serve nothing until [`Shards::begin`].
    pub fn start(settings: Arc<Settings>) -> Result<Self, Problem> {
        let (threads, runtime, starters, mailboxes) = Threads::start(&settings)?;
        let default_identity = Arc::new(DefaultIdentity::default());
        settings.default_tls.iter().for_each(|identity| default_identity.offer(identity.clone()));
        Ok(Self(Arc::new(Inner {
            compiler: Compiler::new(settings.clone()),
            settings,
            installer: tokio::sync::Mutex::default(),
            default_identity,
            runtime,
            mailboxes,
            starters: Mutex::new(starters),
            threads: Mutex::new(threads),
            last_port_id: AtomicU64::new(0),
        })))
    }

    /// Hands the shards the rest of the node, and with it whatever was installed before.
    /// `journals` are the recorded requests stored before a restart.
    pub async fn begin(&self, services: Services, journals: Vec<StoredJournal>) {
        let body_bytes = Arc::new(AtomicUsize::new(0));
        let (neighbours, arrivals) = arrivals::mailboxes(self.count());
        let starters = std::mem::take(&mut *self.0.starters.lock());
        for (starter, arrivals) in starters.into_iter().zip(arrivals) {
            // A shard that is gone has logged why, and the first command to it fails.
            let _ = starter.try_send(Start {
                services: services.clone(),
                body_bytes: body_bytes.clone(),
                neighbours: neighbours.clone(),
                arrivals,
            });
        }
        self.0.installer.lock().await.begin(self, journals).await;
    }

    /// Stops accepting and lets the requests in flight finish.
    pub async fn drain(&self) {
        self.on_each(|_| |shard| async move { shard.drain().await }.boxed_local()).await;
    }

    /// Ends the threads and waits for them, so it blocks.
    pub fn stop(&self) {
        self.0.starters.lock().clear();
        for mailbox in &self.0.mailboxes {
            let _ = mailbox.send(Command::Stop);
        }
        self.0.threads.lock().join();
    }

    pub fn count(&self) -> usize {
        self.0.mailboxes.len()
    }

    pub fn runtime(&self) -> RuntimeKind {
        self.0.runtime
    }

    pub fn compiler(&self) -> &Compiler {
        &self.0.compiler
    }

    pub fn default_identity(&self) -> &Arc<DefaultIdentity> {
        &self.0.default_identity
    }

    /// Commands waiting for each shard.
    pub fn mailbox_depths(&self) -> Vec<usize> {
        self.0.mailboxes.iter().map(flume::Sender::len).collect()
    }

    /// Runs `work(index)` in each shard's loop, and returns the results of those still running.
    pub(super) async fn on_each<T, W>(&self, mut work: impl FnMut(usize) -> W) -> Vec<T>
    where
        T: Send + 'static,
        W: FnOnce(Rc<Shard>) -> LocalBoxFuture<'static, T> + Send + 'static,
    {
        let mut replies = Vec::with_capacity(self.count());
        for (index, mailbox) in self.0.mailboxes.iter().enumerate() {
            let (reply, replied) = oneshot::channel();
            let work = work(index);
            let command =
                move |shard| work(shard).map(|result| drop(reply.send(result))).boxed_local();
            let _ = mailbox.send_async(Command::Run(Box::new(command))).await;
            replies.push(replied);
        }
        let mut results = Vec::with_capacity(replies.len());
        for replied in replies {
            results.extend(replied.await.ok());
        }
        results
    }

    /// Reads or changes each shard's own state, between two of its requests.
    pub async fn inspect<T: Send + 'static>(
        &self,
        look: impl Fn(&Shard) -> T + Send + Sync + 'static,
    ) -> Vec<T> {
        let look = Arc::new(look);
        self.on_each(|_| {
            let look = look.clone();
            move |shard| std::future::ready(look(&shard)).boxed_local()
        })
        .await
    }

    /// Binds a port once for each shard.
    pub(super) fn bind(
        &self,
        host: Option<&str>,
        port: u16,
        role: &Role,
        speaks: &Speaks,
    ) -> Result<Bound, Problem> {
        let sockets = listener::bind(host, port, self.count(), self.0.settings.backlog)?;
        let address = sockets[0]
            .local_addr()
            .map_err(|error| Problem::new(ProblemKind::Internal, error.to_string()))?;
        let id = self.0.last_port_id.fetch_add(1, Relaxed);
        let connections = Arc::new(AtomicU64::new(0));
        let spread = Spread::new(self.count());
        let opening = |socket| Opening {
            id,
            socket,
            role: role.clone(),
            speaks: speaks.clone(),
            connections: connections.clone(),
            spread: spread.clone(),
        };
        Ok(Bound { id, address, openings: sockets.into_iter().map(opening).collect() })
    }

    /// Binds a port of the node itself. Clients wait in its backlog until [`Shards::open`].
    pub fn bind_http(
        &self,
        host: Option<&str>,
        port: u16,
        role: &Role,
        secure: bool,
    ) -> Result<Bound, Problem> {
        let tls = secure.then(|| self.server_config(&Default::default())).transpose()?;
        self.bind(
            host,
            port,
            role,
            &Speaks::Http { tls, max_body_bytes: self.0.settings.max_body_bytes },
        )
    }

    pub async fn open(&self, bound: Bound) {
        let mut openings = bound.openings.into_iter();
        self.on_each(|_| {
            let opening = openings.next();
            move |shard| {
                async move { opening.into_iter().for_each(|opening| shard.open_port(opening)) }
                    .boxed_local()
            }
        })
        .await;
    }

    /// Returns once the ports with these ids and their connections are closed.
    pub async fn close(&self, ids: Vec<u64>) {
        self.on_each(|_| {
            let ids = ids.clone();
            move |shard| async move { shard.close_ports(&ids).await }.boxed_local()
        })
        .await;
    }

    /// Whether an imposter could listen there now.
    pub fn check_port(&self, host: Option<&str>, port: u16) -> Result<(), Problem> {
        listener::check(host.or(self.0.settings.host.as_deref()), port)
    }

    /// Up to `count` ports that are free on this node.
    pub fn free_ports(&self, count: usize) -> Vec<u16> {
        let first = rand::random_range(FREE_PORTS);
        let candidates = (first..FREE_PORTS.end).chain(FREE_PORTS.start..first);
        candidates.filter(|&port| listener::check(None, port).is_ok()).take(count).collect()
    }

    /// `numberOfRequests` of every imposter on this node.
    pub async fn counts(&self) -> BTreeMap<u16, u64> {
        let count =
            |served: Rc<super::Served>| (served.config.port, served.ledger.borrow().requests);
        let mut counts = BTreeMap::new();
        for shard in self
            .inspect(move |shard| shard.all_served().into_iter().map(count).collect::<Vec<_>>())
            .await
        {
            shard
                .into_iter()
                .for_each(|(port, requests)| *counts.entry(port).or_default() += requests);
        }
        counts
    }

    /// `numberOfRequests` of one imposter on this node.
    pub async fn count_of(&self, port: u16) -> u64 {
        let count = move |shard: &Shard| {
            shard.served(port).map_or(0, |served| served.ledger.borrow().requests)
        };
        self.inspect(count).await.into_iter().sum()
    }

    pub async fn journal(&self, port: u16) -> JournalSnapshot {
        let snapshot =
            move |shard: &Shard| Some(shard.served(port)?.ledger.borrow().journal.snapshot());
        let snapshots: Vec<_> = self.inspect(snapshot).await.into_iter().flatten().collect();
        JournalSnapshot::merge(snapshots)
    }

    /// Removes the entries that `only` accepts. Without it, removes all and zeroes the count.
    pub async fn clear_requests(&self, port: u16, only: Option<Arc<EntryTest>>) {
        self.inspect(move |shard| {
            let Some(served) = shard.served(port) else { return };
            let mut ledger = served.ledger.borrow_mut();
            if let Some(unwanted) = &only {
                return ledger.journal.remove(&**unwanted);
            }
            ledger.journal.clear();
            ledger.requests = 0;
        })
        .await;
    }

    /// Each of the `matches` recorded under `--debug` with its stub's key, oldest first.
    pub async fn matches(&self, port: u16) -> Vec<(u64, Value)> {
        let kept = move |shard: &Shard| Some(shard.served(port)?.ledger.borrow().matches.clone());
        let mut matches: Vec<_> =
            self.inspect(kept).await.into_iter().flatten().flatten().collect();
        matches.sort_by(|(_, left), (_, right)| {
            left["timestamp"].as_str().cmp(&right["timestamp"].as_str())
        });
        matches
    }

    /// Sends recorded requests to `tap` until its receiver is dropped.
    pub async fn tap(&self, tap: Tap) {
        self.inspect(move |shard| {
            let mut taps = shard.taps.borrow_mut();
            taps.retain(|earlier| !earlier.events.is_disconnected());
            taps.push(tap.clone());
        })
        .await;
    }
}

/// A port that is bound on every shard's behalf.
pub struct Bound {
    /// What [`Shards::close`] knows it by.
    pub id: u64,
    pub address: SocketAddr,
    pub(super) openings: Vec<Opening>,
}
