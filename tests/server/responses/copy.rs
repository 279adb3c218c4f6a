use serde_json::json;

use super::{copy, copy_query, get, regex};
use crate::support::{Request, Server};

#[test]
fn regex_results_fill_the_status_headers_keys_and_values() {
    let server = Server::start(&[]);
    let ignoring_case =
        json!({"method": "regex", "selector": "user (\\w+)(!)?", "options": {"ignoreCase": true}});
    let port = server.responding(json!([{
        "is": {
            "statusCode": "${code}",
            "headers": {"X-Who": "${who}[1]"},
            "body": {"${who}[1]": ["${who}", "<${who}[2]>", "${who}[3]", "${absent}"]},
        },
        "_behaviors": {"copy": [
            copy(json!("path"), "${code}", regex("\\d+"))["copy"],
            copy(json!({"headers": "x-id"}), "${who}", ignoring_case)["copy"],
            copy_query("absent", "${absent}")["copy"],
        ]},
    }]));
    let response = Request::get("/202").header("X-ID", "USER ada").send(port).expect(202);
    assert_eq!(response.header("x-who"), Some("ada"));
    assert_eq!(response.json(), json!({"ada": ["USER ada", "<>", "USER ada[3]", "${absent}"]}));
}

#[test]
fn jsonpath_and_xpath_keep_case_and_give_every_hit() {
    let server = Server::start(&[]);
    let jsonpath = |selector| json!({"method": "jsonpath", "selector": selector});
    let xpath = json!({"method": "xpath", "selector": "//b:Title", "ns": {"b": "urn:Books"}});
    let port = server.responding(json!([
        {"is": {"body": "$t[1] $t $tags"}, "behaviors": [
            copy(json!("body"), "$tags", jsonpath("$.tags")),
            copy(json!("body"), "$t", jsonpath("$..Title")),
        ]},
        {"is": {"body": "$t[1] $t"}, "behaviors": [copy(json!("body"), "$t", xpath)]},
        {"is": {"body": "$t"}, "behaviors": [copy(json!({"form": "doc"}), "$t", jsonpath("$.Id"))]},
    ]));
    let post = |body: &str| Request::post("/").body(body);
    let books = r#"{"books": [{"Title": "One"}, {"Title": "Two"}], "tags": ["x", "y"]}"#;
    assert_eq!(post(books).send(port).text(), "Two One x,y");
    let books = r#"<a xmlns:x="urn:Books"><x:Title>One</x:Title><x:Title>Two</x:Title></a>"#;
    assert_eq!(post(books).send(port).text(), "Two One");
    let form = post("doc=%7B%22Id%22%3A9007199254740993%7D");
    let form = form.header("Content-Type", "application/x-www-form-urlencoded");
    assert_eq!(form.send(port).text(), "9007199254740993");
}

#[test]
fn a_second_copy_into_the_same_token_is_a_fallback() {
    let server = Server::start(&[]);
    let behaviors = [copy_query("id", "$id"), copy(json!("path"), "$id", regex("\\d+"))];
    let port = server.responding(json!([{"is": {"body": "id $id"}, "behaviors": behaviors}]));
    assert_eq!(get(port, "/5?id=6&id=7").text(), "id 6");
    assert_eq!(get(port, "/5").text(), "id 5");
    assert_eq!(get(port, "/").text(), "id $id");
}

#[test]
fn json_cut_from_the_request_by_a_regex_is_not_escaped_twice() {
    let server = Server::start(&[]);
    let note = copy(json!("body"), "$note", regex(r#""note":"(.*)"}"#));
    let port = server
        .responding(json!([{"is": {"body": r#"{"echo": "$note[1]"}"#}, "behaviors": [note]}]));
    let response = Request::post("/").json(&json!({"note": "a \"b\"\n"})).send(port);
    assert_eq!(response.json(), json!({"echo": "a \"b\"\n"}));
}

#[test]
fn a_token_spelled_like_a_request_token_belongs_to_its_copy() {
    let server = Server::start(&[]);
    let behaviors = [copy_query("id", "${request.id}")];
    let port =
        server.responding(json!([{"is": {"body": "${request.id}"}, "behaviors": behaviors}]));
    assert_eq!(get(port, "/?id=3").text(), "3");
}
