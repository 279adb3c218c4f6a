//! Faults that loading accepts, as Mountebank does, and that would show only when a request came.

use std::collections::HashMap;

use serde_json::Value;

use crate::actors::perform::table_fault;
use crate::engine::response::TableSource;
use crate::model::config::COMPARISONS;
use crate::model::{Problem, Protocol};
use crate::script::{Hook, Script};
use crate::select::JsonPath;

/// A value as it was written, and its path in the imposter.
struct Place<'a> {
    value: &'a Value,
    path: String,
}

impl<'a> Place<'a> {
    /// What stands under any of `keys`: each element of an array, or a lone value.
    fn each(&self, keys: &[&str]) -> Vec<Place<'a>> {
        let dot = if self.path.is_empty() { "" } else { "." };
        let mut found = Vec::new();
        for key in keys {
            let path = format!("{}{dot}{key}", self.path);
            match &self.value[key] {
                Value::Null => {}
                Value::Array(items) => found.extend(
                    (items.iter().enumerate())
                        .map(|(index, value)| Place { value, path: format!("{path}[{index}]") }),
                ),
                value => found.push(Place { value, path }),
            }
        }
        found
    }
}

/// Finds them in one imposter that has passed validation.
pub(super) fn faults(written: &Value, protocol: Protocol) -> Vec<Problem> {
    let mut search = Search { protocol, tables: HashMap::new(), found: Vec::new() };
    let imposter = Place { value: written, path: String::new() };
    for resolver in imposter.each(&["endOfRequestResolver"]) {
        search.scripts(&resolver, "inject", Hook::EndOfRequest);
    }
    for capacity in imposter.each(&["capacity"]) {
        capacity.each(&["refusal"]).iter().for_each(|refusal| search.response(refusal));
    }
    for stub in imposter.each(&["stubs"]) {
        stub.each(&["predicates", "rules"]).iter().for_each(|it| search.predicate(it));
        stub.each(&["responses"]).iter().for_each(|it| search.response(it));
    }
    search.found
}

struct Search {
    protocol: Protocol,
    /// Many stubs name one file, which may be large.
    tables: HashMap<TableSource, Option<String>>,
    found: Vec<Problem>,
}

impl Search {
    fn note(&mut self, path: impl std::fmt::Display, message: String) {
        self.found.push(Problem::bad_data(message).within(path));
    }

    fn predicate(&mut self, predicate: &Place<'_>) {
        predicate.each(&["not", "and", "or"]).iter().for_each(|inner| self.predicate(inner));
        self.scripts(predicate, "inject", Hook::Predicate);
        predicate.each(&["jsonpath"]).iter().for_each(|it| self.jsonpath(it));
        let heeds_case = predicate.value["caseSensitive"] == true
            && predicate.value["keyCaseSensitive"] != false;
        let (protocol, known) = (self.protocol.name(), self.protocol.request_fields());
        for operand in predicate.each(&COMPARISONS) {
            for field in operand.value.as_object().into_iter().flat_map(|fields| fields.keys()) {
                let is_it =
                    |name: &&str| name == field || !heeds_case && name.eq_ignore_ascii_case(field);
                if !known.iter().chain(&["_undecoded"]).any(is_it) {
                    let message = format!(
                        "{protocol} requests have no such field, so it is always absent; use {}",
                        known.join(", ")
                    );
                    self.note(format_args!("{}.{field}", operand.path), message);
                }
            }
        }
    }

    fn response(&mut self, response: &Place<'_>) {
        self.scripts(response, "inject", Hook::Response);
        for proxy in response.each(&["proxy"]) {
            self.scripts(&proxy, "addDecorateBehavior", Hook::Decorate);
            for generator in proxy.each(&["predicateGenerators"]) {
                self.scripts(&generator, "inject", Hook::Generator);
                generator.each(&["jsonpath"]).iter().for_each(|it| self.jsonpath(it));
            }
        }
        for behavior in response.each(&["behaviors", "_behaviors"]) {
            self.scripts(&behavior, "decorate", Hook::Decorate);
            for wait in behavior.each(&["wait"]) {
                self.scripts(&wait, "inject", Hook::Wait);
            }
            // Text that starts with a digit is a number of milliseconds.
            let starts_as_number = |text: &str| text.trim_start().starts_with(char::is_numeric);
            if !behavior.value["wait"].as_str().is_some_and(starts_as_number) {
                self.scripts(&behavior, "wait", Hook::Wait);
            }
            behavior.each(&["copy"]).iter().for_each(|copy| self.selection(copy));
            behavior.each(&["lookup"]).iter().for_each(|lookup| self.lookup(lookup));
        }
    }

    fn selection(&mut self, holder: &Place<'_>) {
        for using in holder.each(&["using"]).iter().filter(|it| it.value["method"] == "jsonpath") {
            self.jsonpath(using);
        }
    }

    fn jsonpath(&mut self, holder: &Place<'_>) {
        for Place { value, path } in holder.each(&["selector"]) {
            let fault = value.as_str().and_then(|text| JsonPath::new(text).fault());
            fault.into_iter().for_each(|fault| self.note(&path, fault));
        }
    }

    fn scripts(&mut self, holder: &Place<'_>, key: &str, hook: Hook) {
        for Place { value, path } in holder.each(&[key]) {
            let fault = value.as_str().and_then(|text| Script::new(hook, text).syntax_fault());
            fault.into_iter().for_each(|fault| self.note(&path, fault));
        }
    }

    fn lookup(&mut self, lookup: &Place<'_>) {
        lookup.each(&["key"]).iter().for_each(|key| self.selection(key));
        let csv = &lookup.value["fromDataSource"]["csv"];
        let text = |key| csv[key].as_str().unwrap_or_default();
        let source = TableSource {
            path: text("path").into(),
            key_column: text("keyColumn").into(),
            delimiter: text("delimiter").bytes().next(),
        };
        if let Some(fault) = self.tables.entry(source).or_insert_with_key(table_fault).clone() {
            self.note(format_args!("{}.fromDataSource.csv", lookup.path), fault);
        }
    }
}
