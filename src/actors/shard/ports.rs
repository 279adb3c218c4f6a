//! A shard's open ports, each with the connections it has accepted.

use std::net::TcpListener;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::HashMap;
use rand::SeedableRng;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Shard;
use super::admin_door::{AdminCall, AdminDoor};
use super::arrivals::Arrival;
use super::doors::{OwnPort, RouteObserver, SharedPort};
use crate::engine::response::Draws;
use crate::net::Socket;
use crate::net::connection::Speaks;
use crate::net::door::{Client, Door};
use crate::net::listener::Listener;
use crate::net::runtime::Scope;
use crate::net::spread::Spread;

/// What a port is for.
#[derive(Clone)]
pub enum Role {
    Imposter(u16),
    FrontDoor(Option<Arc<dyn RouteObserver>>),
    Admin(flume::Sender<AdminCall>),
    Metrics(flume::Sender<AdminCall>),
}

/// One shard's socket of a port that is being opened.
pub(super) struct Opening {
    pub id: u64,
    pub socket: TcpListener,
    pub role: Role,
    pub speaks: Speaks,
    /// Under `--seed`, connections are numbered across shards, so that the nth draws the same on
    /// every run whichever shard takes it.
    pub connections: Arc<AtomicU64>,
    pub spread: Spread,
}

struct OpenPort {
    listener: Scope,
    connections: Scope,
    speaks: Speaks,
    role: Role,
}

#[derive(Default)]
pub(super) struct Ports(HashMap<u64, OpenPort>);

impl Ports {
    pub fn listener_scopes(&self) -> Vec<Scope> {
        self.0.values().map(|port| port.listener).collect()
    }
}

impl Shard {
    pub(super) fn open_port(self: &Rc<Self>, opening: Opening) {
        let (listener, connections) = (Scope::open(), Scope::open());
        let (speaks, role) = (opening.speaks.clone(), opening.role.clone());
        self.ports
            .borrow_mut()
            .0
            .insert(opening.id, OpenPort { listener, connections, speaks, role });
        opening.spread.open(self.index);
        listener.spawn(self.clone().accept(opening));
    }

    /// If its port has closed meanwhile, so does the connection.
    pub(super) fn serve_connection(self: &Rc<Self>, arrival: Arrival) {
        let Arrival { port_id, stream, peer, draws, seat } = arrival;
        if let Some(port) = self.ports.borrow().0.get(&port_id) {
            let (door, serving) = (self.door(port.role.clone()), self.serving.clone());
            let socket = Socket::accepted(stream);
            port.speaks
                .spawn(port.connections, Client { socket, peer, door, draws, serving, seat });
        }
    }

    /// Returns once the listeners and all their connections are closed.
    pub(super) async fn close_ports(&self, ids: &[u64]) {
        let closed = ids.iter().filter_map(|id| self.ports.borrow_mut().0.remove(id));
        let scopes: Vec<Scope> =
            closed.flat_map(|port| [port.listener, port.connections]).collect();
        Scope::close_all(&scopes).await;
    }

    fn door(self: &Rc<Self>, role: Role) -> Rc<dyn Door> {
        let shared = |routed, observer| SharedPort { shard: self.clone(), routed, observer };
        let admin = |serves_gateway, control| AdminDoor {
            gateway: shared(false, None),
            serves_gateway,
            control,
        };
        match role {
            Role::Imposter(port) => Rc::new(OwnPort { shard: self.clone(), port }),
            Role::FrontDoor(observer) => Rc::new(shared(true, observer)),
            Role::Admin(control) => Rc::new(admin(true, control)),
            Role::Metrics(control) => Rc::new(admin(false, control)),
        }
    }

    async fn accept(self: Rc<Self>, opening: Opening) {
        let Opening { id, socket, role, connections, spread, .. } = opening;
        let settings = &self.services.settings;
        let takes_mock_traffic_only = matches!(role, Role::Imposter(_) | Role::FrontDoor(_));
        // A fleet is there to be reached from other machines, so --local-only confines only its admin.
        let is_open = takes_mock_traffic_only
            && settings.cluster.is_some()
            && settings.ip_whitelist.is_none();
        let port = socket.local_addr().map_or(0, |address| address.port());
        let seeded_port = if let Role::Imposter(port) = role { port } else { 0 };
        let mut listener = Listener::new(socket);
        loop {
            let (stream, peer) = listener
                .accept(|| *self.tally.borrow_mut().accept_errors.entry(port).or_default() += 1)
                .await;
            if !is_open && !settings.admits(peer) {
                *self.tally.borrow_mut().blocked_connections.entry(port).or_default() += 1;
                tracing::debug!(
                    "dropped a connection from {peer}, which --localOnly or --ipWhitelist excludes"
                );
                continue;
            }
            self.tally.borrow_mut().accepted_connections += 1;
            let draws = Draws::seed_from_u64(settings.seed.map_or_else(rand::random, |seed| {
                let number = connections.fetch_add(1, Relaxed) << 16 | u64::from(seeded_port);
                xxh3_64_with_seed(&number.to_le_bytes(), seed)
            }));
            let shard = self.neighbours.choose(&spread, self.index);
            let arrival = Arrival { port_id: id, stream, peer, draws, seat: spread.seat(shard) };
            let kept = if shard == self.index {
                Some(arrival)
            } else {
                self.neighbours.pass(arrival, shard)
            };
            kept.into_iter().for_each(|arrival| self.serve_connection(arrival));
        }
    }
}
