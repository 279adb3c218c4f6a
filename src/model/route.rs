//! Front-door routes as users write them, and the checks that a table must pass as a unit.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Problem;
use crate::limits::MAX_ROUTES;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Route {
    pub id: String,
    #[serde(default)]
    pub priority: i32,
    #[serde(default, rename = "match")]
    pub clauses: Clauses,
    pub target: Target,
    #[serde(default = "enabled_by_default")]
    pub enabled: bool,
    /// What was harmless but probably not meant, in the text as written.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

fn enabled_by_default() -> bool {
    true
}

/// An unknown key here is refused, since ignoring it would widen the route.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Clauses {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path_prefix: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<HeaderClause>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HeaderClause {
    pub name: String,
    pub value: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub port: u16,
    #[serde(default)]
    pub strip_prefix: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set_host: Option<String>,
}

impl Clauses {
    /// The path prefix without its trailing slashes; empty if there is none.
    pub fn prefix(&self) -> &str {
        self.path_prefix.as_deref().unwrap_or("").trim_end_matches('/')
    }
}

#[derive(Debug, thiserror::Error)]
enum RouteFault {
    #[error("{0}")]
    Shape(String),
    #[error("its id is empty; give it a unique one")]
    EmptyId,
    #[error("an earlier route has this id; give each route its own")]
    DuplicateId,
    #[error(
        "is ambiguous: `{0}` has the same match and priority; change a priority or disable one"
    )]
    Tie(String),
    #[error("sets `strip_prefix` with no `path_prefix` to strip; add one or remove `strip_prefix`")]
    NothingToStrip,
    #[error("host `{0}` may hold `*` only as one leading label, as in `*.example.test`")]
    Wildcard(String),
    #[error("`path_prefix` must start with `/`; write `/{0}`")]
    RelativePrefix(String),
    #[error("`{0}` is not a valid HTTP method; write one such as `GET`")]
    Method(String),
    #[error("`{0}` is not a valid header name; remove its spaces and separators")]
    HeaderName(String),
    #[error("`set_host` is not a valid header value; remove its control characters")]
    SetHost,
    #[error(
        "`{0}` is not a route field, and ignoring it would widen the route; put clauses under `match`"
    )]
    StrayClause(String),
}

/// Reads and checks `{"routes": [...]}`.
pub fn parse_routes(table: &Value) -> Result<Vec<Route>, Problem> {
    let Some(written) = table.get("routes").and_then(Value::as_array) else {
        if table.as_object().is_some_and(|fields| fields.is_empty()) {
            return Ok(Vec::new());
        }
        return Err(Problem::bad_data("write the route table as {\"routes\": [...]}"));
    };
    if written.len() > MAX_ROUTES {
        return Err(Problem::bad_data(format!("a table holds at most {MAX_ROUTES} routes")));
    }
    let refusal = |index: usize, fault: RouteFault| {
        let name = match written[index]["id"].as_str() {
            Some(id) if !id.is_empty() => format!("route `{id}`"),
            _ => format!("the route at index {index}"),
        };
        Problem::bad_data(format!("{name}: {fault}")).within(format_args!("routes[{index}]"))
    };
    let read = |(index, route)| read_route(route).map_err(|fault| refusal(index, fault));
    let routes: Vec<Route> = written.iter().enumerate().map(read).collect::<Result<_, _>>()?;

    let mut ids = HashSet::new();
    let mut claimed = HashMap::new();
    for (index, route) in routes.iter().enumerate() {
        if !ids.insert(&route.id) {
            return Err(refusal(index, RouteFault::DuplicateId));
        }
        if route.enabled
            && let Some(rival) = claimed.insert((route.priority, &route.clauses), &route.id)
        {
            return Err(refusal(index, RouteFault::Tie(rival.clone())));
        }
    }
    Ok(routes)
}

fn read_route(written: &Value) -> Result<Route, RouteFault> {
    // serde would read an array's items as the clauses in turn, and `[]` as matching everything.
    if written["match"].is_array() {
        return Err(RouteFault::Shape("`match` must be an object of clauses".into()));
    }
    let mut route: Route = serde_path_to_error::deserialize(written)
        .map_err(|error| RouteFault::Shape(error.to_string()))?;
    check(&route)?;

    for key in unknown_keys(written, &["id", "priority", "match", "target", "enabled"]) {
        let bare = key.to_ascii_lowercase().replace(['_', '-'], "");
        let narrows = ["match", "host", "path", "header", "method", "enable", "disable"];
        if narrows.iter().any(|word| bare.starts_with(word)) {
            return Err(RouteFault::StrayClause(key.to_owned()));
        }
        route.warnings.push(format!("route `{}`: unknown key `{key}` is ignored", route.id));
    }
    for key in unknown_keys(&written["target"], &["port", "strip_prefix", "set_host"]) {
        route.warnings.push(format!(
            "route `{}`: unknown key `target.{key}` is ignored; a target has `port`, `strip_prefix` and `set_host`",
            route.id
        ));
    }
    if let Some(cause) = why_unmatchable(&route.clauses) {
        route.warnings.push(format!("route `{}` never matches: {cause}", route.id));
    }
    if route.target.port == 0 {
        let advice = "no imposter has port 0; set `target.port` to an imposter's";
        route.warnings.push(format!("route `{}` leads nowhere: {advice}", route.id));
    }
    Ok(route)
}

