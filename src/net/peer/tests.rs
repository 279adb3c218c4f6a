use std::time::Duration;

use tokio::net::TcpListener;

use super::handshake::Credentials;
use super::{PeerError, Peers, Service, link};

const PATIENCE: Duration = Duration::from_secs(60);

/// Node 2, which echoes `Service::Flows`, and its address.
async fn echoing(secret: &str) -> (Peers, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let peers = Peers::start(listener, 2, Some(secret)).unwrap();
    peers.serve(Service::Flows, |_, body, responder| responder.send(&body));
    (peers, address)
}

async fn caller(secret: &str, node: u64, address: &str) -> Peers {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let peers = Peers::start(listener, 1, Some(secret)).unwrap();
    peers.introduce(node, address);
    peers
}

#[tokio::test]
async fn calls_of_every_size_get_their_own_answers() {
    let (_callee, address) = echoing("s").await;
    let caller = caller("s", 2, &address).await;
    let sizes = (0..2000).chain([32_759, 32_768, 1 << 20, 0, 70_000, 5]);
    let bodies: Vec<_> = sizes.map(|size| vec![size as u8; size]).collect();
    let calls: Vec<_> =
        bodies.iter().map(|body| caller.call(2, Service::Flows, body, PATIENCE)).collect();
    for (call, body) in calls.into_iter().zip(bodies) {
        assert!(call.await.unwrap() == body);
    }
}

#[tokio::test]
async fn a_wrong_secret_node_or_version_is_refused_by_name() {
    let (_callee, address) = echoing("s").await;
    for (secret, node, reason) in [("other", 2, "wrong cluster secret"), ("s", 3, "wrong node id")]
    {
        let call = caller(secret, node, &address).await.call(node, Service::Flows, b"", PATIENCE);
        let error = call.await.unwrap_err();
        assert!(error.to_string().contains(reason) && !error.may_have_arrived(), "{error}");
    }
    let mut newer = Credentials::new(1, Some("s")).unwrap();
    newer.version += 1;
    let call = link::call_once(&newer, &address, None, Service::Flows, b"", PATIENCE);
    assert!(call.await.unwrap_err().to_string().contains("wrong protocol version"));
}

#[tokio::test]
async fn a_call_fails_when_it_is_dropped_held_too_long_or_its_peer_closes() {
    let (callee, address) = echoing("s").await;
    let (held, holding) = flume::bounded(2);
    callee.serve(Service::FlowCopies, move |_, _, responder| held.send(responder).unwrap());
    let caller = caller("s", 2, &address).await;
    assert_eq!(caller.call(2, Service::Scripts, b"", PATIENCE).await, Err(PeerError::Unanswered));
    let hasty = caller.call(2, Service::FlowCopies, b"", Duration::ZERO);
    let _first = holding.recv_async().await.unwrap();
    assert_eq!(hasty.await, Err(PeerError::TimedOut));
    let patient = caller.call(2, Service::FlowCopies, b"", PATIENCE);
    let _second = holding.recv_async().await.unwrap();
    callee.close().await;
    assert_eq!(patient.await, Err(PeerError::Lost));
}
