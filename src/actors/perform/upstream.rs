//! The steps of a `proxy` response and of `defaultForward`.

use std::borrow::Cow;
use std::time::Duration;

use rand::SeedableRng;
use serde_json::Value;
use tokio::sync::oneshot;

use super::failure;
use super::steps::{Performed, Run, run};
use crate::actors::proxy::{Forwarded, forward, pass};
use crate::actors::shard::Call;
use crate::engine::recording::{Mode, Proxy};
use crate::engine::response::{Draws, Failure, Response, Source};
use crate::model::headers::push_header;
use crate::model::{Headers, HttpResponse, Problem, ProblemKind, Reply};
use crate::net::runtime;

/// Runs a proxy that records in a task of its own. If its client leaves, the upstream's answer is
/// still recorded, and `proxyOnce` does not call again.
pub(super) fn carry_through<'a>(
    call: &'a Call,
    response: &Response,
    draws: &mut Draws,
) -> Option<impl Future<Output = Performed> + use<'a>> {
    let records =
        matches!(response.source(), Source::Proxy(proxy) if proxy.mode != Mode::Transparent);
    let stub = call.stub.filter(|_| records)?;
    let index = call.imposter.stubs[stub].compiled.responses.index_of(response)?;
    let (own, mut draws, (done, performed)) =
        (call.clone(), Draws::from_rng(draws), oneshot::channel());
    runtime::spawn(async move {
        let response = own.imposter.stubs[stub].compiled.responses.get(index);
        drop(done.send(run(&own, response, &mut draws).await));
    });
    Some(async {
        performed.await.unwrap_or_else(|_| {
            let problem = Problem::new(
                ProblemKind::Internal,
                format!("{}: the proxy's task ended early", call.place()),
            );
            let reply =
                failure(&problem, call.imposter.protocol, call.shard.services.settings.dialect);
            Performed { reply, delay: Duration::ZERO, waited: Duration::ZERO }
        })
    })
}

impl<'a> Run<'a, '_> {
    pub(super) async fn ask_upstream(&mut self, proxy: &Proxy) -> Result<Cow<'a, Reply>, Failure> {
        if proxy.mode != Mode::Transparent || !self.response.changes_nothing() {
            return Box::pin(self.forward(proxy)).await;
        }
        let marker = if self.call.stub.is_some() {
            "x-rift-proxy-error"
        } else {
            "x-rift-default-forward-error"
        };
        let (reply, took) =
            pass(self.call, proxy).await.map_err(|it| Failure::marked(it, marker))?;
        self.waited += took;
        Ok(Cow::Owned(self.response.mark(reply)))
    }

    async fn forward(&mut self, proxy: &Proxy) -> Result<Cow<'a, Reply>, Failure> {
        let call = self.call;
        let mut announced = None;
        let behave = async |fields: Value| {
            announced = announced_length(call, &fields);
            self.behave(fields, 0).await
        };
        let forwarded = forward(call, proxy, behave).await.map_err(|mut failure: Failure| {
            if failure.problem.kind == ProblemKind::Timeout {
                failure.marker.get_or_insert("x-rift-proxy-error");
            }
            failure
        });
        match forwarded? {
            Forwarded::Live { fields, took } => {
                self.waited += took;
                let mut reply = self.finish(&fields)?.into_owned();
                if let Reply::Http(response) = &mut reply {
                    if let Some(length) = announced {
                        let mut headers =
                            response.headers().filtered(|it| !it.is("content-length"));
                        push_header(&mut headers, "Content-Length", length);
                        *response = HttpResponse::head_only(response.status(), Headers(&headers));
                    }
                    if proxy.reports_latency() {
                        *response = response
                            .clone()
                            .with_header("x-rift-proxy-latency", took.as_millis().to_string());
                    }
                }
                Ok(Cow::Owned(reply))
            }
            Forwarded::Recorded { imposter, stub, waited } => {
                let replay = Call { imposter, stub: Some(stub), ..call.clone() };
                let recording = replay.imposter.stubs[stub].compiled.responses.get(0);
                let performed = Box::pin(run(&replay, recording, self.draws)).await;
                self.delay += performed.delay;
                self.waited += waited + performed.waited;
                Ok(Cow::Owned(performed.reply))
            }
        }
    }
}

/// The length of the body that the upstream left out of its answer to a `HEAD`.
fn announced_length(call: &Call, fields: &Value) -> Option<String> {
    call.request.http().filter(|request| request.method == "HEAD")?;
    let mut headers = fields["headers"].as_object()?.iter();
    headers
        .find(|(name, _)| name.eq_ignore_ascii_case("content-length"))?
        .1
        .as_str()
        .map(str::to_owned)
}
