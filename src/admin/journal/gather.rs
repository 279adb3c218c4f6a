//! Merges the members' counts and recorded requests.

use std::collections::BTreeMap;

use futures_util::FutureExt;
use serde::{Deserialize, Serialize};

use super::Filter;
use super::local::{self, Match, Page, Read, Target};
use super::shown::Compact;
use super::verify::Closest;
use crate::admin::inheritance::{Notice, Shortfall};
use crate::admin::members::{self, Gathered, ask, everyone};
use crate::admin::{AdminState, compute};
use crate::cluster::replication::NodeId;
use crate::model::Problem;
use crate::net::peer::Service;

#[derive(Serialize, Deserialize)]
pub(in crate::admin) enum Question {
    Counts(Vec<Target>),
    Read(Read),
    Matches(Target),
    Clear(Target, Filter),
    HandOver(NodeId, Notice),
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
            Self::HandOver(from, notice) => serde_json::to_vec(&notice.hear(admin, from).await),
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
    let sum = |position| parts.iter().filter_map(|part| part.0.get(position)).sum::<u64>();
    let partial = partial || parts.iter().any(|(_, is_short)| *is_short);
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
) -> Result<Gathered<BTreeMap<u64, Vec<Compact>>>, Problem> {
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
    pub(super) entries: Vec<Compact>,
    pub(super) total: u64,
    pub(super) matched: u64,
    pub(super) closest: Option<Closest>,
    /// Of this node's journal.
    pub(super) last_index: u64,
    pub(super) evicted: u64,
    pub(super) truncated: bool,
    /// Whether a later read may find entries that belong before the end of this one.
    pub(super) is_provisional: bool,
}

pub(super) async fn read(admin: &AdminState, read: Read) -> Result<Gathered<Found>, Problem> {
    let own_page = |read| local::read(admin, read, false).map(Some);
    let own = journals(read.clone(), own_page).map(|it| it.expect("this node answers"));
    let others = |member| {
        let page = move |read| async move { ask(admin, member, &Question::Read(read)).await };
        journals(read.clone(), page)
    };
    let Gathered { value: members, partial } = everyone(admin, own, others).await?;
    let journals: Vec<_> = members.into_iter().flatten().collect();
    let pages = || journals.iter().flatten();
    let shortfall = pages().map(|page| page.shortfall).fold(Shortfall::default(), Shortfall::and);
    let entries = pages().map(|page| page.entries.len()).sum();
    let mut value = compute(entries, move || Ok(merge(journals, read.newest))).await?;
    value.is_provisional = partial || shortfall.is_awaited;
    // To a reader that follows the journal, a loss is like an eviction: told once, and then behind it.
    value.truncated |= read.since.is_some_and(|cursor| shortfall.lost_micros > cursor);
    let partial = value.is_provisional || (read.since.is_none() && shortfall.is_any());
    Ok(Gathered { value, partial })
}

/// The pages of a member's own journal, and of the one that it inherited.
async fn journals<F: Future<Output = Option<Result<Page, Problem>>>>(
    mut read: Read,
    page: impl Fn(Read) -> F,
) -> Option<Result<[Vec<Page>; 2], Problem>> {
    let mut journals = [Vec::new(), Vec::new()];
    loop {
        let page = match page(read.clone()).await? {
            Ok(page) => page,
            Err(problem) => return Some(Err(problem)),
        };
        let has_inherited = page.has_inherited;
        read.resume = page.resume;
        journals[usize::from(read.inherited)].push(page);
        match (read.resume, has_inherited) {
            (Some(_), _) => {}
            (None, true) => read.inherited = true,
            (None, false) => return Some(Ok(journals)),
        }
    }
}

fn merge(journals: Vec<Vec<Page>>, newest: Option<usize>) -> Found {
    let mut found = Found { last_index: journals[0][0].last_index, ..Found::default() };
    let mut entries = Vec::new();
    for pages in journals {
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
