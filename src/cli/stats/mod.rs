//! `stats`: a running server's statistics as tables or JSON, and as a verdict for CI.

mod condition;

use std::io::IsTerminal;
use std::time::Duration;

use comfy_table::{CellAlignment, Table, presets};
use serde_json::Value;

use self::condition::Condition;
use super::args::values;
use super::client::AdminClient;
use super::files::{self, cell};
use crate::model::Problem;

#[derive(Clone, Debug, clap::Args)]
pub struct StatsOptions {
    /// An imposter's port, for its hits by stub [default: every imposter]
    #[arg(value_name = "IMPOSTER")]
    imposter: Option<u16>,
    /// Print the admin API's document, on one line, instead of tables
    #[arg(long)]
    json: bool,
    /// Print again at this interval, until interrupted or a --fail-if holds
    #[arg(long, value_name = "SECONDS", num_args = 0..=1, require_equals = true, default_missing_value = "1", value_parser = values::seconds)]
    watch: Option<Duration>,
    /// Start counting afresh after printing
    #[arg(long)]
    reset: bool,
    /// Exit 1 if one holds: saturated, late, missed, or such as 'busy>80', 'overhead.p99>2', 'requests<1000'
    #[arg(long, value_name = "CONDITIONS", value_delimiter = ',', value_parser = Condition::parse)]
    fail_if: Vec<Condition>,
}

pub(super) fn show(admin: &AdminClient, options: &StatsOptions) -> Result<(), Problem> {
    let path = options.imposter.map_or("/stats".into(), |port| format!("/imposters/{port}/stats"));
    let redraws = options.watch.is_some() && !options.json && std::io::stdout().is_terminal();
    loop {
        let stats = admin.send(if options.reset { "DELETE" } else { "GET" }, &path, None)?;
        let text = if options.json { stats.to_string() } else { render(&stats) };
        files::print(format_args!("{}{text}", if redraws { "\x1b[H\x1b[2J" } else { "" }))?;

        let mut breaches: Vec<String> =
            options.fail_if.iter().filter_map(|condition| condition.breach(&stats)).collect();
        if !options.fail_if.is_empty() && stats["partial"] == true {
            breaches.push("a member did not answer, or has crashed since the last reset, so the conditions cannot be checked".into());
        }
        if !breaches.is_empty() {
            return Err(Problem::bad_data(breaches.join("; ")));
        }
        let Some(interval) = options.watch else { return Ok(()) };
        std::thread::sleep(interval);
    }
}

/// A table with a row for each element, and a column for each heading and JSON pointer.
fn table<'a>(
    rows: impl IntoIterator<Item = &'a Value>,
    columns: &[(&str, &str)],
) -> Option<String> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(columns.iter().map(|(heading, _)| heading));
    let mut first = None;
    for row in rows {
        first.get_or_insert(row);
        table.add_row(
            columns.iter().map(|(_, pointer)| cell(row.pointer(pointer).unwrap_or(&Value::Null))),
        );
    }
    let first = first?;
    for (column, (_, pointer)) in table.column_iter_mut().zip(columns) {
        if first.pointer(pointer).is_some_and(Value::is_number) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    Some(table.trim_fmt())
}

fn render(stats: &Value) -> String {
    let list = |key: &str| stats[key].as_array().into_iter().flatten();
    let count = |key: &str| format!("{} {key}", stats[key]);
    let counts: Vec<_> = ["misses", "errors", "refused", "unrouted"]
        .into_iter()
        .filter(|key| !stats[key].is_null())
        .map(count)
        .collect();
    let mut summary =
        format!("{} in {} s: {}", count("requests"), stats["seconds"], counts.join(", "));
    if stats["partial"] == true {
        summary.push_str(
            "\nA member did not answer, or has crashed since the last reset; its part is missing.",
        );
    }
    let statuses: Vec<Value> = stats["statuses"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(status, count)| serde_json::json!([status, count]))
        .collect();
    let timings = [("asked", "askedMs"), ("overhead", "overheadMs"), ("delivered", "deliveredMs")]
        .map(|(name, key)| serde_json::json!([name, stats[key]]));
    let sections = [
        Some(summary),
        table(
            list("imposters"),
            &[
                ("PORT", "/port"),
                ("NAME", "/name"),
                ("REQUESTS", "/requests"),
                ("MISSES", "/misses"),
                ("ERRORS", "/errors"),
                ("ASKED P99 MS", "/askedMs/p99"),
                ("OVERHEAD P99 MS", "/overheadMs/p99"),
            ],
        ),
        table(list("stubs"), &[("STUB", "/index"), ("ID", "/id"), ("HITS", "/hits")]),
        table(&statuses, &[("STATUS", "/0"), ("ANSWERS", "/1")]),
        table(list("unmatchedPaths"), &[("UNMATCHED PATH", "/path"), ("REQUESTS", "/count")]),
        table(
            &timings,
            &[
                ("MS", "/0"),
                ("P50", "/1/p50"),
                ("P90", "/1/p90"),
                ("P99", "/1/p99"),
                ("P99.9", "/1/p99.9"),
                ("MAX", "/1/max"),
            ],
        ),
        table(
            list("shards"),
            &[
                ("NODE", "/node"),
                ("SHARD", "/shard"),
                ("BUSY % NOW", "/busyPercent/now"),
                ("MEAN", "/busyPercent/mean"),
                ("PEAK", "/busyPercent/peak"),
            ],
        ),
    ];
    sections.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}
