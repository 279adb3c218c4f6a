//! Embeds a node, puts a front door before it, and counts the requests that each route claims.
//!
//! Run it with `cargo run --example route_observer`.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::{Arc, Mutex};

use fissure::{Node, RouteObserver, bind_front_door_with_observer};
use serde_json::json;

#[derive(Default)]
struct Counts(Mutex<BTreeMap<String, u64>>);

impl RouteObserver for Counts {
    fn note_dispatch(&self, route_id: &str) {
        *self.0.lock().unwrap().entry(route_id.to_owned()).or_default() += 1;
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let node = Node::local()?;
    let answering = |body: &str| {
        node.add_imposter(&json!({"protocol": "http", "defaultResponse": {"body": body}}))
    };
    node.set_routes(&json!([
        {"id": "payments", "match": {"path_prefix": "/payments"}, "target": {"port": answering("paid")?}},
        {"id": "search", "match": {"path_prefix": "/search"}, "target": {"port": answering("found")?}},
    ]))?;

    let counts = Arc::new(Counts::default());
    let door = bind_front_door_with_observer(&node, "127.0.0.1:0".parse()?, counts.clone())?;
    for path in ["/payments/7", "/search?q=hat", "/search?q=scarf"] {
        let mut answer = ureq::get(format!("http://{}{path}", door.local_addr())).call()?;
        println!("{path}: {}", answer.body_mut().read_to_string()?);
    }
    let counts = counts.0.lock().unwrap();
    println!("{counts:?}");
    assert_eq!((counts["payments"], counts["search"]), (1, 2));
    Ok(())
}

#[test]
fn each_route_is_counted() {
    main().unwrap();
}
