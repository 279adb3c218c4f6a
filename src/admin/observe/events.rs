//! The event stream: recorded requests from every node and changes to imposters, as server-sent events.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fmt::{Display, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use axum::body::Body;
use axum::response::IntoResponse;
use futures_util::future::BoxFuture;
use futures_util::stream::{self, FuturesUnordered, StreamExt};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::Instant;

use super::subscriptions::{self, Batch, Poll};
use super::{Question, lifecycle};
use crate::actors::control::View;
use crate::admin::journal::Filter;
use crate::admin::members::{ask, other_members};
use crate::admin::{AdminRequest, AdminState, Answer};
use crate::cluster::replication::NodeId;
use crate::limits::{EVENT_PING, EVENT_POLL};
use crate::model::Problem;

const REQUESTS: &str = "requests";
const LIFECYCLE: &str = "lifecycle";

/// Stream recorded requests and changes to imposters
#[utoipa::path(get, path = "/events",
    params(
        ("types" = Option<String>, Query, description = "`requests`, `lifecycle`, or both with a comma"),
        ("port" = Option<u16>, Query),
        ("match" = Option<Vec<String>>, Query, description = "As when listing saved requests")),
    responses((status = 200, description = "Server-sent events", content_type = "text/event-stream", body = String)))]
pub(super) async fn stream_all(request: AdminRequest) -> Answer {
    let asked = request.query("types").unwrap_or_else(|| format!("{REQUESTS},{LIFECYCLE}"));
    let known = |name: &str| {
        let refusal = || {
            Problem::bad_data(format!(
                "there are no `{name}` events; ask for {REQUESTS} or {LIFECYCLE}"
            ))
        };
        [REQUESTS, LIFECYCLE].into_iter().find(|known| *known == name.trim()).ok_or_else(refusal)
    };
    let types = asked.split(',').map(known).collect::<Result<Vec<_>, _>>()?;
    open(&request, &types, request.query_number("port")?).await
}

/// Stream one imposter's recorded requests
#[utoipa::path(get, path = "/imposters/{port}/savedRequests/stream",
    params(("match" = Option<Vec<String>>, Query, description = "As when listing saved requests")),
    responses((status = 200, description = "Server-sent events", content_type = "text/event-stream", body = String)))]
pub(super) async fn stream_requests(request: AdminRequest) -> Answer {
    open(&request, &[REQUESTS], Some(request.port()?)).await
}

async fn open(request: &AdminRequest, types: &[&str], port: Option<u16>) -> Answer {
    let admin = &request.admin;
    let mut views = admin.control.watch_view();
    let seen = views.borrow_and_update().clone();
    port.map(|port| seen.config.imposter(port)).transpose()?;
    let poll = Poll {
        reader: uuid::Uuid::new_v4(),
        port,
        filter: Filter::parse(request.queries("match"))?,
    };
    let mut reader = Reader {
        admin: admin.clone(),
        poll,
        wants_requests: types.contains(&REQUESTS),
        views: types.contains(&LIFECYCLE).then_some(views),
        seen,
        polls: FuturesUnordered::new(),
        sources: BTreeMap::new(),
        text: String::new(),
    };
    let hello = json!({"engineVersion": env!("CARGO_PKG_VERSION"), "seq": admin.events.last_id.load(Relaxed), "types": types, "port": port});
    reader.push("hello", None, hello);
    // Every node is collecting before the client hears `hello`, so it misses nothing it then causes.
    reader.poll_new_members();
    let subscribed: Vec<_> = std::mem::take(&mut reader.polls).collect().await;
    subscribed.into_iter().for_each(|(node, batch)| reader.take(node, batch));

    let pieces = stream::unfold(reader, async |mut reader| {
        Some((Ok::<_, Infallible>(reader.next().await), reader))
    });
    let headers = [
        ("content-type", "text/event-stream"),
        ("cache-control", "no-cache"),
        ("x-accel-buffering", "no"),
    ];
    Ok((headers, Body::from_stream(pieces)).into_response())
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Subscribing,
    Collecting,
    /// The client has been told that this node's events are missing.
    Lost,
}

