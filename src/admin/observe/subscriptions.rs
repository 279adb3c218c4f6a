//! Collects this node's recorded requests for a reader of the event stream, on this node or another.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::actors::shard::{RequestEvent, Tap};
use crate::admin::journal::Filter;
use crate::admin::{AdminState, compute};
use crate::engine::journal::Recorded;
use crate::limits::{EVENT_BATCH_BYTES, EVENT_MAILBOX, EVENT_POLL, EVENT_SUBSCRIPTION};
use crate::model::Problem;

#[derive(Default)]
pub struct Events {
    /// The last id that any stream of this node has used.
    pub(super) last_id: AtomicU64,
    subscriptions: Mutex<HashMap<Uuid, Subscription>>,
}

#[derive(Clone)]
struct Subscription {
    events: flume::Receiver<RequestEvent>,
    missed: Arc<AtomicU64>,
    polled_at: Instant,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Poll {
    pub reader: Uuid,
    pub port: Option<u16>,
    pub filter: Filter,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Batch {
    /// The `data` of each event.
    pub events: Vec<String>,
    pub missed: u64,
    /// Nothing was being collected before this poll.
    pub is_first: bool,
}

/// What has been recorded since this reader's last poll. The first poll only subscribes.
pub(super) async fn collect(admin: &AdminState, poll: Poll) -> Result<Batch, Problem> {
    let known = admin.events.subscriptions.lock().get_mut(&poll.reader).map(|subscription| {
        subscription.polled_at = Instant::now();
        subscription.clone()
    });
    let Some(Subscription { events, missed, .. }) = known else {
        subscribe(admin, &poll).await;
        return Ok(Batch { is_first: true, ..Batch::default() });
    };
    let first =
        tokio::time::timeout(EVENT_POLL, events.recv_async()).await.ok().and_then(Result::ok);
    let (mut taken, mut bytes) = (Vec::new(), 0);
    for event in first.into_iter().chain(events.try_iter()) {
        bytes += event.request.http().map_or(0, |http| http.body.len()) + 1_024;
        taken.push(event);
        if bytes > EVENT_BATCH_BYTES {
            break;
        }
    }
    let (view, in_fleet, missed) =
        (admin.control.view(), admin.settings.cluster.is_some(), missed.swap(0, Relaxed));
    compute(bytes, move || {
        let imposters = &view.installed.catalog.imposters;
        let wanted = |event: &RequestEvent| {
            poll.filter.is_empty()
                || imposters
                    .get(&event.port)
                    .is_some_and(|imposter| poll.filter.accepts(imposter, &event.request))
        };
        Ok(Batch {
            events: taken.into_iter().filter(wanted).map(|event| show(event, in_fleet)).collect(),
            missed,
            is_first: false,
        })
    })
    .await
}

fn show(event: RequestEvent, in_fleet: bool) -> String {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Shown {
        port: u16,
        flow_id: String,
        index: u64,
        request: Recorded<'static>,
    }
    let RequestEvent { port, flow_id, index, unix_micros, request } = event;
    // Members number their entries apart, so in a fleet `since` takes a time.
    let index = if in_fleet { unix_micros } else { index };
    let shown = Shown { port, flow_id, index, request: Recorded::new(request, unix_micros) };
    serde_json::to_string(&shown).expect("a request has text for keys")
}

async fn subscribe(admin: &AdminState, poll: &Poll) {
    let ((sender, events), missed) = (flume::bounded(EVENT_MAILBOX), Arc::default());
    admin.shards.tap(Tap { port: poll.port, events: sender, missed: Arc::clone(&missed) }).await;
    admin
        .events
        .subscriptions
        .lock()
        .insert(poll.reader, Subscription { events, missed, polled_at: Instant::now() });

    let (admin, reader) = (admin.clone(), poll.reader);
    tokio::spawn(async move {
        let expiry =
            || Some(admin.events.subscriptions.lock().get(&reader)?.polled_at + EVENT_SUBSCRIPTION);
        while let Some(expiry) = expiry().filter(|expiry| *expiry > Instant::now()) {
            tokio::time::sleep_until(expiry.into()).await;
        }
        admin.events.subscriptions.lock().remove(&reader);
    });
}
