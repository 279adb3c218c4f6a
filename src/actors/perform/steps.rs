//! The steps of a response that has to wait for something, in their order.

use std::borrow::Cow;
use std::time::Duration;

use serde_json::Value;

use super::{scene, state, upstream};
use crate::actors::scripts;
use crate::actors::shard::Call;
use crate::engine::matching::Probe;
use crate::engine::response::{
    Draws, Failure, Is, Response, Scene, Source, Stage, Transform, milliseconds,
};
use crate::model::{Problem, Reply};
use crate::net::runtime::sleep;

pub struct Performed {
    pub reply: Reply,
    /// Still to be waited before the reply is sent.
    pub delay: Duration,
    /// Already spent on purpose or upstream.
    pub waited: Duration,
}

pub async fn perform(call: &Call, response: &Response, draws: &mut Draws) -> Performed {
    match upstream::carry_through(call, response, draws) {
        Some(performing) => performing.await,
        None => run(call, response, draws).await,
    }
}

pub(super) async fn run(call: &Call, response: &Response, draws: &mut Draws) -> Performed {
    let probe = Probe::new(&call.request);
    let mut run = Run {
        call,
        response,
        probe: &probe,
        draws,
        delay: Duration::ZERO,
        waited: Duration::ZERO,
        skipped: Vec::new(),
    };
    let outcome = run.reply().await;
    let reply = response.conclude(outcome, &call.request).into_owned();
    Performed { reply, delay: run.delay, waited: run.waited }
}

/// One request on its way through a response.
pub(super) struct Run<'a, 'r> {
    pub call: &'a Call,
    pub response: &'a Response,
    probe: &'a Probe<'r>,
    pub draws: &'a mut Draws,
    /// Waits are put off until something could tell the difference, or the reply is ready.
    pub delay: Duration,
    pub waited: Duration,
    /// The markers of transforms that failed and were left out.
    skipped: Vec<&'static str>,
}

impl<'a, 'r> Run<'a, 'r> {
    async fn reply(&mut self) -> Result<Cow<'a, Reply>, Failure> {
        let (latency, replacement) = self.response.draw_fault(self.draws);
        self.delay += latency;
        if let Some(reply) = replacement {
            return Ok(Cow::Borrowed(reply));
        }
        let call = self.call;
        match self.response.source() {
            Source::Is(is) => {
                let reply = self.render(is).await?;
                if !self.response.state_ops().is_empty() && !matches!(*reply, Reply::Fault(_)) {
                    self.pass_delay().await;
                    state::write(self).await?;
                }
                Ok(reply)
            }
            Source::Inject(script) => {
                let fields = scripts::respond(call, script).await;
                let fields = fields.map_err(|it| Failure::marked(it, "x-rift-inject-error"))?;
                let fields = self.behave(fields, 0).await?;
                self.finish(&fields)
            }
            Source::Proxy(proxy) => self.ask_upstream(proxy).await,
            Source::Script(script) => {
                let params = self.response.path_params(&call.request);
                let (reply, pause) = scripts::respond_rift(call, script, params).await?;
                self.delay += pause;
                Ok(Cow::Owned(self.response.adopt(reply)))
            }
        }
    }

    async fn render(&mut self, is: &'a Is) -> Result<Cow<'a, Reply>, Failure> {
        let response = self.response;
        let state = state::read(self.call, response.state_keys()).await?;
        self.fetch_tables().await?;
        if response.has_transforms() {
            let fields = self.in_scene(&state, |scene, draws| response.draft(is, scene, draws))?;
            let fields = self.behave(fields, 1).await?;
            return self.finish(&fields);
        }
        if let Some(stage) = response.stages().first() {
            self.add_waits(stage).await?;
        }
        self.in_scene(&state, |scene, draws| response.render(is, scene, draws))
    }

    /// Runs every behavior. The fills of the first `filled_stages` are in `fields` already.
    pub(super) async fn behave(
        &mut self,
        mut fields: Value,
        filled_stages: usize,
    ) -> Result<Value, Failure> {
        let response = self.response;
        for (index, stage) in response.stages().iter().enumerate() {
            self.add_waits(stage).await?;
            if index >= filled_stages && stage.has_fills() {
                self.fetch_tables().await?;
                self.in_scene(&[], |scene, draws| response.fill(stage, &mut fields, scene, draws))?;
            }
            if let Some(transform) = stage.transform() {
                self.pass_delay().await;
                fields = self.transform(transform, fields).await?;
            }
        }
        Ok(fields)
    }

    async fn add_waits(&mut self, stage: &Stage) -> Result<(), Failure> {
        self.delay += stage.delay(self.draws);
        for script in stage.wait_scripts() {
            let ms = scripts::wait_ms(self.call, script).await;
            self.delay += milliseconds(ms.map_err(|it| Failure::marked(it, "x-rift-wait-error"))?);
        }
        Ok(())
    }

    async fn pass_delay(&mut self) {
        let delay = std::mem::take(&mut self.delay);
        if !delay.is_zero() {
            sleep(delay).await;
            self.waited += delay;
        }
    }

    async fn transform(&mut self, transform: &Transform, fields: Value) -> Result<Value, Failure> {
        let (call, shard) = (self.call, &self.call.shard);
        let before = self.response.is_lenient().then(|| fields.clone());
        let outcome = match transform {
            Transform::Decorate(script) => scripts::decorate(call, script, fields).await,
            Transform::Shell(line) => {
                let (request, runtime) =
                    (call.request.to_json().into(), &shard.services.control_runtime);
                let outcome =
                    shard.performer.shells.transform(line, &request, &fields, runtime).await;
                outcome.map_err(|problem| placed(problem, call))
            }
        };
        outcome.or_else(|problem| {
            // Leaving a step out because another node is out of reach would be a wrong answer.
            let before = before.filter(|_| problem.status() != 503);
            let failure = self.response.transform_failure(problem, transform);
            let Some(before) = before else { return Err(failure) };
            tracing::warn!("a behavior was skipped: {}", failure.problem);
            self.skipped.extend(failure.markers());
            Ok(before)
        })
    }

    pub(super) fn finish(&mut self, fields: &Value) -> Result<Cow<'a, Reply>, Failure> {
        let (response, skipped) = (self.response, std::mem::take(&mut self.skipped));
        self.in_scene(&[], |scene, draws| {
            response.finish(fields, &skipped, scene, draws).map(Cow::Owned)
        })
    }

    async fn fetch_tables(&self) -> Result<(), Problem> {
        let (performer, services) = (&self.call.shard.performer, &self.call.shard.services);
        for source in self.response.tables() {
            if !performer.shelf.borrow_mut().is_current(source) {
                let fetch = performer.tables.fetch(source, &services.control_runtime);
                let shelved = fetch.await?;
                performer.shelf.borrow_mut().put(shelved).map_err(|it| placed(it, self.call))?;
            }
        }
        Ok(())
    }

    pub(super) fn in_scene<T>(
        &mut self,
        state: &[(&str, Value)],
        work: impl FnOnce(Scene<'_, 'r>, &mut Draws) -> T,
    ) -> T {
        let shelf = self.call.shard.performer.shelf.borrow();
        work(scene(self.probe, &shelf, state, self.call.written_at()), self.draws)
    }
}

pub(super) fn placed(mut problem: Problem, call: &Call) -> Problem {
    problem.message = format!("{}: {}", call.place(), problem.message);
    problem
}
