//! Commands and config URLs over TLS.

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use serde_json::json;

use super::{answer, assert_holds, folder, run, saying};
use crate::support::{Server, free_port};

#[test]
fn every_command_reaches_an_admin_port_that_speaks_tls() {
    let config = saying(free_port(), "kept").to_string();
    let flags = ["--admin-tls", "--api-key", "sesame", "--configfile", "c.json"];
    let server = Server::with_files(&flags, &[("c.json", &config)]);
    let (dir, access) = (server.dir.path(), format!("--port {} --api-key sesame", server.port));
    for command in ["healthcheck --timeout 60", "stats", "cluster status", "replay", "save"] {
        run(dir, &format!("{command} {access} --admin-tls")).success();
        run(dir, &format!("{command} {access}")).refusal(&["--admin-tls"]);
    }
    assert_holds(&std::fs::read_to_string(dir.join("mb.json")).unwrap(), &["kept"]);
}

#[test]
fn an_https_config_url_is_loaded_only_with_a_certificate_that_is_trusted() {
    // Marked as an authority, as `openssl req -x509` makes it.
    let mut terms = CertificateParams::new(["localhost".into()]).unwrap();
    terms.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let key = KeyPair::generate().unwrap();
    let (cert, key) = (terms.self_signed(&key).unwrap().pem(), key.serialize_pem());
    let (host, port) = (Server::start(&[]), free_port());
    let document = json!({"body": saying(port, "fetched")});
    let serving =
        json!({"protocol": "https", "cert": cert, "key": key, "defaultResponse": document});
    let url = format!("https://localhost:{}/mocks.json", host.imposter(serving));
    let dir = folder(&[]);
    run(dir.path(), &format!("check {url} --upstream-tls-skip-verify")).success();
    run(dir.path(), &format!("--port 0 --imposters {url}")).refusal(&[&url, "--upstream-ca-file"]);

    let flags = ["--imposters", &url, "--upstream-ca-file", "ca.pem"];
    let _server = Server::with_files(&flags, &[("ca.pem", &cert)]);
    assert_eq!(answer(port), "fetched");
}
