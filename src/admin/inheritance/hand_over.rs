//! Both ends of passing a stopping member's share to an heir.
//!
//! The member stops answering reads, tells everyone that it is departing, sends its share to one of
//! them, and tells everyone that it is done. Until they hear that, their reads are partial.

use std::sync::Arc;
use std::time::Instant;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::future::join_all;
use parking_lot::Mutex;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use super::{PARTS, Part, now_micros, of, targets};
use crate::actors::shard::Shard;
use crate::admin::journal::{Question, Target};
use crate::admin::members::{ask, other_members};
use crate::admin::{Admin, AdminState, off_thread};
use crate::cluster::replication::{NodeId, wire};
use crate::engine::journal::{Evicted, Journal, Segment};
use crate::engine::stats::Stats;
use crate::limits::{HAND_OVER_SEGMENTS, HAND_OVER_TIMEOUT};
use crate::model::Problem;
use crate::net::peer::Service;

#[derive(Serialize, Deserialize)]
pub(in crate::admin) enum Notice {
    Departing,
    Share(Target, Share),
    Done { has_left: bool },
}

#[derive(Serialize, Deserialize)]
pub(in crate::admin) enum Share {
    Count(u64),
    /// Segments in their stored form, as base64, and what was evicted before them.
    Entries(String, Evicted),
    Stats(Box<Stats>),
    /// The member knew of something missing.
    Gap(Part),
}

impl Admin {
    /// Call it once no more requests are served. Returns whether nothing is lost with this node.
    pub async fn hand_over(&self, has_left: bool) -> bool {
        let admin = &self.context;
        let Some(peers) = admin.control.peers() else { return false };
        for service in [Service::Journal, Service::Observe] {
            peers.serve(service, |_, _, _| ());
        }
        let sent = tokio::time::timeout(HAND_OVER_TIMEOUT, send_everything(admin)).await;
        let Ok(Some(())) = sent else {
            let cause = if sent.is_ok() { "no member took them" } else { "the time ran out" };
            tracing::warn!("this node's request counts, journal and statistics are lost: {cause}");
            return false;
        };
        announce(admin, Notice::Done { has_left }).await;
        true
    }
}

/// Returns the members that are staying.
async fn announce(admin: &AdminState, notice: Notice) -> Vec<NodeId> {
    let question = &Question::HandOver(admin.control.node_id(), notice);
    let tell =
        async |member| ask::<bool, _>(admin, member, question).await?.ok()?.then_some(member);
    join_all(other_members(admin).into_iter().map(tell)).await.into_iter().flatten().collect()
}

async fn send_everything(admin: &AdminState) -> Option<()> {
    let heir = announce(admin, Notice::Departing).await.choose(&mut rand::rng()).copied();
    for target in targets(admin) {
        let send = async |share| {
            let question =
                Question::HandOver(admin.control.node_id(), Notice::Share(target, share));
            ask::<bool, _>(admin, heir?, &question).await?.ok()?.then_some(())
        };
        for share in totals(admin, target).await {
            send(share).await?;
        }
        let own = admin.shards.journal(target.port).await;
        let inherited = of(admin).journal(target).map(|journal| journal.lock().snapshot());
        for journal in [Some(own), inherited].into_iter().flatten() {
            let mut evicted = journal.evicted;
            let segments = off_thread(move || Ok(Segment::pack_by_time(journal.entries()))).await;
            for batch in segments.ok()?.chunks(HAND_OVER_SEGMENTS) {
                let text = BASE64_STANDARD.encode(wire::encode(&batch.to_vec()));
                send(Share::Entries(text, std::mem::take(&mut evicted))).await?;
            }
        }
    }
    Some(())
}

/// All but the entries, leaving out what is zero.
async fn totals(admin: &AdminState, target: Target) -> Vec<Share> {
    let look = move |shard: &Shard| {
        let served = shard.served(target.port)?;
        let ledger = served.ledger.borrow();
        Some((ledger.requests, ledger.stats.clone()))
    };
    let mut parts: Vec<_> = admin.shards.inspect(look).await.into_iter().flatten().collect();
    let mut inheritance = of(admin);
    if let Some(estate) = inheritance.estates.get_mut(&target) {
        parts.push((estate.requests, *estate.stats.take().unwrap_or_default()));
    }
    let (requests, mut stats) = (parts.iter().map(|part| part.0).sum(), Box::<Stats>::default());
    parts.iter().for_each(|part| stats.add(&part.1));
    let lost = PARTS.into_iter().filter(|part| inheritance.gaps.of(target, *part).lost_micros > 0);
    let mut shares: Vec<_> = lost.map(Share::Gap).collect();
    shares.extend((requests > 0).then_some(Share::Count(requests)));
    shares.extend((stats.requests > 0).then_some(Share::Stats(stats)));
    shares
}

impl Notice {
    /// Answers whether this node is staying.
    pub async fn hear(self, admin: &AdminState, from: NodeId) -> Result<bool, Problem> {
        of(admin).notices_heard += 1;
        match self {
            Self::Departing => of(admin).gaps.expect(from, &targets(admin), Instant::now()),
            Self::Share(target, share) => share.inherit(admin, from, target).await?,
            Self::Done { has_left } => {
                let mut inheritance = of(admin);
                inheritance.gaps.settle(from, 0);
                if has_left && inheritance.members.as_ref().is_some_and(|it| it.contains(&from)) {
                    inheritance.excused.insert(from);
                }
            }
        }
        Ok(!admin.control.is_draining())
    }
}

impl Share {
    async fn inherit(
        self,
        admin: &AdminState,
        from: NodeId,
        target: Target,
    ) -> Result<(), Problem> {
        let part = match self {
            Self::Count(_) | Self::Entries(..) => Part::Requests,
            Self::Stats(_) => Part::Stats,
            Self::Gap(part) => part,
        };
        let (journal, text, evicted) = {
            let inheritance = &mut *of(admin);
            let is_wanted = inheritance.gaps.awaits(from, target, part);
            let estate = inheritance.estates.entry(target).or_default();
            match self {
                Self::Count(requests) if is_wanted => {
                    estate.requests += requests;
                    return Ok(());
                }
                Self::Stats(stats) if is_wanted => {
                    estate.stats.get_or_insert_default().add(&stats);
                    return Ok(());
                }
                Self::Entries(text, evicted) if is_wanted => {
                    let empty =
                        || Journal::new(Arc::default(), admin.settings.journal_max_bytes, 1);
                    let journal = estate.journal.get_or_insert_with(|| Mutex::new(empty()).into());
                    (journal.clone(), text, evicted)
                }
                // An unwanted share may hold requests from after the clear as well as before.
                _ => {
                    inheritance.gaps.note_loss(target, part, now_micros());
                    return Ok(());
                }
            }
        };
        off_thread(move || {
            let bytes = BASE64_STANDARD.decode(text).ok();
            let segments = bytes.and_then(|bytes| wire::decode(&bytes).ok());
            let segments = segments.ok_or_else(|| Problem::bad_data("the entries are garbled"))?;
            journal.lock().inherit(segments, evicted);
            Ok(())
        })
        .await
    }
}
