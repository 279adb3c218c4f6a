use std::io::Write;
use std::thread;
use std::time::Duration;

use rustix::process::Resource;
use serde_json::json;

use super::{assert_refused, capped, restrict};
use crate::support::{Connection, Request, Server, eventually, free_port};

fn descriptors(server: &Server) -> usize {
    std::fs::read_dir(format!("/proc/{}/fd", server.pid())).unwrap().count()
}

#[test]
fn with_no_descriptor_left_open_connections_are_served_and_new_ones_wait() {
    let server = capped(&["--shards", "1"]);
    let port = server.responding(json!([{"is": {"body": "fine"}}]));
    let proxy = server.responding(json!([{"proxy": {"to": format!("http://127.0.0.1:{port}")}}]));
    let (mut admin, mut client) = (Connection::open(server.port), Connection::open(proxy));
    admin.send(&Request::get("/health")).expect(200);
    client.send(&Request::get("/").header("X-Rift-Debug", "true")).expect(200);
    let most = descriptors(&server) + 20;
    restrict(&server, Resource::Nofile, most as u64);

    let mut crowd: Vec<_> = (0..60).map(|_| Connection::open(port)).collect();
    eventually("descriptors run out", || (descriptors(&server) >= most).then_some(()));
    assert_eq!(crowd[0].send(&Request::get("/")).text(), "fine");
    assert_refused(client.send(&Request::get("/")), 503, "ulimit -n");
    let another =
        Request::post("/imposters").json(&json!({"protocol": "http", "port": free_port()}));
    assert_refused(admin.send(&another), 400, "ulimit -n");

    let mut last = crowd.pop().unwrap();
    drop(crowd);
    assert_eq!(last.send(&Request::get("/")).text(), "fine");
    eventually("the crowd has gone", || (descriptors(&server) < most - 10).then_some(()));
    admin.send(&another).expect(201);
}

#[test]
fn a_trickled_head_and_a_stalled_body_time_out() {
    let server = capped(&["--header-timeout", "1"]);
    let port = server.imposter(json!({}));
    let (mut trickling, mut stalled) = (Connection::open(port), Connection::open(port));
    stalled.write("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf");
    trickling.write("GET /");
    let mut sender = trickling.reader.get_ref().try_clone().unwrap();
    thread::spawn(move || {
        while sender.write_all(b"a").is_ok() {
            thread::sleep(Duration::from_millis(50));
        }
    });
    assert_refused(trickling.read(), 408, "--header-timeout");
    assert_refused(stalled.read(), 408, "--header-timeout");
}

#[test]
fn a_client_that_stops_reading_is_dropped() {
    let server = capped(&["--idle-timeout", "1"]);
    let port = server.responding(json!([{"generate": {"size": "256 KiB"}}]));
    let mut client = Connection::open(port);
    client.send(&Request::get("/")).expect(200);
    let request = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n".repeat(100);
    eventually("the server hangs up", || client.reader.get_mut().write_all(&request).err());
}

#[test]
fn announced_bodies_that_never_come_hold_no_more_than_the_budget() {
    let server = capped(&["--shards", "1"]);
    let port = server.imposter(json!({}));
    let announce = |_| {
        let mut connection = Connection::open(port);
        connection.write("PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 500000000\r\n\r\nstart");
        connection
    };
    let _crowd: Vec<_> = (0..100).map(announce).collect();
    Request::post("/").body("small").send(port).expect(200);
}
