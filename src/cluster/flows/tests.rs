//! Steps on a lone node.

use serde_json::{Value, json};

use super::steps::visible_entries;
use super::*;
use crate::model::Problem;
use crate::model::flow::{FlowCommand, FlowReply, Gate, Piece};

struct Lone {
    keeper: Keeper,
    keeping: Keeping,
    unix_ms: u64,
}

impl Lone {
    fn new(max_bytes: usize) -> Self {
        let keeper = Keeper::new(Setup::lone(max_bytes));
        keeper.stand_alone();
        Self { keeper, keeping: Keeping::default(), unix_ms: 0 }
    }

    fn step<T>(&self, flow: &str, step: impl FnOnce(&mut Edit) -> T) -> T {
        let now = Now { steady_ms: 0, unix_ms: self.unix_ms };
        let waiter = || panic!("a lone node without a disk waits for nothing");
        self.keeper.execute(flow.as_bytes(), self.keeping, now, step, waiter).unwrap().result
    }

    fn run(&self, flow: &str, command: FlowCommand) -> Result<FlowReply, Problem> {
        self.step(flow, |flow| flow.run(&[command])).map(|mut replies| replies.remove(0))
    }

    fn set(&self, flow: &str, key: &str, value: Value) -> Result<FlowReply, Problem> {
        self.run(flow, FlowCommand::Set { key: key.into(), value })
    }

    fn all(&self, flow: &str) -> Value {
        self.step(flow, |Edit { table, key, unix_ms, .. }| {
            let entries = table.flow(key).into_iter().flat_map(|it| visible_entries(it, *unix_ms));
            entries
                .map(|(key, it)| (key, serde_json::from_slice::<Value>(it.value).unwrap()))
                .collect()
        })
    }

    /// Each stub is its required and its new state, and cycles.
    fn pass(&self, flow: &str, stubs: &[(&str, &str)]) -> Result<Option<(usize, u64)>, Problem> {
        let candidates = stubs.iter().zip(0..).map(|((required, next), key)| {
            let stub = json!({ "scenarioName": "s", "requiredScenarioState": required, "newScenarioState": next });
            let cursor = Some(CursorKey::new(Scope::FLEET, key));
            Candidate { gate: Gate::parse(&stub).unwrap().unwrap(), cursor }
        });
        self.step(flow, |flow| flow.pass(candidates))
    }
}

#[test]
fn the_first_open_gate_wins_and_moves_its_own_flow_and_cursor() {
    let node = Lone::new(usize::MAX);
    let stubs = [("on", "Started"), ("Started", "on"), ("Started", "never")];
    let turns: Vec<_> = (0..4).map(|_| node.pass("a", &stubs).unwrap().unwrap()).collect();
    assert_eq!(turns, [(1, 0), (0, 0), (1, 1), (0, 1)]);
    assert_eq!(node.pass("b", &stubs), Ok(Some((1, 0))));
    assert_eq!(node.pass("b", &stubs[1..]), Ok(None));
    assert_eq!(node.all("b"), json!({ "s": "on" }), "cursors are not among a flow's keys");
}

#[test]
fn a_gate_on_something_other_than_a_string_is_an_error() {
    let node = Lone::new(usize::MAX);
    node.set("a", "s", json!(7)).unwrap();
    assert_eq!(node.pass("a", &[("7", "x")]).unwrap_err().status(), 500);
}

#[test]
fn increments_treat_other_values_as_zero_and_refuse_to_overflow() {
    let node = Lone::new(usize::MAX);
    let add = |by| node.run("a", FlowCommand::Increment { key: "n".into(), by }).unwrap();
    node.set("a", "n", json!("5")).unwrap();
    assert_eq!(add(i64::MAX), FlowReply::Value(i64::MAX.into()));
    assert!(matches!(add(1), FlowReply::Failed(_)));
    assert_eq!(add(-1), FlowReply::Value((i64::MAX - 1).into()));
}

