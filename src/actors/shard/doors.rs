//! The ways a request finds its imposter: its own port, the gateway and the front door.

use std::rc::Rc;
use std::sync::Arc;

use futures_util::future::{Either, FutureExt, LocalBoxFuture};
use rand::SeedableRng;

use super::dispatch::{dispatch, with_header};
use super::waiting::{PULL_ON_MISS, catch_up};
use super::{Call, Shard};
use crate::actors::scripts;
use crate::engine::response::Draws;
use crate::engine::routes::{rewrite, strip_target};
use crate::model::{HttpRequest, HttpResponse, Problem, ProblemKind, Reply, Request};
use crate::net::door::{Answer, Door, Pending};

const GATEWAY_PREFIX: &str = "/__rift/";

/// Told of every request that a route claims, even if the route's imposter is gone. It is not told
/// of requests for `/__rift/{port}` or of those that no route claims.
///
/// It is called on the shard that serves the request, so it must not block.
pub trait RouteObserver: Send + Sync + 'static {
    fn note_dispatch(&self, route_id: &str);
}

/// An imposter's own port.
pub(super) struct OwnPort {
    pub shard: Rc<Shard>,
    pub port: u16,
}

impl Door for OwnPort {
    fn serve(
        &self,
        request: Request<'_>,
        draws: &mut Draws,
        send: &mut dyn FnMut(&Reply),
    ) -> Option<Pending> {
        match self.shard.served(self.port) {
            Some(served) => dispatch(&self.shard, served, request, draws, send),
            None => refuse(&self.shard, &Dead::NoImposter(self.port), send),
        }
    }

    fn ends_request(&self, so_far: &Request<'_>) -> Option<LocalBoxFuture<'static, bool>> {
        let imposter = self.shard.served(self.port)?;
        let script = imposter.end_of_request.clone()?;
        let call = Call {
            shard: self.shard.clone(),
            imposter,
            stub: None,
            request: so_far.clone().into_owned(),
        };
        Some(async move { scripts::ends_request(&call, &script).await }.boxed_local())
    }
}

/// Why a request reached no imposter.
enum Dead {
    NoRoute,
    NoImposter(u16),
    NotHttp(u16),
    NotAPort,
}

fn refuse(shard: &Shard, dead: &Dead, send: &mut dyn FnMut(&Reply)) -> Option<Pending> {
    let not_found = |message| Problem::new(ProblemKind::NotFound, message);
    let problem = match dead {
        Dead::NoRoute => not_found("no front-door route matches this request; see GET /front-door/routes on the admin port".into()),
        Dead::NoImposter(port) => not_found(format!("there is no imposter on port {port}; create it with POST /imposters")),
        Dead::NotHttp(port) => Problem::bad_data(format!("imposter {port} does not speak HTTP; connect to its own port")),
        Dead::NotAPort => Problem::bad_data("a gateway path names a port, as in /__rift/4545/orders"),
    };
    let mut response =
        HttpResponse::problem(problem.status(), &problem, shard.services.settings.dialect);
    if matches!(dead, Dead::NoRoute) {
        shard.tally.borrow_mut().unrouted += 1;
        response = response.with_header("x-rift-front-door", "no-route");
    }
    send(&Reply::Http(response));
    None
}

pub(super) fn is_for_gateway(request: &HttpRequest<'_>) -> bool {
    request.target.starts_with(GATEWAY_PREFIX)
}

/// A listener that many imposters share: the front door, or the gateway alone.
#[derive(Clone)]
pub(super) struct SharedPort {
    pub shard: Rc<Shard>,
    pub routed: bool,
    pub observer: Option<Arc<dyn RouteObserver>>,
}

impl Door for SharedPort {
    fn serve(
        &self,
        request: Request<'_>,
        draws: &mut Draws,
        send: &mut dyn FnMut(&Reply),
    ) -> Option<Pending> {
        let Request::Http(request) = request else {
            unreachable!("a shared port speaks only HTTP")
        };
        self.enter(request, self.shard.services.control.is_behind(), draws, send)
    }
}

impl SharedPort {
    /// With `may_retry`, a request that finds nothing waits for the log and tries once more.
    fn enter(
        &self,
        mut request: HttpRequest<'_>,
        may_retry: bool,
        draws: &mut Draws,
        send: &mut dyn FnMut(&Reply),
    ) -> Option<Pending> {
        let shard = &self.shard;
        let mut routing = shard.routing.borrow_mut();
        let rank = if self.routed { routing.table.find(&request) } else { None };
        let addressed = match rank {
            Some(rank) => Ok((routing.table.routes()[rank].target.port, 0)),
            None => gateway_address(&request),
        };
        let found = addressed.and_then(|(port, prefix)| match shard.served(port) {
            Some(served) if served.protocol.is_http() => Ok((served, prefix)),
            Some(_) => Err(Dead::NotHttp(port)),
            None => Err(Dead::NoImposter(port)),
        });
        if may_retry && matches!(found, Err(Dead::NoRoute | Dead::NoImposter(_))) {
            return Some(self.clone().retry(request.into_owned(), Draws::from_rng(draws)));
        }
        if let Some(rank) = rank {
            routing.claimed[rank] += 1;
            let route = &routing.table.routes()[rank];
            self.observer.iter().for_each(|observer| observer.note_dispatch(&route.id));
            rewrite(route, &mut request);
        }
        drop(routing);
        match found {
            Ok((served, prefix)) => {
                if rank.is_none() {
                    strip_target(&mut request, prefix);
                }
                dispatch(shard, served, Request::Http(request), draws, send)
            }
            Err(dead) => refuse(shard, &dead, send),
        }
    }

    fn retry(self, request: HttpRequest<'static>, mut draws: Draws) -> Pending {
        Pending::new(async move {
            let waited = catch_up(&self.shard).await;
            let answer = match Pending::or_sent(|send| self.enter(request, false, &mut draws, send))
            {
                Either::Left(answer) => answer,
                Either::Right(pending) => pending.answer.await,
            };
            Answer { reply: with_header(answer.reply, PULL_ON_MISS, waited), ..answer }
        })
    }
}

/// The port in `/__rift/{port}/rest`, and the length of what comes before `/rest`.
fn gateway_address(request: &HttpRequest<'_>) -> Result<(u16, usize), Dead> {
    let rest = request.split_target().0.strip_prefix(GATEWAY_PREFIX).ok_or(Dead::NoRoute)?;
    let digits = rest.split('/').next().unwrap_or(rest);
    let port = digits.parse().ok().filter(|_| !digits.starts_with('+')).ok_or(Dead::NotAPort)?;
    Ok((port, GATEWAY_PREFIX.len() + digits.len()))
}
