//! What each command does. A command that measures returns whether its checks held.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::cli::{Fleet, Gate, Output, Run, Soak};
use crate::measure::side_by_side::{Bench, Rate};
use crate::measure::{self, lifecycle};
use crate::report::{Report, baseline, chart, table};
use crate::servers::process::{Cores, allowed_cores};
use crate::servers::{Kind, Server};
use crate::stats::{Ratio, Side};
use crate::workloads::{self, Workload, own::Own};

/// Selects the workloads that make up the geometric mean.
const HEADLINE: &str = "headline";
/// A fleet member must serve at least 98% of a lone node's requests per CPU second.
const GATE_LIMIT: f64 = 1.0 / 0.98;

#[derive(Clone, Copy)]
pub enum Verdict {
    Passed = 0,
    Failed = 1,
    Undecided = 3,
}

pub fn run(options: &Run) -> Result<Verdict> {
    let servers = servers(options)?;
    let reference = match &options.reference {
        None => 1.min(servers.len() - 1),
        Some(name) => servers.iter().position(|server| server.name == *name).ok_or_else(|| {
            let names: Vec<_> = servers.iter().map(|server| &server.name).collect();
            format!("--reference must be one of {names:?}")
        })?,
    };
    let entrants = servers.iter().map(|server| Ok((server.name.clone(), server.version()?)));
    let entrants = entrants.collect::<Result<Vec<_>>>()?;
    let files = options.config.as_ref().zip(options.requests.as_ref());
    let own = files.map(|(config, requests)| Own::read(config, requests)).transpose()?;
    let (chosen, with_lifecycle) = choose(&options.workloads)?;
    let baseline = read_baseline(&options.output)?;
    let bench = Bench {
        servers,
        reference,
        cores: Cores::claim(options.shards.get())?,
        rounds: options.rounds.get(),
        duration: options.seconds,
        warmup: options.warmup,
        rate: options.rate,
        connections: options.connections.map(Into::into),
    };
    let rows = if let Some(own) = &own {
        vec![bench.own(own)]
    } else {
        // First, because forking takes longer once large configs have grown this process.
        let lives = if with_lifecycle { lifecycle::measure(&bench) } else { Vec::new() };
        chosen.iter().map(|workload| bench.workload(workload)).chain(lives).collect()
    };
    finish(&Report::new(entrants, reference, conditions(&bench), rows), baseline, &options.output)
}

fn conditions(bench: &Bench) -> String {
    let pace = match bench.rate {
        None => "closed loop".to_owned(),
        Some(Rate::PerSecond(rate)) => format!("{rate} requests/s"),
        Some(Rate::Percent(percent)) => format!("{percent}% of the reference's maximum rate"),
    };
    let connections = bench.connections.map(|count| format!(", {count} connections"));
    format!(
        "{} server core(s), {pace}{}",
        bench.cores.server.len(),
        connections.unwrap_or_default()
    )
}

fn server(name: String, kind: Kind, program: &Path) -> Result<Server> {
    // Servers run in a scratch folder. A name with no slash is left for PATH.
    let is_name = program.components().count() == 1;
    let program: PathBuf = if is_name { program.into() } else { std::path::absolute(program)? };
    Ok(Server { name, kind, program })
}

fn servers(options: &Run) -> Result<Vec<Server>> {
    let mut servers = Vec::new();
    for (name, kind, programs) in [
        ("fissure", Kind::Fissure, &options.fissure),
        ("rift", Kind::Rift, &options.rift),
        ("mountebank", Kind::Mountebank, &options.mountebank),
        ("nginx", Kind::Nginx, &options.nginx),
    ] {
        for (index, program) in programs.iter().enumerate() {
            let name = if index == 0 { name.into() } else { format!("{name}-{}", index + 1) };
            servers.push(server(name, kind, program)?);
        }
    }
    if options.bare {
        servers.push(Server::bare()?);
    }
    if servers.is_empty() {
        return Err("name a server: --fissure, --rift, --mountebank, --nginx or --bare".into());
    }
    Ok(servers)
}

/// The named workloads, and whether the lifecycle measures are among them.
fn choose(names: &[String]) -> Result<(Vec<&'static Workload>, bool)> {
    let known = |name: &str| {
        [HEADLINE, lifecycle::NAME].contains(&name) || workloads::ALL.iter().any(|w| w.name == name)
    };
    if let Some(name) = names.iter().find(|name| !known(name)) {
        return Err(format!("there is no workload `{name}`; see `loadtest list`").into());
    }
    let named = |wanted: &str| names.is_empty() || names.iter().any(|name| name == wanted);
    let chosen =
        |workload: &&Workload| named(workload.name) || workload.kind.is_some() && named(HEADLINE);
    Ok((workloads::ALL.iter().filter(chosen).collect(), named(lifecycle::NAME)))
}

