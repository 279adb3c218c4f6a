use std::io::{Read, Write};

use fissure::net::tls::generate;
use serde_json::json;

use super::tls::{secure, trusting};
use crate::support::{Connection, Server};

/// Sends one line and returns the last line of its reply.
fn say<S: Read + Write>(connection: &mut Connection<S>, text: &str) -> String {
    connection.write(format!("{text}\r\n"));
    std::iter::repeat_with(|| connection.line().unwrap())
        .find(|line| line.as_bytes()[3] == b' ')
        .unwrap()
}

const MESSAGE: &str = "From: Shop <shop@example.test>\r\nTo: a@example.test, \"B\" <b@example.test>\r\n\
    Subject: =?utf-8?q?Gr=C3=BC=C3=9Fe?=\r\nX-Priority: 1 (Highest)\r\nIn-Reply-To: <1@example.test>\r\n\
    Content-Type: multipart/mixed; boundary=cut\r\n\r\n--cut\r\n\r\nHello\r\n..dot\r\n--cut\r\n\
    Content-Type: application/pdf\r\nContent-Disposition: attachment; filename=a.pdf\r\n\
    Content-Transfer-Encoding: base64\r\n\r\nYWJj\r\n--cut--\r\n.";

#[test]
fn mail_sent_after_starttls_and_a_login_is_recorded_before_it_is_accepted() {
    let own = generate().unwrap();
    let flags = ["--default-tls-cert", "cert.pem", "--default-tls-key", "key.pem"];
    let server = Server::with_files(&flags, &[("cert.pem", &own.cert), ("key.pem", &own.key)]);
    let port = server.imposter(json!({"protocol": "smtp", "recordRequests": true}));
    let mut plain = Connection::open(port);
    assert!(plain.line().unwrap().starts_with("220 "));
    say(&mut plain, "EHLO client");
    assert!(say(&mut plain, "STARTTLS").starts_with("220 "));

    let mut secured = secure(plain, trusting(&own.cert, None));
    let commands = [
        "EHLO client",
        "AUTH PLAIN AHUAcA==",
        "MAIL FROM:<shop@example.test>",
        "RCPT TO:<a@example.test>",
        "DATA",
    ];
    assert_eq!(
        commands.map(|command| say(&mut secured, command)[..3].to_owned()),
        ["250", "235", "250", "250", "354"]
    );
    assert_eq!(say(&mut secured, MESSAGE), "250 OK: message queued");

    let mut mail = server.get(&format!("/imposters/{port}")).json()["requests"][0].take();
    mail.as_object_mut().unwrap().remove("timestamp").unwrap();
    assert_eq!(
        mail,
        json!({
            "requestFrom": "127.0.0.1", "ip": "127.0.0.1",
            "envelopeFrom": "shop@example.test", "envelopeTo": ["a@example.test"],
            "from": {"address": "shop@example.test", "name": "Shop"},
            "to": [{"address": "a@example.test", "name": ""}, {"address": "b@example.test", "name": "B"}],
            "cc": [], "bcc": [], "subject": "Grüße", "priority": "high",
            "references": [], "inReplyTo": "<1@example.test>", "text": "Hello\n.dot", "html": "",
            "attachments": [{
                "type": "attachment", "content": {"type": "Buffer", "data": [97, 98, 99]},
                "contentType": "application/pdf", "contentDisposition": "attachment", "filename": "a.pdf",
                "checksum": "900150983cd24fb0d6963f7d28e17f72", "size": 3,
            }],
        })
    );
}

#[test]
fn an_empty_mail_is_accepted_and_recorded() {
    let server = Server::start(&[]);
    let port = server.imposter(json!({"protocol": "smtp", "recordRequests": true}));
    let mut client = Connection::open(port);
    client.line().unwrap();
    let lines = ["MAIL FROM:<a@example.test>", "RCPT TO:<b@example.test>", "DATA", "."];
    assert_eq!(lines.map(|line| say(&mut client, line))[3], "250 OK: message queued");
    let mail = server.get(&format!("/imposters/{port}")).json()["requests"][0].take();
    assert_eq!(
        [&mail["envelopeFrom"], &mail["subject"], &mail["text"]],
        ["a@example.test", "", ""]
    );
}
