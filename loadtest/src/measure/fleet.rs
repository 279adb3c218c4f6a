//! What replication costs: admin writes, failover and shared state, on a fresh fleet each round.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{CPU_PER_REQUEST, burst, loaded, milliseconds, record_each};
use crate::Result;
use crate::report::{Round, Row};
use crate::servers::Server;
use crate::servers::fleet::{self, Node};
use crate::servers::site::Site;
use crate::stats::median;
use crate::traffic::answer::Expect;
use crate::traffic::client::{Client, admin_write};
use crate::traffic::generator::Generator;
use crate::traffic::{Exchange, Lane, Traffic};
use crate::workloads::{path_stub, state};

/// Enough for a steady median.
const WRITES: usize = 31;

const MEASURES: [(&str, &str, &str); 10] = [
    ("fleet-write", "Admin write through a follower, p50", "ms"),
    ("fleet-transitions", "Fleet CPU per scenario transition, 32 connections", CPU_PER_REQUEST),
    ("fleet-cycling", "Fleet CPU per cycling response, 32 connections", CPU_PER_REQUEST),
    ("fleet-put", "PUT /imposters, 200 imposters of 20 stubs", "ms"),
    ("fleet-put-1k", "PUT /imposters, 1,000 imposters of one stub", "ms"),
    ("fleet-write-1k", "Admin write with 1,000 imposters loaded, p50", "ms"),
    ("fleet-failover", "First write after the leader is killed", "ms"),
    ("fleet-write-after", "Later writes, p50", "ms"),
    ("fleet-restart", "A killed member restarts and catches up, 4,000 stubs", "ms"),
    ("fleet-join", "A new member joins from a snapshot, 4,000 stubs", "ms"),
];

pub fn measure(server: &Server, cores: &[usize], rounds: usize, duration: Duration) -> Vec<Row> {
    let mut rows = MEASURES.map(|(name, about, unit)| Row::new(name, about, unit, 1));
    for round in 0..rounds {
        if rows[0].cells[0].failure.is_none() {
            eprintln!("round {}", round + 1);
            record_each(&mut rows, 0, one_round(server, cores, duration));
        }
    }
    rows.into()
}

/// With no `host`, so that each node binds it on its own address.
fn imposter(port: u16, mut fields: Value) -> Value {
    fields["port"] = port.into();
    fields["protocol"] = "http".into();
    fields
}

pub(super) fn create(port: u16, fields: Value) -> Exchange {
    admin_write("POST", "/imposters", &imposter(port, fields), 201)
}

fn one_round(server: &Server, cores: &[usize], duration: Duration) -> Result<[Round; 10]> {
    let mut site = Site::new(server.kind)?;
    let mut nodes = fleet::start(server, &mut site, cores, cores)?;
    let port = replace_all(&mut site, &nodes, 1, 1)?.1;
    let write = writes(&site, &nodes[1], &nodes[2], port)?;
    let transitions = transitions(&mut site, &nodes, duration)?;
    let cycling = cycling(&mut site, &nodes, duration)?;
    let put = replace_all(&mut site, &nodes, 200, 20)?.0;
    let (put_many, port) = replace_all(&mut site, &nodes, 1_000, 1)?;
    let write_among_many = writes(&site, &nodes[1], &nodes[2], port)?;
    let port = replace_all(&mut site, &nodes, 1, 1)?.1;

    if !nodes[0].leads()? {
        return Err("the fleet held an election while all its nodes were up".into());
    }
    let killed = Instant::now();
    drop(nodes.remove(0));
    let (admin, first) = (nodes[0].admin, replace_stubs(&site, port, "after the kill"));
    nodes[0].process.wait_for(|| Client::connect(admin)?.call(&first))?;
    let failover = milliseconds(killed.elapsed());
    assert_serves(&nodes[1], port, "/0", "after the kill")?;
    let later = writes(&site, &nodes[0], &nodes[1], port)?;

    let time_to_serve = |site: &mut Site, nodes: &mut Vec<Node>, number| -> Result<f64> {
        let port = replace_all(site, nodes, 200, 20)?.1;
        let node = Node::member(server, site, cores, number, nodes[0].peer)?;
        assert_serves(&node, port, "/0", &format!("{port} 0"))?;
        let time = milliseconds(node.process.started.elapsed());
        nodes.push(node);
        Ok(time)
    };
    let restart = time_to_serve(&mut site, &mut nodes, 1)?;
    let port = replace_all(&mut site, &nodes, 1, 1)?.1;
    outgrow_the_log(&site, &nodes[0], port)?;
    let join = time_to_serve(&mut site, &mut nodes, 4)?;

    let [write, put, put_many, write_among_many, failover, later, restart, join] =
        [write, put, put_many, write_among_many, failover, later, restart, join].map(Round::from);
    Ok([
        write,
        transitions,
        cycling,
        put,
        put_many,
        write_among_many,
        failover,
        later,
        restart,
        join,
    ])
}

