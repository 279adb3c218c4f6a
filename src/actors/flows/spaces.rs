//! Listing an imposter's flows across their owners.

use std::sync::Arc;

use futures_util::future::join_all;

use super::copies::Errand;
use super::fleet::Fleet;
use super::requests::flow_scope;
use super::{Flows, now};
use crate::cluster::flows::{Keeper, Kind, Scope};
use crate::cluster::replication::{NodeId, wire};
use crate::engine::Imposter;
use crate::limits::{FLOW_CALL_TIMEOUT, MAX_LISTED_SPACE_BYTES, MAX_LISTED_SPACES};
use crate::net::peer::{Responder, Service};

/// A flow that holds at least one key.
#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub struct Space {
    pub id: String,
    pub keys: usize,
    pub owner: NodeId,
}

#[derive(Default, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub struct Listing {
    pub spaces: Vec<Space>,
    /// An owner did not answer or was in a hand-over, or there were too many flows to list.
    pub is_partial: bool,
    /// The ring that it was made under.
    ring: Option<u64>,
}

/// Reads every flow that this node owns, so it runs off the control thread.
fn list_owned(keeper: &Keeper, scope: Scope) -> Listing {
    let ring = || keeper.ring().map(|(ring, _)| ring.index);
    let (mut listing, mut bytes, now) = (Listing { ring: ring(), ..Listing::default() }, 0, now());
    for partition in keeper.partitions() {
        let is_complete = keeper.visit_owned(partition, now, |home, keys| {
            if let Ok(id) = str::from_utf8(home.id)
                && (home.scope, home.kind) == (scope, Kind::Flow)
            {
                bytes += id.len();
                listing.spaces.push(Space { id: id.to_owned(), keys, owner: keeper.node() });
            }
        });
        listing.is_partial |= !is_complete;
        if listing.spaces.len() > MAX_LISTED_SPACES || bytes > MAX_LISTED_SPACE_BYTES {
            listing.is_partial = true;
            break;
        }
    }
    listing.is_partial |= listing.ring != ring();
    listing
}

impl Fleet {
    pub fn serve_spaces(&self, scope: Scope, responder: Responder) {
        let keeper = self.store.keeper.clone();
        tokio::task::spawn_blocking(move || {
            responder.send(&wire::encode(&list_owned(&keeper, scope)))
        });
    }

    async fn list_others(&self, scope: Scope) -> Vec<Option<Listing>> {
        let list = |node| async move {
            if self.is_silent(node) {
                return None;
            }
            let body = wire::encode(&Errand::ListSpaces(scope));
            let call = self.peers.call(node, Service::FlowTransfer, &body, FLOW_CALL_TIMEOUT);
            wire::decode(&call.await.ok()?).ok()
        };
        join_all(self.other_voters().into_iter().map(list)).await
    }
}

impl Flows {
    /// Sorted by id. Call it on the control thread.
    pub async fn spaces(&self, imposter: &Imposter) -> Listing {
        let (scope, keeper) = (flow_scope(imposter), Arc::clone(&self.0.store.keeper));
        let own = tokio::task::spawn_blocking(move || list_owned(&keeper, scope));
        let others = match &self.0.fleet {
            Some(fleet) => fleet.list_others(scope).await,
            None => Vec::new(),
        };
        let mut all =
            own.await.unwrap_or_else(|_| Listing { is_partial: true, ..Listing::default() });
        for listing in others {
            all.is_partial |=
                listing.as_ref().is_none_or(|it| it.is_partial || it.ring != all.ring);
            all.spaces.extend(listing.into_iter().flat_map(|listing| listing.spaces));
        }
        all.is_partial |= all.spaces.len() > MAX_LISTED_SPACES;
        all.spaces.truncate(MAX_LISTED_SPACES);
        all.spaces.sort_unstable_by(|left, right| left.id.cmp(&right.id));
        all.spaces.dedup_by(|left, right| left.id == right.id);
        all
    }
}
