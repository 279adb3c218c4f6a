//! Predicate generators: from a request to the predicates that its recording answers under.

use serde_json::{Map, Value, json};
use xxhash_rust::xxh3::Xxh3;

use super::compile::{must_be, text};
use super::fields::parse_container;
use super::{Proxy, members};
use crate::engine::matching::Predicates;
use crate::model::config::{COMPARISONS, digest};
use crate::model::json::{is_truthy, to_text, truthy};
use crate::model::{Headers, HttpRequest, Problem, Protocol, Request};
use crate::script::{Hook, Script};
use crate::select::json::{self, Tape};
use crate::select::{JsRegex, JsonHit, JsonPath, XPath};

pub struct Generator(Kind);

enum Kind {
    Script(Script),
    Matches(Box<Matches>),
}

struct Matches {
    fields: Map<String, Value>,
    ignored: Value,
    operator: Option<String>,
    /// `caseSensitive`, `except` and the like, which each predicate carries.
    parameters: Map<String, Value>,
    selector: Option<Selector>,
    except: Option<JsRegex>,
    folds_case: bool,
}

enum Selector {
    Json(JsonPath),
    Xml(XPath),
}

/// The predicates for one request, and its signature.
pub struct Generated {
    pub predicates: Vec<Value>,
    signature: Xxh3,
}

impl Generated {
    /// `proxy_key` is the key of the proxy's stub: two proxies never share a recording.
    pub fn new(proxy_key: u64) -> Self {
        Self { predicates: Vec::new(), signature: Xxh3::with_seed(proxy_key) }
    }

    /// Equal for requests that one recording answers.
    pub fn signature(&self) -> u64 {
        self.signature.digest()
    }

    /// Adds what a script returned.
    pub fn extend(&mut self, predicates: Vec<Value>) {
        predicates.into_iter().for_each(|predicate| self.push(digest(&predicate), predicate));
    }

    /// Bytes that are not UTF-8 all read as U+FFFD. Where the predicates hold one, this adds
    /// another that tells which bytes it stood for.
    pub fn pin_undecoded(&mut self, request: &HttpRequest<'_>) {
        if self.predicates.iter().any(|it| it.to_string().contains(char::REPLACEMENT_CHARACTER)) {
            self.extend(vec![json!({ "equals": { "_undecoded": request.undecoded() } })]);
        }
    }

    fn push(&mut self, meaning: u64, predicate: Value) {
        self.signature.update(&meaning.to_le_bytes());
        self.predicates.push(predicate);
    }
}

impl Proxy {
    /// The request as generators see it, which is with the injected headers.
    pub fn seen(&self, request: &Request<'_>) -> Request<'static> {
        let mut seen = request.clone().into_owned();
        if let Request::Http(request) = &mut seen
            && !self.injected().0.is_empty()
        {
            let mut block =
                request.headers().filtered(|it| self.injected().get(&it.name_text()).is_none());
            block.extend_from_slice(self.injected().0);
            request.header_block = block.into();
        }
        seen
    }

    /// A URL's credentials must not end up in a predicate.
    fn injected(&self) -> Headers<'_> {
        Headers(&self.headers[self.credentials_length..])
    }
}

