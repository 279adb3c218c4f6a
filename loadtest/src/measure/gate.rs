//! Whether being in a fleet slows stateless requests.

use std::time::Duration;

use super::{CPU_PER_REQUEST, burst, turns};
use crate::Result;
use crate::report::{Round, Row};
use crate::servers::Server;
use crate::servers::fleet::{self, Node};
use crate::servers::process::Cores;
use crate::servers::site::Site;
use crate::traffic::client::Client;
use crate::traffic::generator::Generator;
use crate::traffic::{Lane, Traffic};
use crate::workloads::serving;

/// Short, so that both nodes meet the same moods of the machine; yet thousands of requests.
const SLICE: Duration = Duration::from_millis(50);

/// A row of two cells: the fleet's leader, then a lone node.
pub fn measure(
    server: &Server,
    cores: &Cores,
    rounds: usize,
    duration: Duration,
    planted_percent: f64,
) -> Result<Row> {
    let mut row = Row::new("fleet-member", "One static stub", CPU_PER_REQUEST, 2);
    for round in 0..rounds {
        let [member, lone] = one_round(server, cores, round, duration)?;
        // Added to real measurements, it shows whether their noise would hide a true slowdown.
        let member = member * (1.0 + planted_percent / 100.0);
        eprintln!("round {}: member {member:.3} µs, lone {lone:.3} µs", round + 1);
        row.cells[0].record(Ok(Round::from(member)));
        row.cells[1].record(Ok(Round::from(lone)));
    }
    Ok(row)
}

/// Starts fresh processes, because two starts of one binary differ a little for their whole life,
/// and an interval from a single pair would not show it.
fn one_round(server: &Server, cores: &Cores, round: usize, duration: Duration) -> Result<[f64; 2]> {
    let mut site = Site::new(server.kind)?;
    let members = fleet::start(server, &mut site, &cores.server, &[cores.generator])?;
    let lone = Node::lone(server, &mut site, &cores.server)?;
    let nodes = [&members[0], &lone];
    let mut traffic = |node: &Node| -> Result<Traffic> {
        let port = site.spare_address()?.port();
        let create = super::fleet::create(port, serving::fields(&site));
        Client::connect(node.admin)?.call(&create)?;
        let exchanges = serving::requests("", &[]);
        Ok(Traffic::new(vec![Lane { address: node.address(port), exchanges }]))
    };
    let traffic = [traffic(nodes[0])?, traffic(nodes[1])?];
    let mut generators =
        [Generator::connect(&traffic[0], &[])?, Generator::connect(&traffic[1], &[])?];
    for generator in &mut generators {
        generator.run(SLICE, None)?;
    }
    let mut spent = [(0.0, 0.0); 2];
    for slice in 0..duration.div_duration_f64(SLICE).ceil() as usize {
        for index in turns(round + slice, 2) {
            let (cost, load) =
                burst(&mut generators[index], &[&nodes[index].process], SLICE, None)?;
            spent[index].0 += cost * load.requests as f64;
            spent[index].1 += load.requests as f64;
        }
    }
    if !members[0].leads()? {
        return Err("the fleet held an election under load".into());
    }
    Ok(spent.map(|(cpu, requests)| cpu / requests))
}
