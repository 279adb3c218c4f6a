//! The rest of a request's path, from the first point where it has to wait.

use std::any::Any;
use std::borrow::Cow;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rand::SeedableRng;

use super::dispatch::{Choice, Picked, choose, fail, mark_if_stale, with_header};
use super::ledger::Visit;
use super::{Call, Served, Shard, report};
use crate::actors::flows::Passed;
use crate::actors::perform::{Performed, Plan, perform};
use crate::actors::scripts;
use crate::engine::matching::Probe;
use crate::engine::response::Draws;
use crate::engine::search::Search;
use crate::model::{Problem, Reply};
use crate::net::door::{Answer, Pending};
use crate::net::runtime;

pub(super) const PULL_ON_MISS: &str = "Rift-Cluster-Pull-On-Miss";

/// Where the request left the path that does not wait.
pub(super) enum Resume {
    Start,
    Choice(Choice),
    Perform(Picked),
    /// It asks why it does or does not match, in place of an answer.
    Report,
}

/// A plain `wait` needs neither the request nor the rest of the path, so it holds little memory.
pub(super) fn send_after(
    shard: Rc<Shard>,
    served: Rc<Served>,
    visit: Visit,
    reply: Reply,
    delay: Duration,
) -> Pending {
    Pending::new(async move {
        runtime::sleep_until(visit.arrived + delay).await;
        conclude(&shard, &served, visit, reply, delay)
    })
}

fn conclude(shard: &Shard, served: &Served, visit: Visit, reply: Reply, asked: Duration) -> Answer {
    visit.end(shard, served, &reply, asked);
    mark_if_stale(shard, Cow::Owned(reply)).into_owned().into()
}

pub(super) fn resume(
    call: Call,
    visit: Visit,
    search: Search,
    from: Resume,
    draws: &mut Draws,
) -> Pending {
    let holds_a_place = call.imposter.capacity.is_some();
    let mut request = Waiting {
        call,
        visit,
        draws: Draws::from_rng(draws),
        asked: Duration::ZERO,
        place: None,
        retry: None,
    };
    let mut pending = Pending::new(async move {
        let arrived_at = request.call.imposter.clone();
        let replied = request.reply(search, from).await;
        let Waiting { call, visit, asked, place, retry, .. } = request;
        let mut reply =
            replied.unwrap_or_else(|problem| fail(&call.shard, &call.imposter, &problem));
        if let Some(retry) = retry {
            reply = with_header(reply, PULL_ON_MISS, retry);
        }
        Answer { hold: place, ..conclude(&call.shard, &arrived_at, visit, reply, asked) }
    });
    if holds_a_place {
        pending.hangup_grace = Duration::ZERO;
    }
    pending
}

/// Waits for this node to apply what it knows is committed, and names the result for [`PULL_ON_MISS`].
pub(super) async fn catch_up(shard: &Shard) -> &'static str {
    if shard.services.control.catch_up().await { "rescued-wait" } else { "retry-after-timeout" }
}

struct Waiting {
    call: Call,
    visit: Visit,
    draws: Draws,
    /// Time spent on purpose: in the queue, in a `wait` or upstream.
    asked: Duration,
    place: Option<Box<dyn Any>>,
    retry: Option<&'static str>,
}

impl Waiting {
    async fn reply(&mut self, search: Search, from: Resume) -> Result<Reply, Problem> {
        let planned = matches!(from, Resume::Perform(_));
        let picked = match from {
            Resume::Report => return Box::pin(report::answer(&mut self.call)).await,
            Resume::Perform(picked) => picked,
            Resume::Choice(choice) => Box::pin(self.pick(search, Some(choice))).await?,
            Resume::Start if self.take_place().await => Box::pin(self.pick(search, None)).await?,
            Resume::Start => Picked::Refusal,
        };
        let Self { call, draws, .. } = self;
        call.stub = picked.stub();
        let response = picked.response(&call.imposter);
        let plan = if planned {
            Plan::Perform
        } else {
            call.shard.performer.plan(
                response,
                &Probe::new(&call.request),
                call.written_at(),
                draws,
            )
        };
        let Performed { reply, delay, waited } = match plan {
            Plan::Send { reply, delay } => {
                Performed { reply: reply.into_owned(), delay, waited: Duration::ZERO }
            }
            Plan::Perform => perform(call, response, draws).await,
        };
        self.asked += waited + delay;
        if !delay.is_zero() {
            runtime::sleep(delay).await;
        }
        if call.shard.services.settings.debug {
            report::record_match(call, picked, &reply, self.visit.arrived.elapsed());
        }
        Ok(reply)
    }

    /// Returns whether the imposter has room for this request.
    async fn take_place(&mut self) -> bool {
        let Some(places) = &self.call.imposter.common.places else { return true };
        let mut place = places.take();
        if place.is_none() {
            let queued_at = Instant::now();
            place = places.queue().await;
            self.asked += place.as_ref().map_or(Duration::ZERO, |_| queued_at.elapsed());
        }
        self.call.imposter.ledger.borrow_mut().stats.refused += u64::from(place.is_none());
        self.place = place.map(|place| Box::new(place) as Box<dyn Any>);
        self.place.is_some()
    }

    async fn pick(
        &mut self,
        mut search: Search,
        choice: Option<Choice>,
    ) -> Result<Picked, Problem> {
        let mut passed = self.finish_choice(&mut search, choice).await?;
        let shard = self.call.shard.clone();
        if passed.is_none() && shard.services.control.is_behind() {
            self.retry = Some(catch_up(&shard).await);
            if let Some(newer) =
                shard.served(self.call.imposter.config.port).filter(|newer| newer.config.enabled)
            {
                self.call.imposter = newer;
                search.restart();
                passed = self.finish_choice(&mut search, None).await?;
            }
        }
        let picked = Picked::new(&self.call.imposter, passed, &mut self.draws);
        self.visit.note_choice(&self.call.imposter, picked.stub(), &self.call.request);
        Ok(picked)
    }

    async fn finish_choice(
        &mut self,
        search: &mut Search,
        mut choice: Option<Choice>,
    ) -> Result<Option<Passed>, Problem> {
        let call = &mut self.call;
        loop {
            let go_on = || choose(&call.shard, &call.imposter, &Probe::new(&call.request), search);
            match choice.take().map_or_else(go_on, Ok)? {
                Choice::Made(passed) => return Ok(passed),
                Choice::Cursor { stub, position } => {
                    return Ok(Some(Passed { stub, position: position.await? }));
                }
                Choice::Gates(passed) => {
                    if let Some(passed) = passed.await? {
                        return Ok(Some(passed));
                    }
                }
                Choice::Script { stub, script } => {
                    call.stub = Some(stub);
                    search.answer(scripts::test(call, &script).await?);
                }
            }
        }
    }
}
