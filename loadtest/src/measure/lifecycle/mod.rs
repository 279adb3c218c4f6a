//! Starting, idling and being configured: a fresh process in each round.

mod busy;

use serde_json::json;

use super::side_by_side::Bench;
use super::{milliseconds, record_each, turns};
use crate::Result;
use crate::report::{Round, Row};
use crate::servers::process::Cores;
use crate::servers::site::Site;
use crate::servers::{Kind, Server};
use crate::traffic::Exchange;
use crate::traffic::answer::Expect;
use crate::traffic::client::{Client, admin_write};
use crate::workloads::{imposter, path_stub, serving};

pub const NAME: &str = "lifecycle";

/// A row's name, what it measures, and its unit.
type Measure = (&'static str, &'static str, &'static str);

const MEASURES: [Measure; 5] = [
    ("start", "Start to first answer", "ms"),
    ("idle-memory", "Memory when idle", "MiB"),
    ("idle-10k", "More memory for 10,000 idle connections", "MiB"),
    ("create-1k", "Create an imposter with 1,000 stubs", "ms"),
    ("add-stub", "Add one more stub", "ms"),
];

pub fn measure(bench: &Bench) -> Vec<Row> {
    eprintln!("{NAME}");
    let mut rows = in_rounds(bench, MEASURES, Kind::is_mock, one_life);
    rows.extend(in_rounds(bench, busy::OF_ANY_MOCK, Kind::is_mock, busy::of_any_mock));
    rows.extend(in_rounds(bench, busy::OF_FISSURE, |kind| kind == Kind::Fissure, busy::of_fissure));
    rows
}

fn in_rounds<const N: usize>(
    bench: &Bench,
    measures: [Measure; N],
    can_run: fn(Kind) -> bool,
    experiment: fn(&Server, &Cores) -> Result<[Round; N]>,
) -> Vec<Row> {
    let count = bench.servers.len();
    let mut rows = measures.map(|(name, about, unit)| Row::new(name, about, unit, count));
    for round in 0..bench.rounds {
        for index in turns(round, count).filter(|index| can_run(bench.servers[*index].kind)) {
            if rows[0].cells[index].failure.is_none() {
                record_each(&mut rows, index, experiment(&bench.servers[index], &bench.cores));
            }
        }
    }
    rows.into()
}

fn one_life(server: &Server, cores: &Cores) -> Result<[Round; 5]> {
    let mut site = Site::new(server.kind)?;
    let plan = serving::one_stub(&mut site)?;
    let lane = &plan.traffic.lanes[0];
    let mut running = server.spawn(site, &plan, cores)?;
    let process = &mut running.process;
    process.wait_for(|| Client::connect(lane.address)?.call(&lane.exchanges[0]))?;
    let start = milliseconds(process.started.elapsed());
    let mut admin = process.wait_for(|| Client::connect(running.admin))?;
    process.wait_until_quiet()?;
    let idle = process.resident_mib()?;

    let address = running.site.spare_address()?;
    let stub = |n: usize| path_stub(&running.site, &format!("/items/{n}"), &format!("item {n}"));
    let serves = |n: usize| {
        let exchange = Exchange::get(&format!("/items/{n}"), Expect::ok(format!("item {n}")));
        Client::connect(address)?.call(&exchange)
    };
    let fields = json!({ "stubs": (0..1_000).map(stub).collect::<Vec<_>>() });
    let create = admin.time(&admin_write("POST", "/imposters", &imposter(address, fields), 201))?;
    serves(999)?;
    let path = format!("/imposters/{}/stubs", address.port());
    let add = admin.time(&admin_write("POST", &path, &json!({ "stub": stub(1_000) }), 200))?;
    serves(1_000)?;
    drop(running);

    let connections = idle_connections(server, cores)?;
    Ok([start, idle, connections, milliseconds(create), milliseconds(add)].map(Into::into))
}

/// In a process of its own, where no freed memory is waiting to be reused.
fn idle_connections(server: &Server, cores: &Cores) -> Result<f64> {
    let mut site = Site::new(server.kind)?;
    let plan = serving::one_stub(&mut site)?;
    let lane = &plan.traffic.lanes[0];
    let process = &server.start(site, &plan, cores)?.process;
    let used_once = |_| {
        let mut client = Client::connect(lane.address)?;
        client.reset_on_close()?;
        client.call(&lane.exchanges[0])?;
        Ok(client)
    };
    used_once(0)?;
    process.wait_until_quiet()?;
    let before = process.resident_mib()?;
    let _open = (0..10_000).map(used_once).collect::<Result<Vec<_>>>()?;
    process.wait_until_quiet()?;
    Ok(process.resident_mib()? - before)
}
