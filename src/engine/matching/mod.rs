//! Predicates, and the index that narrows the stubs worth testing.

use serde_json::Value;

use crate::model::{Problem, Protocol, Request};
use crate::script::Script;
use crate::select::{Hits, JsonPath, XPath};

pub enum Verdict<'a> {
    Match,
    Miss,
    NeedsScript(&'a Script),
}

pub struct Probe<'a> {
    request: &'a Request<'a>,
}

impl<'a> Probe<'a> {
    pub fn new(request: &'a Request<'a>) -> Self {
        Self { request }
    }

    pub fn request(&self) -> &'a Request<'a> {
        self.request
    }

    pub fn json_hits(&self, path: &JsonPath) -> Result<Hits<'_>, Problem> {
        path.select_text("")
    }

    pub fn xml_hits(&self, path: &XPath) -> Result<Hits<'_>, Problem> {
        path.select_text("")
    }
}

pub struct Predicates;

impl Predicates {
    pub fn compile(predicates: &[Value], _: Protocol, _: bool) -> Result<Self, Problem> {
        predicates
            .is_empty()
            .then_some(Self)
            .ok_or_else(|| Problem::bad_data("predicates are not supported"))
    }

    pub fn test(&self, _: &Probe<'_>, _: &[bool]) -> Result<Verdict<'_>, Problem> {
        Ok(Verdict::Match)
    }

    pub fn first_failed(&self, _: &Probe<'_>, _: &[bool]) -> Option<usize> {
        None
    }

    pub fn has_scripts(&self) -> bool {
        false
    }
}

pub struct StubIndex(usize);

impl StubIndex {
    pub fn build(stubs: &[&Predicates]) -> Self {
        Self(stubs.len())
    }

    pub fn candidates(&self, _: &Probe<'_>) -> impl Iterator<Item = usize> {
        0..self.0
    }
}
