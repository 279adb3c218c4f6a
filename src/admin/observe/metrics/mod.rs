//! `/metrics`: this node's figures under Mountebank's, Rift's and RiftCluster's names, and our own.

mod fleet;
mod serving;

use std::time::SystemTime;

use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;
use rustix::time::{ClockId, clock_gettime};

use self::serving::ShardFigures;
use super::exposition::Page;
use crate::admin::system::resident_bytes;
use crate::admin::{AdminRequest, AdminState, Answer, off_thread};
use crate::model::Problem;

/// Show this node's Prometheus metrics
#[utoipa::path(get, path = "/metrics",
    responses((status = 200, description = "The text format", content_type = "text/plain", body = String)))]
pub(super) async fn show(request: AdminRequest) -> Answer {
    page(&request.admin).await
}

pub(super) async fn page(admin: &AdminState) -> Result<Response, Problem> {
    let depths = admin.shards.mailbox_depths();
    let shards = admin.shards.inspect(ShardFigures::take).await;
    let admin = admin.clone();
    off_thread(move || {
        let mut page = Page::default();
        serving::add(&mut page, &admin.control.view().config, &shards);
        if let Some(first) = shards.first() {
            fleet::add(&mut page, &admin, &first.services);
        }
        add_process(&mut page, &admin);
        for (shard, depth) in depths.into_iter().enumerate() {
            page.level(MAILBOX_DEPTH, &[("mailbox", &format_args!("shard-{shard}"))], depth as f64);
        }
        for (mailbox, depth) in admin.control.mailbox_depths() {
            page.level(MAILBOX_DEPTH, &[("mailbox", &mailbox)], depth as f64);
        }
        Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], page.into_text())
            .into_response())
    })
    .await
}

const MAILBOX_DEPTH: (&str, &str) = ("fissure_mailbox_depth", "Messages waiting for an actor");

fn add_process(page: &mut Page, admin: &AdminState) {
    let cpu = clock_gettime(ClockId::ProcessCPUTime);
    page.seconds(
        ("mb_process_cpu_seconds_total", "User and system time"),
        &[],
        cpu.tv_sec as f64 + cpu.tv_nsec as f64 / 1e9,
    );
    let started =
        (SystemTime::now() - admin.started.elapsed()).duration_since(SystemTime::UNIX_EPOCH);
    let open = std::fs::read_dir("/proc/self/fd").map(Iterator::count);
    let allowed = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    for (metric, level) in [
        (
            ("mb_process_start_time_seconds", "When the node started"),
            started.ok().map(|since| since.as_secs() as f64),
        ),
        (
            ("mb_process_resident_memory_bytes", "Resident memory"),
            resident_bytes().map(|bytes| bytes as f64),
        ),
        (("mb_process_open_fds", "Open file descriptors"), open.ok().map(|count| count as f64)),
        (
            ("mb_process_max_fds", "The limit on file descriptors"),
            allowed.map(|count| count as f64),
        ),
    ] {
        level.into_iter().for_each(|level| page.level(metric, &[], level));
    }
}
