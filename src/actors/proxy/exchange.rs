//! One request to a proxy's upstream, over HTTP or tcp.

use std::borrow::Cow;
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::loops::{Trail, looped, reports_loop};
use crate::actors::scripts;
use crate::actors::shard::Call;
use crate::engine::recording::{Endpoint, Proxy, http_fields};
use crate::limits::TCP_ANSWER_READ_BYTES;
use crate::model::headers::push_header;
use crate::model::{
    Headers, HttpRequest, HttpResponse, Problem, ProblemKind, Protocol, Reply, Request,
};
use crate::net::runtime;
use crate::net::tcp::tcp_request;
use crate::net::upstream::{Fetched, Outgoing, UpstreamError};

pub(super) enum Answer {
    Http(Fetched),
    Data(Vec<u8>),
}

impl Answer {
    pub fn into_reply(self, call: &Call) -> Reply {
        match self {
            Self::Http(it)
                if call.request.http().is_some_and(|request| request.method == "HEAD") =>
            {
                Reply::Http(HttpResponse::head_only(it.status, it.headers()))
            }
            Self::Http(mut it) => {
                let body = std::mem::take(&mut it.body);
                Reply::Http(HttpResponse::new(it.status, it.headers(), body))
            }
            Self::Data(data) => Reply::Data(data.into()),
        }
    }

    pub fn into_fields(self, call: &Call, took: Duration) -> Value {
        let mut fields = match self {
            Self::Http(it) => {
                http_fields(it.status, it.headers(), &it.body, call.shard.services.settings.dialect)
            }
            Self::Data(data) => json!({ "data": call.imposter.protocol.data_text(&data) }),
        };
        fields["_proxyResponseTime"] = (took.as_millis() as u64).into();
        fields
    }
}

/// The answer, and the time that it took.
pub(super) async fn exchange(
    call: &Call,
    proxy: &Proxy,
    trail: &Trail<'_>,
) -> Result<(Answer, Duration), Problem> {
    let endpoint = proxy.endpoint.as_ref().map_err(Problem::clone)?;
    let started = Instant::now();
    let answered = match &call.request {
        Request::Http(request) => over_http(call, proxy, endpoint, request, trail).await,
        Request::Fields(fields) => {
            let exchange = Box::pin(runtime::timeout(
                proxy.timeout,
                over_tcp(call, proxy, endpoint, fields.all(), trail),
            ));
            exchange.await.unwrap_or(Err(UpstreamError::TimedOut))
        }
    };
    let took = started.elapsed();
    let problem = match answered {
        Ok(Answer::Http(it)) if it.status == 502 && reports_loop(&it.body) => looped(call, proxy),
        Ok(Answer::Data(data)) if reports_loop(&data) => looped(call, proxy),
        Ok(answer) => {
            if let (Answer::Http(fetched), Some(request)) = (&answer, call.request.http()) {
                call.shard.proxy.times.borrow_mut().note(&request.method, fetched.status, took);
            }
            return Ok((answer, took));
        }
        Err(error) => explain(&error, call, proxy),
    };
    call.shard.proxy.node.counters.upstream_failures.fetch_add(1, Relaxed);
    Err(problem)
}

async fn over_http(
    call: &Call,
    proxy: &Proxy,
    endpoint: &Endpoint,
    request: &HttpRequest<'_>,
    trail: &Trail<'_>,
) -> Result<Answer, UpstreamError> {
    let mut passed_on = Cow::Borrowed(&*request.header_block);
    if let Some(via) = trail.via_toward(endpoint, request) {
        push_header(passed_on.to_mut(), "Via", via);
    }
    let target = match proxy.base_path.as_str() {
        "" => Cow::Borrowed(&*request.target),
        base => format!("{base}{}", request.target).into(),
    };
    let outgoing = Outgoing {
        method: &request.method,
        target: &target,
        passed_on: Headers(&passed_on),
        headers: Headers(&proxy.headers),
        body: request.compressed_body.as_deref().unwrap_or(&request.body),
    };
    let upstreams = &call.shard.proxy.upstreams;
    upstreams
        .fetch(endpoint, outgoing, proxy.timeout, |ends| trail.mark(ends))
        .await
        .map(Answer::Http)
}

/// The answer is the first read, or as many as the imposter's resolver asks for.
async fn over_tcp(
    call: &Call,
    proxy: &Proxy,
    endpoint: &Endpoint,
    request: &Map<String, Value>,
    trail: &Trail<'_>,
) -> Result<Answer, UpstreamError> {
    let (upstreams, limit) =
        (&call.shard.proxy.upstreams, call.shard.services.settings.max_body_bytes);
    let is_binary = call.imposter.protocol == Protocol::Tcp { binary: true };
    let text = request.get("data").and_then(Value::as_str).unwrap_or_default();
    let data = if is_binary {
        BASE64_STANDARD.decode(text).map_err(io::Error::other)?
    } else {
        text.into()
    };

    let _call = upstreams.admit()?;
    let (mut stream, ends) = upstreams.connect(endpoint).await?;
    let _mark = trail.mark(ends);
    stream.write_all(&data).await?;
    let mut answer = Vec::new();
    loop {
        answer.reserve(TCP_ANSWER_READ_BYTES);
        match stream.read_buf(&mut answer).await? {
            0 if answer.is_empty() => {
                return Err(io::Error::from(io::ErrorKind::ConnectionReset).into());
            }
            0 => {
                return Err(UpstreamError::Broken(
                    "it ended before endOfRequestResolver accepted it".into(),
                ));
            }
            _ if answer.len() > limit => return Err(UpstreamError::TooLarge(limit)),
            _ => {}
        }
        let Some(resolver) =
            call.imposter.end_of_request.as_ref().filter(|_| !reports_loop(&answer))
        else {
            break;
        };
        let so_far = Call {
            request: tcp_request(ends.remote, &answer, is_binary),
            stub: None,
            ..call.clone()
        };
        if scripts::ends_request(&so_far, resolver).await {
            break;
        }
    }
    if proxy.keeps_open {
        upstreams.leave_open(endpoint, stream, ends);
    }
    Ok(Answer::Data(answer))
}

#[cold]
fn explain(error: &UpstreamError, call: &Call, proxy: &Proxy) -> Problem {
    let (to, place) = (&proxy.address, call.place());
    tracing::debug!("{place}: the call to {to} failed: {error}");
    let is_rift = call.shard.services.settings.dialect.rift_errors;
    let unreached = if is_rift { ProblemKind::UpstreamFailure } else { ProblemKind::InvalidProxy };
    // Clients compare the first two messages with Mountebank's.
    let (kind, message) = match error {
        UpstreamError::Unresolved => (unreached, format!("Cannot resolve \"{to}\"")),
        UpstreamError::Unreachable(_) => (unreached, format!("Unable to connect to \"{to}\"")),
        UpstreamError::Tls(_) | UpstreamError::Gateway(_) => {
            (unreached, format!("Unable to connect to \"{to}\": {error}"))
        }
        UpstreamError::TimedOut => {
            let ms = proxy.timeout.as_millis();
            (
                ProblemKind::Timeout,
                format!(
                    "{place}: \"{to}\" did not answer within {ms} ms, which a proxy's timeoutMs sets"
                ),
            )
        }
        UpstreamError::Overloaded(_) => (ProblemKind::Unavailable, format!("{place}: {error}")),
        UpstreamError::Broken(_) | UpstreamError::TooLarge(_) => {
            (ProblemKind::UpstreamFailure, format!("{place}: the call to \"{to}\" failed: {error}"))
        }
    };
    Problem::new(kind, message)
}
