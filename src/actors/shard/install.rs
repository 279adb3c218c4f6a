//! Makes the shards serve a new configuration: compile what changed, bind, swap.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::iter::from_fn;
use std::rc::Rc;
use std::sync::Arc;

use futures_util::FutureExt;
use rustls::ServerConfig;
use serde_json::Value;

use super::ports::{Opening, Role};
use super::served::{Common, Places};
use super::{Ledger, Routing, Served, Shard, Shards};
use crate::cluster::config::ConfigState;
use crate::engine::journal::{Journal, JournalTotals};
use crate::engine::routes::RouteTable;
use crate::engine::tls::TlsRules;
use crate::engine::{Catalog, Imposter};
use crate::limits::INLINE_COMPILE_BYTES;
use crate::model::config::ImposterConfig;
use crate::model::settings::PemIdentity;
use crate::model::{Problem, Protocol};
use crate::net::connection::Speaks;
use crate::net::tls::server_config;
use crate::storage::journal::{JournalKey, StoredJournal};

/// What this node serves.
#[derive(Default)]
pub struct Installed {
    pub catalog: Arc<Catalog>,
    /// Imposters whose port is not open here, with the reason. One that this node's flags or
    /// version cannot compile is listed too, and is missing from the catalog.
    pub bind_failures: BTreeMap<u16, String>,
}

/// An imposter's listener, and the fields that a change in would need a new one.
struct Listening {
    id: u64,
    opened_for: Arc<Value>,
}

#[derive(Default)]
pub(super) struct Installer {
    /// Whether the shards have the rest of the node, and so can take commands.
    begun: bool,
    installed: Arc<Installed>,
    uncompiled: BTreeMap<u16, String>,
    routes_revision: u64,
    /// Ports whose imposter has come, changed or gone since the last swap.
    touched: BTreeSet<u16>,
    /// What the shards were last given.
    swapped: BTreeMap<u16, (Arc<Imposter>, Arc<Common>)>,
    listening: BTreeMap<u16, Listening>,
    /// For each shard, sockets that are bound and not handed over yet.
    openings: Vec<Vec<Opening>>,
    /// Journals from before a restart, until the log has brought their imposters back.
    stored: BTreeMap<JournalKey, StoredJournal>,
}

/// The difference between two catalogs, as each shard applies it.
struct Swap {
    catalog: Arc<Catalog>,
    removed: Vec<u16>,
    changed: Vec<(Arc<Imposter>, Arc<Common>)>,
    shards: usize,
}

impl Shards {
    /// Returns once every shard serves `config` and every port has been tried.
    pub async fn install(&self, config: &ConfigState) -> Arc<Installed> {
        if let Some(fleets) = &config.certificate {
            self.default_identity()
                .offer(PemIdentity { cert: fleets.cert.clone(), key: fleets.key.clone() });
        }
        let mut installer = self.0.installer.lock().await;
        let catalog = Arc::new(installer.compile(self, config).await);
        let mut bind_failures = installer.rebind(self, &catalog).await;
        bind_failures.extend(installer.uncompiled.clone());
        // Kept until the shards have swapped, so that freeing it is not their work.
        let _previous = std::mem::replace(
            &mut installer.installed,
            Arc::new(Installed { catalog, bind_failures }),
        );
        installer.swap(self).await;
        installer.installed.clone()
    }

    pub(super) fn server_config(&self, rules: &TlsRules) -> Result<Arc<ServerConfig>, Problem> {
        let protocols = ["h2", "http/1.1", "http/1.0"];
        let offered = if self.0.settings.http2 { &protocols[..] } else { &protocols[1..] };
        server_config(rules, || self.default_identity().get().cloned(), offered)
    }

    fn speaks(&self, imposter: &Imposter) -> Result<Speaks, Problem> {
        let settings = &self.0.settings;
        Ok(match imposter.protocol {
            Protocol::Http | Protocol::Https => {
                let tls =
                    imposter.tls.as_ref().map(|rules| self.server_config(rules)).transpose()?;
                Speaks::Http { tls, max_body_bytes: settings.max_body_bytes }
            }
            Protocol::Tcp { binary } => Speaks::Tcp { binary },
            Protocol::Smtp => {
                let has_identity = settings.self_signed_tls || settings.default_tls.is_some();
                let identity = || self.default_identity().get().cloned();
                Speaks::Smtp(
                    has_identity
                        .then(|| server_config(&TlsRules::default(), identity, &[]))
                        .transpose()?,
                )
            }
        })
    }
}

