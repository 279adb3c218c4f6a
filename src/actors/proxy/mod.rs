//! Proxy responses: the call to the upstream, the claim that makes it the only one, and the
//! recording of its answer.

mod claims;
mod counters;
mod exchange;
mod loops;
mod recorder;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use self::claims::{Claims, Turn};
pub use self::counters::{Counters, Timed, UpstreamTimes};
use self::exchange::exchange;
use self::loops::{Trail, Trails};
use self::recorder::Recorder;
use super::control::Control;
use super::scripts;
use super::shard::{Call, Served};
use crate::cluster::config::{Placement, Recording};
use crate::engine::matching::Predicates;
use crate::engine::recording::{Generated, Mode, Proxy};
use crate::model::{Problem, Reply, Settings};
use crate::net::tls::DefaultIdentity;
use crate::net::upstream::{Outside, Upstreams};

/// What the proxies of a node's shards share.
#[derive(Clone)]
pub struct Proxies(Arc<Shared>);

struct Shared {
    outside: Arc<Outside>,
    claims: Claims,
    recorder: Recorder,
    trails: Trails,
    counters: Arc<Counters>,
}

impl Proxies {
    /// Call it on the control thread.
    pub fn start(
        settings: Arc<Settings>,
        control: &Control,
        identity: Arc<DefaultIdentity>,
    ) -> Self {
        let counters = Arc::<Counters>::default();
        Self(Arc::new(Shared {
            outside: Arc::new(Outside::new(
                settings,
                identity,
                Some(tokio::runtime::Handle::current()),
            )),
            claims: Claims::default(),
            recorder: Recorder::start(control, counters.clone()),
            trails: Trails::default(),
            counters,
        }))
    }

    pub fn counters(&self) -> &Counters {
        &self.0.counters
    }

    /// For a client of one's own, with the node's trust and limits.
    pub fn outside(&self) -> &Arc<Outside> {
        &self.0.outside
    }
}

/// What one shard keeps for its proxies.
pub struct ShardProxy {
    pub upstreams: Upstreams,
    node: Arc<Shared>,
    times: RefCell<UpstreamTimes>,
}

impl ShardProxy {
    pub fn new(proxies: &Proxies) -> Self {
        let node = proxies.0.clone();
        Self { upstreams: Upstreams::new(node.outside.clone()), node, times: RefCell::default() }
    }

    pub fn times(&self) -> UpstreamTimes {
        self.times.borrow().clone()
    }
}

pub enum Forwarded {
    /// The upstream's answer after the behaviors, as the fields of an `is`, and the time it took.
    Live { fields: Value, took: Duration },
    /// Another request has recorded the answer, as this stub of a newer version of the imposter.
    Recorded { imposter: Rc<Served>, stub: usize, waited: Duration },
}

/// The upstream's answer as it came, and the time it took. Nothing is recorded.
pub async fn pass(call: &Call, proxy: &Proxy) -> Result<(Reply, Duration), Problem> {
    let (answer, took) = exchange(call, proxy, &Trail::follow(call, proxy)?).await?;
    Ok((answer.into_reply(call), took))
}

/// Calls the upstream if the mode says to, lets `behave` run the response's behaviors, and records
/// the result. Dropping the future frees its claim, and so lets another request call again.
pub async fn forward<Failure: From<Problem>>(
    call: &Call,
    proxy: &Proxy,
    behave: impl AsyncFnOnce(Value) -> Result<Value, Failure>,
) -> Result<Forwarded, Failure> {
    let trail = Trail::follow(call, proxy)?;
    let live = async || {
        let (answer, took) = exchange(call, proxy, &trail).await?;
        Ok::<_, Failure>((behave(answer.into_fields(call, took)).await?, took))
    };
    let Some(stub) = call.stub.filter(|_| proxy.mode != Mode::Transparent) else {
        return live().await.map(|(fields, took)| Forwarded::Live { fields, took });
    };
    let (node, proxy_key) = (&call.shard.proxy.node, call.imposter.stubs[stub].key);
    let generated = generate(call, proxy, proxy_key).await?;
    let (signature, arrived) = (generated.signature(), Instant::now());
    let (placement, _claim) = match proxy.mode {
        Mode::Once => match node.claims.take(call, signature, proxy.timeout).await? {
            Turn::Granted(claim) => (Placement::Once { signature }, Some(claim)),
            Turn::Recorded((imposter, stub)) => {
                return Ok(Forwarded::Recorded { imposter, stub, waited: arrived.elapsed() });
            }
        },
        _ => (Placement::Always, None),
    };
    let (fields, took) = live().await?;
    let recording = proxy.recording(generated.predicates, &fields, took, &call.imposter.rules);
    let recording = recording.map(|stub| Recording { proxy_key, placement, stub });
    node.recorder.record(call, recording).await;
    Ok(Forwarded::Live { fields, took })
}

async fn generate(call: &Call, proxy: &Proxy, proxy_key: u64) -> Result<Generated, Problem> {
    let mut generated = Generated::new(proxy_key);
    if proxy.generators.is_empty() {
        return Ok(generated);
    }
    let seen = Call { request: proxy.seen(&call.request), ..call.clone() };
    let fields = seen.request.to_json().into();
    for generator in &proxy.generators {
        match generator.script() {
            Some(script) => generated.extend(scripts::generate(&seen, script).await?),
            None => generator.apply(&fields, &mut generated)?,
        }
    }
    if let Some(request) = call.request.http() {
        generated.pin_undecoded(request);
    }
    let allows_injection = call.shard.services.settings.allow_injection;
    Predicates::compile(&generated.predicates, call.imposter.protocol, allows_injection).map_err(
        |problem| {
            let message = format!(
                "{}: a generated predicate is not valid: {}",
                call.place(),
                problem.message
            );
            Problem { message, ..problem }
        },
    )?;
    Ok(generated)
}
