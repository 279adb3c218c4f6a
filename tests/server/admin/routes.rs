use serde_json::{Value, json};

use super::{message, served, stub_at};
use crate::support::{Request, Server};

fn table(port: u16) -> Value {
    json!({ "routes": [
        { "id": "shop", "match": { "path_prefix": "/shop" }, "target": { "port": port, "strip_prefix": true } },
        { "id": "pay", "match": { "host": "pay.test" }, "target": { "port": 1 } },
    ] })
}

#[test]
fn the_table_is_replaced_as_a_unit_under_its_revision() {
    let server = Server::start(&["--front-door", "127.0.0.1:0"]);
    let port = server.imposter(json!({ "stubs": [stub_at("/cart", &["cart"])] }));
    assert_eq!(server.get("/front-door/routes").header("rift-cluster-revision"), Some("routes@0"));
    let put =
        Request::new("PUT", "/front-door/routes").header("If-Match", "routes@0").json(&table(port));
    let stored = put.send(server.port).expect(200).json();
    put.send(server.port).expect(409);

    let mut bad = table(port);
    bad["routes"][1]["match"] = json!({ "pathPrefix": "/x" });
    assert!(message(server.put("/front-door/routes", &bad), 400).contains("`pay`"));
    Request::new("PUT", "/front-door/routes").send(server.port).expect(400);
    assert_eq!(server.get("/front-door/routes").json(), stored);
    assert_eq!(served(server.front_door(), "/shop/cart"), "cart");

    assert_eq!(server.delete("/front-door/routes/shop").json(), stored["routes"][0]);
    server.delete("/front-door/routes/shop").expect(404);
    Request::get("/shop/cart").send(server.front_door()).expect(404);
}

#[test]
fn resolving_names_the_winner_and_why_the_others_lost() {
    let server = Server::start(&[]);
    server.put("/front-door/routes", &table(2)).expect(200);
    let resolve = |trial| server.post("/front-door/resolve", &trial);
    let found = resolve(json!({ "host": "shop.test", "path": "/shop/cart?x=1" })).json();
    assert_eq!(found["route"]["id"], "shop");
    assert_eq!(
        found["target"],
        json!({ "port": 2, "exists": false, "path": "/cart?x=1", "host": "shop.test" })
    );
    assert_eq!(
        found["routes"][0],
        json!({ "id": "pay", "matches": false, "failedClause": "host" })
    );
    assert_eq!(resolve(json!({ "path": "/shopping" })).json()["outcome"], "no-route");
    assert_eq!(resolve(json!({ "path": "/__rift/2/" })).json()["outcome"], "gateway");
    resolve(json!({ "url": "/shop" })).expect(400);
}
