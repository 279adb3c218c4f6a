use serde_json::{Value, json};

use super::*;
use crate::model::route::parse_routes;

/// A state and the log position of its next op.
#[derive(Default)]
struct Log {
    state: ConfigState,
    index: u64,
}

impl Log {
    fn with(imposters: &[(u16, &[&str])]) -> Self {
        let mut log = Self::default();
        log.write(load(LoadMode::Replace { reconcile: false }, imposters)).unwrap();
        log
    }

    fn write(&mut self, op: Op) -> Result<Applied, Problem> {
        self.write_as(1, None, op)
    }

    /// Also holds that the op survives the log's encoding, and that a refusal changes nothing.
    fn write_as(
        &mut self,
        writer: u64,
        parked_at: Option<u64>,
        op: Op,
    ) -> Result<Applied, Problem> {
        self.index += 1;
        let commit = Commit { index: self.index, unix_ms: 0, writer, parked_at };
        let before = self.state.clone();
        let mut replica: ConfigState = round_trip(&before);
        let outcome = self.state.apply(&op, commit);
        assert_eq!(replica.apply(&round_trip(&op), commit), outcome);
        assert_eq!(replica, self.state);
        assert!(outcome.is_ok() || self.state == before);
        outcome
    }

    fn ports(&self) -> Vec<u16> {
        self.state.imposters.keys().copied().collect()
    }

    fn keys(&self, port: u16) -> Vec<u64> {
        self.state.imposters[&port].stubs.iter().map(|stub| stub.key).collect()
    }

    /// The bodies of each stub, joined.
    fn bodies(&self, port: u16) -> Vec<String> {
        let bodies = |stub: &StubConfig| {
            let stub: Value = serde_json::from_str(&stub.json).unwrap();
            let responses = stub["responses"].as_array().unwrap();
            responses.iter().map(|response| response["is"]["body"].as_str().unwrap()).collect()
        };
        self.state.imposters[&port].stubs.iter().map(bodies).collect()
    }

    fn record(&mut self, recordings: &[(Placement, Value, &str)]) {
        let imposter = &self.state.imposters[&1];
        let proxy = imposter.stubs.iter().find(|stub| stub.json.contains("\"proxy\"")).unwrap();
        let recording = |(placement, predicates, body): &(Placement, Value, &str)| Recording {
            proxy_key: proxy.key,
            placement: *placement,
            stub: NewStub::new(&json!({
                "predicates": predicates,
                "responses": [{ "is": { "body": body, "_proxyResponseTime": 1 } }],
            })),
        };
        let recordings = recordings.iter().map(recording).collect();
        self.write(Op::Record { port: 1, created: imposter.created, recordings }).unwrap();
    }
}

fn round_trip<T: Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

/// `body`, or `id=body`.
fn stub(text: &str) -> NewStub {
    let responses = |body| json!([{ "is": { "body": body } }]);
    NewStub::new(&match text.split_once('=') {
        Some((id, body)) => json!({ "id": id, "responses": responses(body) }),
        None => json!({ "responses": responses(text) }),
    })
}

/// Port 0 stands for none.
fn imposter(port: u16, stubs: &[&str]) -> NewImposter {
    NewImposter {
        port: Some(port).filter(|port| *port != 0),
        enabled: true,
        fields: Arc::new(json!({ "protocol": "http" })),
        stubs: stubs.iter().copied().map(stub).collect(),
    }
}

fn create(port: u16, if_match: Option<u64>) -> Op {
    Op::Create { imposter: imposter(port, &[]), free_ports: vec![7, 8], if_match }
}

fn load(mode: LoadMode, imposters: &[(u16, &[&str])]) -> Op {
    let imposters = imposters.iter().map(|(port, stubs)| imposter(*port, stubs)).collect();
    Op::Load(Load { mode, imposters, free_ports: vec![7, 8], routes: LoadedRoutes::Absent })
}

fn edit(edit: Edit) -> Op {
    Op::Edit { port: 1, validated_for: None, if_match: None, edit }
}

fn add(text: &str) -> Op {
    edit(Edit::Add { stub: stub(text), index: None })
}

