//! The library, as a Rust test would use it. One test, because it counts the process's threads.

use std::io::Write;
use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use fissure::{Node, RouteObserver, bind_front_door, bind_front_door_with_observer};
use serde_json::json;

#[derive(Default)]
struct Seen(Mutex<Vec<String>>);

impl RouteObserver for Seen {
    fn note_dispatch(&self, route_id: &str) {
        self.0.lock().unwrap().push(route_id.into());
    }
}

fn status_of(url: String) -> u16 {
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build();
    config.new_agent().get(url).call().unwrap().status().as_u16()
}

fn serve_route_and_verify() {
    let node =
        Node::local_with(|settings| (settings.shards, settings.allow_injection) = (Some(2), true))
            .unwrap();
    let stubs = json!([{"responses": [{"inject": "config => ({statusCode: 200 + (config.state.n = 1)})"}]}]);
    let port = node
        .add_imposter(&json!({"protocol": "http", "recordRequests": true, "stubs": stubs}))
        .unwrap();
    node.set_routes(&json!([
        {"id": "live", "match": {"path_prefix": "/live"}, "target": {"port": port}},
        {"id": "gone", "match": {"path_prefix": "/gone"}, "target": {"port": 1}},
    ]))
    .unwrap();

    let seen = Arc::new(Seen::default());
    let any_port = "127.0.0.1:0".parse().unwrap();
    let watched = bind_front_door_with_observer(&node, any_port, seen.clone()).unwrap();
    let statuses = ["/live/1", "/gone", "/elsewhere", &format!("/__rift/{port}/")]
        .map(|path| status_of(format!("http://{}{path}", watched.local_addr())));
    assert_eq!(statuses, [201, 404, 404, 201]);

    let unwatched = bind_front_door(&node, any_port).unwrap();
    let address = unwatched.local_addr();
    assert_eq!(status_of(format!("http://{address}/live/2")), 201);
    drop(unwatched);
    assert!(TcpStream::connect(address).is_err());

    assert_eq!(*seen.0.lock().unwrap(), ["live", "gone"]);
    assert_eq!(node.count_requests(port, &json!([{"startsWith": {"path": "/live"}}])).unwrap(), 2);
    let refused = node
        .set_routes(&json!([{"id": "bad", "match": {"path_prefix": "x"}, "target": {"port": 1}}]));
    assert!(refused.unwrap_err().message.contains("route `bad`"));
}

fn refuse_to_count_without_the_evidence() {
    let node = Node::local_with(|settings| settings.journal_max_bytes = 4096).unwrap();
    for (records, cause) in [(false, "records nothing"), (true, "evicted")] {
        let port = node.add_imposter(&json!({"protocol": "http", "recordRequests": records}));
        let (port, request) = (port.unwrap(), json!({"body": "x".repeat(1000)}));
        for _ in 0..100 {
            node.admin("POST", &format!("/imposters/{port}/try"), Some(&request)).unwrap();
        }
        let refusal = node.count_requests(port, &json!([])).unwrap_err();
        assert!(refusal.message.contains(cause), "{refusal}");
    }
}

/// An observer runs on the shard that has the connection.
struct Threads(Mutex<Vec<String>>);

impl RouteObserver for Threads {
    fn note_dispatch(&self, _: &str) {
        self.0.lock().unwrap().push(std::thread::current().name().unwrap().into());
    }
}

fn spread_a_few_connections_evenly() {
    let node = Node::local_with(|settings| settings.shards = Some(4)).unwrap();
    let port = node.add_imposter(&json!({"protocol": "http"})).unwrap();
    node.set_routes(
        &json!([{"id": "all", "match": {"path_prefix": "/"}, "target": {"port": port}}]),
    )
    .unwrap();
    let threads = Arc::new(Threads(Mutex::default()));
    let door =
        bind_front_door_with_observer(&node, "127.0.0.1:0".parse().unwrap(), threads.clone());
    let door = door.unwrap();
    let served_once = |_| {
        let mut client = TcpStream::connect(door.local_addr()).unwrap();
        client.write_all(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        client.peek(&mut [0]).unwrap();
        client
    };
    let _open: Vec<_> = (0..12).map(served_once).collect();
    for round in threads.0.lock().unwrap().chunks_mut(4) {
        round.sort();
        assert_eq!(round, ["shard-0", "shard-1", "shard-2", "shard-3"]);
    }
    assert_eq!(threads.0.lock().unwrap().len(), 12);
}

struct Touchy;

impl RouteObserver for Touchy {
    fn note_dispatch(&self, route_id: &str) {
        assert_ne!(route_id, "sore");
    }
}

fn lose_only_one_connection_to_a_panic() {
    let node = Node::local_with(|settings| settings.shards = Some(1)).unwrap();
    let port = node.add_imposter(&json!({"protocol": "http"})).unwrap();
    let route = |id| json!({"id": id, "match": {"path_prefix": format!("/{id}")}, "target": {"port": port}});
    node.set_routes(&json!([route("sore"), route("fine")])).unwrap();
    let any_port = "127.0.0.1:0".parse().unwrap();
    let door = bind_front_door_with_observer(&node, any_port, Arc::new(Touchy)).unwrap();
    let [bystander, victim] = [0; 2].map(|_| TcpStream::connect(door.local_addr()).unwrap());
    let is_answered = |mut client: TcpStream, path: &str| {
        client.write_all(format!("GET {path} HTTP/1.1\r\nHost: a\r\n\r\n").as_bytes()).unwrap();
        client.peek(&mut [0]).is_ok_and(|count| count > 0)
    };
    assert_eq!([is_answered(victim, "/sore"), is_answered(bystander, "/fine")], [false, true]);
}

/// It is dropped on a runtime's thread, with a client connected and a request still waiting.
fn stop_while_in_use() {
    let node = Node::local().unwrap();
    let slow = json!({"is": {}, "behaviors": [{"wait": 100}]});
    let port = node.add_imposter(&json!({"stubs": [{"responses": [slow]}]})).unwrap();
    let [_idle, mut waiting] =
        [port; 2].map(|port| TcpStream::connect(("127.0.0.1", port)).unwrap());
    waiting.write_all(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(runtime.spawn(async move { drop(node) })).unwrap();
    assert!(TcpStream::connect(("127.0.0.1", port)).is_err());
}

#[test]
fn a_node_works_from_plain_and_async_code_and_leaves_nothing_behind() {
    let held = || {
        ["task", "fd"].map(|kind| std::fs::read_dir(format!("/proc/self/{kind}")).unwrap().count())
    };
    let inside_tokio = || {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(async { serve_route_and_verify() });
    };
    let threads = held()[0];
    // glommio and tokio each open a few descriptors once for the whole process.
    serve_route_and_verify();
    let descriptors_at_rest = || {
        // glommio's helper thread, which holds a descriptor, ends a moment after its executor.
        let deadline = std::time::Instant::now() + std::time::Duration::from_secs(30);
        while held()[0] != threads {
            assert!(std::time::Instant::now() < deadline, "a thread is left behind");
            std::thread::yield_now();
        }
        held()[1]
    };
    let before = descriptors_at_rest();
    serve_route_and_verify();
    inside_tokio();
    refuse_to_count_without_the_evidence();
    spread_a_few_connections_evenly();
    lose_only_one_connection_to_a_panic();
    stop_while_in_use();
    assert_eq!(descriptors_at_rest(), before);
}
