//! Applies many imposters at once, keeping the runtime state of those that barely changed.

use std::collections::{BTreeSet, HashMap, VecDeque};

use serde_json::Value;

use std::sync::Arc;

use super::{Change, Load, LoadMode, LoadedRoutes, no_free_port};
use crate::model::Problem;
use crate::model::config::{ImposterConfig, NewImposter, NewStub, StubConfig};

impl Change {
    pub(super) fn load(&mut self, load: &Load) -> Result<(), Problem> {
        if load.mode == LoadMode::Seed && self.state.seeded {
            return Ok(());
        }
        if matches!(load.mode, LoadMode::Replace { .. }) {
            self.state.imposter_writes.allow_overwrite(self.commit, "the imposters")?;
        }
        let spares_api_made = matches!(load.mode, LoadMode::Seed | LoadMode::Reload);
        let (imposters, routes) = match load.mode {
            LoadMode::Import => self.changed_since_last_import(load),
            _ => (load.imposters.iter().collect(), &load.routes),
        };
        let ports = self.resolve_ports(&imposters, &load.free_ports)?;
        if matches!(load.mode, LoadMode::Replace { .. } | LoadMode::Start | LoadMode::Reload) {
            let named: BTreeSet<u16> = ports.iter().copied().collect();
            self.delete_where(|port, history| {
                !named.contains(&port) && (history.from_source || !spares_api_made)
            })?;
        }
        self.applied.loaded.clone_from(&ports);
        for (port, imposter) in ports.into_iter().zip(imposters) {
            let was_from_source = self.state.histories.get(&port).map(|past| past.from_source);
            if spares_api_made && was_from_source == Some(false) {
                self.applied.left_alone.push(port);
                continue;
            }
            self.allow_overwrite(port, |history| history.any)?;
            match load.mode {
                LoadMode::Replace { reconcile: false } => self.put_afresh(port, imposter),
                _ => self.reconcile(port, imposter),
            }
            Arc::make_mut(&mut self.state.histories).entry(port).or_default().from_source =
                match load.mode {
                    // Exporting and putting back, as `replay` does, must not disown the config file.
                    LoadMode::Replace { .. } => was_from_source == Some(true),
                    LoadMode::Adopt => false,
                    LoadMode::Start | LoadMode::Seed | LoadMode::Reload | LoadMode::Import => true,
                };
        }
        self.state.seeded |= spares_api_made || load.mode == LoadMode::Start;
        self.load_routes(routes)
    }

    fn changed_since_last_import<'a>(
        &mut self,
        load: &'a Load,
    ) -> (Vec<&'a NewImposter>, &'a LoadedRoutes) {
        let last = std::mem::take(&mut self.state.imported);
        let mut is_new = |fingerprint: u64| {
            self.state.imported.insert(fingerprint);
            !last.contains(&fingerprint)
        };
        let imposters = load.imposters.iter().filter(|new| is_new(fingerprint(new))).collect();
        let routes_are_new = is_new(fingerprint(&load.routes));
        (imposters, if routes_are_new { &load.routes } else { &LoadedRoutes::Untouched })
    }

    fn resolve_ports(
        &self,
        imposters: &[&NewImposter],
        free_ports: &[u16],
    ) -> Result<Vec<u16>, Problem> {
        let named: BTreeSet<u16> = imposters.iter().filter_map(|new| new.port).collect();
        let is_free =
            |port: &u16| !named.contains(port) && !self.state.imposters.contains_key(port);
        let mut free = free_ports.iter().copied().filter(is_free);
        let resolve = |new: &NewImposter| new.port.or_else(|| free.next()).ok_or_else(no_free_port);
        imposters.iter().copied().map(resolve).collect()
    }

    fn load_routes(&mut self, loaded: &LoadedRoutes) -> Result<(), Problem> {
        let routes = match loaded {
            LoadedRoutes::Table(routes) => routes.clone(),
            LoadedRoutes::Absent if self.state.routes_from_source => Vec::new(),
            LoadedRoutes::Absent | LoadedRoutes::Untouched => return Ok(()),
        };
        self.state.routes_from_source = true;
        if routes == *self.state.routes { Ok(()) } else { self.put_routes(routes) }
    }

    fn reconcile(&mut self, port: u16, new: &NewImposter) {
        let old = self.state.imposters.get(&port).cloned();
        let old = old.filter(|old| same_fields(&old.fields, &new.fields));
        let Some((old, survivors)) = old.as_ref().and_then(|old| Some((old, survivors(old, new)?)))
        else {
            return self.put_afresh(port, new);
        };
        let stubs: Vec<StubConfig> = (new.stubs.iter().zip(survivors))
            .map(|(stub, survivor)| match survivor {
                Some(old) if old.json == stub.json => old.clone(),
                Some(old) => stub.stored(old.key, self.unix_seconds()),
                None => self.store(stub),
            })
            .collect();
        if stubs != old.stubs {
            self.put_stubs(old, stubs);
        }
        if new.enabled != old.enabled {
            self.switch(port, new.enabled);
        }
    }
}

fn fingerprint(part: &impl serde::Serialize) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&serde_json::to_vec(part).expect("an op serialises"))
}

/// The order of the fields means nothing, but that of the keys inside one (headers, say) does.
fn same_fields(old: &Value, new: &Value) -> bool {
    let text = |fields: &Value| fields["defaultResponse"].to_string();
    old == new && text(old) == text(new)
}

/// A stub is known by its id, else by its text. Equal identities pair up in order.
#[derive(PartialEq, Eq, Hash)]
enum Identity<'a> {
    Id(&'a str),
    Text(&'a str),
}

impl<'a> Identity<'a> {
    fn of(id: Option<&'a str>, json: &'a str) -> Self {
        id.map_or(Self::Text(json), Self::Id)
    }
}

/// For each new stub, the old one that it continues. Nothing if so much changed that the imposter
/// counts as a different one.
fn survivors<'a>(
    old: &'a ImposterConfig,
    new: &'a NewImposter,
) -> Option<Vec<Option<&'a StubConfig>>> {
    let mut waiting: HashMap<Identity<'a>, VecDeque<&StubConfig>> = HashMap::new();
    for stub in &old.stubs {
        waiting.entry(Identity::of(stub.id.as_deref(), &stub.json)).or_default().push_back(stub);
    }
    let pair = |stub: &'a NewStub| {
        waiting.get_mut(&Identity::of(stub.id.as_deref(), &stub.json))?.pop_front()
    };
    let survivors: Vec<_> = new.stubs.iter().map(pair).collect();
    let unchanged = (new.stubs.iter().zip(&survivors))
        .filter(|(stub, old)| old.is_some_and(|old| old.json == stub.json))
        .count();
    // An unchanged stub is in both lists; every other entry was added, removed or edited.
    let entries = old.stubs.len() + new.stubs.len();
    (2 * (entries - 2 * unchanged) <= entries).then_some(survivors)
}
