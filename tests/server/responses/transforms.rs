use serde_json::{Value, json};

use super::{copy_query, get, message};
use crate::support::{Connection, Request, Server, eventually};

fn decorate(statement: &str) -> Value {
    json!({"decorate": format!("function (request, response) {{ {statement} }}")})
}

#[test]
fn behaviors_run_in_order_on_written_and_injected_responses() {
    let server = Server::start(&["--allowInjection"]);
    let behaviors = json!([
        copy_query("a", "$a"),
        decorate("response.body.seen = response.body.first + ' $a $b';"),
        {"wait": "function () { return 1; }"},
        copy_query("b", "$b"),
    ]);
    let port = server.responding(json!([
        {"is": {"body": {"first": "$a"}}, "behaviors": behaviors},
        {"inject": "() => ({ body: { first: '$a' } })", "behaviors": behaviors},
    ]));
    for _ in 0..2 {
        assert_eq!(get(port, "/?a=1&b=2").json(), json!({"first": "1", "seen": "1 $a 2"}));
    }
}

#[test]
fn a_decorator_sees_the_response_before_defaults() {
    let server = Server::start(&["--allowInjection"]);
    let behaviors = [decorate("response.body = typeof response.statusCode;")];
    let stubs = json!([{"responses": [{"is": {}, "behaviors": behaviors}]}]);
    let port = server.imposter(json!({"defaultResponse": {"statusCode": 202}, "stubs": stubs}));
    assert_eq!(get(port, "/").expect(202).text(), "undefined");
}

#[test]
fn a_command_gets_the_request_as_text_in_arguments_and_variables() {
    let echo = r#"printf '{"body": [%s, %s, %s, %s]}' "$1" "$2" "$MB_REQUEST" "$MB_RESPONSE""#;
    let server = Server::with_files(&["--allowInjection"], &[("echo.sh", echo)]);
    let behaviors = [json!({"shellTransform": "sh echo.sh"})];
    let port = server.responding(json!([{"is": {"body": "mine"}, "behaviors": behaviors}]));
    let awkward = "it's $(echo run) `echo run` \"$HOME\"";
    let seen = Request::post("/").body(awkward).send(port).expect(200).json();
    let bodies: Vec<_> = (0..4).map(|index| &seen[index]["body"]).collect();
    assert_eq!(bodies, [awkward, "mine", awkward, "mine"]);
    let large = Request::post("/").body("x".repeat(200_000)).send(port).expect(500);
    assert!(message(&large).contains("use decorate"));
}

#[test]
fn a_command_is_ended_when_its_imposter_is_deleted() {
    let server =
        Server::with_files(&["--allowInjection"], &[("hang.sh", "echo $$ > pid; exec sleep 600")]);
    let port =
        server.responding(json!([{"is": {}, "behaviors": [{"shellTransform": "sh hang.sh"}]}]));
    let mut connection = Connection::open(port);
    connection.write("GET / HTTP/1.1\r\nHost: a\r\n\r\n");
    let pid: u32 = eventually("the command starts", || {
        std::fs::read_to_string(server.dir.path().join("pid")).ok()?.trim().parse().ok()
    });
    server.delete(&format!("/imposters/{port}")).expect(200);
    eventually("the command ends", || {
        let line = std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        line.is_empty().then_some(())
    });
}

#[test]
fn strict_behaviors_decides_what_a_failing_step_does() {
    let server = Server::start(&["--allowInjection"]);
    let responses = json!([
        {"is": {"body": "plain"}, "behaviors": [decorate("throw new Error('no');")]},
        {"is": {"body": "plain"}, "behaviors": [{"shellTransform": "exit 3 #"}]},
        {"is": {"body": "plain", "_mode": "binary"}},
    ]);
    let failed = Some("behavior error");
    for (strict, codes) in [
        (Value::Null, &[Some("invalid injection"), failed][..]),
        (json!(true), &[failed; 3]),
        (json!(false), &[None; 3]),
    ] {
        let port = server
            .imposter(json!({"strictBehaviors": strict, "stubs": [{"responses": responses}]}));
        for (code, step) in codes.iter().zip(["decorate", "shelltransform", "binary"]) {
            let response = get(port, "/");
            assert_eq!(response.header(&format!("x-rift-{step}-error")), Some("true"));
            match code {
                Some(code) => assert_eq!(response.expect(500).json()["errors"][0]["code"], *code),
                None => assert_eq!(response.expect(200).text(), "plain"),
            }
        }
    }
}

#[test]
fn a_script_may_answer_with_a_fault_or_with_bytes() {
    let server = Server::start(&["--allowInjection"]);
    let port = server.responding(json!([{"inject": "() => ({ fault: 'EMPTY_RESPONSE' })"}]));
    let refused = Request::get("/").try_send(([127, 0, 0, 1], port).into());
    assert_eq!(refused.unwrap_err().kind(), std::io::ErrorKind::UnexpectedEof);

    let stubs = json!([{"responses": [{"inject": "() => ({ data: Buffer.from([0, 255]) })"}]}]);
    let port = server.imposter(json!({"protocol": "tcp", "stubs": stubs}));
    let mut connection = Connection::open(port);
    connection.write("?");
    assert_eq!(connection.bytes(2).unwrap(), [0, 255]);
}
