use std::collections::VecDeque;
use std::net::SocketAddr;

use serde_json::{Value, json};

use crate::fleet::harness::Fleet;
use crate::support::{Connection, Request, Server};

struct Stream {
    connection: Connection,
    events: VecDeque<(String, Value)>,
}

impl Stream {
    /// Returns once `hello` has come.
    fn open(admin: SocketAddr, target: &str) -> Self {
        let mut connection = Connection::try_open(admin).unwrap();
        connection.write(format!("GET {target} HTTP/1.1\r\nHost: {admin}\r\n\r\n"));
        let head = connection.try_read(true).unwrap().expect(200);
        assert_eq!(head.header("content-type"), Some("text/event-stream"));
        let mut stream = Self { connection, events: VecDeque::new() };
        assert_eq!(stream.next().0, "hello");
        stream
    }

    fn next(&mut self) -> (String, Value) {
        while self.events.is_empty() {
            let chunk = String::from_utf8(self.connection.chunk().unwrap()).unwrap();
            for event in chunk.split("\n\n").filter_map(|event| event.strip_prefix("event: ")) {
                let data = serde_json::from_str(event.split_once("\ndata: ").unwrap().1).unwrap();
                self.events.push_back((event.lines().next().unwrap().into(), data));
            }
        }
        self.events.pop_front().unwrap()
    }
}

#[test]
fn the_stream_tells_of_changes_and_of_the_requests_asked_for() {
    let server = Server::start(&[]);
    let mut stream =
        Stream::open(([127, 0, 0, 1], server.port).into(), "/events?match=method=POST");
    let port = server.imposter(json!({"recordRequests": true}));
    assert_eq!(stream.next(), ("imposter".into(), json!({"action": "created", "port": port})));

    Request::get("/unwanted").send(port);
    Request::post("/wanted").body("a\n\nevent: forged").send(port);
    let (kind, data) = stream.next();
    assert_eq!(
        (&*kind, &data["index"], &data["request"]["body"]),
        ("request", &json!(2), &json!("a\n\nevent: forged"))
    );

    server.post(&format!("/imposters/{port}/disable"), &json!({})).expect(200);
    assert_eq!(stream.next().1["action"], "enabledChanged");
    server.delete(&format!("/imposters/{port}")).expect(200);
    assert_eq!(stream.next().1["action"], "deleted");
    server.get("/events?types=weather").expect(400);
    server.get(&format!("/events?port={port}")).expect(404);
}

#[test]
fn one_stream_carries_every_nodes_requests_and_names_a_lost_node() {
    let mut fleet = Fleet::start(3, &[]);
    let port = fleet.imposter(json!({"recordRequests": true}));
    let mut stream = Stream::open(
        fleet.nodes[0].admin_address(),
        &format!("/imposters/{port}/savedRequests/stream"),
    );
    for node in &fleet.nodes {
        let path = format!("/{}", node.place);
        node.mock(port, &Request::get(&path));
        assert_eq!(stream.next().1["request"]["path"], path);
    }
    let lost = fleet.nodes[2].id();
    fleet.nodes[2].kill();
    assert_eq!(stream.next(), ("lagged".into(), json!({"missed": null, "node": lost})));
}
