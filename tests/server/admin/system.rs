use serde_json::{Value, json};

use super::{column, error};
use crate::support::Server;

#[test]
fn the_node_describes_itself() {
    let server = Server::start(&["--mock"]);
    assert_eq!(server.get("/health").json(), json!({ "status": "ok" }));
    let options = server.get("/config").json()["options"].take();
    let shown = ["port", "mock", "allowInjection", "ipWhitelist"].map(|key| options[key].clone());
    assert_eq!(json!(shown), json!([server.port, true, false, ["*"]]));
    assert!(server.get("/").json()["_links"]["logs"]["href"].as_str().unwrap().ends_with("/logs"));
    assert_eq!(error(server.get("/nothing"), 404)["code"], "no such resource");
    assert_eq!(server.delete("/health").expect(405).header("allow"), Some("GET,HEAD"));
}

#[test]
fn logs_can_be_read_by_range() {
    let server = Server::start(&[]);
    (0..3).for_each(|_| _ = server.imposter(json!({})));
    let messages = |query| column(&server.get(&format!("/logs{query}")).json()["logs"], "message");
    let all = messages("");
    assert_eq!(messages("?startIndex=1&endIndex=2"), json!([all[1], all[2]]));
    assert!(all.to_string().contains("POST /imposters"));
}

#[test]
fn a_fleet_name_is_a_short_printable_label() {
    let server = Server::start(&[]);
    let name = |name: &str| server.put("/admin/fleet/name", &json!({ "name": name })).status;
    assert_eq!(
        [name(&"é".repeat(128)), name(&"é".repeat(129)), name(""), name("a\n")],
        [200, 400, 400, 400]
    );
}

#[test]
fn every_reference_in_the_api_description_resolves() {
    fn references<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
        found.extend(value["$ref"].as_str());
        let members = value.as_object().into_iter().flat_map(|members| members.values());
        members
            .chain(value.as_array().into_iter().flatten())
            .for_each(|inner| references(inner, found));
    }
    let document = Server::start(&[]).get("/openapi.json").json();
    let added = &document["paths"]["/imposters/{port}/stubs"]["post"];
    assert_eq!(column(&added["parameters"], "name"), json!(["port"]));
    let mut found = Vec::new();
    references(&document, &mut found);
    assert!(found.contains(&"#/components/schemas/stub"));
    for reference in found {
        assert!(document.pointer(&reference[1..]).is_some(), "{reference}");
    }
}
