use serde_json::{Value, json};

use super::get;
use crate::support::{Connection, Request, Server};

fn stateful(body: &str, ops: Value) -> Value {
    json!({"is": {"body": body}, "_rift": {"templated": true, "stateOps": ops}})
}

fn stored(server: &Server, port: u16, key: &str) -> Value {
    server.get(&format!("/admin/imposters/{port}/flow-state/{port}/{key}")).json()["value"].take()
}

#[test]
fn a_response_shows_the_old_values_and_ops_run_in_order() {
    let server = Server::start(&[]);
    let ops = json!([
        {"op": "increment", "key": "n", "by": 5},
        {"op": "set", "key": "seen", "value": "{{ request.query.v }}"},
        {"op": "set", "key": "both", "value": "{{ state.n }}/{{ state.seen | json }}"},
    ]);
    let body = "{{ state.n }},{{ state.seen }},{{ state.both }}";
    let port = server.responding(json!([
        stateful(body, ops),
        stateful(body, json!([{"op": "delete", "key": "seen"}])),
        stateful(body, json!([{"op": "clearFlow"}])),
    ]));
    assert_eq!(get(port, "/?v=12").text(), ",,");
    assert_eq!(stored(&server, port, "seen"), json!(12));
    assert_eq!([0; 3].map(|_| get(port, "/").text()), ["5,12,5/12", "5,,5/12", ",,"]);
}

#[test]
fn a_set_that_reads_its_own_key_loses_no_concurrent_update() {
    let server = Server::start(&[]);
    let ops = json!([
        {"op": "set", "key": "joined", "value": "{{ previousValue }}x"},
        {"op": "set", "key": "filtered", "value": "{{ previousValue | json }}x"},
    ]);
    let port = server.responding(json!([stateful("", ops)]));
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let mut connection = Connection::open(port);
                (0..50).for_each(|_| drop(connection.send(&Request::get("/")).expect(200)));
            });
        }
    });
    assert_eq!(stored(&server, port, "joined"), "x".repeat(400));
    assert_eq!(stored(&server, port, "filtered"), "x".repeat(400));
}

#[test]
fn a_failing_op_is_skipped_except_under_debug() {
    let ops = json!([
        {"op": "increment", "key": "n", "by": i64::MAX},
        {"op": "increment", "key": "n"},
        {"op": "increment", "key": "after"},
    ]);
    for (flags, status, after) in [(&[][..], 200, json!(1)), (&["--debug"], 500, Value::Null)] {
        let server = Server::start(flags);
        let port = server.responding(json!([stateful("", ops.clone())]));
        let response = get(port, "/").expect(status);
        assert_eq!(response.header("x-rift-state-ops-error").is_some(), status == 500);
        assert_eq!(
            (stored(&server, port, "n"), stored(&server, port, "after")),
            (json!(i64::MAX), after)
        );
    }
}

#[test]
fn an_injected_error_skips_the_ops() {
    let server = Server::start(&[]);
    let mut response = stateful("", json!([{"op": "increment", "key": "n"}]));
    response["_rift"]["fault"] = json!({"error": {}});
    let port = server.responding(json!([response]));
    get(port, "/").expect(503);
    assert_eq!(stored(&server, port, "n"), Value::Null);
}
