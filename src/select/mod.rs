//! Regular expressions, JSONPath and XPath, with the meaning that Mountebank gives them.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;
use smallvec::SmallVec;

use crate::model::Problem;

/// What a selector found: strings bare, anything else as compact JSON.
pub type Hits<'a> = SmallVec<[Cow<'a, str>; 2]>;

/// The whole match, then each group; `None` for one that took no part.
pub type Groups = SmallVec<[Option<Range<usize>>; 4]>;

#[derive(Debug)]
pub struct JsRegex;

impl JsRegex {
    pub fn new(_pattern: &str, _ignore_case: bool, _multiline: bool) -> Result<Self, Problem> {
        Err(Problem::bad_data("regular expressions are not supported"))
    }

    pub fn captures(&self, _text: &str) -> Result<Option<Groups>, Problem> {
        Err(Problem::bad_data("regular expressions are not supported"))
    }
}

#[derive(Debug)]
pub struct JsonPath;

impl JsonPath {
    pub fn new(_selector: &str) -> Self {
        Self
    }

    pub fn select_text<'t>(&self, _json: &'t str) -> Result<Hits<'t>, Problem> {
        Err(Problem::bad_data("jsonpath is not supported"))
    }
}

#[derive(Debug)]
pub struct XPath;

impl XPath {
    pub fn new(_selector: &str, _namespaces: &Value) -> Result<Self, Problem> {
        Err(Problem::bad_data("xpath is not supported"))
    }

    pub fn select_text<'t>(&self, _xml: &'t str) -> Result<Hits<'t>, Problem> {
        Err(Problem::bad_data("xpath is not supported"))
    }
}
