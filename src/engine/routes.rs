//! The front door's table, compiled so that a lookup does not depend on how many routes there are.

use std::borrow::Cow;
use std::cmp::Reverse;

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::model::headers::push_header;
use crate::model::route::{HeaderClause, Route};
use crate::model::{Headers, HttpRequest};

/// A route's place in the evaluation order.
pub type Rank = usize;

#[derive(Debug, Default)]
pub struct RouteTable {
    /// The enabled routes, in evaluation order.
    routes: Vec<Route>,
    by_host: HashMap<Box<[u8]>, Prefixes>,
    /// Keyed by what follows the `*`, dot included.
    by_wildcard: HashMap<Box<[u8]>, Prefixes>,
    any_host: Prefixes,
}

#[derive(Debug, Default)]
struct Prefixes {
    buckets: HashMap<Box<str>, Bucket>,
    /// The distinct lengths of the keys, so that a path is only cut where a prefix could end.
    lengths: Vec<usize>,
}

/// The routes that share a host and a prefix. Each list of ranks ascends.
#[derive(Debug, Default)]
struct Bucket {
    headerless: Vec<Rank>,
    by_header: Vec<HeaderValues>,
}

#[derive(Debug)]
struct HeaderValues {
    name: String,
    ranks: HashMap<Box<[u8]>, Vec<Rank>>,
}

impl RouteTable {
    pub fn compile(routes: &[Route]) -> Self {
        let mut routes: Vec<Route> = routes.iter().filter(|route| route.enabled).cloned().collect();
        routes.sort_by(|left, right| precedence(left).cmp(&precedence(right)));

        let mut uses: HashMap<&HeaderClause, usize> = HashMap::default();
        for header in routes.iter().flat_map(|route| &route.clauses.headers) {
            *uses.entry(header).or_default() += 1;
        }
        let mut table = Self::default();
        for (rank, route) in routes.iter().enumerate() {
            let prefixes = match route.clauses.host.as_deref().map(str::to_ascii_lowercase) {
                None => &mut table.any_host,
                Some(host) => match host.strip_prefix('*') {
                    Some(suffix) => table.by_wildcard.entry(suffix.as_bytes().into()).or_default(),
                    None => table.by_host.entry(host.as_bytes().into()).or_default(),
                },
            };
            let rarest = route.clauses.headers.iter().min_by_key(|header| uses[header]);
            prefixes.bucket(route.clauses.prefix()).insert(rarest, rank);
        }
        table.routes = routes;
        table
    }

    /// The enabled routes, in evaluation order.
    pub fn routes(&self) -> &[Route] {
        &self.routes
    }

    /// The first route in evaluation order whose every clause holds.
    pub fn find(&self, request: &HttpRequest<'_>) -> Option<Rank> {
        let path = request.split_target().0;
        let mut best: Option<Rank> = None;
        let mut consider = |ranks: &[Rank]| {
            let mut earlier =
                ranks.iter().copied().take_while(|&rank| best.is_none_or(|best| rank < best));
            let found = earlier.find(|&rank| method_and_headers_hold(&self.routes[rank], request));
            best = found.or(best);
        };
        self.any_host.visit(path, request.headers(), &mut consider);
        if !self.by_host.is_empty() || !self.by_wildcard.is_empty() {
            let host = host_of(request);
            let dots = memchr::memchr_iter(b'.', &host).filter(|&dot| dot > 0);
            let wildcards = dots.filter_map(|dot| self.by_wildcard.get(&host[dot..]));
            for prefixes in self.by_host.get(&host[..]).into_iter().chain(wildcards) {
                prefixes.visit(path, request.headers(), &mut consider);
            }
        }
        best
    }
}

impl Prefixes {
    fn bucket(&mut self, prefix: &str) -> &mut Bucket {
        if !self.lengths.contains(&prefix.len()) {
            self.lengths.push(prefix.len());
        }
        self.buckets.entry(prefix.into()).or_default()
    }

    fn visit(&self, path: &str, headers: Headers<'_>, consider: &mut impl FnMut(&[Rank])) {
        let prefixes = self.lengths.iter().filter_map(|&length| whole_segments(path, length));
        for bucket in prefixes.filter_map(|prefix| self.buckets.get(prefix)) {
            consider(&bucket.headerless);
            for values in &bucket.by_header {
                if let Some(ranks) =
                    headers.get(&values.name).and_then(|sent| values.ranks.get(sent))
                {
                    consider(ranks);
                }
            }
        }
    }
}

