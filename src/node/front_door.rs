//! Front doors that an embedder opens on a running node.

use std::net::SocketAddr;
use std::sync::Arc;

use super::Node;
use crate::actors::shard::{Role, RouteObserver};
use crate::model::Problem;

/// A listener that routes by its node's table. Dropping it closes it and its connections.
pub struct FrontDoor<'node> {
    node: &'node Node,
    id: u64,
    address: SocketAddr,
}

impl FrontDoor<'_> {
    /// The address as bound, with the real port if 0 was asked for.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for FrontDoor<'_> {
    fn drop(&mut self) {
        let (shards, id) = (self.node.shards.clone(), self.id);
        self.node.wait_for(async move { shards.close(vec![id]).await });
    }
}

/// Opens a front door on `address`.
pub fn bind_front_door(node: &Node, address: SocketAddr) -> Result<FrontDoor<'_>, Problem> {
    bind(node, address, None)
}

/// Opens a front door on `address` that tells `observer` of each request that a route claims.
pub fn bind_front_door_with_observer(
    node: &Node,
    address: SocketAddr,
    observer: Arc<dyn RouteObserver>,
) -> Result<FrontDoor<'_>, Problem> {
    bind(node, address, Some(observer))
}

fn bind(
    node: &Node,
    address: SocketAddr,
    observer: Option<Arc<dyn RouteObserver>>,
) -> Result<FrontDoor<'_>, Problem> {
    let shards = node.shards.clone();
    let bound = shards.bind_http(
        Some(&address.ip().to_string()),
        address.port(),
        &Role::FrontDoor(observer),
        false,
    )?;
    let door = FrontDoor { node, id: bound.id, address: bound.address };
    node.wait_for(async move { shards.open(bound).await });
    Ok(door)
}