fn why_unmatchable(clauses: &Clauses) -> Option<&'static str> {
    let host = clauses.host.as_deref().unwrap_or_default();
    let after_ipv6 = host.rsplit_once(']').map_or(host, |(_, rest)| rest);
    if after_ipv6.contains([':', '/']) {
        Some("write `host` as a name alone, with no scheme, port or path")
    } else if clauses.prefix().contains(['?', '#', ' ']) {
        Some("write `path_prefix` as a path alone, with no query, and a space as `%20`")
    } else {
        None
    }
}

fn unknown_keys<'a>(object: &'a Value, known: &[&str]) -> impl Iterator<Item = &'a str> {
    let keys = object.as_object().into_iter().flat_map(|fields| fields.keys());
    keys.map(String::as_str).filter(|key| !known.contains(key))
}

fn check(route: &Route) -> Result<(), RouteFault> {
    let Clauses { host, path_prefix, headers, method } = &route.clauses;
    if route.id.is_empty() {
        return Err(RouteFault::EmptyId);
    }
    if route.target.strip_prefix && path_prefix.is_none() {
        return Err(RouteFault::NothingToStrip);
    }
    if let Some(host) = host
        && (host == "*." || host.strip_prefix("*.").unwrap_or(host).contains('*'))
    {
        return Err(RouteFault::Wildcard(host.clone()));
    }
    if let Some(prefix) = path_prefix.as_ref().filter(|prefix| !prefix.starts_with('/')) {
        return Err(RouteFault::RelativePrefix(prefix.clone()));
    }
    if let Some(method) = method.as_ref().filter(|name| name.parse::<http::Method>().is_err()) {
        return Err(RouteFault::Method(method.clone()));
    }
    if let Some(header) =
        headers.iter().find(|header| header.name.parse::<http::HeaderName>().is_err())
    {
        return Err(RouteFault::HeaderName(header.name.clone()));
    }
    if route.target.set_host.as_ref().is_some_and(|host| host.parse::<http::HeaderValue>().is_err())
    {
        return Err(RouteFault::SetHost);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(routes: Value) -> Result<Vec<Route>, Problem> {
        parse_routes(&json!({ "routes": routes }))
    }

    #[test]
    fn every_refusal_names_the_route_and_the_cause() {
        for (changes, cause) in [
            (json!({"id": "first"}), "earlier route has this id"),
            (json!({"match": {"host": "first.test"}}), "`first` has the same match"),
            (json!({"target": {"port": 1, "strip_prefix": true}}), "no `path_prefix`"),
            (json!({"match": {"host": "a.*.test"}}), "one leading label"),
            (json!({"match": {"host": "*.*.test"}}), "one leading label"),
            (json!({"match": {"host": "*test"}}), "one leading label"),
            (json!({"match": {"path_prefix": "api"}}), "write `/api`"),
            (json!({"match": {"method": "GE T"}}), "not a valid HTTP method"),
            (json!({"match": {"pathPrefix": "/a"}}), "unknown field `pathPrefix`"),
            (json!({"match": ["/a"]}), "must be an object"),
            (json!({"host": "a.test"}), "under `match`"),
            (json!({"target": {"port": 1, "set_host": "a\r\nb: c"}}), "`set_host`"),
            (json!({"target": {}}), "missing field `port`"),
        ] {
            let mut route = json!({"id": "second", "target": {"port": 1}});
            route.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
            let name = format!("route `{}`", route["id"].as_str().unwrap());
            let first =
                json!({"id": "first", "match": {"host": "first.test"}, "target": {"port": 1}});
            let message = parse(json!([first, route])).unwrap_err().message;
            assert!(message.starts_with(&name) && message.contains(cause), "{message}");
        }
        let nameless = parse(json!([{"id": "", "target": {"port": 1}}])).unwrap_err();
        assert!(nameless.message.contains("index 0"), "{nameless}");
    }

    #[test]
    fn a_clause_that_no_request_can_meet_gives_a_warning() {
        let warnings = |clauses: Value| {
            let routes = parse(json!([{"id": "a", "match": clauses, "target": {"port": 1}}]));
            routes.unwrap().remove(0).warnings.concat()
        };
        for host in ["a.test:8080", "http://a.test", "a.test/", "[::1]:80"] {
            assert!(warnings(json!({ "host": host })).contains("never matches: write `host`"));
        }
        for prefix in ["/a?b=1", "/a b"] {
            assert!(warnings(json!({ "path_prefix": prefix })).contains("write `path_prefix`"));
        }
        assert_eq!(warnings(json!({"host": "[::1]", "path_prefix": "/a:b/c%20d"})), "");
    }

    #[test]
    fn a_target_that_no_imposter_can_have_gives_a_warning() {
        let routes = parse(json!([{"id": "a", "target": {"port": 0}}])).unwrap();
        assert!(routes[0].warnings[0].contains("`target.port`"));
    }

    #[test]
    fn a_replacement_can_be_staged_disabled_or_at_another_priority() {
        let routes = parse(json!([
            {"id": "live", "target": {"port": 1}},
            {"id": "off", "enabled": false, "target": {"port": 2}},
            {"id": "low", "priority": -1, "target": {"port": 3, "stripPrefix": true}},
        ]))
        .unwrap();
        assert_eq!(routes.len(), 3);
        assert!(routes[2].warnings[0].contains("target.stripPrefix"));
    }
}
