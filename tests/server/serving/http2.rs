use bytes::Bytes;
use futures_util::future::join_all;
use h2::client::SendRequest;
use serde_json::json;

use crate::support::Server;

async fn connect(port: u16) -> SendRequest<Bytes> {
    let socket = tokio::net::TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    socket.set_nodelay(true).unwrap();
    let (client, connection) = h2::client::handshake(socket).await.unwrap();
    tokio::spawn(connection);
    client
}

async fn post(
    client: &SendRequest<Bytes>,
    path: &str,
    body: &str,
) -> Result<(http::response::Parts, String), h2::Error> {
    let request = http::Request::post(format!("http://shop.test{path}"))
        .header("cookie", "a=1")
        .header("cookie", "b=2");
    let (response, mut sending) =
        client.clone().ready().await?.send_request(request.body(()).unwrap(), false)?;
    sending.send_data(body.to_owned().into(), true)?;
    let (head, mut frames) = response.await?.into_parts();
    let mut body = Vec::new();
    while let Some(data) = frames.data().await.transpose()? {
        frames.flow_control().release_capacity(data.len())?;
        body.extend(data);
    }
    Ok((head, String::from_utf8(body).unwrap()))
}

fn stub(path: &str, response: serde_json::Value) -> serde_json::Value {
    json!({"predicates": [{"equals": {"path": path}}], "responses": [response]})
}

#[tokio::test]
async fn streams_are_answered_side_by_side_and_a_fault_resets_only_its_own() {
    let server = Server::start(&[]);
    let large = "0123456789".repeat(300_000);
    let port = server.imposter(json!({"stubs": [
        stub("/never", json!({"is": {}, "behaviors": [{"wait": 600_000}]})),
        stub("/fault", json!({"fault": "CONNECTION_RESET_BY_PEER"})),
        stub("/large", json!({"is": {"body": large, "headers": {"Connection": "close", "X-Kept": "1"}}})),
        stub("/echo", json!({"is": {"body": "${request.body}"}})),
    ]}));
    let client = connect(port).await;
    let waiting = client.clone();
    tokio::spawn(async move { post(&waiting, "/never", "").await });

    assert_eq!(
        post(&client, "/fault", "").await.unwrap_err().reason(),
        Some(h2::Reason::INTERNAL_ERROR)
    );
    let (head, body) = post(&client, "/large", &large).await.unwrap();
    assert!(
        body == large && head.headers["x-kept"] == "1" && !head.headers.contains_key("connection")
    );
    let numbers: Vec<String> = (0..200).map(|number| number.to_string()).collect();
    let echoes = join_all(numbers.iter().map(|number| post(&client, "/echo", number))).await;
    assert_eq!(echoes.into_iter().map(|echo| echo.unwrap().1).collect::<Vec<_>>(), numbers);
}

#[tokio::test]
async fn the_front_door_routes_by_authority_and_the_imposter_sees_http1_headers() {
    let server = Server::start(&["--front-door", "127.0.0.1:0"]);
    let port =
        server.imposter(json!({"recordRequests": true, "defaultResponse": {"body": "routed"}}));
    let routes = json!({"routes": [{"id": "shop", "match": {"host": "shop.test"}, "target": {"port": port}}]});
    server.put("/front-door/routes", &routes).expect(200);
    assert_eq!(post(&connect(server.front_door()).await, "/", "").await.unwrap().1, "routed");
    let seen = &server.get(&format!("/imposters/{port}")).json()["requests"][0];
    assert_eq!(seen["headers"], json!({"host": "shop.test", "cookie": "a=1; b=2"}));
}

#[tokio::test]
async fn a_flood_of_reset_streams_costs_only_its_connection() {
    let server = Server::start(&["--shards", "1"]);
    let port = server.imposter(
        json!({"stubs": [stub("/never", json!({"is": {}, "behaviors": [{"wait": 600_000}]}))]}),
    );
    let (flooder, bystander) = (connect(port).await, connect(port).await);
    for _ in 0..5_000 {
        let Ok(mut ready) = flooder.clone().ready().await else { break };
        let request = http::Request::get("http://shop.test/never").body(()).unwrap();
        let Ok((_, mut stream)) = ready.send_request(request, true) else { break };
        tokio::task::yield_now().await;
        stream.send_reset(h2::Reason::CANCEL);
    }
    assert_eq!(post(&bystander, "/", "").await.unwrap().0.status, 200);
}

#[tokio::test]
async fn a_client_that_stops_reading_loses_its_stream_and_a_reader_gets_every_piece() {
    let server = Server::start(&["--idle-timeout", "2"]);
    let large = "0123456789".repeat(20_000);
    let in_pieces = json!({"is": {"body": large}, "stream": {"bytesPerSecond": 1_000_000}});
    let port = server.imposter(
        json!({"stubs": [stub("/whole", json!({"is": {"body": large}})), stub("/paced", in_pieces)]}),
    );
    let stalled = async |path: &str| {
        let request = http::Request::get(format!("http://shop.test{path}")).body(()).unwrap();
        let mut client = connect(port).await.ready().await.unwrap();
        let (response, mut stream) = client.send_request(request, true).unwrap();
        let _unread = response.await.unwrap();
        std::future::poll_fn(|context| stream.poll_reset(context)).await.unwrap()
    };
    assert_eq!(join_all(["/whole", "/paced"].map(&stalled)).await, [h2::Reason::CANCEL; 2]);
    assert!(post(&connect(port).await, "/paced", "").await.unwrap().1 == large);
}
