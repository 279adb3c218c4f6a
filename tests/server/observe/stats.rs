use serde_json::{Value, json};

use crate::admin::gathering::whole;
use crate::fleet::harness::Fleet;
use crate::support::{Connection, Request, Server, eventually, fissure};

fn shop() -> Value {
    let stub = |id: &str, response| json!({"id": id, "predicates": [{"equals": {"path": format!("/{id}")}}], "responses": [response]});
    json!({"name": "shop", "stubs": [
        stub("quick", json!({"is": {}})),
        stub("slow", json!({"is": {"statusCode": 503}, "behaviors": [{"wait": 20}]})),
    ]})
}

#[test]
fn hits_misses_and_delays_are_merged_over_shards_until_reset() {
    let server = Server::start(&["--shards", "3"]);
    let port = server.imposter(shop());
    let paths =
        [["/quick"; 6].as_slice(), &["/slow"; 2], &["/lost?a", "/lost?b", "/astray"]].concat();
    paths.iter().for_each(|path| _ = Request::get(path).send(port));

    let url = format!("/imposters/{port}/stats");
    let stats = server.get(&url).json();
    assert_eq!(
        stats["stubs"],
        json!([{"index": 0, "id": "quick", "hits": 6}, {"index": 1, "id": "slow", "hits": 2}])
    );
    assert_eq!(stats["statuses"], json!({"200": 9, "503": 2}));
    assert_eq!(
        stats["unmatchedPaths"],
        json!([{"path": "/lost", "count": 2}, {"path": "/astray", "count": 1}])
    );
    assert_eq!([&stats["requests"], &stats["misses"], &stats["errors"]], [11, 3, 2]);
    assert_eq!(stats["shards"].as_array().unwrap().len(), 3);
    let ms = |kind: &str, percentile: &str| stats[kind][percentile].as_f64().unwrap();
    assert_eq!((ms("askedMs", "p50"), ms("askedMs", "p99").round()), (0.0, 20.0));
    assert!(ms("deliveredMs", "max") >= ms("askedMs", "max"));

    assert_eq!(server.delete(&url).json()["requests"], 11);
    let after = server.get("/stats").json();
    assert_eq!((&after["requests"], &after["overheadMs"]["p99"]), (&json!(0), &Value::Null));
    assert_eq!(server.get(&format!("/imposters/{port}")).json()["numberOfRequests"], 11);
}

#[test]
fn a_fleet_counts_as_one_and_says_when_a_member_is_missing() {
    let mut fleet = Fleet::start(3, &[]);
    let port = fleet.imposter(shop());
    fleet.nodes.iter().for_each(|node| _ = node.mock(port, &Request::get("/quick")));
    let url = format!("/imposters/{port}/stats");
    assert_eq!(whole(&fleet, 1, &Request::get(&url)).json()["stubs"][0]["hits"], 3);
    whole(&fleet, 2, &Request::new("DELETE", "/stats"));
    assert_eq!(whole(&fleet, 0, &Request::get(&url)).json()["requests"], 0);

    fleet.nodes[2].kill();
    let partial = fleet.nodes[0].get(&url);
    assert_eq!(
        (partial.header("rift-cluster-partial"), &partial.json()["partial"]),
        (Some("true"), &json!(true))
    );
}

#[test]
fn the_command_prints_tables_and_fails_a_job_that_missed_or_saturated_the_mock() {
    let server = Server::start(&["--shards", "1", "--allowInjection"]);
    let port = server.imposter(shop());
    let stats = |flags: &[&str]| {
        let ended = fissure(server.dir.path())
            .args(["stats", "--port", &server.port.to_string()])
            .args(flags)
            .output()
            .unwrap();
        (ended.status.success(), String::from_utf8([ended.stdout, ended.stderr].concat()).unwrap())
    };
    Request::get("/quick").send(port);
    let (passed, text) = stats(&[&port.to_string(), "--fail-if", "missed,requests<1"]);
    assert!(
        passed
            && text.contains("1 requests")
            && text.contains("quick")
            && text.contains("overhead"),
        "{text}"
    );

    Request::get("/lost").send(port);
    let (passed, text) = stats(&["--fail-if", "missed", "--reset"]);
    assert!(!passed && text.contains("/lost") && text.contains("missed: misses is 1"), "{text}");
    assert_eq!(serde_json::from_str::<Value>(&stats(&["--json"]).1).unwrap()["misses"], 0);

    let spin = "() => { const end = Date.now() + 1500; while (Date.now() < end); return {}; }";
    let mut hog = Connection::open(server.responding(json!([{"inject": spin}])));
    eventually("the shard has been saturated for a whole window", || {
        hog.send(&Request::get("/")).expect(200);
        let (passed, text) = stats(&["--fail-if", "saturated,late"]);
        (!passed && text.contains("saturated: ") && text.contains("late: ")).then_some(())
    });
}
