//! Host names, looked up off the shard and remembered briefly.

use std::cell::RefCell;
use std::net::{IpAddr, ToSocketAddrs};
use std::rc::Rc;
use std::time::Instant;

use foldhash::HashMap;
use futures_util::future::{FutureExt, LocalBoxFuture, Shared};
use url::Host;

use super::Workers;
use crate::limits::{MAX_RESOLVED_NAMES, RESOLVED_NAME_LIFETIME};

/// Shared, so that a burst of connections asks the resolver once.
type Lookup = Shared<LocalBoxFuture<'static, Rc<[IpAddr]>>>;

#[derive(Default)]
pub(super) struct Names(RefCell<HashMap<String, (Instant, Lookup)>>);

impl Names {
    /// Empty if the name does not resolve.
    pub async fn resolve(&self, host: &Host, workers: &Workers) -> Rc<[IpAddr]> {
        match host {
            Host::Ipv4(address) => Rc::new([(*address).into()]),
            Host::Ipv6(address) => Rc::new([(*address).into()]),
            Host::Domain(name) => self.lookup(name, workers).await,
        }
    }

    fn lookup(&self, name: &str, workers: &Workers) -> Lookup {
        let mut known = self.0.borrow_mut();
        let is_fresh = |asked: &Instant| asked.elapsed() < RESOLVED_NAME_LIFETIME;
        if let Some((_, lookup)) = known.get(name).filter(|(asked, _)| is_fresh(asked)) {
            return lookup.clone();
        }
        if known.len() >= MAX_RESOLVED_NAMES {
            known.clear();
        }
        let wanted = (name.to_owned(), 0);
        let asking = workers.clone().run(move || wanted.to_socket_addrs());
        let found =
            asking.map(|found| found.into_iter().flatten().flatten().map(|it| it.ip()).collect());
        let lookup = found.boxed_local().shared();
        known.insert(name.to_owned(), (Instant::now(), lookup.clone()));
        lookup
    }
}