#[test]
fn free_ports_are_taken_in_log_order() {
    let mut log = Log::default();
    assert_eq!(log.write(create(0, None)).unwrap().created, [7]);
    assert_eq!(log.write(create(0, None)).unwrap().created, [8]);
    assert_eq!(log.write(create(0, None)).unwrap_err().status(), 409);
    assert_eq!(Log::with(&[(0, &[]), (7, &[])]).ports(), [7, 8]);
}

#[test]
fn a_taken_port_is_replaced_only_at_its_revision() {
    let mut log = Log::with(&[(1, &["a"])]);
    assert_eq!(log.write(create(1, None)).unwrap_err().kind, ProblemKind::PortInUse);
    assert!(log.write(create(1, Some(9))).unwrap_err().message.starts_with("revision conflict"));
    assert_eq!(log.write(create(1, Some(1))).unwrap().replaced, [1]);
    assert_eq!(log.state.imposters[&1].created, log.index);
}

#[test]
fn replacing_by_id_keeps_the_cursor_and_by_index_does_not() {
    let mut log = Log::with(&[(1, &["x=a", "b"])]);
    let before = log.keys(1);
    log.write(edit(Edit::Replace { at: StubAddress::Id("x".into()), stub: stub("x=c") })).unwrap();
    log.write(edit(Edit::Replace { at: StubAddress::Index(1), stub: stub("d") })).unwrap();
    assert_eq!(log.bodies(1), ["c", "d"]);
    assert_eq!(log.keys(1)[0], before[0]);
    assert!(!before.contains(&log.keys(1)[1]));
}

#[test]
fn edits_are_judged_against_the_stubs_they_meet() {
    let mut log = Log::with(&[(1, &["x=a"])]);
    let stale =
        Op::Edit { port: 1, validated_for: Some(0), if_match: None, edit: Edit::Enable(true) };
    let refusals = [
        (add("x=b"), 409),
        (edit(Edit::Add { stub: stub("b"), index: Some(2) }), 400),
        (edit(Edit::Remove { at: StubAddress::Index(1) }), 404),
        (edit(Edit::Remove { at: StubAddress::Id("y".into()) }), 404),
        (stale, 409),
    ];
    for (op, status) in refusals {
        assert_eq!(log.write(op).unwrap_err().status(), status);
    }
}

#[test]
fn reconciling_patches_small_changes_and_replaces_large_ones() {
    let abc: &[&str] = &["a", "b", "c"];
    let mut log = Log::with(&[(1, abc), (2, abc), (3, &["x=a"]), (4, abc)]);
    let before = log.keys(2);
    let new = [(1, abc), (2, &["c", "a", "d"]), (3, &["x=b"]), (5, abc)];
    let applied = log.write(load(LoadMode::Replace { reconcile: true }, &new)).unwrap();
    let expected = Applied {
        revision: 2,
        created: vec![5],
        replaced: vec![3],
        stub_patched: vec![2],
        deleted: vec![4],
        loaded: vec![1, 2, 3, 5],
        ..Applied::default()
    };
    assert_eq!(applied, expected);
    assert_eq!(log.keys(2)[..2], [before[2], before[0]]);
    assert_eq!(log.state.imposters[&1].revision, 1);
}

#[test]
fn a_reload_leaves_imposters_made_through_the_api_alone() {
    let mut log = Log::default();
    log.write(load(LoadMode::Seed, &[(1, &[]), (2, &[])])).unwrap();
    log.write(create(3, None)).unwrap();
    log.write(create(4, None)).unwrap();
    let applied = log.write(load(LoadMode::Reload, &[(1, &[]), (4, &["a"])])).unwrap();
    assert_eq!((applied.deleted, applied.left_alone), (vec![2], vec![4]));
    assert_eq!(log.ports(), [1, 3, 4]);
}

#[test]
fn a_fleet_is_seeded_once() {
    let mut log = Log::default();
    log.write(load(LoadMode::Seed, &[(1, &[])])).unwrap();
    log.write(Op::DeleteAll).unwrap();
    log.write(load(LoadMode::Seed, &[(1, &[])])).unwrap();
    assert!(log.ports().is_empty());
}

