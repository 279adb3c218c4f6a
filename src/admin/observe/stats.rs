//! `/stats`: what was served, how late, and how busy each shard was, over every shard and node.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Question;
use crate::actors::shard::{Shard, Window};
use crate::admin::inheritance::{self, Part};
use crate::admin::journal::Target;
use crate::admin::members::{Gathered, ask, everyone};
use crate::admin::{AdminRequest, AdminState, Answer, off_thread, reply};
use crate::cluster::replication::NodeId;
use crate::engine::stats::{Stats, Times, add_counts};
use crate::limits::SHOWN_MISSES;
use crate::model::Problem;
use crate::model::config::ImposterConfig;

const PERCENTILES: [(&str, f64); 9] = [
    ("min", 0.0),
    ("p10", 10.0),
    ("p25", 25.0),
    ("p50", 50.0),
    ("p75", 75.0),
    ("p90", 90.0),
    ("p99", 99.0),
    ("p99.9", 99.9),
    ("max", 100.0),
];

#[derive(Serialize, Deserialize)]
pub(super) struct ShardStats {
    node: NodeId,
    shard: usize,
    /// The longest that any of the imposters has been counting, and the load over that time.
    seconds: f64,
    mean_busy: f64,
    peak_busy: f64,
    recent: Window,
    unrouted: u64,
    /// With the log index that created each, so that a member's older imposter is left out.
    imposters: Vec<(u16, u64, Stats)>,
    /// Whether the node knows that a member's share of these is missing from the fleet.
    #[serde(default)]
    is_short: bool,
}

pub(super) async fn of_this_node(
    admin: &AdminState,
    port: Option<u16>,
    reset: bool,
) -> Result<Vec<ShardStats>, Problem> {
    let node = admin.control.node_id();
    let (inherited, is_short) = inherited(admin, port, reset);
    let mut shards = admin.shards.inspect(move |shard| of_shard(node, shard, port, reset)).await;
    if let Some(first) = shards.first_mut() {
        first.imposters.extend(inherited);
        first.is_short = is_short;
    }
    Ok(shards)
}

/// What departed members served, and whether any of that is missing.
fn inherited(admin: &AdminState, port: Option<u16>, reset: bool) -> (Vec<(u16, u64, Stats)>, bool) {
    let (view, mut inheritance) = (admin.control.view(), inheritance::of(admin));
    let (mut found, mut is_short) = (Vec::new(), false);
    for (_, imposter) in view.config.imposters.range(port.map_or(0..=u16::MAX, |it| it..=it)) {
        let target = Target::of(imposter);
        let stats = inheritance.estates.get(&target).and_then(|estate| estate.stats.as_deref());
        found.extend(stats.map(|stats| (target.port, target.created, stats.clone())));
        is_short |= inheritance.gaps.of(target, Part::Stats).is_any();
        if reset {
            inheritance.clear(target, Part::Stats);
        }
    }
    (found, is_short)
}

fn of_shard(node: NodeId, shard: &Shard, port: Option<u16>, reset: bool) -> ShardStats {
    let tally = shard.tally();
    let unrouted = if port.is_none() { shard.unrouted_since_reset(reset) } else { 0 };
    let mut found = ShardStats {
        node,
        shard: shard.index,
        seconds: 0.0,
        mean_busy: 0.0,
        peak_busy: 0.0,
        recent: tally.recent,
        unrouted,
        imposters: Vec::new(),
        is_short: false,
    };
    for served in port.map_or_else(|| shard.all_served(), |port| Vec::from_iter(shard.served(port)))
    {
        let mut ledger = served.ledger.borrow_mut();
        let since = ledger.stats_since;
        if since.seconds_since() > found.seconds {
            (found.seconds, found.mean_busy) = (since.seconds_since(), since.busy_since());
        }
        // A run shorter than one window has only its mean.
        found.peak_busy = found.peak_busy.max(ledger.peak_busy).max(found.mean_busy);
        let hits = std::mem::take(&mut ledger.stats.hits);
        let shown_hits = if port.is_some() { hits.clone() } else { Default::default() };
        found.imposters.push((
            served.config.port,
            served.config.created,
            Stats { hits: shown_hits, ..ledger.stats.clone() },
        ));
        ledger.stats.hits = hits;
        if reset {
            ledger.reset_stats();
        }
    }
    found
}

async fn gather(
    admin: &AdminState,
    port: Option<u16>,
    reset: bool,
) -> Result<Gathered<Vec<ShardStats>>, Problem> {
    let question = Question::Stats { port, reset };
    let nodes =
        everyone(admin, of_this_node(admin, port, reset), |member| ask(admin, member, &question))
            .await?;
    let shards: Vec<_> = nodes.value.into_iter().flatten().collect();
    Ok(Gathered { partial: nodes.partial || shards.iter().any(|it| it.is_short), value: shards })
}

fn by_imposter(shards: &[ShardStats]) -> BTreeMap<(u16, u64), Stats> {
    let mut merged: BTreeMap<_, Stats> = BTreeMap::new();
    for (port, created, stats) in shards.iter().flat_map(|shard| &shard.imposters) {
        merged.entry((*port, *created)).or_default().add(stats);
    }
    merged
}

fn percentiles(times: &Times) -> Value {
    PERCENTILES
        .into_iter()
        .map(|(name, percentile)| (name, times.percentile_ms(percentile)))
        .collect()
}

