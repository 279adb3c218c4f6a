//! Workloads whose responses are made for each request.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Plan, answer, path_stub, serving, varied};
use crate::Result;
use crate::servers::site::Site;
use crate::traffic::Exchange;
use crate::traffic::answer::Expect;

/// One stub with `response`, asked for `/users/N` and expected to answer `body(N)`.
fn per_user(site: &mut Site, response: Value, body: impl Fn(usize) -> String) -> Result<Plan> {
    let predicates = json!([{ "startsWith": { "path": "/users/" } }]);
    let fields = json!({ "stubs": [{ "predicates": predicates, "responses": [response] }] });
    let exchanges = varied(|variant| {
        let user = variant * 389;
        Exchange::get(&format!("/users/{user}?view=full"), Expect::ok(body(user)))
    });
    Plan::single(site, fields, exchanges)
}

pub fn copy(site: &mut Site) -> Result<Plan> {
    let using = json!({ "method": "regex", "selector": r"\d+" });
    let copy = json!([{ "from": "path", "into": "${ID}", "using": using }]);
    let response = json!({ "is": answer(site, "user ${ID}"), "_behaviors": { "copy": copy } });
    per_user(site, response, |user| format!("user {user}"))
}

pub fn inject(site: &mut Site) -> Result<Plan> {
    let fields = answer(site, "");
    let script = format!(
        "function (config) {{ var response = {fields}; \
         response.body = 'user ' + config.request.path.split('/')[2]; return response; }}"
    );
    per_user(site, json!({ "inject": script }), |user| format!("user {user}"))
}

pub fn decorate(site: &mut Site) -> Result<Plan> {
    let script = "function (request, response) { response.body += request.path.split('/')[2]; }";
    let response = json!({ "is": answer(site, "user "), "_behaviors": { "decorate": script } });
    per_user(site, response, |user| format!("user {user}"))
}

pub fn templates(site: &mut Site) -> Result<Plan> {
    let body =
        "user {{ request.path | last_segment }}, {{ request.query.view }}, ${request.method}";
    let response = json!({ "is": answer(site, body), "_rift": { "templated": true } });
    per_user(site, response, |user| format!("user {user}, full, GET"))
}

pub fn lookup(site: &mut Site) -> Result<Plan> {
    let rows: String = (0..100_000).map(|id| format!("{id},name-{id},{}\n", id % 90)).collect();
    let path = site.write("users.csv", format!("id,name,age\n{rows}"))?;
    let lookup = json!([{
        "key": { "from": "path", "using": { "method": "regex", "selector": r"\d+" } },
        "fromDataSource": { "csv": { "path": path, "keyColumn": "id" } },
        "into": "${row}",
    }]);
    let is = answer(site, "${row}[name] is ${row}[age]");
    let response = json!({ "is": is, "_behaviors": { "lookup": lookup } });
    per_user(site, response, |user| format!("name-{user} is {}", user % 90))
}

pub fn proxy(site: &mut Site) -> Result<Plan> {
    // Not JSON, which Mountebank would reformat on its way through.
    const BODY: &str = "the orders service is up and well";
    let upstream = site.spare_address()?;
    let proxy = json!({ "to": format!("http://{upstream}"), "mode": "proxyTransparent" });
    let plan = per_user(site, json!({ "proxy": proxy }), |_| BODY.into())?;
    Ok(Plan { upstream: Some(upstream), only_body: Some(BODY.into()), ..plan })
}

pub fn wait(site: &mut Site, connections: usize) -> Result<Plan> {
    let mut slow = path_stub(site, serving::PATH, serving::BODY);
    slow["responses"][0]["_behaviors"] = json!({ "wait": 100 });
    let fields = json!({ "stubs": [slow, path_stub(site, "/hello", "hello")] });
    Ok(Plan::single(site, fields, serving::requests("", &[]))?.with(|traffic| {
        traffic.connections = connections;
        // Timers that count in whole milliseconds may fire up to one early.
        traffic.not_before = Duration::from_millis(99);
        traffic.greeting = Some(Exchange::get("/hello", Expect::ok("hello")));
    }))
}
