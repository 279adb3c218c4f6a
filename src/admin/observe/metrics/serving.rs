//! The metrics that shards keep.

use crate::actors::proxy::UpstreamTimes;
use crate::actors::shard::{Services, Shard, Tally};
use crate::admin::observe::exposition::Page;
use crate::cluster::config::ConfigState;
use crate::engine::stats::{METHODS, ScriptResult, Stats};
use crate::model::config::ImposterConfig;
use crate::model::json::truthy;

/// Bucket bounds, and the microseconds in their unit.
const MATCH_SECONDS: (&[f64], f64) = (&[0.01, 0.05, 0.1, 0.2, 0.5, 1.0], 1e6);
const RESPONSE_SECONDS: (&[f64], f64) =
    (&[0.01, 0.05, 0.1, 0.2, 0.5, 1.0, 3.0, 5.0, 10.0, 30.0], 1e6);
const OVERHEAD_SECONDS: (&[f64], f64) =
    (&[0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1.0], 1e6);
const MILLISECONDS: (&[f64], f64) =
    (&[1.0, 5.0, 10.0, 25.0, 50.0, 100.0, 250.0, 500.0, 1e3, 2.5e3, 5e3, 1e4], 1e3);

pub(super) struct ShardFigures {
    tally: Tally,
    routes: Vec<(String, u64)>,
    upstream: UpstreamTimes,
    /// The same on every shard.
    pub services: Services,
    /// By port, since each imposter was made.
    imposters: Vec<(u16, Stats)>,
}

impl ShardFigures {
    pub fn take(shard: &Shard) -> Self {
        let imposters = shard.all_served().into_iter().map(|served| {
            let ledger = served.ledger.borrow();
            let mut lifetime = ledger.earlier_stats.as_deref().cloned().unwrap_or_default();
            lifetime.add_totals(&ledger.stats);
            (served.config.port, lifetime)
        });
        Self {
            tally: shard.tally(),
            routes: shard.route_counts(),
            upstream: shard.proxy.times(),
            services: shard.services.clone(),
            imposters: imposters.collect(),
        }
    }
}

pub(super) fn add(page: &mut Page, config: &ConfigState, shards: &[ShardFigures]) {
    page.level(("rift_imposters_total", "Imposters"), &[], config.imposters.len() as f64);
    for (index, ShardFigures { tally, routes, upstream, imposters, .. }) in
        shards.iter().enumerate()
    {
        add_tally(page, config, index, tally);
        add_upstream(page, upstream);
        for (route, count) in routes {
            page.count(
                ("fissure_route_requests_total", "Requests that a front-door route claimed"),
                &[("route", route)],
                *count,
            );
        }
        for (port, stats) in imposters {
            config
                .imposters
                .get(port)
                .into_iter()
                .for_each(|imposter| add_imposter(page, imposter, stats));
        }
    }
}

fn add_tally(page: &mut Page, config: &ConfigState, shard: usize, tally: &Tally) {
    page.level(
        ("fissure_shard_busy_ratio", "The share of the last second in which a shard had work"),
        &[("shard", &shard)],
        tally.recent.busy,
    );
    page.count(
        ("rift_accepted_connections_total", "Connections accepted"),
        &[("worker", &shard)],
        tally.accepted_connections,
    );
    page.count(
        ("fissure_unrouted_requests_total", "Front-door requests that no route claimed"),
        &[],
        tally.unrouted,
    );
    for (&(method, status), &count) in &tally.statuses {
        page.count(
            ("rift_requests_total", "Answers from imposters"),
            &[("method", &METHODS[usize::from(method)]), ("status", &status)],
            count,
        );
    }
    for (port, &count) in &tally.accept_errors {
        page.count(
            ("rift_accept_errors_total", "Failures to accept, such as for want of descriptors"),
            &[("listener", port), ("class", &"systemic")],
            count,
        );
    }
    for (port, &count) in &tally.blocked_connections {
        let help = "Connections dropped by --localOnly or --ipWhitelist";
        page.count(("rift_blocked_connections_total", help), &[("listener", port)], count);
        if let Some(imposter) = config.imposters.get(port) {
            page.count(("mb_blocked_ip_total", help), &[("imposter", &scope(imposter))], count);
        }
    }
}