/// Writes more than the 32 MiB at which a log is replaced by a snapshot.
fn outgrow_the_log(site: &Site, node: &Node, port: u16) -> Result<()> {
    let mut admin = Client::connect(node.admin)?;
    let write = |number: usize| replace_stubs(site, port, &number.to_string().repeat(4 << 20));
    (0..10).try_for_each(|number| admin.call(&write(number)).map(drop))
}

fn assert_serves(node: &Node, port: u16, path: &str, body: &str) -> Result<()> {
    Client::connect(node.address(port))?.call(&Exchange::get(path, Expect::ok(body))).map(drop)
}

fn replace_stubs(site: &Site, port: u16, body: &str) -> Exchange {
    let stubs = json!({ "stubs": [path_stub(site, "/0", body)] });
    admin_write("PUT", &format!("/imposters/{port}/stubs"), &stubs, 200)
}

/// The median time of a write, each of which `witness` must serve as soon as it is acknowledged.
fn writes(site: &Site, writer: &Node, witness: &Node, port: u16) -> Result<f64> {
    let mut admin = Client::connect(writer.admin)?;
    let mut times = Vec::new();
    for number in 0..WRITES {
        let body = format!("write {number}");
        times.push(milliseconds(admin.time(&replace_stubs(site, port, &body))?));
        assert_serves(witness, port, "/0", &body)?;
    }
    Ok(median(times).ok_or("no write was timed")?)
}

/// The time of `PUT /imposters` through a follower, and the port of the last imposter.
fn replace_all(
    site: &mut Site,
    nodes: &[Node],
    imposters: usize,
    stubs: usize,
) -> Result<(f64, u16)> {
    let mut all = Vec::new();
    let mut port = 0;
    for _ in 0..imposters {
        port = site.spare_address()?.port();
        let stub = |n| path_stub(site, &format!("/{n}"), &format!("{port} {n}"));
        all.push(imposter(port, json!({ "stubs": (0..stubs).map(stub).collect::<Vec<_>>() })));
    }
    let put = admin_write("PUT", "/imposters", &json!({ "imposters": all }), 200);
    let time = milliseconds(Client::connect(nodes[1].admin)?.time(&put)?);
    nodes.iter().try_for_each(|node| assert_serves(node, port, "/0", &format!("{port} 0")))?;
    Ok((time, port))
}

fn transitions(site: &mut Site, nodes: &[Node], duration: Duration) -> Result<Round> {
    let port = site.spare_address()?.port();
    Client::connect(nodes[0].admin)?.call(&create(port, state::ring(site)))?;
    let lanes = (0..32).map(|n| state::shopper(nodes[n % nodes.len()].address(port), n));
    fleet_cost(
        &Traffic { connections: 32, ordered: true, ..Traffic::new(lanes.collect()) },
        nodes,
        duration,
    )
}

fn cycling(site: &mut Site, nodes: &[Node], duration: Duration) -> Result<Round> {
    let port = site.spare_address()?.port();
    let (fields, exchanges) = state::cycle(site);
    Client::connect(nodes[0].admin)?.call(&create(port, fields))?;
    let lane = |node: &Node| Lane { address: node.address(port), exchanges: exchanges.clone() };
    let lanes = nodes.iter().map(lane).collect();
    fleet_cost(&Traffic { connections: 32, ..Traffic::new(lanes) }, nodes, duration)
}

fn fleet_cost(traffic: &Traffic, nodes: &[Node], duration: Duration) -> Result<Round> {
    let mut generator = Generator::connect(traffic, &[])?;
    generator.run(duration / 4, None)?;
    let processes: Vec<_> = nodes.iter().map(|node| &node.process).collect();
    burst(&mut generator, &processes, duration, None).map(loaded)
}