impl Generator {
    pub(super) fn compile(written: &Value, protocol: Protocol) -> Result<Self, Problem> {
        if let Some(source) = text(written, "inject")? {
            return Ok(Self(Kind::Script(Script::new(Hook::Generator, source))));
        }
        let fields = written["matches"].as_object().cloned().ok_or_else(|| {
            Problem::bad_data(
                "a predicate generator needs `matches`, an object of request fields, or `inject`",
            )
        })?;
        let operator = text(written, "predicateOperator")?;
        if operator.is_some_and(|operator| !COMPARISONS.contains(&operator)) {
            return Err(must_be(
                "predicateOperator",
                &format!("one of {}", COMPARISONS.join(", ")),
            ));
        }
        let mut parameters = written.as_object().cloned().unwrap_or_default();
        parameters.retain(|key, _| {
            !matches!(key.as_str(), "matches" | "ignore" | "predicateOperator" | "inject")
        });

        // What no predicate may carry is refused now, rather than on every request.
        let mut sample = parameters.clone();
        sample.insert(operator.unwrap_or("equals").into(), json!({ "data": "" }));
        Predicates::compile(&[sample.into()], protocol, false).map_err(|problem| Problem {
            path: String::new(),
            details: Box::default(),
            ..problem
        })?;

        let selector_of = |key| truthy(written, key).and_then(|it| it["selector"].as_str());
        let selector = match (selector_of("jsonpath"), selector_of("xpath")) {
            (Some(path), _) => Some(Selector::Json(JsonPath::new(path))),
            (None, Some(path)) => Some(Selector::Xml(XPath::new(path, &written["xpath"]["ns"])?)),
            (None, None) => None,
        };
        let ignores_case = truthy(written, "caseSensitive").is_none();
        let except =
            text(written, "except")?.map(|pattern| JsRegex::new(pattern, ignores_case, false));
        let is_binary = protocol == Protocol::Tcp { binary: true };
        Ok(Self(Kind::Matches(Box::new(Matches {
            fields,
            ignored: written["ignore"].clone(),
            operator: operator.map(str::to_owned),
            parameters,
            selector,
            except: except.transpose()?.filter(|_| !is_binary),
            folds_case: ignores_case && !is_binary,
        }))))
    }

    /// The script that the caller must run in place of [`Self::apply`].
    pub fn script(&self) -> Option<&Script> {
        if let Kind::Script(script) = &self.0 { Some(script) } else { None }
    }

    /// Adds a predicate for each field named. `request` holds the fields of [`Proxy::seen`].
    pub fn apply(&self, request: &Value, generated: &mut Generated) -> Result<(), Problem> {
        let Kind::Matches(matches) = &self.0 else { return Ok(()) };
        for (field, wanted) in matches.fields.iter().filter(|(_, wanted)| is_truthy(wanted)) {
            let usual = if wanted.is_object() { "equals" } else { "deepEquals" };
            let operator = matches.operator.as_deref().unwrap_or(usual);
            let value = matches.value_of(field, wanted, &request[field])?;
            let expected = match operator {
                "exists" => Some(presence(wanted, value.as_ref().unwrap_or(&Value::Null))),
                "matches" => value
                    .map(|it| map_text(it, &|text| Ok(regex_syntax::escape(text).into())))
                    .transpose()?,
                _ => value,
            };
            let test: Value = expected.map(|it| (field.clone(), it)).into_iter().collect();
            let meaning = digest(&map_text(test.clone(), &|text| matches.compared(text))?);
            let mut predicate = matches.parameters.clone();
            predicate.insert(operator.into(), test);
            generated.push(meaning, predicate.into());
        }
        Ok(())
    }
}

impl Matches {
    fn value_of(
        &self,
        field: &str,
        wanted: &Value,
        actual: &Value,
    ) -> Result<Option<Value>, Problem> {
        if actual.is_null() {
            return Ok(None);
        }
        let select = |value| match &self.selector {
            Some(selector) => map_text(value, &|text| selector.select(text)),
            None => Ok(value),
        };
        // A selector reads the field's text, so keys named in a text are those of what it selects.
        let mut value = match actual {
            Value::String(_) => pick(wanted, &select(actual.clone())?, false),
            _ => select(pick(wanted, actual, field == "headers"))?,
        };
        remove(&mut value, &self.ignored[field], field == "headers");
        Ok(Some(value))
    }

    /// What is left of a text when a predicate compares it.
    fn compared(&self, text: &str) -> Result<Value, Problem> {
        let text = if self.folds_case { text.to_lowercase() } else { text.to_owned() };
        self.except
            .as_ref()
            .map_or(Ok(text.as_str().into()), |except| Ok(except.remove_all(&text)?.into()))
    }
}

