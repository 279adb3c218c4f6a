//! The call that every door ends in: count, record, match, pick a response, answer.
//!
//! A request is served here, borrowing from the read buffer, for as long as nothing has to wait.
//! From the first wait on it is copied and goes on in [`super::waiting`].

use std::borrow::Cow;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::ledger::Visit;
use super::waiting::{self, Resume};
use super::{Call, Served, Shard, report};
use crate::actors::flows::{Eventually, Passed};
use crate::actors::perform::{Plan, failure};
use crate::engine::matching::Probe;
use crate::engine::response::{Draws, Response};
use crate::engine::search::{Found, Search};
use crate::model::{Problem, ProblemKind, Reply, Request};
use crate::net::door::Pending;
use crate::script::Script;

/// How far the choice of a stub got without waiting.
pub(super) enum Choice {
    /// `None` is a miss.
    Made(Option<Passed>),
    Script {
        stub: usize,
        script: Script,
    },
    /// The owner's word on the gates. If none is open, the search goes on.
    Gates(BoxFuture<'static, Result<Option<Passed>, Problem>>),
    Cursor {
        stub: usize,
        position: BoxFuture<'static, Result<u64, Problem>>,
    },
}

#[inline]
pub(super) fn choose(
    shard: &Shard,
    served: &Served,
    probe: &Probe<'_>,
    search: &mut Search,
) -> Result<Choice, Problem> {
    let flows = &shard.services.flows;
    loop {
        let candidates = match search.advance(served, probe)? {
            Found::Nothing => return Ok(Choice::Made(None)),
            Found::NeedsScript { stub, script } => {
                return Ok(Choice::Script { stub, script: script.clone() });
            }
            Found::Candidates(candidates) => candidates,
        };
        let stub = candidates[0];
        let compiled = &served.stubs[stub].compiled;
        if compiled.gate.as_ref().is_some_and(|gate| gate.required.is_some() || gate.next.is_some())
        {
            match flows.pass_gate(served, &served.flow_id(probe.request()), &candidates) {
                Eventually::Now(Ok(None)) => continue,
                Eventually::Now(passed) => return passed.map(Choice::Made),
                Eventually::Later(passed) => return Ok(Choice::Gates(passed)),
            }
        }
        let position = match compiled.responses.lap().map(|_| flows.next_position(served, stub)) {
            None => 0,
            Some(Eventually::Now(position)) => position?,
            Some(Eventually::Later(position)) => return Ok(Choice::Cursor { stub, position }),
        };
        return Ok(Choice::Made(Some(Passed { stub, position })));
    }
}

/// Which of an imposter's responses answers.
#[derive(Clone, Copy)]
pub(super) enum Picked {
    Stub { stub: usize, response: usize },
    Miss,
    Refusal,
}

impl Picked {
    pub fn new(served: &Served, passed: Option<Passed>, draws: &mut Draws) -> Self {
        passed.map_or(Self::Miss, |Passed { stub, position }| Self::Stub {
            stub,
            response: served.stubs[stub].compiled.responses.pick(position, draws),
        })
    }

    pub fn stub(self) -> Option<usize> {
        if let Self::Stub { stub, .. } = self { Some(stub) } else { None }
    }

    pub fn response(self, served: &Served) -> &Response {
        match (self, &served.capacity) {
            (Self::Stub { stub, response }, _) => {
                served.stubs[stub].compiled.responses.get(response)
            }
            (Self::Refusal, Some(capacity)) => capacity.refusal.get(0),
            _ => served.rules.miss(),
        }
    }
}

pub(super) fn dispatch(
    shard: &Rc<Shard>,
    served: Rc<Served>,
    request: Request<'_>,
    draws: &mut Draws,
    send: &mut dyn FnMut(&Reply),
) -> Option<Pending> {
    if !served.config.enabled {
        send(&disabled(shard, &served));
        return None;
    }
    let mut visit = Visit::begin(shard, &served, &request);
    let mut search = Search::default();
    let resume = if report::is_asked_for(&request) {
        Resume::Report
    } else if served.capacity.is_some() || shard.services.settings.debug {
        Resume::Start
    } else {
        let probe = Probe::new(&request);
        let mut finish = |visit: Visit, reply: Cow<'_, Reply>| {
            visit.end(shard, &served, &reply, Duration::ZERO);
            send(&mark_if_stale(shard, reply));
            None
        };
        match choose(shard, &served, &probe, &mut search) {
            Ok(Choice::Made(passed)) if passed.is_some() || !shard.services.control.is_behind() => {
                let picked = Picked::new(&served, passed, draws);
                visit.note_choice(&served, picked.stub(), &request);
                match shard.performer.plan(
                    picked.response(&served),
                    &probe,
                    served.written_at(visit.stub),
                    draws,
                ) {
                    Plan::Send { reply, delay } if delay.is_zero() => return finish(visit, reply),
                    Plan::Send { reply, delay } => {
                        let reply = reply.into_owned();
                        return Some(waiting::send_after(
                            shard.clone(),
                            served.clone(),
                            visit,
                            reply,
                            delay,
                        ));
                    }
                    Plan::Perform => Resume::Perform(picked),
                }
            }
            Ok(choice) => Resume::Choice(choice),
            Err(problem) => return finish(visit, Cow::Owned(fail(shard, &served, &problem))),
        }
    };
    let call = Call {
        shard: shard.clone(),
        imposter: served,
        stub: visit.stub,
        request: request.into_owned(),
    };
    Some(waiting::resume(call, visit, search, resume, draws))
}

pub(super) fn fail(shard: &Shard, served: &Served, problem: &Problem) -> Reply {
    failure(problem, served.protocol, shard.services.settings.dialect)
}

pub(super) fn with_header(reply: Reply, name: &str, value: &str) -> Reply {
    match reply {
        Reply::Http(response) => Reply::Http(response.with_header(name, value)),
        other => other,
    }
}

#[inline]
pub(super) fn mark_if_stale<'a>(shard: &Shard, reply: Cow<'a, Reply>) -> Cow<'a, Reply> {
    if shard.services.control.is_stale() {
        return Cow::Owned(with_header(reply.into_owned(), "Rift-Cluster-Stale", "true"));
    }
    reply
}

#[cold]
fn disabled(shard: &Shard, served: &Served) -> Reply {
    let message = format!(
        "imposter {0} is disabled; POST /imposters/{0}/enable to serve it",
        served.config.port
    );
    let refusal = fail(shard, served, &Problem::new(ProblemKind::ImposterDisabled, message));
    with_header(refusal, "x-rift-imposter-disabled", "true")
}
