//! Full load on a recording imposter whose config keeps changing, watched for failures and growth.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::Result;
use crate::servers::Server;
use crate::servers::fleet::{self, Node};
use crate::servers::process::allowed_cores;
use crate::servers::site::Site;
use crate::traffic::answer::Expect;
use crate::traffic::client::{Client, admin_write};
use crate::traffic::generator::Generator;
use crate::traffic::{Exchange, Lane, Traffic};
use crate::workloads::{path_stub, serving};

const CHANGE_PERIOD: Duration = Duration::from_millis(100);
/// A slower disk or a busy machine may cost some changes, but the run must not become another test.
const LEAST_SHARE_OF_CHANGES: f64 = 0.9;
/// The run is cut into this many bursts, with a reading after each.
const READINGS: usize = 120;
/// For each node. The Raft log and a fleet's memory of write outcomes fill over thousands of writes.
/// A leak of one byte a request, or of 2 KiB a write, passes this in the full run.
const ALLOWED_GROWTH_MIB: f64 = 8.0;

#[derive(Clone, Copy)]
struct Reading {
    memory_mib: f64,
    descriptors: usize,
}

/// Returns what went wrong.
pub fn run(server: &Server, duration: Duration, is_fleet: bool) -> Result<Vec<String>> {
    let (mut site, cores) = (Site::new(server.kind)?, allowed_cores()?);
    let nodes = match is_fleet {
        true => fleet::start(server, &mut site, &cores, &cores)?,
        false => vec![Node::lone(server, &mut site, &cores)?],
    };
    let (port, spare_port) = (site.spare_address()?.port(), site.spare_address()?.port());
    let imposter = recording(port, serving::fields(&site));
    Client::connect(nodes[0].admin)?.call(&admin_write("POST", "/imposters", &imposter, 201))?;
    let lane =
        |node: &Node| Lane { address: node.address(port), exchanges: serving::requests("", &[]) };
    let traffic = Traffic::new(nodes.iter().map(lane).collect());
    let admins: Vec<_> = nodes.iter().map(|node| node.admin).collect();
    let (changes, is_over) = (AtomicU64::new(0), AtomicBool::new(false));
    let changer = Changer { site: &site, admins: &admins, port, spare_port, changes: &changes };

    let began = Instant::now();
    let (loaded, changed) = thread::scope(|scope| {
        let changing = scope.spawn(|| changer.run(&is_over).map_err(|error| error.to_string()));
        let loaded = load(&nodes, &traffic, duration, &changes, || changing.is_finished());
        is_over.store(true, Relaxed);
        (loaded, changing.join().expect("changing the config does not panic"))
    });
    let (requests, readings) = match (loaded, changed) {
        (Err(error), _) => return Ok(vec![format!("a request failed: {error}")]),
        (_, Err(error)) => return Ok(vec![format!("a config change failed: {error}")]),
        (Ok(loaded), Ok(())) => loaded,
    };
    let (elapsed, changes) = (began.elapsed(), changes.into_inner());
    println!(
        "\n{requests} requests and {changes} config changes in {:.0} s",
        elapsed.as_secs_f64()
    );
    let mut faults = growth(&readings, nodes.len());
    if (changes as f64) < LEAST_SHARE_OF_CHANGES * elapsed.div_duration_f64(CHANGE_PERIOD) {
        faults.push("the config changes fell behind".into());
    }
    let counted = count(admins[0], port)?;
    if counted != requests {
        faults.push(format!("numberOfRequests is {counted}"));
    }
    Ok(faults)
}

fn recording(port: u16, mut fields: Value) -> Value {
    (fields["protocol"], fields["port"]) = ("http".into(), port.into());
    fields["recordRequests"] = true.into();
    fields
}

fn count(admin: SocketAddr, port: u16) -> Result<u64> {
    let list = Client::connect(admin)?.call(&Exchange::get("/imposters", Expect::status(200)))?;
    let list: Value = serde_json::from_slice(&list)?;
    let found = list["imposters"].as_array().into_iter().flatten().find(|it| it["port"] == port);
    Ok(found.and_then(|it| it["numberOfRequests"].as_u64()).ok_or("the imposter is not listed")?)
}