impl Installer {
    pub async fn begin(&mut self, shards: &Shards, journals: Vec<StoredJournal>) {
        self.begun = true;
        self.stored = journals.into_iter().map(|journal| (journal.key, journal)).collect();
        self.swap(shards).await;
    }

    async fn compile(&mut self, shards: &Shards, config: &ConfigState) -> Catalog {
        let previous = self.installed.catalog.clone();
        let mut catalog =
            Catalog { imposters: previous.imposters.clone(), routes: previous.routes.clone() };
        if std::mem::replace(&mut self.routes_revision, config.routes_revision)
            != config.routes_revision
        {
            catalog.routes = Arc::new(RouteTable::compile(&config.routes));
        }
        // Both maps are in order of port, so one walk compares them.
        let (mut wanted, mut changed) = (config.imposters.values().peekable(), Vec::new());
        catalog.imposters.retain(|port, imposter| {
            changed.extend(from_fn(|| wanted.next_if(|it| it.port < *port)).cloned());
            let version = |it: &ImposterConfig| (it.port, it.created, it.revision);
            let is_current =
                wanted.next_if(|it| version(it) == version(&imposter.config)).is_some();
            self.touched.extend((!is_current).then_some(*port));
            is_current
        });
        changed.extend(wanted.cloned());
        self.touched.extend(changed.iter().map(|imposter| imposter.port));

        let bytes: usize =
            changed.iter().flat_map(|imposter| &imposter.stubs).map(|stub| stub.json.len()).sum();
        let compiler = shards.clone();
        let compile_all = move || {
            let compile = |wanted: Arc<ImposterConfig>| {
                let before = previous.imposters.get(&wanted.port).map(Arc::as_ref);
                (wanted.port, compiler.compiler().compile(&wanted, before))
            };
            let compiled: Vec<_> = changed.into_iter().map(compile).collect();
            compiler.compiler().forget_validated();
            compiled
        };
        let compiled = if bytes > INLINE_COMPILE_BYTES {
            tokio::task::spawn_blocking(compile_all).await.expect("compiling does not panic")
        } else {
            compile_all()
        };
        let reported = std::mem::take(&mut self.uncompiled);
        for (port, result) in compiled {
            match result {
                Ok(imposter) => drop(catalog.imposters.insert(port, Arc::new(imposter))),
                Err(problem) => {
                    if !reported.contains_key(&port) {
                        tracing::error!("this node cannot serve imposter {port}: {problem}");
                    }
                    self.uncompiled.insert(port, problem.to_string());
                }
            }
        }
        catalog
    }

    /// Closes the listeners that `catalog` has no use for, and binds those it lacks.
    async fn rebind(&mut self, shards: &Shards, catalog: &Catalog) -> BTreeMap<u16, String> {
        let mut closed = Vec::new();
        for &port in &self.touched {
            let outdated = |_: &u16, listening: &mut Listening| {
                catalog.imposters.get(&port).is_none_or(|imposter| {
                    !listens_alike(&listening.opened_for, &imposter.config.fields)
                })
            };
            closed.extend(self.listening.extract_if(port..=port, outdated).map(|(_, it)| it.id));
        }
        self.openings.resize_with(shards.count(), Vec::new);
        self.openings
            .iter_mut()
            .for_each(|openings| openings.retain(|opening| !closed.contains(&opening.id)));
        if self.begun && !closed.is_empty() {
            shards.close(closed).await;
        }

        let mut failures = BTreeMap::new();
        let unbound = self.installed.bind_failures.keys();
        for port in BTreeSet::from_iter(self.touched.iter().chain(unbound).copied()) {
            let imposter = catalog.imposters.get(&port);
            let Some(imposter) = imposter.filter(|_| !self.listening.contains_key(&port)) else {
                continue;
            };
            let host = imposter.config.fields["host"].as_str().filter(|host| !host.is_empty());
            let host = host.or(shards.0.settings.host.as_deref());
            match shards
                .speaks(imposter)
                .and_then(|speaks| shards.bind(host, port, &Role::Imposter(port), &speaks))
            {
                Ok(bound) => {
                    self.listening.insert(
                        port,
                        Listening { id: bound.id, opened_for: imposter.config.fields.clone() },
                    );
                    self.openings
                        .iter_mut()
                        .zip(bound.openings)
                        .for_each(|(openings, opening)| openings.push(opening));
                }
                Err(problem) => {
                    if !self.installed.bind_failures.contains_key(&port) {
                        tracing::warn!(
                            "imposter {port} is served only through the gateway and the front door: {problem}"
                        );
                    }
                    failures.insert(port, problem.message);
                }
            }
        }
        failures
    }

