//! Performs responses.

use std::borrow::Cow;
use std::time::Duration;

use super::shard::{Call, Services};
use crate::engine::matching::Probe;
use crate::engine::response::{Draws, Response};
use crate::model::{Dialect, HttpResponse, Problem, Protocol, Reply};

#[derive(Clone, Default)]
pub struct Tables;

pub struct Performer;

pub enum Plan<'r> {
    Send { reply: Cow<'r, Reply>, delay: Duration },
    Perform,
}

pub struct Performed {
    pub reply: Reply,
    pub delay: Duration,
    pub waited: Duration,
}

impl Performer {
    pub fn new(_: &Services) -> Self {
        Self
    }

    pub fn forget_unused(&self) {}

    pub fn plan<'r>(&self, _: &'r Response, _: &Probe<'_>, _: u64, _: &mut Draws) -> Plan<'r> {
        Plan::Perform
    }
}

pub async fn perform(call: &Call, _: &Response, _: &mut Draws) -> Performed {
    let problem = Problem::bad_data("responses are not supported");
    let reply = failure(&problem, call.imposter.protocol, Dialect::MOUNTEBANK);
    Performed { reply, delay: Duration::ZERO, waited: Duration::ZERO }
}

pub fn failure(problem: &Problem, _: Protocol, dialect: Dialect) -> Reply {
    Reply::Http(HttpResponse::problem(problem.serving_status(), problem, dialect))
}
