//! The admin API of a server that is, or has just been, under full load.

use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use serde_json::json;

use super::Measure;
use crate::Result;
use crate::measure::milliseconds;
use crate::report::Round;
use crate::servers::Server;
use crate::servers::process::Cores;
use crate::servers::site::Site;
use crate::stats::median;
use crate::traffic::answer::Expect;
use crate::traffic::client::{Client, admin_write};
use crate::traffic::generator::Generator;
use crate::traffic::{Exchange, Traffic};
use crate::workloads::{path_stub, serving};

/// Enough for a steady median.
const CALLS: usize = 15;
/// What every server's journal holds by default.
const RECORDED: u64 = 10_000;
/// More than Fissure's default journal holds.
const FILLING: u64 = 2_000_000;
const LOAD_SLICE: Duration = Duration::from_millis(50);

pub const OF_ANY_MOCK: [Measure; 2] = [
    ("read-journal", "Read 10,000 recorded requests", "ms"),
    ("write-busy", "Add a stub under full load, p50", "ms"),
];

pub fn of_any_mock(server: &Server, cores: &Cores) -> Result<[Round; 2]> {
    let mut site = Site::new(server.kind)?;
    let plan = serving::recording(&mut site)?;
    let (running, lane) = (server.start(site, &plan, cores)?, &plan.traffic.lanes[0]);
    let mut client = Client::connect(lane.address)?;
    (0..RECORDED).try_for_each(|_| client.call(&lane.exchanges[0]).map(drop))?;
    let read = read_journal(running.admin, lane.address.port(), RECORDED)?;
    drop(running);

    let mut site = Site::new(server.kind)?;
    let plan = serving::one_stub(&mut site)?;
    let stub = json!({ "stub": path_stub(&site, "/added", "added") });
    let path = format!("/imposters/{}/stubs", plan.traffic.lanes[0].address.port());
    let running = server.start(site, &plan, cores)?;
    let write = under_load(&plan.traffic, running.admin, &admin_write("POST", &path, &stub, 200))?;
    Ok([read, write].map(Into::into))
}

pub const OF_FISSURE: [Measure; 2] = [
    ("stats-busy", "Read statistics under full load, p50", "ms"),
    ("read-full-journal", "Read a full journal, 128 MiB as stored", "ms"),
];

pub fn of_fissure(server: &Server, cores: &Cores) -> Result<[Round; 2]> {
    let mut site = Site::new(server.kind)?;
    let mut plan = serving::recording(&mut site)?;
    let (running, port) = (server.start(site, &plan, cores)?, plan.traffic.lanes[0].address.port());
    let stats = Exchange::get(&format!("/imposters/{port}/stats"), Expect::status(200));
    let stats = under_load(&plan.traffic, running.admin, &stats)?;
    plan.traffic.pipeline = 16;
    let (mut generator, mut sent) = (Generator::connect(&plan.traffic, &[])?, 0);
    while sent < FILLING {
        sent += generator.run(LOAD_SLICE, None)?.requests;
    }
    Ok([stats, read_journal(running.admin, port, RECORDED)?].map(Into::into))
}

/// The time to the last byte of the imposter's view. It is too large to keep, so only its size is
/// checked.
fn read_journal(admin: SocketAddr, port: u16, at_least: u64) -> Result<f64> {
    let headers = [("Connection", "close")];
    let get =
        Exchange::http("GET", &format!("/imposters/{port}"), &headers, "", Expect::status(200));
    let mut stream = Client::connect(admin)?.stream;
    let started = Instant::now();
    stream.write_all(&get.request)?;
    let mut status = [0; 12];
    stream.read_exact(&mut status)?;
    let bytes = io::copy(&mut io::BufReader::with_capacity(1 << 20, stream), &mut io::sink())?;
    let time = milliseconds(started.elapsed());
    if !status.ends_with(b"200") || bytes < at_least * serving::PATH.len() as u64 {
        return Err(
            format!("the journal came as {} and {bytes} bytes", status.escape_ascii()).into()
        );
    }
    Ok(time)
}

/// The median time of `call` while `traffic` runs in a closed loop.
fn under_load(traffic: &Traffic, admin: SocketAddr, call: &Exchange) -> Result<f64> {
    let (mut generator, mut admin) = (Generator::connect(traffic, &[])?, Client::connect(admin)?);
    generator.run(LOAD_SLICE, None)?;
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let load = scope.spawn(|| {
            while !done.load(Relaxed) {
                generator.run(LOAD_SLICE, None).map_err(|error| error.to_string())?;
            }
            Ok::<_, String>(())
        });
        // Spaced out, so that each call finds the server busy again.
        let spaced = |_| {
            std::thread::sleep(LOAD_SLICE / 10);
            admin.time(call).map(milliseconds)
        };
        let times = (0..CALLS).map(spaced).collect::<Result<Vec<_>>>();
        done.store(true, Relaxed);
        load.join().map_err(|_| "the generator panicked")??;
        Ok(median(times?).ok_or("no call was timed")?)
    })
}
