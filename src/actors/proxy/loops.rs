//! Stops a request that comes back to a proxy that it has already been through.
//!
//! An upstream should get the client's headers and no others. So calls to this node's own imposters
//! are followed by their connections, and a `Via` header is added only to a call that may come back
//! some other way: through the gateway, the front door, a balancer or another node.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldhash::HashMap;
use memchr::memmem;
use parking_lot::Mutex;
use url::Host;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::actors::shard::Call;
use crate::engine::recording::{Endpoint, Proxy};
use crate::model::{HttpRequest, Problem, ProblemKind, Request};
use crate::net::upstream::Ends;

const VIA_PREFIX: &str = "1.1 fissure-";
const LOOP_WORDS: &str = "the request came back to a proxy that had already forwarded it";

/// A client's address and the imposter's port.
type Connection = (SocketAddr, u16);

/// This node's calls to itself that are under way.
#[derive(Default)]
pub(super) struct Trails {
    /// Spares all other requests the lock.
    count: AtomicUsize,
    /// The proxies that each has been through.
    passed: Mutex<HashMap<Connection, Vec<u64>>>,
}

/// One request's way so far.
pub(super) struct Trail<'a> {
    call: &'a Call,
    /// Names this proxy, alike on every node.
    id: u64,
    earlier: Vec<u64>,
}

pub(super) struct Mark<'a>(&'a Trails, Connection);

impl Drop for Mark<'_> {
    fn drop(&mut self) {
        self.0.passed.lock().remove(&self.1);
        self.0.count.fetch_sub(1, Relaxed);
    }
}

impl<'a> Trail<'a> {
    pub fn follow(call: &'a Call, proxy: &Proxy) -> Result<Self, Problem> {
        let (trails, config) = (&call.shard.proxy.node.trails, &call.imposter.config);
        let stub = call.stub.map_or(u64::MAX, |stub| call.imposter.stubs[stub].key);
        let id = xxh3_64_with_seed(proxy.address.as_bytes(), stub << 16 | u64::from(config.port));
        let earlier = (trails.count.load(Relaxed) > 0).then(|| {
            let connection = (canonical(client_of(&call.request)?), config.port);
            trails.passed.lock().get(&connection).cloned()
        });
        let trail = Self { call, id, earlier: earlier.flatten().unwrap_or_default() };
        let is_named = |request| is_via(request, || via_name(id));
        if trail.earlier.contains(&id) || call.request.http().is_some_and(is_named) {
            return Err(looped(call, proxy));
        }
        Ok(trail)
    }

    /// The `Via` value to add, if the call may come back other than straight to an imposter here.
    pub fn via_toward(&self, endpoint: &Endpoint, request: &HttpRequest<'_>) -> Option<String> {
        let settings = &self.call.shard.services.settings;
        let front_door = settings.front_door.as_ref().map_or(0, |(_, port)| *port);
        let may_return = [self.call.imposter.config.port, settings.port, front_door]
            .contains(&endpoint.port)
            || request.headers().get("host") == Some(endpoint.authority.as_bytes())
            || is_via(request, || VIA_PREFIX.into())
            || self.may_reach_another_member(endpoint);
        // The first proxy to see the request again may be one that was followed by its connection.
        let passed = self.earlier.iter().chain([&self.id]);
        may_return.then(|| passed.map(|&id| via_name(id)).collect::<Vec<_>>().join(", "))
    }

    /// Every member serves every imposter. Loopback is this one's own unless `--host` shares it out.
    fn may_reach_another_member(&self, endpoint: &Endpoint) -> bool {
        let settings = &self.call.shard.services.settings;
        let is_loopback = || match &endpoint.host {
            Host::Domain(name) => name == "localhost",
            Host::Ipv4(address) => address.is_loopback(),
            Host::Ipv6(address) => address.is_loopback(),
        };
        let takes_every_address =
            || matches!(settings.host.as_deref(), None | Some("0.0.0.0" | "::"));
        settings.cluster.is_some()
            && self.call.shard.served(endpoint.port).is_some()
            && !(is_loopback() && takes_every_address())
    }

    /// Notes, for as long as the mark is kept, that this request is on a connection to this node.
    pub fn mark(&self, Ends { local, remote }: Ends) -> Option<Mark<'a>> {
        let is_this_machine = local.ip() == remote.ip() || local.ip().to_canonical().is_loopback();
        self.call.shard.served(remote.port()).filter(|_| is_this_machine)?;
        let (trails, connection) =
            (&self.call.shard.proxy.node.trails, (canonical(local), remote.port()));
        trails.count.fetch_add(1, Relaxed);
        trails.passed.lock().insert(connection, [&self.earlier[..], &[self.id]].concat());
        Some(Mark(trails, connection))
    }
}

fn via_name(id: u64) -> String {
    format!("{VIA_PREFIX}{id:016x}")
}

fn is_via(request: &HttpRequest<'_>, name: impl Fn() -> String) -> bool {
    request.headers().get_all("via").any(|value| memmem::find(value, name().as_bytes()).is_some())
}

fn client_of(request: &Request<'_>) -> Option<SocketAddr> {
    match request {
        Request::Http(request) => Some(request.peer),
        Request::Fields(fields) => {
            let (ip, port) = fields.get("requestFrom")?.as_str()?.rsplit_once(':')?;
            Some(SocketAddr::new(ip.parse().ok()?, port.parse().ok()?))
        }
    }
}

fn canonical(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}

pub(super) fn looped(call: &Call, proxy: &Proxy) -> Problem {
    let message = format!(
        "{}: {LOOP_WORDS}; \"{}\" must lead to another server",
        call.place(),
        proxy.address
    );
    Problem::new(ProblemKind::UpstreamFailure, message)
}

/// Whether an answer is that of a proxy further on that found the loop. It must not be recorded.
pub(super) fn reports_loop(answer: &[u8]) -> bool {
    answer.starts_with(b"{\"errors\":") && memmem::find(answer, LOOP_WORDS.as_bytes()).is_some()
}
