use std::fs;

use pkcs8::pkcs5::pbes2::Parameters;
use serde_json::{Value, json};

use super::{answer, folder, run, saying};
use crate::support::{Request, Server, free_port};

#[test]
fn a_saved_file_serves_the_same_imposters_and_routes() {
    let (port, body) = (free_port(), "<%= not a tag %>");
    let first = Server::start(&["--front-door", "127.0.0.1:0"]);
    first.imposter(saying(port, body));
    let table = json!({"routes": [{"id": "all", "target": {"port": port}}]});
    first.put("/front-door/routes", &table).expect(200);
    run(first.dir.path(), &format!("save --port {}", first.port)).success();
    let saved = fs::read_to_string(first.dir.path().join("mb.json")).unwrap();
    first.delete("/imposters").expect(200);

    let flags = ["replay", "--configfile", "mb.json", "--front-door", "127.0.0.1:0"];
    let second = Server::with_files(&flags, &[("mb.json", &saved)]);
    assert_eq!(answer(second.front_door()), body);
}

#[test]
fn save_and_replay_can_drop_proxies_and_keep_their_recordings() {
    let server = Server::start(&[]);
    let upstream = server.imposter(saying(free_port(), "recorded"));
    let to = format!("http://127.0.0.1:{upstream}");
    let port = server.responding(json!([{"proxy": {"to": to, "mode": "proxyAlways"}}]));
    assert_eq!(answer(port), "recorded");

    run(server.dir.path(), &format!("save -r -p {} --savefile out.json", server.port)).success();
    let saved = fs::read_to_string(server.dir.path().join("out.json")).unwrap();
    assert_eq!((saved.matches("\"recorded\"").count(), saved.contains("\"proxy\"")), (2, false));

    run(server.dir.path(), &format!("replay -p {}", server.port)).success();
    server.delete(&format!("/imposters/{upstream}")).expect(200);
    assert_eq!(answer(port), "recorded");
}

#[test]
fn a_failed_save_leaves_the_old_file() {
    let dir = folder(&[("mb.json", "kept")]);
    run(dir.path(), &format!("save --port {}", free_port())).refusal(&["no answer", "--port"]);
    assert_eq!(fs::read_to_string(dir.path().join("mb.json")).unwrap(), "kept");
}

#[test]
fn healthcheck_sends_the_key_to_the_admin_api_alone() {
    let server = Server::start(&["--apikey", "sesame"]);
    let (dir, port) = (server.dir.path(), server.port);
    run(dir, &format!("healthcheck --timeout 60 --port {port} --api-key sesame")).success();
    run(dir, &format!("healthcheck --timeout 60 --port {port}")).refusal(&["401", "--api-key"]);
    let url = format!("http://127.0.0.1:{port}/health");
    run(dir, &format!("healthcheck --timeout 60 --url {url} --api-key sesame")).refusal(&["401"]);
}

#[test]
fn a_formatter_loads_and_saves_with_the_flags_that_we_do_not_know() {
    let module = r#"
        const fs = require('fs');
        exports.load = async options => ({imposters: [{
            port: Number(fs.readFileSync(options.configfile, 'utf8')), protocol: 'http',
            stubs: [{responses: [{is: {body: options.greetingText}}]}],
        }]});
        exports.save = (options, config) =>
            fs.writeFileSync(options.savefile, JSON.stringify([options.tag, config.imposters[0].port]));
    "#;
    let port = free_port();
    let flags = ["--formatter", "format", "--configfile", "port.txt", "--greeting-text", "kia ora"];
    let server =
        Server::with_files(&flags, &[("format.js", module), ("port.txt", &port.to_string())]);
    assert_eq!(Request::get("/").send(port).text(), "kia ora");

    run(server.dir.path(), &format!("save -p {} --formatter ./format.js --tag 7", server.port))
        .success();
    let saved: Value =
        fs::read_to_string(server.dir.path().join("mb.json")).unwrap().parse().unwrap();
    assert_eq!(saved, json!([7, port]));
}

#[test]
fn an_imposter_with_an_encrypted_key_can_be_replayed_and_saved() {
    let own = fissure::net::tls::generate().unwrap();
    let (_, plain) = pkcs8::SecretDocument::from_pem(&own.key).unwrap();
    let cipher = Parameters::generate_pbkdf2_sha256_aes256cbc(1000, &[1; 16], [2; 16]).unwrap();
    let key = pkcs8::PrivateKeyInfoRef::try_from(plain.as_bytes()).unwrap();
    let key = key.encrypt_with_params(cipher, "sesame").unwrap();
    let key = key.to_pem("ENCRYPTED PRIVATE KEY", pkcs8::LineEnding::LF).unwrap();

    let server = Server::start(&[]);
    let port = server.imposter(
        json!({"protocol": "https", "cert": own.cert, "key": *key, "passphrase": "sesame"}),
    );
    assert!(!server.get(&format!("/imposters/{port}")).text().contains("sesame"));
    run(server.dir.path(), &format!("replay --port {}", server.port)).success();
    run(server.dir.path(), &format!("save --port {}", server.port)).success();
    run(server.dir.path(), "check mb.json").success();
}
