use serde_json::json;

use crate::support::{Request, Server, free_port};

const SHOP: &str = include_str!("../../../examples/shop.json");

/// The example with its ports, and nothing else, changed.
fn shop() -> Server {
    let moved =
        |text: String, port| text.replace(&format!(": {port}"), &format!(": {}", free_port()));
    let config = (4545..=4548).fold(SHOP.to_owned(), moved);
    let flags = ["--configfile", "shop.json", "--front-door", "127.0.0.1:0"];
    Server::with_files(&flags, &[("shop.json", &config)])
}

#[test]
fn the_shop_serves_its_catalog_and_shipping() {
    let server = shop();
    let send = |request: Request| request.send(server.front_door());
    assert_eq!(send(Request::get("/products")).json()["total"], 3);
    assert_eq!(send(Request::get("/products?q=big+kettle")).json()["total"], 1);
    let product = send(Request::get("/products/42"));
    assert_eq!(product.json()["name"], "Product 42");
    assert_eq!(product.header("content-type"), Some("application/json"));
    send(Request::get("/products/x")).expect(404);

    let quote = |country| {
        let shipment = format!("<shipment><country>{country}</country></shipment>");
        send(Request::post("/shipping/quote").body(shipment)).text()
    };
    assert!(quote("NZ").contains("650") && quote("JP").contains("2400"));
    let tracking = [(); 4].map(|()| send(Request::get("/shipping/tracking/1")).text());
    assert_eq!(tracking, ["packed", "in transit", "in transit", "delivered"]);
}

#[test]
fn each_shopper_has_a_cart_of_their_own() {
    let server = shop();
    let post =
        |path, session| Request::post(path).header("X-Session", session).send(server.front_door());
    post("/cart", "first").expect(201);
    post("/orders", "second").expect(409);
    assert_eq!(post("/orders", "first").expect(201).json()["id"].as_str().unwrap().len(), 36);
    post("/orders", "first").expect(409);
}

#[test]
fn payments_are_routed_by_host_and_judged_by_card() {
    let server = shop();
    let charge = |number: &str, credential| {
        let request = Request::post("/charges").header("Host", "payments.test");
        let request = request.header("Authorization", credential);
        request.json(&json!({"card": {"number": number}})).send(server.front_door()).status
    };
    assert_eq!(charge("4242", "none"), 401);
    assert_eq!(charge("4000000000000002", "Bearer t"), 402);
    assert!((0..10).any(|_| charge("4242", "Bearer t") == 201));
}
