//! Merges the members' counts and recorded requests.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Filter;
use super::local::{self, Match, Page, Read, Target};
use super::verify::Closest;
use crate::admin::members::{self, Gathered, ask, everyone};
use crate::admin::{AdminState, compute};
use crate::cluster::replication::NodeId;
use crate::model::Problem;
use crate::net::peer::Service;

#[derive(Serialize, Deserialize)]
enum Question {
    Counts(Vec<Target>),
    Read(Read),
    Matches(Target),
    Clear(Target, Filter),
}

impl members::Question for Question {
    const SERVICE: Service = Service::Journal;

    async fn answer(self, admin: &AdminState) -> serde_json::Result<Vec<u8>> {
        match self {
            Self::Counts(targets) => serde_json::to_vec(&local::counts(admin, &targets).await),
            Self::Read(read) => serde_json::to_vec(&local::read(admin, read, true).await),
            Self::Matches(target) => serde_json::to_vec(&local::matches(admin, target).await),
            Self::Clear(target, filter) => {
                serde_json::to_vec(&local::clear(admin, target, filter).await)
            }
        }
    }
}

pub fn serve_members(admin: &AdminState) {
    members::serve::<Question>(admin);
}

pub(super) async fn counts(
    admin: &AdminState,
    targets: Vec<Target>,
) -> Result<Gathered<Vec<u64>>, Problem> {
    let question = Question::Counts(targets.clone());
    let own = local::counts(admin, &targets);
    let Gathered { value: parts, partial } =
        everyone(admin, own, |member| ask(admin, member, &question)).await?;
    let sum = |position| parts.iter().filter_map(|part| part.get(position)).sum::<u64>();
    Ok(Gathered { value: (0..targets.len()).map(sum).collect(), partial })
}

/// Says whether a member was missed.
pub(super) async fn clear(
    admin: &AdminState,
    target: Target,
    filter: Filter,
) -> Result<bool, Problem> {
    let question = Question::Clear(target, filter.clone());
    let own = local::clear(admin, target, filter);
    Ok(everyone(admin, own, |member| ask(admin, member, &question)).await?.partial)
}

pub(super) async fn matches(
    admin: &AdminState,
    target: Target,
) -> Result<Gathered<BTreeMap<u64, Vec<Box<RawValue>>>>, Problem> {
    let question = Question::Matches(target);
    let own = local::matches(admin, target);
    let parts = everyone(admin, own, |member| ask(admin, member, &question)).await?;
    let mut all: Vec<Match> = parts.value.into_iter().flatten().collect();
    all.sort_by(|left, right| left.1.cmp(&right.1));
    let mut by_stub: BTreeMap<u64, Vec<_>> = BTreeMap::new();
    all.into_iter().for_each(|(key, _, found)| by_stub.entry(key).or_default().push(found));
    Ok(Gathered { value: by_stub, partial: parts.partial })
}

/// The members' pages as one.
#[derive(Default)]
pub(super) struct Found {
    pub(super) entries: Vec<Box<RawValue>>,
    pub(super) total: u64,
    pub(super) matched: u64,
    pub(super) closest: Option<Closest>,
    /// Of this node's journal.
    pub(super) last_index: u64,
    pub(super) evicted: u64,
    pub(super) truncated: bool,
}

pub(super) async fn read(admin: &AdminState, read: Read) -> Result<Gathered<Found>, Problem> {
    let own = async { Ok(vec![local::read(admin, read.clone(), false).await?]) };
    let members = everyone(admin, own, |member| all_pages(admin, member, read.clone())).await?;
    let entries = members.value.iter().flatten().map(|page| page.entries.len()).sum();
    let value = compute(entries, move || Ok(merge(members.value, read.newest))).await?;
    Ok(Gathered { value, partial: members.partial })
}

async fn all_pages(
    admin: &AdminState,
    member: NodeId,
    mut read: Read,
) -> Option<Result<Vec<Page>, Problem>> {
    let mut pages = Vec::new();
    loop {
        let page: Page = match ask(admin, member, &Question::Read(read.clone())).await? {
            Ok(page) => page,
            Err(problem) => return Some(Err(problem)),
        };
        read.resume = page.resume;
        pages.push(page);
        if read.resume.is_none() {
            return Some(Ok(pages));
        }
    }
}

fn merge(members: Vec<Vec<Page>>, newest: Option<usize>) -> Found {
    let mut found = Found { last_index: members[0][0].last_index, ..Found::default() };
    let mut entries = Vec::new();
    for pages in members {
        found.evicted += pages.last().map_or(0, |page| page.evicted);
        // A clock that steps back must not reorder one member's entries.
        let mut latest = 0;
        for page in pages {
            found.total += page.total;
            found.matched += page.matched;
            found.truncated |= page.truncated;
            found.closest = found.closest.into_iter().chain(page.closest).max_by_key(Closest::rank);
            entries.extend(page.entries.into_iter().map(|(micros, entry)| {
                latest = micros.max(latest);
                (latest, entry)
            }));
        }
    }
    entries.sort_by_key(|(micros, _)| *micros);
    let surplus = newest.map_or(0, |newest| entries.len().saturating_sub(newest));
    found.entries = entries.into_iter().skip(surplus).map(|(_, entry)| entry).collect();
    found
}