#[test]
fn importing_again_applies_only_what_changed_in_the_source() {
    let mut log = Log::default();
    log.write(load(LoadMode::Import, &[(1, &["a"]), (2, &["a"]), (0, &[])])).unwrap();
    log.write(add("edited")).unwrap();
    assert!(
        log.state.is_unchanged_by(&load(LoadMode::Import, &[(1, &["a"]), (2, &["a"]), (0, &[])]))
    );
    assert!(!log.state.is_unchanged_by(&load(LoadMode::Import, &[(1, &["b"])])));
    log.write(load(LoadMode::Import, &[(1, &["a"]), (2, &["b"]), (0, &[])])).unwrap();
    assert_eq!(log.ports(), [1, 2, 7]);
    assert_eq!([log.bodies(1), log.bodies(2)].concat(), ["a", "edited", "b"]);
}

#[test]
fn a_reload_without_routes_empties_only_a_table_that_came_from_a_source() {
    let routes = parse_routes(&json!({ "routes": [{ "id": "r", "target": { "port": 1 } }] }));
    let routes = routes.unwrap();
    let mut log = Log::default();
    log.write(Op::PutRoutes { routes: routes.clone(), if_match: Some(0) }).unwrap();
    log.write(load(LoadMode::Reload, &[])).unwrap();
    assert_eq!(*log.state.routes, routes);

    let (mode, routes) = (LoadMode::Reload, LoadedRoutes::Table(routes));
    log.write(Op::Load(Load { mode, imposters: vec![], free_ports: vec![], routes })).unwrap();
    log.write(load(LoadMode::Reload, &[])).unwrap();
    assert!(log.state.routes.is_empty());
}

#[test]
fn a_late_replay_cannot_undo_what_another_node_wrote() {
    let mut log = Log::with(&[(1, &["a"])]);
    log.write_as(2, None, add("newer")).unwrap();
    log.write_as(1, Some(1), add("late")).unwrap();
    log.write_as(1, Some(1), edit(Edit::Enable(false))).unwrap();
    let destructive = [
        Op::Delete { port: 1, if_match: None },
        Op::DeleteAll,
        edit(Edit::Remove { at: StubAddress::Index(0) }),
        load(LoadMode::Replace { reconcile: false }, &[]),
    ];
    for op in destructive {
        assert!(is_superseded(&log.write_as(1, Some(1), op).unwrap_err()));
    }
    assert_eq!(log.bodies(1), ["a", "newer", "late"]);
}

#[test]
fn late_replays_from_one_node_do_not_supersede_each_other() {
    let mut log = Log::with(&[(1, &["a"])]);
    log.write_as(2, Some(1), add("b")).unwrap();
    log.write_as(2, Some(1), Op::Delete { port: 1, if_match: None }).unwrap();
    assert!(log.ports().is_empty());
}

#[test]
fn a_signature_is_recorded_once_until_its_stub_is_removed() {
    let once = |body| (Placement::Once { signature: 5 }, json!([]), body);
    let mut log = Log::with(&[(1, &["proxy"])]);
    log.record(&[once("a"), once("b")]);
    assert_eq!(log.bodies(1), ["a", "proxy"]);
    log.write(edit(Edit::Remove { at: StubAddress::Index(0) })).unwrap();
    log.record(&[once("c")]);
    assert_eq!(log.bodies(1), ["c", "proxy"]);
}

#[test]
fn recordings_group_by_predicates_whatever_their_key_order() {
    let mut log = Log::with(&[(1, &["proxy", "kept"])]);
    log.record(&[
        (Placement::Always, json!([{ "x": 1, "y": 2 }]), "a"),
        (Placement::Always, json!([{ "x": 2, "y": 1 }]), "b"),
        (Placement::Always, json!([{ "y": 2, "x": 1 }]), "c"),
    ]);
    assert_eq!(log.bodies(1), ["proxy", "kept", "ac", "b"]);
    log.write(edit(Edit::ForgetRecordings)).unwrap();
    assert_eq!(log.bodies(1), ["proxy", "kept"]);
}