impl Selector {
    /// An empty text for no hit, the hit itself for one, an array for several.
    fn select(&self, text: &str) -> Result<Value, Problem> {
        let mut hits: Vec<Value> = match self {
            Self::Xml(path) => path.select_text(text)?.into_iter().map(Value::from).collect(),
            Self::Json(path) => {
                let Some(tape) = Tape::parse(text)? else { return Ok("".into()) };
                let root = tape.root(text);
                path.select(root)?
                    .into_iter()
                    .map(|hit| typed(hit, root))
                    .collect::<Result<_, _>>()?
            }
        };
        Ok(if hits.len() > 1 { hits.into() } else { hits.pop().unwrap_or_else(|| "".into()) })
    }
}

fn typed(hit: JsonHit, root: json::Json<'_>) -> Result<Value, Problem> {
    let text = hit.to_text(root);
    if matches!(hit, JsonHit::Value(at) if root.at(at).kind() == json::Kind::String) {
        return Ok(text.into());
    }
    serde_json::from_str(&text).map_err(|error| {
        Problem::bad_data(format!(
            "cannot record what a predicate generator's jsonpath selects ({error}); \
             select a smaller part"
        ))
    })
}

fn map_text(
    value: Value,
    change: &dyn Fn(&str) -> Result<Value, Problem>,
) -> Result<Value, Problem> {
    match value {
        Value::String(text) => change(&text),
        Value::Array(items) => items.into_iter().map(|item| map_text(item, change)).collect(),
        Value::Object(members) => {
            members.into_iter().map(|(key, it)| Ok((key, map_text(it, change)?))).collect()
        }
        other => Ok(other),
    }
}

/// The parts of `actual` that `wanted` names, reaching into JSON text. What has no parts is taken whole.
fn pick(wanted: &Value, actual: &Value, folds_names: bool) -> Value {
    let parsed = actual.as_str().filter(|_| wanted.is_object()).and_then(parse_container);
    let (Some(wanted), Some(present)) =
        (wanted.as_object(), parsed.as_ref().unwrap_or(actual).as_object())
    else {
        return actual.clone();
    };
    let find = |(name, inner): (&String, &Value)| {
        let by_any_case =
            || present.iter().find(|(key, _)| folds_names && key.eq_ignore_ascii_case(name));
        let (key, value) = present.get_key_value(name).or_else(by_any_case)?;
        Some((key.clone(), pick(inner, value, false)))
    };
    wanted.iter().filter_map(find).collect()
}

/// `ignored` is a name, an array of names, or an object of the same for inner values.
fn remove(value: &mut Value, ignored: &Value, folds_names: bool) {
    if let Some(parsed) = value.as_str().filter(|_| is_truthy(ignored)).and_then(parse_container) {
        *value = parsed;
    }
    let is_named =
        |key: &str, name: &str| key == name || folds_names && key.eq_ignore_ascii_case(name);
    match (value, ignored) {
        (Value::Array(items), _) => items.iter_mut().for_each(|item| remove(item, ignored, false)),
        (value, Value::Array(names)) => {
            names.iter().for_each(|name| remove(value, name, folds_names))
        }
        (Value::Object(present), Value::String(name)) => {
            present.retain(|key, _| !is_named(key, name))
        }
        (Value::Object(present), Value::Object(names)) => present.retain(|key, inner| {
            let Some((_, within)) = names.iter().find(|(name, _)| is_named(key, name)) else {
                return true;
            };
            remove(inner, within, false);
            *within != true
        }),
        _ => {}
    }
}