/// The number of requests, and the readings of all nodes together.
fn load(
    nodes: &[Node],
    traffic: &Traffic,
    duration: Duration,
    changes: &AtomicU64,
    is_called_off: impl Fn() -> bool,
) -> Result<(u64, Vec<Reading>)> {
    let mut generator = Generator::connect(traffic, &[])?;
    let (began, mut requests, mut readings) = (Instant::now(), 0, Vec::new());
    println!("Seconds  Requests/s  p99 ms  Changes  Memory MiB  Descriptors");
    while readings.len() < READINGS && !is_called_off() {
        let burst = generator.run(duration / READINGS as u32, None)?;
        requests += burst.requests;
        let processes = || nodes.iter().map(|node| &node.process);
        let memory_mib = processes().map(|it| it.resident_mib()).sum::<Result<f64>>()?;
        let descriptors = processes().map(|it| it.descriptors()).sum::<Result<usize>>()?;
        readings.push(Reading { memory_mib, descriptors });
        if readings.len().is_multiple_of(READINGS / 12) {
            println!(
                "{:7.0}  {:10.0}  {:6.2}  {:7}  {memory_mib:10.1}  {descriptors:11}",
                began.elapsed().as_secs_f64(),
                burst.requests as f64 / burst.elapsed.as_secs_f64(),
                burst.latency_ns.value_at_quantile(0.99) as f64 / 1e6,
                changes.load(Relaxed),
            );
        }
    }
    Ok((requests, readings))
}

/// Compares the second quarter of the readings with the last. The least of each is taken, since a
/// leak raises the floor and work in progress only adds to it.
fn growth(readings: &[Reading], nodes: usize) -> Vec<String> {
    let quarter = readings.len() / 4;
    let [early, late] = [1, 3].map(|nth| {
        let part = readings[nth * quarter..][..quarter].iter().copied();
        let least = part.reduce(|least, next| Reading {
            memory_mib: least.memory_mib.min(next.memory_mib),
            descriptors: least.descriptors.min(next.descriptors),
        });
        least.expect("a quarter has readings")
    });
    let memory = format!("from {:.1} to {:.1} MiB", early.memory_mib, late.memory_mib);
    let descriptors = format!("from {} to {}", early.descriptors, late.descriptors);
    println!("After warm-up, memory went {memory} and descriptors {descriptors}");
    let has_grown = late.memory_mib - early.memory_mib > ALLOWED_GROWTH_MIB * nodes as f64;
    let faults = [
        has_grown.then(|| format!("memory grew {memory}")),
        (late.descriptors > early.descriptors).then(|| format!("descriptors grew {descriptors}")),
    ];
    faults.into_iter().flatten().collect()
}

/// Edits the stubs of the imposter under load, and makes and deletes another.
struct Changer<'a> {
    site: &'a Site,
    admins: &'a [SocketAddr],
    port: u16,
    spare_port: u16,
    changes: &'a AtomicU64,
}

impl Changer<'_> {
    fn run(&self, is_over: &AtomicBool) -> Result<()> {
        let (began, mut turn) = (Instant::now(), 0);
        while !is_over.load(Relaxed) {
            self.change(turn)?;
            turn = self.changes.fetch_add(1, Relaxed) as usize + 1;
            thread::sleep((CHANGE_PERIOD * turn as u32).saturating_sub(began.elapsed()));
        }
        Ok(())
    }

    /// What one node acknowledges must at once be served by the next.
    fn change(&self, turn: usize) -> Result<()> {
        let [writer, reader] = [turn, turn + 1].map(|nth| self.admins[nth % self.admins.len()]);
        let (path, body) = (format!("/changing/{turn}"), format!("change {turn}"));
        let stub = path_stub(self.site, &path, &body);
        // The usual reply to an edit holds the whole journal.
        let [stubs, first] = ["stubs", "stubs/0"]
            .map(|part| format!("/imposters/{}/{part}?replayable=true", self.port));
        let delete = |path: &str| Exchange::http("DELETE", path, &[], "", Expect::status(200));
        // The imposter under load is not read from here, so that its count is the generator's.
        let (write, is_read) = match turn % 5 {
            0 => (admin_write("POST", &stubs, &json!({ "stub": stub, "index": 0 }), 200), false),
            1 => (admin_write("PUT", &first, &stub, 200), false),
            2 => (delete(&first), false),
            3 => {
                let imposter = recording(self.spare_port, json!({ "stubs": [stub] }));
                (admin_write("POST", "/imposters", &imposter, 201), true)
            }
            _ => (delete(&format!("/imposters/{}", self.spare_port)), false),
        };
        Client::connect(writer)?.call(&write)?;
        if is_read {
            let mut client = Client::connect((reader.ip(), self.spare_port).into())?;
            client.call(&Exchange::get(&path, Expect::ok(body)))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn faults(reading: impl Fn(usize) -> (usize, usize)) -> Vec<String> {
        let read = |(mib, descriptors)| Reading { memory_mib: mib as f64, descriptors };
        growth(&(0..READINGS).map(reading).map(read).collect::<Vec<_>>(), 1)
    }

    #[test]
    fn a_leak_fails_and_warm_up_and_passing_peaks_do_not() {
        assert_eq!(faults(|nth| (5 * nth.min(30) + 40 * (nth % 2), 80 + nth % 3)), [""; 0]);
        assert_eq!(faults(|nth| (150 + nth / 5, 80)), ["memory grew from 156.0 to 168.0 MiB"]);
        assert_eq!(faults(|nth| (150, 80 + nth / 50)), ["descriptors grew from 80 to 81"]);
    }
}
