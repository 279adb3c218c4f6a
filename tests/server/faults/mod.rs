//! Clients work on a fleet of real processes while a nemesis breaks it, and their history is then
//! checked against the guarantees. `docs/reliability.md` describes the long run.

mod check;
mod clients;
mod history;
mod mocks;
mod nemesis;
mod stage;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use serde_json::Value;

use self::history::{Ending, History};
use self::nemesis::Nemesis;
use self::stage::Stage;
use crate::fleet::harness::{Fleet, Node};
use crate::support::{PATIENCE, Request, eventually};

/// Violations shown in a failure. One cause tends to have many, and the history file has them all.
const SHOWN: usize = 5;

fn setting(name: &str) -> Option<u64> {
    let text = env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not {text:?}")))
}

#[test]
fn a_fleet_under_faults_keeps_its_guarantees() {
    let seed = setting("FAULT_SEED").unwrap_or_else(|| rand::random::<u32>().into());
    let length = Duration::from_secs(setting("FAULT_SECONDS").unwrap_or(6));
    for nodes in setting("FAULT_NODES").map_or(vec![3, 5], |nodes| vec![nodes as usize]) {
        assert!((3..=8).contains(&nodes), "FAULT_NODES must be from 3 to 8");
        run(seed, nodes, length);
    }
}

fn run(seed: u64, nodes: usize, length: Duration) {
    let name = format!("FAULT_SEED={seed} FAULT_NODES={nodes} FAULT_SECONDS={}", length.as_secs());
    println!("{name}");
    let mut fleet = Fleet::partitionable(nodes, &["--cluster-leave-timeout=3"]);
    let stage = Stage::set(&fleet, length);
    // A fleet that does not recover shows as a wait that gives up, and needs its history too.
    let recovered = catch_unwind(AssertUnwindSafe(|| {
        thread::scope(|scope| {
            let _curtain = clients::start(scope, &stage, seed);
            eventually("every kind of call succeeds", || {
                stage.history().is_under_way().then_some(())
            });
            Nemesis::new(&mut fleet, &stage, seed).act_for(length);
        });
        conclude(&fleet, &stage);
    }));
    let history = stage.history();
    let violations = match recovered {
        Ok(()) => check::all(&history),
        Err(_) => [
            &["the fleet did not recover; the panic above says how".to_owned()],
            &history.surprises[..],
        ]
        .concat(),
    };
    println!("{}", history.summary());
    if !violations.is_empty() {
        fail(&name, &history, &violations, &format!("faults-{seed}-{nodes}.txt"));
    }
}

/// Reads what the healed fleet ended with.
fn conclude(fleet: &Fleet, stage: &Stage) {
    clients::visit_every_flow(stage, fleet);
    eventually("the nodes share one cursor again", || {
        clients::laps_in_order(stage, fleet).then_some(())
    });
    nemesis::wait_until_nothing_is_parked(fleet);
    // Its barrier leaves every node serving all that came before.
    fleet.imposter(serde_json::json!({}));

    let op_ids = stage.history().op_ids();
    let witness = &fleet[fleet.leader()];
    let state = |op_id: &str| witness.get(&format!("/_fleet/ops/{op_id}")).json()["state"].take();
    let applied = op_ids.into_iter().filter(|op_id| state(op_id) == "applied").collect();
    let configs = exports(fleet);
    let (stubs, recordings) = mocks::contents(&configs[0].1);
    let upstream_calls = stage.mocks.upstream_calls();
    stage.history().ending = Ending { configs, stubs, recordings, applied, upstream_calls };
    fleet.running().for_each(|node| stage.note_panics(node));
}

/// A request whose client gave up may still commit between two exports, so they are taken again.
fn exports(fleet: &Fleet) -> Vec<(usize, Value)> {
    let (request, began) = (Request::get("/imposters?replayable=true"), Instant::now());
    loop {
        let export = |node: &Node| (node.place, node.send(&request).expect(200).json());
        let configs: Vec<_> = fleet.running().map(export).collect();
        if configs.iter().all(|it| it.1 == configs[0].1) || began.elapsed() > PATIENCE {
            return configs;
        }
    }
}

fn fail(name: &str, history: &History, violations: &[String], file: &str) {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(file);
    fs::write(&path, format!("{name}\n{}\n\n{}\n", violations.join("\n"), history.timeline()))
        .unwrap();
    panic!(
        "{name} broke a guarantee {} times:\n{}\n\nThe faults:\n{}\n\nThe whole history is in {}",
        violations.len(),
        violations[..violations.len().min(SHOWN)].join("\n"),
        history::lines(&history.faults),
        path.display()
    );
}