fn add_upstream(page: &mut Page, upstream: &UpstreamTimes) {
    let bounds = UpstreamTimes::BOUNDS_MS.map(|ms| ms as f64);
    for ((status, method), timed) in &upstream.0 {
        let values = bounds.into_iter().chain([f64::INFINITY]).zip(timed.counts);
        let metric = ("rift_upstream_request_duration_ms", "Calls that proxies made");
        page.histogram(
            metric,
            &[("method", method), ("status", status)],
            &bounds,
            values,
            timed.total.as_secs_f64() * 1e3,
        );
    }
}

/// Mountebank's label for an imposter, trailing space and all.
fn scope(imposter: &ImposterConfig) -> String {
    let name = truthy(&imposter.fields, "name").and_then(|name| name.as_str());
    format!(
        "[{}:{}{}] ",
        imposter.protocol().name(),
        imposter.port,
        name.map(|name| format!(" {name}")).unwrap_or_default()
    )
}

fn add_imposter(page: &mut Page, imposter: &ImposterConfig, stats: &Stats) {
    let (port, scope) = (&imposter.port, scope(imposter));
    page.count(
        ("rift_imposter_requests_total", "Requests to an imposter"),
        &[("port", port)],
        stats.requests,
    );
    if stats.requests == 0 {
        return;
    }
    page.count(
        ("mb_request_total", "Requests to an imposter"),
        &[("imposter", &scope)],
        stats.requests,
    );
    page.count(
        ("mb_no_match_total", "Requests that no stub matched"),
        &[("imposter", &scope)],
        stats.misses,
    );
    page.times(
        ("mb_predicate_match_duration_seconds", "Time to find the stub"),
        &[("imposter", &scope)],
        MATCH_SECONDS,
        &stats.matching,
    );
    page.times(
        ("mb_response_generation_duration_seconds", "Time from then to the answer"),
        &[("imposter", &scope)],
        RESPONSE_SECONDS,
        &stats.responding,
    );
    for overhead in [&stats.prompt, &stats.lateness] {
        page.times(
            ("fissure_overhead_seconds", "Time taken beyond the delay asked for"),
            &[("port", port)],
            OVERHEAD_SECONDS,
            overhead,
        );
    }
    if stats.refused > 0 {
        page.count(
            ("fissure_refused_requests_total", "Requests turned away by an imposter's capacity"),
            &[("port", port)],
            stats.refused,
        );
    }

    page.times(
        ("rift_latency_injected_ms", "Delays asked for"),
        &[("rule_id", port)],
        MILLISECONDS,
        &stats.asked,
    );
    for (status, &count) in &stats.injected_statuses {
        page.count(
            ("rift_error_status_total", "Errors from _rift.fault"),
            &[("status", status), ("rule_id", port)],
            count,
        );
    }
    let scripts = |result: ScriptResult| &stats.scripts[result as usize];
    for (kind, source, count) in [
        ("latency", "rift", stats.asked.count()),
        ("error", "rift", stats.injected_statuses.values().sum()),
        ("tcp", "rift", stats.connection_faults),
        ("error", "script", scripts(ScriptResult::Fault).count()),
    ] {
        if count > 0 {
            page.count(
                ("rift_faults_injected_total", "Delays, errors and broken connections"),
                &[("type", &kind), ("rule_id", port), ("source", &source)],
                count,
            );
        }
    }
    for (result, name, error) in [
        (ScriptResult::Pass, "pass", None),
        (ScriptResult::Fault, "fault", None),
        (ScriptResult::Error, "error", Some("runtime")),
        (ScriptResult::Timeout, "error", Some("timeout")),
    ] {
        let times = scripts(result);
        page.times(
            ("rift_script_execution_duration_ms", "Runs of _rift.script"),
            &[("rule_id", port), ("result", &name)],
            MILLISECONDS,
            times,
        );
        if let Some(error) = error.filter(|_| times.count() > 0) {
            page.count(
                ("rift_script_errors_total", "Failed runs of _rift.script"),
                &[("rule_id", port), ("error_type", &error)],
                times.count(),
            );
        }
    }
}