/// For `exists`: whether each part that `wanted` names is there.
fn presence(wanted: &Value, actual: &Value) -> Value {
    if !wanted.is_object() || !actual.is_object() {
        return (!actual.is_null() && !to_text(actual).is_empty()).into();
    }
    let absent = members(wanted)
        .filter(|(name, _)| !members(actual).any(|(key, _)| key.eq_ignore_ascii_case(name)));
    let present = members(actual).map(|(key, value)| (key.clone(), presence(&wanted[key], value)));
    present.chain(absent.map(|(name, _)| (name.clone(), false.into()))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::matching::{Probe, Verdict};

    fn request(target: &'static str, body: &'static str) -> Request<'static> {
        let mut request = HttpRequest::new("POST", target);
        request.header_block = b"X-Id: 7\r\nAccept: */*\r\n".into();
        request.body = body.as_bytes().into();
        Request::Http(request)
    }

    fn generate(generator: &Value, request: &Request<'_>) -> Generated {
        let mut generated = Generated::new(1);
        let compiled = Generator::compile(generator, Protocol::Http).unwrap();
        compiled.apply(&request.to_json().into(), &mut generated).unwrap();
        generated
    }

    #[test]
    fn a_selection_too_deep_to_record_is_an_error() {
        let selector = Selector::Json(JsonPath::new("$"));
        let problem = selector.select(&["[".repeat(200), "]".repeat(200)].concat()).unwrap_err();
        assert!(problem.message.contains("select a smaller part"), "{problem}");
    }

    #[test]
    fn generated_predicates_hold_for_the_request_that_they_came_from() {
        let request = request(
            "/a(1?q=1&q=2&r=x",
            r#"{"id":9007199254740993,"o":{"k":"V","n":1},"l":["a","b"]}"#,
        );
        let whole = |field: &str| json!({ field: true });
        for (generator, test) in [
            (
                json!({ "matches": { "path": true, "method": false } }),
                json!({ "deepEquals": { "path": "/a(1" } }),
            ),
            (
                json!({ "matches": { "query": { "q": true, "absent": true } } }),
                json!({ "equals": { "query": { "q": ["1", "2"] } } }),
            ),
            (
                json!({ "matches": { "headers": { "x-id": true } } }),
                json!({ "equals": { "headers": { "X-Id": "7" } } }),
            ),
            (
                json!({ "matches": { "body": { "o": { "k": true } } } }),
                json!({ "equals": { "body": { "o": { "k": "V" } } } }),
            ),
            (
                json!({ "matches": whole("body"), "jsonpath": { "selector": "$.id" } }),
                json!({ "deepEquals": { "body": 9007199254740993_u64 } }),
            ),
            (
                json!({ "matches": whole("body"), "jsonpath": { "selector": "$.l[*]" } }),
                json!({ "deepEquals": { "body": ["a", "b"] } }),
            ),
            (
                json!({ "matches": whole("body"), "jsonpath": { "selector": "$.o" } }),
                json!({ "deepEquals": { "body": { "k": "V", "n": 1 } } }),
            ),
            (
                json!({ "matches": whole("path"), "predicateOperator": "matches" }),
                json!({ "matches": { "path": "/a\\(1" } }),
            ),
            (
                json!({ "matches": { "query": { "r": true, "s": true } }, "predicateOperator": "exists" }),
                json!({ "exists": { "query": { "r": true, "s": false } } }),
            ),
            (
                json!({ "matches": whole("query"), "ignore": { "query": "q" }, "predicateOperator": "equals" }),
                json!({ "equals": { "query": { "r": "x" } } }),
            ),
        ] {
            let predicates = generate(&generator, &request).predicates;
            let mut expected = test;
            generator
                .get("jsonpath")
                .into_iter()
                .for_each(|path| expected["jsonpath"] = path.clone());
            assert_eq!(predicates, [expected]);
            let compiled = Predicates::compile(&predicates, Protocol::Http, false).unwrap();
            assert!(
                matches!(compiled.test(&Probe::new(&request), &[]), Ok(Verdict::Match)),
                "{generator}"
            );
        }
    }

    #[test]
    fn requests_share_a_signature_when_they_differ_only_in_what_is_not_compared() {
        for (generator, same, other) in [
            (json!({ "matches": { "path": true, "query": true } }), "/A1?y=2&x=1", "/a1?x=1"),
            (json!({ "matches": { "path": true }, "except": "\\d" }), "/a2", "/b1"),
            (json!({ "matches": { "path": true }, "caseSensitive": true }), "/a1", "/A1"),
            (
                json!({ "matches": { "path": true, "query": true }, "ignore": { "query": ["y"] } }),
                "/a1?x=1&y=3",
                "/a1?x=2",
            ),
        ] {
            let signature = |target| generate(&generator, &request(target, "")).signature();
            assert_eq!(signature("/a1?x=1&y=2"), signature(same), "{generator}");
            assert_ne!(signature("/a1?x=1&y=2"), signature(other), "{generator}");
        }
    }
}
