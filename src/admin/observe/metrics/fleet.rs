//! The metrics of the replicated log and of owned state. A lone node has them too.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::actors::flows::{COMMAND_NAMES, Paths};
use crate::actors::shard::Services;
use crate::admin::AdminState;
use crate::admin::observe::exposition::{Metric, Page};

pub(super) fn add(page: &mut Page, admin: &AdminState, services: &Services) {
    add_log(page, admin);
    add_flows(page, admin);
    add_claims(page, services);
    let resets = ("fissure_script_state_resets_total", "Script state lost to a change of owner");
    page.count(resets, &[], services.scripts.resets());
}

fn add_plain(page: &mut Page, counters: &[(Metric, &AtomicU64)]) {
    counters.iter().for_each(|(metric, counter)| page.count(*metric, &[], counter.load(Relaxed)));
}

fn add_log(page: &mut Page, admin: &AdminState) {
    let log = admin.control.counters();
    for (port, imposter) in &admin.control.view().config.imposters {
        page.level(
            ("rift_cluster_config_revision", "The log index of an imposter's last change"),
            &[("port", port)],
            imposter.revision as f64,
        );
    }
    page.level(
        ("rift_cluster_intents_pending", "Writes parked on this node"),
        &[],
        log.intents_pending.load(Relaxed) as f64,
    );
    page.count(
        ("rift_cluster_snapshot_transfers_total", "Snapshots sent"),
        &[("path", &"stream")],
        log.snapshot_transfers.load(Relaxed),
    );
    add_plain(
        page,
        &[
            (
                (
                    "rift_cluster_intents_superseded_total",
                    "Parked writes that a newer write overtook",
                ),
                &log.intents_superseded,
            ),
            (
                (
                    "rift_cluster_intents_expired_total",
                    "Parked writes that outlived the dedup window",
                ),
                &log.intents_expired,
            ),
            (
                (
                    "rift_cluster_dedup_hits_total",
                    "Repeated writes answered with their first outcome",
                ),
                &log.dedup_hits,
            ),
            (
                (
                    "rift_cluster_pull_on_miss_retries_total",
                    "Misses matched again after catching up",
                ),
                &log.pull_on_miss_retries,
            ),
            (
                ("rift_cluster_snapshots_installed_total", "Snapshots received"),
                &log.snapshots_installed,
            ),
            (
                ("rift_cluster_snapshot_fetch_bytes_total", "Snapshot bytes received"),
                &log.snapshot_fetch_bytes,
            ),
        ],
    );
}

fn by_path(paths: &Paths) -> [(&'static str, u64); 3] {
    [("owner", &paths.owner), ("forward", &paths.forward), ("local", &paths.local)]
        .map(|(path, count)| (path, count.load(Relaxed)))
}

fn add_flows(page: &mut Page, admin: &AdminState) {
    let (flows, keeper) = (admin.flows.counters(), admin.flows.keeper());
    for (path, count) in by_path(&flows.steps) {
        page.count(
            ("rift_cluster_flow_reads_total", "Uses of flow state, by where the owner was"),
            &[("path", &path)],
            count,
        );
    }
    for (path, count) in by_path(&flows.turns)
        .into_iter()
        .chain([("fallback", flows.sequence_fallbacks.load(Relaxed))])
    {
        page.count(
            ("rift_cluster_sequence_decisions_total", "Turns of stubs that cycle"),
            &[("op", &"next"), ("path", &path)],
            count,
        );
    }
    for (reason, count) in [
        ("cas", &flows.cas_conflicts),
        ("fence", &flows.fence_conflicts),
        ("misroute", &flows.misroute_conflicts),
        ("isolated", &flows.isolated_conflicts),
    ] {
        page.count(
            ("rift_cluster_cas_conflicts_total", "Uses of flow state that could not go ahead"),
            &[("reason", &reason)],
            count.load(Relaxed),
        );
    }
    for (operation, results) in COMMAND_NAMES.iter().zip(&flows.commands) {
        for (result, count) in ["success", "error"].iter().zip(results) {
            page.count(
                ("rift_flow_state_ops_total", "Flow commands"),
                &[("operation", operation), ("result", result)],
                count.load(Relaxed),
            );
        }
    }
    add_plain(
        page,
        &[
            (
                (
                    "rift_cluster_sequence_fallbacks_total",
                    "Turns taken from the local cursor for want of its owner",
                ),
                &flows.sequence_fallbacks,
            ),
            (
                ("rift_cluster_flow_replay_entries_total", "Flow records read from disk at start"),
                &flows.replayed,
            ),
            (
                (
                    "fissure_flow_calls_shed_total",
                    "Requests refused because too many waited for one owner",
                ),
                &flows.shed,
            ),
        ],
    );
    page.count(
        ("fissure_flows_refused_total", "New flows refused at --flow-max-bytes"),
        &[],
        keeper.refusals_for_room(),
    );
    page.level(
        ("rift_cluster_flow_wal_lag_ops", "Flow writes not on disk yet"),
        &[],
        keeper.unsaved_steps() as f64,
    );
    page.level(("fissure_flows", "Flows held, copies included"), &[], keeper.flow_count() as f64);
    page.level(("fissure_flow_bytes", "Their memory"), &[], keeper.bytes() as f64);
}

fn add_claims(page: &mut Page, services: &Services) {
    let proxies = services.proxies.counters();
    for (outcome, count) in [
        ("granted", &proxies.claims_granted),
        ("inflight", &proxies.claims_inflight),
        ("already_recorded", &proxies.claims_already_recorded),
        ("refused", &proxies.claims_refused),
    ] {
        page.count(
            ("rift_cluster_proxy_claims_total", "Requests to a proxyOnce stub"),
            &[("outcome", &outcome)],
            count.load(Relaxed),
        );
    }
    add_plain(
        page,
        &[
            (("rift_cluster_proxy_recordings_total", "Answers recorded"), &proxies.recordings),
            (
                (
                    "fissure_proxy_recordings_failed_total",
                    "Answers served but not known to be recorded",
                ),
                &proxies.recordings_failed,
            ),
            (
                ("fissure_upstream_failures_total", "Calls that ended with no answer"),
                &proxies.upstream_failures,
            ),
        ],
    );
}
