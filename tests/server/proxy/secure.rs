use std::io::copy;
use std::net::{TcpListener, TcpStream};
use std::thread;

use fissure::net::tls::generate;
use serde_json::{Value, json};

use super::{proxying, transparent};
use crate::support::{Connection, Request, Response, Server};

/// An `https` imposter with these further fields, and its URL.
fn origin(server: &Server, mut fields: Value) -> String {
    fields["protocol"] = "https".into();
    fields["defaultResponse"] = json!({"body": "secure"});
    format!("https://localhost:{}", server.imposter(fields))
}

fn ask(server: &Server, to: &str, options: Value) -> Response {
    Request::get("/").send(server.imposter(proxying(to, options)))
}

#[test]
fn a_certificate_must_be_the_nodes_own_or_be_vouched_for_under_its_name() {
    let mut authority = rcgen::CertificateParams::default();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "authority");
    let authority =
        rcgen::CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate().unwrap())
            .unwrap();
    let issued = |name: &str| {
        let key = rcgen::KeyPair::generate().unwrap();
        let cert = rcgen::CertificateParams::new([name.to_owned()])
            .unwrap()
            .signed_by(&key, &authority)
            .unwrap();
        json!({"cert": cert.pem(), "key": key.serialize_pem()})
    };
    let server =
        Server::with_files(&["--upstream-ca-file", "ca.pem"], &[("ca.pem", &authority.pem())]);
    let itself = json!({"cert": authority.pem(), "key": authority.key().serialize_pem()});
    for trusted in [json!({}), issued("localhost"), itself] {
        assert_eq!(ask(&server, &origin(&server, trusted), transparent()).text(), "secure");
    }

    let (careless, stranger) =
        (Server::start(&["--upstream-tls-skip-verify"]), generate().unwrap());
    for untrusted in [issued("other.invalid"), json!({"cert": stranger.cert, "key": stranger.key})]
    {
        let to = origin(&server, untrusted);
        assert!(ask(&server, &to, transparent()).expect(500).text().contains("--upstream-ca-file"));
        assert_eq!(ask(&careless, &to, transparent()).text(), "secure");
    }
}

#[test]
fn a_client_certificate_is_offered_only_by_the_proxy_that_has_it() {
    let (server, client) = (Server::start(&["--shards", "1"]), generate().unwrap());
    let to = origin(
        &server,
        json!({"mutualAuth": true, "rejectUnauthorized": true, "ca": [client.cert]}),
    );
    assert_eq!(ask(&server, &to, json!({"cert": client.cert, "key": client.key})).text(), "secure");
    assert!(ask(&server, &to, json!({})).expect(500).text().contains("Unable to connect"));
}

#[test]
fn https_proxy_is_asked_for_a_tunnel() {
    let gateway = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = Server::launch(&[], &[], |command| {
        command.env("https_proxy", gateway.local_addr().unwrap().to_string());
    });
    let port: u16 = origin(&server, json!({})).rsplit(':').next().unwrap().parse().unwrap();
    let tunnel = thread::spawn(move || {
        let mut near = Connection::over(gateway.accept().unwrap().0, "");
        let head = [0; 3].map(|_| near.line().unwrap());
        near.write("HTTP/1.1 200 Connection established\r\n\r\n");
        let (near, far) =
            (near.reader.into_inner(), TcpStream::connect(("127.0.0.1", port)).unwrap());
        for (from, to) in [(&near, &far), (&far, &near)] {
            let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
            thread::spawn(move || copy(&mut from, &mut to));
        }
        head
    });
    assert_eq!(ask(&server, "https://far.invalid", transparent()).text(), "secure");
    assert_eq!(
        tunnel.join().unwrap(),
        ["CONNECT far.invalid:443 HTTP/1.1", "Host: far.invalid:443", ""]
    );
}
