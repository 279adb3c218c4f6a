//! `/openapi.json`: what the handlers declare, plus what holds for all of them.

use serde_json::{Value, json};

use super::{Answer, off_thread, reply};
use crate::model::schema;

const SCHEMAS: &str = "#/components/schemas/";
const MATCH_CLAUSE: &str = "^(method|path|flow_id|header:[^=]+)=";

pub(super) async fn serve() -> Answer {
    off_thread(|| Ok(reply::ok(&document()))).await
}

fn document() -> Value {
    let mut document = json!(super::router().into_openapi());
    document["info"] =
        json!({ "title": "Fissure admin API", "version": env!("CARGO_PKG_VERSION") });
    let paths = document["paths"].as_object_mut().into_iter().flatten();
    for (path, operations) in paths {
        for (method, operation) in operations.as_object_mut().into_iter().flatten() {
            complete(path, method, operation);
        }
    }
    let mut config: Value = schema::TEXT.parse().expect("the schema is JSON");
    for definitions in [config["$defs"].take(), envelopes()] {
        for (name, definition) in definitions.as_object().into_iter().flatten() {
            document["components"]["schemas"][name] = definition.clone();
        }
    }
    let schemas = &mut document["components"]["schemas"];
    schemas["Verification"]["properties"]["predicates"]["items"] = json!({ "$ref": "predicate" });
    let trial = &mut schemas["Trial"]["properties"];
    trial["method"] =
        json!({ "anyOf": [{ "$ref": "token" }, { "type": "null" }], "default": "GET" });
    trial["headers"]["propertyNames"] = json!({ "$ref": "token" });
    document["components"]["securitySchemes"] = json!({
        "authorization": { "type": "apiKey", "in": "header", "name": "Authorization" },
        "xApiKey": { "type": "apiKey", "in": "header", "name": "x-api-key" },
        "session": { "type": "apiKey", "in": "cookie", "name": "rift_session" },
    });
    document["security"] =
        json!([{}, { "authorization": [] }, { "xApiKey": [] }, { "session": [] }]);
    link_schemas(&mut document);
    document
}

/// Adds the path parameters and the errors, which handlers need not repeat.
fn complete(path: &str, method: &str, operation: &mut Value) {
    let names = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let mut parameters: Vec<Value> = names.map(path_parameter).collect();
    let declared = operation["parameters"].as_array().into_iter().flatten();
    parameters.extend(declared.filter(|parameter| parameter["in"] != "path").cloned());
    for parameter in &mut parameters {
        if parameter["name"] == "match" {
            parameter["schema"]["items"]["pattern"] = MATCH_CLAUSE.into();
        }
    }
    operation["parameters"] = parameters.into();
    if let Some(body) = operation.get_mut("requestBody") {
        // An empty body reads as `{}`, which is a whole request only for these.
        let schema = body["content"]["application/json"]["schema"]["$ref"].as_str();
        let is_optional = schema.is_some_and(|it| it.ends_with("Trial") || it.ends_with("flow"));
        body["required"] = (!is_optional).into();
    }
    let words = path.split(|letter: char| !letter.is_ascii_alphanumeric());
    let words: Vec<_> = std::iter::once(method).chain(words.filter(|it| !it.is_empty())).collect();
    operation["operationId"] = words.join("_").into();
    let content = json!({ "application/json": { "schema": { "$ref": "errors" } } });
    for (class, description) in
        [("4XX", "The request is refused"), ("5XX", "It cannot be done now")]
    {
        operation["responses"][class] = json!({ "description": description, "content": content });
    }
    if method != "get" {
        let description = "With --cluster-admin-async, a config write is parked: poll its `opId`";
        operation["responses"]["202"] = json!({ "description": description });
    }
}

fn path_parameter(name: &str) -> Value {
    let schema = match name {
        "port" => json!({ "type": "integer", "minimum": 1, "maximum": u16::MAX }),
        "index" => json!({ "type": "integer", "minimum": 0 }),
        _ => json!({ "type": "string", "minLength": 1 }),
    };
    json!({ "name": name, "in": "path", "required": true, "schema": schema })
}

/// The objects that wrap parts of a config in requests and replies.
fn envelopes() -> Value {
    let object = |required: &str, properties| json!({ "type": "object", "required": [required], "properties": properties });
    let list = |key: &str, item| object(key, json!({ key: { "type": "array", "items": item } }));
    let text = json!({ "type": "string" });
    let flow_id =
        json!({ "type": ["string", "number", "null"], "description": "By default, the port" });
    let index = json!({ "type": "integer", "minimum": 0 });
    json!({
        "imposters": list("imposters", json!({ "$ref": "imposter" })),
        "stubs": list("stubs", json!({ "$ref": "stub" })),
        "routeTable": list("routes", json!({ "$ref": "route" })),
        "stubInsertion": object("stub", json!({ "stub": { "$ref": "stub" }, "index": index })),
        "flow": { "type": "object", "properties": { "flowId": flow_id } },
        "scenarioState": object("state", json!({ "state": text, "flowId": flow_id })),
        "flowValue": object("value", json!({ "value": {} })),
        "login": object("apiKey", json!({ "apiKey": text })),
        "errors": list("errors", object("code", json!({ "code": text, "type": text, "message": text }))),
    })
}

/// Points every reference, whether a bare name or into the config's schema, at the components.
/// Where a config may hold notes the API keeps any key that it does not know, so those objects are
/// not closed here.
fn link_schemas(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(link_schemas),
        Value::Object(members) => {
            if let Some(Value::String(target)) = members.get_mut("$ref") {
                *target = format!("{SCHEMAS}{}", target.rsplit('/').next().unwrap_or_default());
            }
            if members.contains_key("properties")
                && members.shift_remove("patternProperties").is_some()
            {
                members.shift_remove("additionalProperties");
            }
            // utoipa calls a `u64` an `int64`, which holds half as much.
            if members.get("format").is_some_and(|format| format == "int64") {
                members.shift_remove("format");
                members.insert("maximum".into(), u64::MAX.into());
            }
            members.values_mut().for_each(link_schemas);
        }
        _ => {}
    }
}
