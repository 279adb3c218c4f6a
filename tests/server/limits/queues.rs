//! Bounds on what waits. HTTP/2 fills them without a descriptor for each request.

use std::net::{SocketAddr, TcpStream};

use fissure::limits::*;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};
use serde_json::json;

use super::{capped, is_full_run};
use crate::fleet::harness::Fleet;
use crate::support::{PATIENCE, Request, eventually};

type Answers = FuturesUnordered<LocalBoxFuture<'static, (u16, String)>>;

fn local(port: u16) -> SocketAddr {
    ([127, 0, 0, 1], port).into()
}

/// Sends `each` requests at once on each connection. The nth of all is for the user `n`.
async fn flood(address: SocketAddr, connections: usize, each: usize) -> Answers {
    let answers = Answers::new();
    for _ in 0..connections {
        let socket = tokio::net::TcpStream::connect(address).await.unwrap();
        let opening = h2::client::Builder::new()
            .initial_max_send_streams(MAX_HTTP2_STREAMS as usize)
            .handshake::<_, &[u8]>(socket);
        let (client, connection) = opening.await.unwrap();
        tokio::spawn(connection);
        for _ in 0..each {
            let request = http::Request::get("http://a/").header("x-user", answers.len());
            let client = client.clone();
            answers.push(Box::pin(async move {
                let mut client = client.ready().await.unwrap();
                let sent = client.send_request(request.body(()).unwrap(), true).unwrap();
                let (head, mut body) = sent.0.await.unwrap().into_parts();
                let mut text = String::new();
                while let Some(data) = body.data().await.transpose().unwrap() {
                    body.flow_control().release_capacity(data.len()).unwrap();
                    text += str::from_utf8(&data).unwrap();
                }
                (head.status.as_u16(), text)
            }));
        }
    }
    answers
}

async fn flood_past(address: SocketAddr, bound: usize) -> Answers {
    let each = MAX_HTTP2_STREAMS as usize;
    flood(address, bound / each + 1, each).await
}

async fn assert_first_is_refusal(mut answers: Answers, cause: &str) {
    let (status, text) = tokio::time::timeout(PATIENCE, answers.next()).await.unwrap().unwrap();
    assert!(status == 503 && text.contains(cause), "{status} {text}");
}

#[tokio::test]
async fn streams_past_a_connections_share_wait_their_turn() {
    let server = capped(&[]);
    let port = server.responding(json!([{"is": {"body": "done"}, "behaviors": [{"wait": 20}]}]));
    let count = MAX_HTTP2_STREAMS as usize * if is_full_run() { 10 } else { 2 };
    let answers: Vec<_> = flood(local(port), 1, count).await.collect().await;
    assert!(answers == vec![(200, "done".to_owned()); count]);
}

#[tokio::test]
#[ignore = "large; part of the full run"]
async fn too_many_calls_waiting_for_a_script_or_a_recording_are_refused() {
    let server = capped(&["--shards", "1"]);
    let never =
        "config => { config.state.waiting = true; setTimeout(config.callback, 100000, {}); }";
    let script = server.responding(json!([{"inject": never}]));
    let answers = flood_past(local(script), MAX_SHARED_SCRIPT_CALLS).await;
    assert_first_is_refusal(answers, "scripts that share state").await;

    let slow = server.responding(json!([{"is": {}, "behaviors": [{"wait": 600_000}]}]));
    let proxy = json!({"to": format!("http://{}", local(slow)), "timeoutMs": 600_000});
    let once = server.responding(json!([{"proxy": proxy}]));
    let answers = flood_past(local(once), MAX_CLAIM_WAITERS).await;
    assert_first_is_refusal(answers, "waiting for the same recording").await;
    server.get("/health").expect(200);
}

#[tokio::test]
async fn a_flood_for_a_frozen_owner_is_answered_in_full_and_never_wrongly() {
    let mut fleet = Fleet::start(3, &[]);
    let gate = json!({"scenarioName": "s", "requiredScenarioState": "Started",
        "newScenarioState": "passed", "responses": [{"is": {"body": "first"}}]});
    let by_user = json!({"flowState": {"flowIdSource": "header:x-user"}});
    let port = fleet.imposter(json!({"_rift": by_user, "stubs": [gate]}));
    let (entry, frozen, _) = fleet.roles();
    fleet[frozen].freeze();
    // A third of the flows are the frozen node's.
    let count = if is_full_run() { 4 * MAX_FLOW_CALLS_PER_OWNER } else { 0 };
    let answers = flood_past(fleet[entry].address(port), count).await.collect::<Vec<_>>();
    let answers = tokio::time::timeout(PATIENCE, answers).await.unwrap();
    let wrong = answers.iter().find(|(status, text)| *status != 503 && text != "first");
    assert_eq!(wrong, None);
    assert!(answers.iter().any(|(status, _)| *status == 503));
    fleet[frozen].thaw();
    let mut users = (0..).map(|n| Request::get("/").header("x-user", &format!("later {n}")));
    eventually("every flow answers again", || {
        let mut asked = users.by_ref().take(30);
        asked.all(|request| fleet[entry].mock(port, &request).text() == "first").then_some(())
    });
}

#[test]
fn a_crowd_of_silent_connections_does_not_keep_members_or_probes_out() {
    let mut fleet = Fleet::start(1, &[]);
    let peer = fleet[0].peer_address().parse().unwrap();
    let strangers = if is_full_run() { LINK_CONNECTIONS } else { 0 };
    let crowd = |address, bound| {
        (0..=bound).map(move |_| TcpStream::connect::<SocketAddr>(address).unwrap())
    };
    let _silent: Vec<_> =
        crowd(peer, strangers).chain(crowd(fleet[0].probe_address(), PROBE_CONNECTIONS)).collect();
    let joined = fleet.add();
    fleet[joined].mock(fleet.imposter(json!({})), &Request::get("/")).expect(200);
}
