//! What a lone node with `--datadir` keeps.

use rustix::process::Signal;
use serde_json::json;

use super::{answering, per_user, three_steps, visit};
use crate::support::Server;

#[test]
fn flows_and_cursors_survive_a_stop_unless_they_are_only_for_memory() {
    let mut server = Server::start(&["--datadir", "data"]);
    let stubs = [three_steps(), vec![answering("/turn", &["a", "b", "c"])]].concat();
    let kept = server.imposter(per_user(json!({}), stubs));
    let volatile = server.imposter(per_user(json!({ "durability": "none" }), three_steps()));
    for (state, turn) in [("Started", "a"), ("second", "b"), ("third", "c")] {
        assert_eq!([visit(kept, "ada", "/next"), visit(kept, "ada", "/turn")], [state, turn]);
        assert_eq!([(); 2].map(|()| visit(volatile, "ada", "/next")), ["Started", "second"]);
        server.restart(Signal::TERM);
    }
}

#[test]
fn an_answered_sync_transition_survives_a_kill() {
    let mut server = Server::start(&["--datadir", "data"]);
    let port = server.imposter(per_user(json!({ "durability": "sync" }), three_steps()));
    for state in ["Started", "second", "third"] {
        assert_eq!(visit(port, "ada", "/next"), state);
        server.restart(Signal::KILL);
    }
}

#[test]
fn a_deleted_imposters_flows_do_not_return_from_disk() {
    let mut server = Server::start(&["--datadir", "data"]);
    let mut imposter = per_user(json!({ "durability": "sync" }), three_steps());
    let port = server.imposter(imposter.clone());
    assert_eq!(visit(port, "ada", "/next"), "Started");
    server.delete(&format!("/imposters/{port}")).expect(200);
    server.restart(Signal::KILL);
    imposter["port"] = port.into();
    server.imposter(imposter);
    assert_eq!(visit(port, "ada", "/next"), "Started");
}
