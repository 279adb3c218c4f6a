use std::net::TcpStream;
use std::sync::Arc;

use fissure::codec::tls::{add_roots, identity, provider};
use fissure::model::settings::PemIdentity;
use fissure::net::tls::generate;
use rustls::sign::SingleCertAndKey;
use rustls::{ClientConfig, ClientConnection, HandshakeKind, RootCertStore, StreamOwned};
use serde_json::json;

use crate::support::{Connection, Request, Server};

pub(super) type Secure = Connection<StreamOwned<ClientConnection, TcpStream>>;

pub(super) fn trusting(cert: &str, own: Option<&PemIdentity>) -> ClientConfig {
    let mut roots = RootCertStore::empty();
    add_roots(&mut roots, "root", cert).unwrap();
    let config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .unwrap();
    let config = config.with_root_certificates(roots);
    match own.map(|own| SingleCertAndKey::from(identity(&own.cert, &own.key, None).unwrap())) {
        Some(own) => config.with_client_cert_resolver(Arc::new(own)),
        None => config.with_no_client_auth(),
    }
}

pub(super) fn secure(plain: Connection, config: impl Into<Arc<ClientConfig>>) -> Secure {
    let session = ClientConnection::new(config.into(), "localhost".try_into().unwrap()).unwrap();
    Connection::over(StreamOwned::new(session, plain.reader.into_inner()), "localhost")
}

#[test]
fn an_https_imposter_uses_its_certificate_offers_http2_and_resumes_sessions() {
    let (server, own) = (Server::start(&[]), generate().unwrap());
    let body = "x".repeat(300_000);
    let port = server.imposter(json!({"protocol": "https", "cert": own.cert, "key": own.key, "defaultResponse": {"body": body}}));
    let config = Arc::new(trusting(&own.cert, None));
    let kinds = [0, 1].map(|_| {
        let mut connection = secure(Connection::open(port), config.clone());
        assert!(connection.send(&Request::post("/").body(body.clone())).text() == body);
        connection.reader.get_ref().conn.handshake_kind().unwrap()
    });
    assert_eq!(kinds, [HandshakeKind::Full, HandshakeKind::Resumed]);

    let mut config = trusting(&own.cert, None);
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    let mut connection = secure(Connection::open(port), config);
    connection.write(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
    assert_eq!(connection.bytes(4).unwrap()[3], 4, "the first frame is SETTINGS");
    assert_eq!(connection.reader.get_ref().conn.alpn_protocol(), Some(&b"h2"[..]));
}

#[test]
fn the_default_certificate_serves_the_front_door_and_imposters_that_bring_none() {
    let own = generate().unwrap();
    let flags = [
        "--default-tls-cert",
        "cert.pem",
        "--default-tls-key",
        "key.pem",
        "--front-door",
        "127.0.0.1:0",
        "--front-door-tls",
    ];
    let server = Server::with_files(&flags, &[("cert.pem", &own.cert), ("key.pem", &own.key)]);
    let port = server.imposter(json!({"protocol": "https"}));
    for door in [port, server.front_door()] {
        let request = Request::get(&format!("/__rift/{port}/"));
        secure(Connection::open(door), trusting(&own.cert, None)).send(&request).expect(200);
    }
}

#[test]
fn mutual_tls_admits_only_clients_that_the_ca_vouches_for() {
    let server = Server::start(&[]);
    let [own, known, stranger] = [0, 1, 2].map(|_| generate().unwrap());
    let port = server.imposter(json!({
        "protocol": "https", "cert": own.cert, "key": own.key,
        "mutualAuth": true, "rejectUnauthorized": true, "ca": [known.cert],
    }));
    let admitted = |client| {
        secure(Connection::open(port), trusting(&own.cert, client))
            .try_send(&Request::get("/"))
            .is_ok()
    };
    assert_eq!([Some(&known), Some(&stranger), None].map(admitted), [true, false, false]);
}

#[test]
fn an_unusable_key_is_refused_without_being_repeated() {
    let server = Server::start(&[]);
    let [own, other] = [0, 1].map(|_| generate().unwrap());
    for (cert, key, named) in [
        (&*own.cert, "nonsense", "`key`"),
        ("nonsense", &own.key, "`cert`"),
        (&own.cert, &other.key, "belong"),
    ] {
        let refused = server
            .post("/imposters", &json!({"protocol": "https", "cert": cert, "key": key}))
            .expect(400)
            .text();
        assert!(refused.contains(named) && !refused.contains("-----BEGIN PRIVATE"), "{refused}");
    }
}

#[test]
fn a_stalled_handshake_is_dropped() {
    let server = Server::start(&["--header-timeout", "1"]);
    let mut stalled = Connection::open(server.imposter(json!({"protocol": "https"})));
    stalled.write(b"\x16\x03\x01\x02");
    assert_eq!(stalled.rest().unwrap(), b"");
}