fn totals(stats: &Stats) -> Value {
    let [asked, overhead, delivered] = stats.timings();
    let mut paths: Vec<_> = stats.missed_paths.iter().collect();
    paths.sort_by_key(|(path, count)| (Reverse(**count), *path));
    let paths: Value = paths
        .iter()
        .take(SHOWN_MISSES)
        .map(|(path, count)| json!({"path": path, "count": count}))
        .collect();
    json!({
        "requests": stats.requests,
        "statuses": BTreeMap::from_iter(&stats.statuses),
        "errors": stats.errors(),
        "connectionFaults": stats.connection_faults,
        "refused": stats.refused,
        "misses": stats.misses,
        "unmatchedPaths": paths,
        "askedMs": percentiles(&asked),
        "overheadMs": percentiles(&overhead),
        "deliveredMs": percentiles(&delivered),
    })
}

fn load(shards: &[ShardStats], partial: bool) -> Value {
    let percent = |share: f64| (share * 1_000.0).round() / 10.0;
    let shown = |shard: &ShardStats| {
        json!({
            "node": shard.node.to_string(),
            "shard": shard.shard,
            "busyPercent": {"now": percent(shard.recent.busy), "mean": percent(shard.mean_busy), "peak": percent(shard.peak_busy)},
        })
    };
    let windows = || shards.iter().map(|shard| &shard.recent).filter(|window| window.seconds > 0.0);
    let per_second = |count: fn(&Window) -> u64| {
        windows().map(|window| count(window) as f64 / window.seconds).sum::<f64>().round() as u64
    };
    let mut overhead = Times::default();
    windows().for_each(|window| overhead.add(&window.overhead));
    json!({
        "seconds": (shards.iter().map(|shard| shard.seconds).fold(0.0, f64::max) * 1_000.0).round() / 1_000.0,
        "partial": partial,
        "shards": shards.iter().map(shown).collect::<Value>(),
        "now": {
            "requestsPerSecond": per_second(|window| window.overhead.count()),
            "errorsPerSecond": per_second(|window| window.errors),
            "overheadMs": percentiles(&overhead),
        },
    })
}

fn label(imposter: &ImposterConfig) -> Value {
    json!({"port": imposter.port, "name": imposter.fields["name"], "protocol": imposter.protocol().name(), "enabled": imposter.enabled, "stubCount": imposter.stubs.len()})
}

fn joined<const N: usize>(objects: [Value; N]) -> Value {
    objects
        .into_iter()
        .flat_map(
            |object| if let Value::Object(members) = object { members } else { Default::default() },
        )
        .collect()
}

async fn all(request: AdminRequest, reset: bool) -> Answer {
    let Gathered { value: shards, partial } = gather(&request.admin, None, reset).await?;
    let view = request.admin.control.view();
    off_thread(move || {
        let (mut found, mut sum) = (by_imposter(&shards), Stats::default());
        let imposters = view.config.imposters.values().map(|imposter| {
            let stats = found.remove(&(imposter.port, imposter.created)).unwrap_or_default();
            sum.add_totals(&stats);
            add_counts(&mut sum.missed_paths, &stats.missed_paths);
            let [asked, overhead, _] = stats.timings();
            let brief = |times: &Times| json!({"p50": times.percentile_ms(50.0), "p99": times.percentile_ms(99.0)});
            let counts = json!({"requests": stats.requests, "errors": stats.errors(), "refused": stats.refused, "misses": stats.misses, "askedMs": brief(&asked), "overheadMs": brief(&overhead)});
            joined([label(imposter), counts])
        });
        let rest = json!({"unrouted": shards.iter().map(|shard| shard.unrouted).sum::<u64>(), "imposters": imposters.collect::<Value>()});
        Ok(answer(&joined([totals(&sum), load(&shards, partial), rest]), partial))
    })
    .await
}

async fn one(request: AdminRequest, reset: bool) -> Answer {
    let imposter = request.config()?;
    let Gathered { value: shards, partial } =
        gather(&request.admin, Some(imposter.port), reset).await?;
    off_thread(move || {
        let stats =
            by_imposter(&shards).remove(&(imposter.port, imposter.created)).unwrap_or_default();
        let stubs = imposter.stubs.iter().enumerate().map(|(index, stub)| {
            json!({"index": index, "id": stub.id, "hits": stats.hits.get(&stub.key).unwrap_or(&0)})
        });
        let stubs = json!({"stubs": stubs.collect::<Value>()});
        Ok(answer(
            &joined([label(&imposter), totals(&stats), load(&shards, partial), stubs]),
            partial,
        ))
    })
    .await
}

fn answer(document: &Value, partial: bool) -> axum::response::Response {
    let mut response = reply::ok(document);
    reply::mark_partial(&mut response, partial);
    response
}

/// Show what every imposter has served, and how busy each shard was
#[utoipa::path(get, path = "/stats", responses((status = 200, description = "The statistics of every node", body = Object)))]
pub(super) async fn show_all(request: AdminRequest) -> Answer {
    all(request, false).await
}

/// Reset the statistics of every imposter on every node
#[utoipa::path(delete, path = "/stats", responses((status = 200, description = "The statistics as they were", body = Object)))]
pub(super) async fn reset_all(request: AdminRequest) -> Answer {
    all(request, true).await
}

/// Show an imposter's hits by stub and status, its misses, delays and our overhead
#[utoipa::path(get, path = "/imposters/{port}/stats", responses((status = 200, description = "The statistics of every node", body = Object)))]
pub(super) async fn show_one(request: AdminRequest) -> Answer {
    one(request, false).await
}

/// Reset an imposter's statistics on every node
#[utoipa::path(delete, path = "/imposters/{port}/stats", responses((status = 200, description = "The statistics as they were", body = Object)))]
pub(super) async fn reset_one(request: AdminRequest) -> Answer {
    one(request, true).await
}