    async fn swap(&mut self, shards: &Shards) {
        if !self.begun {
            return;
        }
        let catalog = self.installed.catalog.clone();
        let (mut removed, mut changed, mut restored) = (Vec::new(), Vec::new(), Vec::new());
        for port in std::mem::take(&mut self.touched) {
            let Some(imposter) = catalog.imposters.get(&port) else {
                removed.extend(self.swapped.remove(&port).map(|_| port));
                continue;
            };
            let common = match self.swapped.get(&port) {
                Some((before, common)) if before.config.created == imposter.config.created => {
                    common.clone()
                }
                _ => {
                    let stored = self.stored.remove(&(port, imposter.config.created));
                    let journal =
                        JournalTotals::after(stored.as_ref().map_or(0, |it| it.last_index));
                    restored.extend(stored);
                    let places = imposter.capacity.as_ref().map(Places::new);
                    Arc::new(Common { journal: Arc::new(journal), places })
                }
            };
            self.swapped.insert(port, (imposter.clone(), common.clone()));
            changed.push((imposter.clone(), common));
        }
        let swap = Arc::new(Swap { catalog, removed, changed, shards: shards.count() });
        let mut openings = std::mem::take(&mut self.openings).into_iter();
        let work = |_| {
            let (swap, openings) = (swap.clone(), openings.next().unwrap_or_default());
            let restored = std::mem::take(&mut restored);
            move |shard: Rc<Shard>| {
                shard.swap(&swap);
                restored.into_iter().for_each(|stored| shard.restore(stored));
                openings.into_iter().for_each(|opening| shard.open_port(opening));
                std::future::ready(()).boxed_local()
            }
        };
        shards.on_each(work).await;
    }
}

fn listens_alike(before: &Arc<Value>, after: &Arc<Value>) -> bool {
    let mut fields = ["protocol", "host", "mode"].into_iter().chain(TlsRules::FIELDS);
    Arc::ptr_eq(before, after) || fields.all(|field| before[field] == after[field])
}

impl Shard {
    fn restore(
        &self,
        StoredJournal { key: (port, _), segments, evicted, requests, .. }: StoredJournal,
    ) {
        if let Some(served) = self.served(port) {
            let mut ledger = served.ledger.borrow_mut();
            ledger.requests += requests;
            ledger.journal.restore(segments, evicted);
        }
    }

    fn swap(&self, swap: &Swap) {
        let mut imposters = self.imposters.borrow_mut();
        swap.removed.iter().for_each(|port| drop(imposters.remove(port)));
        for (imposter, common) in &swap.changed {
            let port = imposter.config.port;
            let ledger =
                match imposters.get(&port).filter(|before| Arc::ptr_eq(&before.common, common)) {
                    Some(before) => before.ledger.clone(),
                    None => {
                        let max_bytes = self.services.settings.journal_max_bytes;
                        Rc::new(RefCell::new(Ledger::new(Journal::new(
                            common.journal.clone(),
                            max_bytes,
                            swap.shards,
                        ))))
                    }
                };
            ledger.borrow_mut().forget_removed_stubs(imposter);
            imposters.insert(
                port,
                Rc::new(Served { imposter: imposter.clone(), ledger, common: common.clone() }),
            );
        }
        drop(imposters);

        let table = &swap.catalog.routes;
        if !Arc::ptr_eq(&self.routing.borrow().table, table) {
            let before: BTreeMap<String, u64> = self.route_counts().into_iter().collect();
            let claimed = table
                .routes()
                .iter()
                .map(|route| before.get(&route.id).copied().unwrap_or(0))
                .collect();
            *self.routing.borrow_mut() = Routing { table: table.clone(), claimed };
        }
        self.scripts.retain(&swap.catalog);
        self.performer.forget_unused();
    }
}
