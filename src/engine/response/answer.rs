//! One compiled response, and the steps by which it becomes a reply.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

use super::Draws;
use super::behaviors::{Stage, Transform};
use super::delivery::Delivery;
use super::draft::Draft;
use super::failure::Failure;
use super::fault::Faults;
use super::fill::Fill;
use super::filler::{Filler, Scene};
use super::form::{Form, Parts};
use super::route_pattern::RoutePattern;
use super::rules::{Rules, Strictness};
use super::state_ops::StateOp;
use super::table::TableSource;
use super::tokens::Vocabulary;
use crate::engine::recording::Proxy;
use crate::model::flow::FlowCommand;
use crate::model::headers::push_header;
use crate::model::{Header, Headers, Problem, ProblemKind, Reply, Request};
use crate::script::Script;

pub struct Response {
    pub(super) rules: Arc<Rules>,
    pub(super) source: Source,
    pub(super) stages: Vec<Stage>,
    pub(super) faults: Option<Box<Faults>>,
    pub(super) delivery: Delivery,
    pub(super) route: Option<Arc<RoutePattern>>,
    pub(super) state_keys: Vec<String>,
    pub(super) state_ops: Vec<StateOp>,
    pub(super) tables: Vec<Arc<TableSource>>,
    pub(super) needs_performing: bool,
}

/// Where a response's fields come from.
pub enum Source {
    Is(Is),
    Inject(Script),
    Proxy(Box<Proxy>),
    /// `_rift.script`.
    Script(Script),
}

/// Fields that were written in the stub, compiled together with the first stage's fills.
pub struct Is(pub(super) Shape);

pub(super) enum Shape {
    Fixed(Reply),
    Broken(Box<Failure>),
    Form(Box<Form>),
    Draft(Box<(Value, Draft)>),
}