struct Reader {
    admin: AdminState,
    poll: Poll,
    wants_requests: bool,
    views: Option<watch::Receiver<Arc<View>>>,
    seen: Arc<View>,
    /// One poll is always under way for each of `sources`.
    polls: FuturesUnordered<BoxFuture<'static, (NodeId, Option<Batch>)>>,
    sources: BTreeMap<NodeId, Source>,
    text: String,
}

impl Reader {
    async fn next(&mut self) -> String {
        let ping_at = Instant::now() + EVENT_PING;
        while self.text.is_empty() {
            self.poll_new_members();
            let changed = async {
                let views = self.views.as_mut()?;
                views.changed().await.ok()?;
                Some(views.borrow_and_update().clone())
            };
            tokio::select! {
                biased;
                Some(view) = changed => self.note_view(view),
                Some((node, batch)) = self.polls.next() => self.take(node, batch),
                () = tokio::time::sleep_until(ping_at) => self.text.push_str(": ping\n\n"),
            }
        }
        std::mem::take(&mut self.text)
    }

    fn push(&mut self, event: &str, id: Option<u64>, data: impl Display) {
        let id = id.map(|id| format!("id: {id}\n")).unwrap_or_default();
        write!(self.text, "event: {event}\n{id}data: {data}\n\n")
            .expect("writing to a string cannot fail");
    }

    fn push_numbered(&mut self, event: &str, data: impl Display) {
        self.push(event, Some(self.admin.events.last_id.fetch_add(1, Relaxed) + 1), data);
    }

    fn note_view(&mut self, view: Arc<View>) {
        let before = std::mem::replace(&mut self.seen, view);
        for change in lifecycle::changes(&before.config, &self.seen.config) {
            match change {
                (action, None) => self.push_numbered("imposter", json!({ "action": action })),
                (action, port) if self.poll.port.is_none() || self.poll.port == port => {
                    self.push_numbered("imposter", json!({"action": action, "port": port}));
                }
                _ => {}
            }
        }
    }

    fn nodes(&self) -> Vec<NodeId> {
        let mut nodes = other_members(&self.admin);
        nodes.push(self.admin.control.node_id());
        nodes
    }

    fn poll_new_members(&mut self) {
        for node in if self.wants_requests { self.nodes() } else { Vec::new() } {
            if !self.sources.contains_key(&node) {
                self.start_poll(node, Source::Subscribing);
            }
        }
    }

    fn start_poll(&mut self, node: NodeId, source: Source) {
        self.sources.insert(node, source);
        let (admin, poll) = (self.admin.clone(), self.poll.clone());
        self.polls.push(Box::pin(async move {
            if source == Source::Lost {
                tokio::time::sleep(EVENT_POLL).await;
            }
            let batch = if node == admin.control.node_id() {
                Some(subscriptions::collect(&admin, poll).await)
            } else {
                ask(&admin, node, &Question::Events(poll)).await
            };
            (node, batch.and_then(Result::ok))
        }));
    }

    fn take(&mut self, node: NodeId, batch: Option<Batch>) {
        let was = self.sources.remove(&node);
        let has_gap = batch.as_ref().map_or(was != Some(Source::Lost), |batch| {
            batch.is_first && was == Some(Source::Collecting)
        });
        if has_gap {
            self.push("lagged", None, json!({"missed": null, "node": node.to_string()}));
        }
        if self.nodes().contains(&node) {
            self.start_poll(node, if batch.is_some() { Source::Collecting } else { Source::Lost });
        }
        let Batch { events, missed, .. } = batch.unwrap_or_default();
        events.into_iter().for_each(|data| self.push_numbered("request", data));
        if missed > 0 {
            self.push("lagged", None, json!({ "missed": missed }));
        }
    }
}
