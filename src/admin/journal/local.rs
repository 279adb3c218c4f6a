//! One member's answers about its own journals and counts.

use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Filter;
use super::shown::{Compact, Detail, show};
use super::verify::{Closest, Expectation};
use crate::admin::inheritance::{self, Part, Shortfall};
use crate::admin::{AdminState, off_thread};
use crate::engine::Imposter;
use crate::engine::journal::{Entry, JournalSnapshot};
use crate::limits::{JOURNAL_PAGE_BYTES, JOURNAL_PAGE_TIME};
use crate::model::Problem;
use crate::model::config::ImposterConfig;

/// An imposter, told apart from earlier and later ones on its port.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(in crate::admin) struct Target {
    pub port: u16,
    pub created: u64,
}

impl Target {
    pub fn of(imposter: &ImposterConfig) -> Self {
        Self { port: imposter.port, created: imposter.created }
    }

    /// A member that does not have it has served none of its requests.
    fn find(self, admin: &AdminState) -> Option<Arc<Imposter>> {
        let view = admin.control.view();
        let imposter = view.installed.catalog.imposters.get(&self.port)?;
        (imposter.config.created == self.created).then(|| imposter.clone())
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::admin) struct Read {
    pub(super) target: Target,
    pub(super) filter: Filter,
    /// A cursor in a fleet, and an index on a lone node.
    pub(super) since: Option<u64>,
    /// In a fleet, the cursor under which to remember this read.
    pub(super) cursor: Option<u64>,
    /// Only this many of the entries that pass the filter, the newest.
    pub(super) newest: Option<usize>,
    /// Entries are only counted if absent.
    pub(super) detail: Option<Detail>,
    pub(super) predicates: Vec<Value>,
    pub(super) wants_closest: bool,
    /// For a later page: the indexes that are left, the first excluded.
    pub(super) resume: Option<(u64, u64)>,
    /// Of the entries that the member has from departed ones, in place of its own.
    #[serde(default)]
    pub(super) inherited: bool,
}

impl Read {
    /// Counts every entry.
    pub(super) fn of(imposter: &ImposterConfig) -> Self {
        Self {
            target: Target::of(imposter),
            filter: Filter::default(),
            since: None,
            cursor: None,
            newest: None,
            detail: None,
            predicates: Vec::new(),
            wants_closest: false,
            resume: None,
            inherited: false,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Page {
    /// Each with its time in microseconds.
    pub(super) entries: Vec<(u64, Compact)>,
    /// How many entries passed the filter, and how many of those the predicates.
    pub(super) total: u64,
    pub(super) matched: u64,
    pub(super) closest: Option<Closest>,
    pub(super) last_index: u64,
    /// How many entries the size bound has dropped, and whether any came after `since`.
    pub(super) evicted: u64,
    pub(super) truncated: bool,
    pub(super) resume: Option<(u64, u64)>,
    #[serde(default)]
    pub(super) has_inherited: bool,
    #[serde(default)]
    pub(super) shortfall: Shortfall,
}

/// Each target's count, and whether any is known to be too low.
pub(super) async fn counts(
    admin: &AdminState,
    targets: &[Target],
) -> Result<(Vec<u64>, bool), Problem> {
    let (inherited, is_short): (Vec<_>, _) = {
        let inheritance = inheritance::of(admin);
        let count = |target| inheritance.estates.get(target).map_or(0, |estate| estate.requests);
        let is_short = |target: &Target| inheritance.gaps.of(*target, Part::Requests).is_any();
        (targets.iter().map(count).collect(), targets.iter().any(is_short))
    };
    let counts = match targets {
        [Target { port, .. }] => [(*port, admin.shards.count_of(*port).await)].into(),
        _ => admin.shards.counts().await,
    };
    let count =
        |target: &Target| target.find(admin).and_then(|_| counts.get(&target.port).copied());
    let sums =
        targets.iter().zip(inherited).map(|(target, more)| count(target).unwrap_or(0) + more);
    Ok((sums.collect(), is_short))
}

pub(super) async fn clear(
    admin: &AdminState,
    target: Target,
    filter: Filter,
) -> Result<(), Problem> {
    let Some(imposter) = target.find(admin) else { return Ok(()) };
    if filter.is_empty() {
        inheritance::of(admin).clear(target, Part::Requests);
        admin.shards.clear_requests(target.port, None).await;
        return Ok(());
    }
    let only = Arc::new(move |entry: &Entry<'_>| filter.accepts(&imposter, &entry.request()));
    inheritance::of(admin).note_removal(target);
    admin.shards.clear_requests(target.port, Some(only.clone())).await;
    let Some(journal) = inheritance::of(admin).journal(target) else { return Ok(()) };
    off_thread(move || {
        journal.lock().remove(&*only);
        Ok(())
    })
    .await
}

/// A stub's key, the time of the match, and the match.
pub(super) type Match = (u64, String, Compact);

pub(super) async fn matches(admin: &AdminState, target: Target) -> Result<Vec<Match>, Problem> {
    if target.find(admin).is_none() {
        return Ok(Vec::new());
    }
    let found = admin.shards.matches(target.port).await;
    let render = |(key, found): (u64, Value)| {
        (key, found["timestamp"].as_str().unwrap_or_default().to_owned(), Compact::of(&found))
    };
    off_thread(move || Ok(found.into_iter().map(render).collect())).await
}

/// A read for another member is `paged`; this node's own needs no frame and has no deadline.
pub(super) async fn read(admin: &AdminState, read: Read, paged: bool) -> Result<Page, Problem> {
    let Some(imposter) = read.target.find(admin) else {
        read.cursor.inspect(|cursor| admin.cursors.remember(read.target, *cursor, 0));
        return Ok(Page::default());
    };
    let (inherited, shortfall) = {
        let inheritance = inheritance::of(admin);
        (inheritance.journal(read.target), inheritance.gaps.of(read.target, Part::Requests))
    };
    let admin = admin.clone();
    if read.inherited {
        let journal = move || inherited.map(|it| it.lock().snapshot()).unwrap_or_default();
        return off_thread(move || scan(&admin, &imposter, &journal(), &read, paged)).await;
    }
    let journal = admin.shards.journal(read.target.port).await;
    if let Some(cursor) = read.cursor.filter(|_| read.resume.is_none()) {
        admin.cursors.remember(read.target, cursor, journal.last_index);
    }
    let page = off_thread(move || scan(&admin, &imposter, &journal, &read, paged)).await?;
    Ok(Page { has_inherited: inherited.is_some(), shortfall, ..page })
}

fn scan(
    admin: &AdminState,
    imposter: &Imposter,
    journal: &JournalSnapshot,
    read: &Read,
    paged: bool,
) -> Result<Page, Problem> {
    let (since_index, since_micros) = match read.since {
        Some(cursor) if read.inherited => (0, cursor),
        Some(cursor) if admin.settings.cluster.is_some() => {
            admin.cursors.recall(read.target, cursor).map_or((0, cursor), |index| (index, 0))
        }
        since => (since.unwrap_or(0), 0),
    };
    let is_new = |index, micros| index > since_index && micros > since_micros;
    let (done, last_index) = read.resume.unwrap_or((0, journal.last_index));
    let passes = |entry: &Entry<'_>| {
        read.filter.is_empty() || read.filter.accepts(imposter, &entry.request())
    };
    let mut entries = journal.entries();
    entries.retain(|entry| {
        (done + 1..=last_index).contains(&entry.index())
            && is_new(entry.index(), entry.unix_micros())
    });
    if let Some(newest) = read.newest {
        entries = entries.into_iter().rev().filter(passes).take(newest).collect();
        entries.reverse();
    }

    let mut expectation =
        Expectation::compile(admin, imposter, &read.predicates, read.wants_closest)?;
    let mut page = Page {
        last_index,
        evicted: journal.evicted.entries,
        truncated: is_new(journal.evicted.last_index, journal.evicted.last_unix_micros),
        ..Page::default()
    };
    let (started, mut bytes) = (Instant::now(), 0);
    for (position, entry) in entries.iter().enumerate() {
        if passes(entry) {
            page.total += 1;
            if expectation.holds_for(entry)? {
                page.matched += 1;
                let shown = read.detail.map(|detail| show(entry, detail));
                bytes += shown.as_ref().map_or(0, |shown| shown.get().len());
                page.entries.extend(shown.map(|shown| (entry.unix_micros(), shown)));
            }
        }
        let is_full =
            paged && (bytes > JOURNAL_PAGE_BYTES || started.elapsed() > JOURNAL_PAGE_TIME);
        // Inherited entries can share an index, and the next page starts after it.
        if is_full && entries.get(position + 1).is_some_and(|next| next.index() > entry.index()) {
            page.resume = Some((entry.index(), last_index));
            break;
        }
    }
    page.closest = expectation.into_closest();
    Ok(page)
}
