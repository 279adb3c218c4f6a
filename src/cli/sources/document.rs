//! The three forms of a config, and the rules that hold across several of them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::text::Text;
use crate::model::schema::is_annotation;
use crate::model::settings::{ConfigDocument, Part, SourceKind};
use crate::model::{Problem, json};

const WRAPPER: &str = r#"{"imposters": [...], "routes": {"routes": [...]}}"#;

/// A document, and the warnings about its outermost keys.
pub struct Loaded {
    pub document: ConfigDocument,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy)]
enum Form {
    Wrapper,
    Array,
    Single,
}

impl Form {
    fn path(self, part: Part, inner: &str) -> String {
        let outer = match (part, self) {
            (Part::Routes, _) => "routes".to_owned(),
            (Part::Imposter(index), Self::Wrapper) => format!("imposters[{index}]"),
            (Part::Imposter(index), Self::Array) => format!("[{index}]"),
            (Part::Imposter(_), Self::Single) => return inner.to_owned(),
        };
        let dot = if inner.is_empty() || inner.starts_with('[') { "" } else { "." };
        format!("{outer}{dot}{inner}")
    }
}

/// Sorts `value`, which came from `text`, into imposters and routes.
pub fn load(
    value: Value,
    text: Text,
    kind: SourceKind,
    directory: Option<PathBuf>,
) -> Result<Loaded, Problem> {
    let at = |path: &str, message: &str| format!("{}: {message}", text.place_of(path));
    let refuse = |path: &str, message: &str| Err(Problem::bad_data(at(path, message)));
    if value.get("intercept").is_some() {
        return refuse(
            "intercept",
            "there is no intercepting proxy; use `routes` and --front-door",
        );
    }
    let (mut routes, mut warnings) = (None, Vec::new());
    let (form, imposters) = match value {
        Value::Array(imposters) => (Form::Array, imposters),
        Value::Object(mut wrapper) if wrapper.contains_key("imposters") => {
            let Some(Value::Array(imposters)) = wrapper.shift_remove("imposters") else {
                return refuse("imposters", "write an array of imposters, or [] for none");
            };
            routes = wrapper.shift_remove("routes").filter(|routes| !routes.is_null());
            let unknown = wrapper.keys().filter(|key| !is_annotation(key));
            warnings.extend(unknown.map(|key| at(key, "unknown key; it is ignored")));
            (Form::Wrapper, imposters)
        }
        single => (Form::Single, vec![single]),
    };
    for (index, imposter) in imposters.iter().enumerate() {
        let path = |inner| form.path(Part::Imposter(index), inner);
        if imposter.get("routes").is_some() {
            return refuse(
                &path("routes"),
                &format!("routes are read only from the form {WRAPPER}"),
            );
        }
        if !["protocol", "port", "stubs", "defaultResponse"]
            .iter()
            .any(|key| imposter.get(key).is_some())
        {
            let message = r#"expected an imposter, such as {"port": 4545, "protocol": "http"}"#;
            let others =
                if matches!(form, Form::Single) { r#", or {"imposters": [...]}"# } else { "" };
            return refuse(&path(""), &format!("{message}{others}"));
        }
    }
    let name = text.name.clone();
    let locator = Arc::new(move |part, inner: &str| text.place_of(&form.path(part, inner)));
    let document = ConfigDocument { name, kind, directory, imposters, routes, locator };
    Ok(Loaded { document, warnings })
}

/// Every second claim on a port or on the route table.
pub fn conflicts(documents: &[ConfigDocument]) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut with_routes = documents.iter().filter(|document| document.routes.is_some());
    if let Some(first) = with_routes.next() {
        let message = format!("{} has routes too; keep them all in one source", first.name);
        let locate =
            |other: &ConfigDocument| other.locate(Part::Routes, Problem::bad_data(&message));
        problems.extend(with_routes.map(locate));
    }
    let mut owners = HashMap::new();
    for document in documents {
        for (index, imposter) in document.imposters.iter().enumerate() {
            let Some(port) = json::as_number(&imposter["port"]) else { continue };
            if let Some((rival, at)) = owners.insert(port.to_bits(), (document, index)) {
                let rival = (rival.locator)(Part::Imposter(at), "");
                let message = format!("port {port} is taken by {rival}; change one of them");
                let problem = Problem::bad_data(message).within("port");
                problems.push(document.locate(Part::Imposter(index), problem));
            }
        }
    }
    problems
}