#[test]
fn compare_and_set_shows_what_it_found_instead() {
    let node = Lone::new(usize::MAX);
    let swap = |expected, value| {
        node.run("a", FlowCommand::CompareAndSet { key: "k".into(), expected, value }).unwrap()
    };
    assert_eq!(swap(json!(1), json!(2)), FlowReply::Missing);
    assert_eq!(swap(Value::Null, json!({ "x": 1, "y": 2 })), FlowReply::Done);
    assert_eq!(swap(Value::Null, json!(3)), FlowReply::Value(json!({ "x": 1, "y": 2 })));
    assert_eq!(swap(json!({ "y": 2, "x": 1 }), json!(3)), FlowReply::Done);
}

#[test]
fn a_joined_value_is_built_from_the_flows_own_keys() {
    let node = Lone::new(usize::MAX);
    for digit in ["1", "2"] {
        let pieces = vec![Piece::Key("k".into()), Piece::Text(digit.into())];
        node.run("a", FlowCommand::SetJoined { key: "k".into(), pieces }).unwrap();
    }
    assert_eq!(node.all("a"), json!({ "k": 12 }));
}

#[test]
fn only_keys_with_a_time_to_live_expire_and_each_write_restarts_it() {
    let mut node = Lone::new(usize::MAX);
    node.set("a", "kept", json!(0)).unwrap();
    node.keeping.ttl_ms = Some(1_000);
    for key in ["read", "rewritten", "extended"] {
        node.set("a", key, json!(0)).unwrap();
    }
    node.unix_ms = 999;
    node.run("a", FlowCommand::Get { key: "read".into() }).unwrap();
    node.set("a", "rewritten", json!(0)).unwrap();
    node.run("a", FlowCommand::Expire { key: Some("extended".into()), seconds: 60 }).unwrap();
    node.unix_ms = 1_000;
    assert_eq!(node.all("a"), json!({ "extended": 0, "kept": 0, "rewritten": 0 }));
    node.unix_ms = 2_000;
    assert_eq!(node.all("a"), json!({ "extended": 0, "kept": 0 }));
    node.run("a", FlowCommand::Expire { key: None, seconds: 0 }).unwrap();
    assert_eq!(node.all("a"), json!({}));
    let (partition, later) = (node.keeper.partition_of(b"a"), Now { steady_ms: 0, unix_ms: 9_000 });
    node.keeper.sweep(partition, later, Some(|_: Home| false));
    assert_eq!((node.keeper.flow_count(), node.keeper.bytes()), (0, 0));
}

#[test]
fn at_the_memory_bound_new_flows_are_refused_and_live_ones_go_on() {
    let node = Lone::new(4_000);
    let start = |flow: &usize| node.pass(&flow.to_string(), &[("Started", "a")]).is_ok();
    let live = (0..1_000).take_while(start).count();
    assert!((10..40).contains(&live), "{live}");
    let problem = node.set("new", "k", json!(1)).unwrap_err();
    assert!(problem.status() == 503 && problem.message.contains("--flow-max-bytes"), "{problem}");
    assert_eq!(node.keeper.refusals_for_room(), 2);

    let grown =
        (0..1_000).take_while(|key| node.set("0", &key.to_string(), json!(1)).is_ok()).count();
    assert!((10..1_000).contains(&grown), "{grown}");
    for flow in 0..live {
        assert_eq!(node.pass(&flow.to_string(), &[("a", "a longer name")]), Ok(Some((0, 1))));
    }
    (0..live).for_each(|flow| drop(node.run(&flow.to_string(), FlowCommand::Clear)));
    assert_eq!(node.set("new", "k", json!(1)), Ok(FlowReply::Done));
}

#[test]
fn a_value_too_deep_to_read_back_is_not_stored() {
    let node = Lone::new(usize::MAX);
    let nested = |depth| (0..depth).fold(json!(0), |inner, _| json!([inner]));
    assert_eq!(node.set("a", "k", nested(90)), Ok(FlowReply::Done));
    assert_eq!(node.set("a", "k", nested(126)).unwrap_err().status(), 400);
    assert_eq!(node.all("a"), json!({ "k": nested(90) }));
}