impl Response {
    /// The reply, if it is the same bytes every time and nothing delays or accompanies it.
    #[inline]
    pub fn instant(&self, request: &Request) -> Option<Cow<'_, Reply>> {
        let Source::Is(Is(Shape::Fixed(reply))) = &self.source else { return None };
        let is_alone = self.stages.is_empty() && self.faults.is_none() && !self.needs_performing;
        is_alone.then(|| self.rules.allow_cors(Cow::Borrowed(reply), request))
    }

    /// Whether it takes a script, a command, an upstream or flow state.
    pub fn needs_performing(&self) -> bool {
        self.needs_performing
    }

    /// Whether an upstream's answer can be sent as it came.
    pub fn changes_nothing(&self) -> bool {
        self.stages.is_empty() && self.delivery.stream.is_none() && self.rules.defaults.is_null()
    }

    /// Adds the dialect's markers to an answer that did not go through [`Self::finish`].
    pub fn mark(&self, reply: Reply) -> Reply {
        match reply {
            Reply::Http(response) if self.rules.dialect.markers => {
                let own =
                    [&self.rules.marker("x-rift-imposter")[..], &self.delivery.markers].concat();
                let is_new =
                    |line: &Header<'_>| response.headers().get(&line.name_text()).is_none();
                let lines: Vec<_> = Headers(&own).iter().filter(is_new).collect();
                Reply::Http(
                    lines.iter().fold(response, |it, line| it.with_header(line.name, line.value)),
                )
            }
            other => other,
        }
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    pub fn stages(&self) -> &[Stage] {
        &self.stages
    }

    /// Whether a script or a command takes the fields over, so that they must be kept as JSON.
    pub fn has_transforms(&self) -> bool {
        self.stages.first().is_some_and(|stage| stage.transform().is_some())
    }

    /// The lookup files that must be on the scene's shelf.
    pub fn tables(&self) -> &[Arc<TableSource>] {
        &self.tables
    }

    /// The keys of the flow whose values must be in the scene.
    pub fn state_keys(&self) -> &[String] {
        &self.state_keys
    }

    pub fn state_ops(&self) -> &[StateOp] {
        &self.state_ops
    }

    /// Whether a state op that fails is to fail its request.
    pub fn is_debugged(&self) -> bool {
        self.rules.debug
    }

    /// What the stub's `routePattern` captures.
    pub fn path_params(&self, request: &Request) -> Map<String, Value> {
        let routed = self.route.as_ref().zip(request.http());
        let params = routed.into_iter().flat_map(|(route, it)| route.params(it.split_target().0));
        params.map(|(name, value)| (name.to_owned(), value.into())).collect()
    }

    /// The latency that `_rift.fault` adds, and what it sends in place of the response.
    #[inline]
    pub fn draw_fault(&self, draws: &mut Draws) -> (Duration, Option<&Reply>) {
        self.faults.as_ref().map_or((Duration::ZERO, None), |faults| faults.draw(draws))
    }

    /// The reply of an `is` that [has no transforms](Self::has_transforms).
    pub fn render<'a>(
        &'a self,
        is: &'a Is,
        scene: Scene<'_, '_>,
        draws: &mut Draws,
    ) -> Result<Cow<'a, Reply>, Failure> {
        match &is.0 {
            Shape::Fixed(reply) => Ok(Cow::Borrowed(reply)),
            Shape::Broken(failure) => Err(Failure::clone(failure)),
            Shape::Form(form) => {
                let parts = form.fill(&self.filler(scene, self.first_fills())?, draws)?;
                self.deliver(parts, scene, draws).map(Cow::Owned)
            }
            Shape::Draft(_) => {
                let fields = self.draft(is, scene, draws)?;
                self.finish(&fields, &[], scene, draws).map(Cow::Owned)
            }
        }
    }

    /// The fields of an `is` that has transforms, with the first stage's fills done.
    pub fn draft(
        &self,
        is: &Is,
        scene: Scene<'_, '_>,
        draws: &mut Draws,
    ) -> Result<Value, Failure> {
        let Shape::Draft(drafted) = &is.0 else {
            unreachable!("an `is` that has transforms is compiled to a draft");
        };
        let (mut fields, draft) = (drafted.0.clone(), &drafted.1);
        if !draft.is_empty() {
            draft.fill(&mut fields, &self.filler(scene, self.first_fills())?, draws)?;
        }
        Ok(fields)
    }

    /// Searches what a script, a command or an upstream gave for the stage's tokens, and fills them.
    pub fn fill(
        &self,
        stage: &Stage,
        fields: &mut Value,
        scene: Scene<'_, '_>,
        draws: &mut Draws,
    ) -> Result<(), Failure> {
        let draft = Draft::compile(fields, Vocabulary::of_fills(&stage.fills));
        draft.fill(fields, &self.filler(scene, &stage.fills)?, draws)
    }

    /// The reply for fields that every behavior is done with. `markers` name the steps that were
    /// skipped.
    pub fn finish(
        &self,
        fields: &Value,
        markers: &[&str],
        scene: Scene<'_, '_>,
        draws: &mut Draws,
    ) -> Result<Reply, Failure> {
        let form = Form::compile(fields, Vocabulary::default(), &self.rules)?;
        let mut parts = form.fill(&self.filler(scene, &[])?, draws)?;
        markers.iter().for_each(|name| push_header(parts.headers.to_mut(), name, "true"));
        self.deliver(parts, scene, draws)
    }

    pub fn state_command(
        &self,
        op: &StateOp,
        scene: Scene<'_, '_>,
        draws: &mut Draws,
    ) -> Result<FlowCommand, Failure> {
        op.command(&self.filler(scene, &[])?, draws)
    }

    /// Whether the response goes on without a transform that fails.
    pub fn is_lenient(&self) -> bool {
        self.rules.strictness == Strictness::Lenient
    }

    pub fn transform_failure(&self, mut problem: Problem, transform: &Transform) -> Failure {
        let is_its_own_fault = problem.serving_status() == 500;
        if self.rules.strictness == Strictness::Strict && is_its_own_fault {
            problem.kind = ProblemKind::BehaviorError;
        }
        Failure::marked(problem, transform.marker())
    }

    /// A reply that a `_rift.script` made, with the marker that every other reply has.
    pub fn adopt(&self, reply: Reply) -> Reply {
        match reply {
            Reply::Http(response) if self.rules.dialect.markers => {
                Reply::Http(response.with_header("x-rift-imposter", "true"))
            }
            other => other,
        }
    }

    /// The last step, for success and failure alike.
    #[inline]
    pub fn conclude<'a>(
        &self,
        outcome: Result<Cow<'a, Reply>, Failure>,
        request: &Request,
    ) -> Cow<'a, Reply> {
        match outcome {
            Ok(reply) => self.rules.allow_cors(reply, request),
            Err(failure) => Cow::Owned(failure.reply(self.rules.protocol, self.rules.dialect)),
        }
    }

    fn first_fills(&self) -> &[Fill] {
        self.stages.first().map_or(&[], |stage| &stage.fills)
    }

    fn filler<'a, 'r>(
        &'a self,
        scene: Scene<'a, 'r>,
        fills: &'a [Fill],
    ) -> Result<Filler<'a, 'r>, Failure> {
        Filler::new(scene, fills, self.route.as_deref(), self.rules.debug)
    }

    fn deliver(
        &self,
        parts: Parts<'_>,
        scene: Scene<'_, '_>,
        draws: &mut Draws,
    ) -> Result<Reply, Failure> {
        let asked = scene.probe.request().http().map(|request| (request, scene.written_at));
        self.delivery.reply(parts, asked, &self.rules, draws)
    }
}