impl Bucket {
    fn insert(&mut self, header: Option<&HeaderClause>, rank: Rank) {
        let Some(HeaderClause { name, value }) = header else {
            return self.headerless.push(rank);
        };
        let known = self.by_header.iter().position(|values| values.name.eq_ignore_ascii_case(name));
        let position = known.unwrap_or_else(|| {
            self.by_header.push(HeaderValues { name: name.clone(), ranks: HashMap::default() });
            self.by_header.len() - 1
        });
        self.by_header[position].ranks.entry(value.as_bytes().into()).or_default().push(rank);
    }
}

fn precedence(route: &Route) -> impl Ord {
    let host =
        route.clauses.host.as_ref().map_or(0, |host| if host.starts_with('*') { 1 } else { 2 });
    let specificity = (host, route.clauses.prefix().len(), route.clauses.headers.len());
    (Reverse((route.priority, specificity)), &route.id)
}

/// The first `length` bytes of `path`, if they end where a segment does.
fn whole_segments(path: &str, length: usize) -> Option<&str> {
    let (prefix, rest) = path.split_at_checked(length)?;
    (length == 0 || rest.is_empty() || rest.starts_with('/')).then_some(prefix)
}

/// The `Host` header in lower case, without its port.
fn host_of(request: &HttpRequest<'_>) -> SmallVec<[u8; 64]> {
    let sent = request.headers().get("host").unwrap_or_default();
    let port_colon = sent.iter().rposition(|&byte| byte == b':').filter(|_| !sent.ends_with(b"]"));
    let mut host = SmallVec::from_slice(&sent[..port_colon.unwrap_or(sent.len())]);
    host.make_ascii_lowercase();
    host
}

fn method_holds(route: &Route, request: &HttpRequest<'_>) -> bool {
    route.clauses.method.as_ref().is_none_or(|method| method.eq_ignore_ascii_case(&request.method))
}

fn method_and_headers_hold(route: &Route, request: &HttpRequest<'_>) -> bool {
    let holds = |header: &HeaderClause| {
        request.headers().get(&header.name) == Some(header.value.as_bytes())
    };
    method_holds(route, request) && route.clauses.headers.iter().all(holds)
}

/// The first clause of `route` that `request` fails, by name.
pub fn failed_clause(route: &Route, request: &HttpRequest<'_>) -> Option<&'static str> {
    let host = host_of(request);
    let host_holds = |wanted: &String| {
        let wanted = wanted.to_ascii_lowercase();
        match wanted.strip_prefix('*') {
            Some(suffix) => host.len() > suffix.len() && host.ends_with(suffix.as_bytes()),
            None => host[..] == *wanted.as_bytes(),
        }
    };
    let prefix = route.clauses.prefix();
    if !route.clauses.host.as_ref().is_none_or(host_holds) {
        Some("host")
    } else if whole_segments(request.split_target().0, prefix.len()) != Some(prefix) {
        Some("path_prefix")
    } else if !method_holds(route, request) {
        Some("method")
    } else {
        (!method_and_headers_hold(route, request)).then_some("headers")
    }
}

/// Turns a request that `route` claimed into the one that its imposter sees.
pub fn rewrite(route: &Route, request: &mut HttpRequest<'_>) {
    if route.target.strip_prefix {
        strip_target(request, route.clauses.prefix().len());
    }
    if let Some(host) = &route.target.set_host {
        let mut block = Vec::with_capacity(request.header_block.len() + host.len() + 8);
        push_header(&mut block, "Host", host);
        let others = request.headers().iter().filter(|header| !header.is("host"));
        others.for_each(|header| push_header(&mut block, header.name, header.value));
        request.header_block = block.into();
    }
}

/// Drops the first `length` bytes of the path, leaving at least `/`.
pub fn strip_target(request: &mut HttpRequest<'_>, length: usize) {
    request.target = match &request.target {
        Cow::Borrowed(target) if target[length..].starts_with('/') => {
            Cow::Borrowed(&target[length..])
        }
        target => {
            let rest = &target[length..];
            Cow::Owned(format!("/{}", rest.strip_prefix('/').unwrap_or(rest)))
        }
    };
}

#[cfg(test)]
mod tests;