pub fn list() {
    let line = |texts: [&str; 3]| texts.map(String::from).to_vec();
    let mut lines = vec![line(["Name", "Work", "Kind in the geometric mean"])];
    for workload in workloads::ALL {
        lines.push(line([workload.name, workload.about, workload.kind.unwrap_or_default()]));
    }
    lines.push(line([
        lifecycle::NAME,
        "Start, idle memory, writes, reading journals and statistics",
        "",
    ]));
    lines.push(line([HEADLINE, "Every workload that has a kind", ""]));
    print!("{}", table::markdown(&lines));
}

pub fn gate(options: &Gate) -> Result<Verdict> {
    let server = server("fissure".into(), Kind::Fissure, &options.fissure)?;
    let version = server.version()?;
    let baseline = read_baseline(&options.output)?;
    let planted = options.plant_slowdown.unwrap_or(0.0);
    let rounds = options.rounds.get();
    let row = measure::gate::measure(&server, &Cores::claim(1)?, rounds, options.seconds, planted)?;
    let entrants = ["member", "lone"].map(|name| (name.to_owned(), version.clone()));
    let note = options.plant_slowdown.map(|percent| format!(", a planted {percent}% slowdown"));
    let conditions = format!("1 server core, closed loop{}", note.unwrap_or_default());
    let report = Report::new(entrants.into(), 1, conditions, vec![row]);
    let verdict = finish(&report, baseline, &options.output)?;
    let costs: Vec<_> = report.rows[0].cells[0].ratios.iter().map(|ratio| ratio.recip()).collect();
    let cost = Ratio::paired(&costs);
    let (words, verdict) = match cost.against(GATE_LIMIT) {
        Side::Within => ("PASSED: within 2%", verdict),
        Side::Beyond => ("FAILED: more than 2% slower", Verdict::Failed),
        Side::Unclear => ("UNDECIDED: use more rounds or a quieter machine", Verdict::Undecided),
    };
    let percent = |ratio: f64| format!("{:+.2}%", (ratio - 1.0) * 100.0);
    let interval =
        cost.interval.map(|(low, high)| format!(" ({} to {})", percent(low), percent(high)));
    let (value, interval) = (percent(cost.value), interval.unwrap_or_default());
    println!("\nCPU per request of a member against a lone node: {value}{interval}. {words}");
    Ok(verdict)
}

pub fn fleet(options: &Fleet) -> Result<Verdict> {
    let server = server("fissure".into(), Kind::Fissure, &options.fissure)?;
    let entrants = vec![(server.name.clone(), server.version()?)];
    let baseline = read_baseline(&options.output)?;
    let rows =
        measure::fleet::measure(&server, &allowed_cores()?, options.rounds.get(), options.seconds);
    finish(
        &Report::new(entrants, 0, "three nodes of one shard".into(), rows),
        baseline,
        &options.output,
    )
}

pub fn soak(options: &Soak) -> Result<Verdict> {
    let server = server("fissure".into(), Kind::Fissure, &options.fissure)?;
    let faults = measure::soak::run(&server, options.seconds, options.fleet)?;
    if faults.is_empty() {
        println!("PASSED: every answer was right, and memory and descriptors were flat");
        return Ok(Verdict::Passed);
    }
    println!("FAILED: {}", faults.join("; "));
    Ok(Verdict::Failed)
}

/// Read before measuring: a wrong path should not cost a run, and --json may name the same file.
fn read_baseline(output: &Output) -> Result<Option<Report>> {
    output.baseline.as_deref().map(Report::read).transpose()
}

fn finish(report: &Report, baseline: Option<Report>, output: &Output) -> Result<Verdict> {
    print!("{}", table::detailed(report));
    if let Some(path) = &output.json {
        write(path, &serde_json::to_string_pretty(report)?)?;
    }
    let verdict = match baseline {
        Some(baseline) => compare(report, &baseline, output.tolerance.percent)?,
        None => Verdict::Passed,
    };
    Ok(if report.subject_failed() { Verdict::Failed } else { verdict })
}

pub fn compare(now: &Report, before: &Report, tolerance_percent: f64) -> Result<Verdict> {
    let comparison = baseline::compare(now, before, tolerance_percent)?;
    print!("\n{}", comparison.table);
    Ok(if comparison.regressed { Verdict::Failed } else { Verdict::Passed })
}

pub fn publish(report: &Report, svg: Option<&Path>) -> Result<()> {
    print!("{}", table::summary(report));
    svg.map_or(Ok(()), |path| write(path, &chart::svg(report)?))
}

fn write(path: &Path, text: &str) -> Result<()> {
    Ok(fs::write(path, text)
        .map_err(|error| format!("cannot write {}: {error}", path.display()))?)
}
