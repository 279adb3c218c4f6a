use serde_json::json;

use super::{get, message};
use crate::support::{Request, Server};

#[test]
fn request_tokens_need_no_flag_and_expressions_need_templated() {
    let server = Server::start(&[]);
    let body = "${request.method} ${request.pathParams.id} ${request.query.q} \
                ${request.headers.x-ID} ${request.body} <${request.query.none}> {{ uuid }}";
    let port = server.imposter(json!({"stubs": [{
        "routePattern": "/users/:id",
        "responses": [{"is": {"headers": {"X-Path": "${request.path} {{NOW}}"}, "body": body}}],
    }]}));
    let response = Request::post("/users/a%20b?q=1&q=2").header("X-Id", "h").body("b").send(port);
    assert_eq!(response.text(), "POST a%20b 1,2 h b <> {{ uuid }}");
    assert_eq!(response.header("x-path"), Some("/users/a%20b {{NOW}}"));
    assert_eq!(get(port, "/teams/7").text(), "GET     <> {{ uuid }}");
}

#[test]
fn expressions_read_the_json_body_and_make_a_new_uuid_each_time() {
    let server = Server::start(&[]);
    let body = json!({
        "name": "{{ request.json '$.user.name' }}",
        "tags": "{{ request.json '$.tags' }}",
        "last": "{{ request.json '$.tags[1]' }}",
        "ids": ["{{ uuid }}", "{{ uuid }}"],
    });
    let port = server.responding(json!([{"is": {"body": body}, "_rift": {"templated": true}}]));
    let asked = json!({"user": {"name": "A \"B\""}, "tags": ["x", 2]});
    let answer = Request::post("/").json(&asked).send(port).json();
    assert_eq!([&answer["name"], &answer["tags"], &answer["last"]], ["A \"B\"", "[\"x\",2]", "2"]);
    let id = |index: usize| uuid::Uuid::parse_str(answer["ids"][index].as_str().unwrap()).unwrap();
    assert_eq!(id(0).get_version_num(), 4);
    assert_ne!(id(0), id(1));
}

#[test]
fn a_failing_expression_fails_the_request_under_debug() {
    let server = Server::start(&["--debug"]);
    let response = json!({"is": {"body": "{{ request.query.q }}"}, "_rift": {"templated": true}});
    let failed = get(server.responding(json!([response])), "/").expect(500);
    assert_eq!(failed.header("x-rift-template-error"), Some("true"));
    assert!(message(&failed).contains("request.query.q"));
}

#[test]
fn a_conditional_get_answers_304_to_a_client_that_is_up_to_date() {
    let server = Server::start(&[]);
    let headers = json!({"ETag": "mine", "Cache-Control": "max-age=5", "X-Other": "1"});
    let port = server.responding(
        json!([{"is": {"headers": headers, "body": "a"}, "_rift": {"conditional": true}}]),
    );
    let full = get(port, "/").expect(200);
    let (tag, date) = ("\"fnv1a64-af63dc4c8601ec8c\"", full.header("last-modified").unwrap());
    assert_eq!(full.header_values("etag"), [tag]);

    let asking = |name, value| Request::get("/").header(name, value);
    let listed = format!("\"x\", W/{tag}");
    let unchanged = asking("If-None-Match", &listed).send(port).expect(304);
    assert_eq!(unchanged.header("cache-control"), Some("max-age=5"));
    assert_eq!((unchanged.header("etag"), unchanged.header("x-other")), (Some(tag), None));
    asking("If-Modified-Since", date).send(port).expect(304);
    asking("If-Modified-Since", date).header("If-None-Match", "\"x\"").send(port).expect(200);
    asking("If-Modified-Since", "Sun, 06 Nov 1994 08:49:37 GMT").send(port).expect(200);
    Request::post("/").header("If-None-Match", "*").send(port).expect(200);
}
