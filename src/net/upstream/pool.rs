//! A shard's idle connections.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use tokio::io::{AsyncRead, ReadBuf};

use super::Ends;
use crate::limits::{MAX_IDLE_UPSTREAM_CONNECTIONS, UPSTREAM_IDLE_LIFETIME, UPSTREAM_IDLE_SWEEP};
use crate::net::{Stream, runtime};

struct Idle {
    stream: Stream,
    ends: Ends,
    since: Instant,
}

impl Idle {
    /// Anything to read on an idle connection is its close, or bytes that would be taken for the
    /// next request's answer. The readiness set knows, so asking costs no system call.
    fn is_quiet(&mut self) -> bool {
        let context = &mut Context::from_waker(Waker::noop());
        Pin::new(&mut self.stream).poll_read(context, &mut ReadBuf::new(&mut [0])).is_pending()
    }
}

#[derive(Default)]
pub(super) struct Pool {
    /// By [`Endpoint::pool_key`](super::Endpoint::pool_key), oldest first.
    idle: RefCell<HashMap<u128, VecDeque<Idle>>>,
    is_swept: Cell<bool>,
}

impl Pool {
    /// The connection used last, unless it has been idle for longer than `max_idle`.
    pub fn take(&self, key: u128, max_idle: Duration) -> Option<(Stream, Ends)> {
        let (mut pools, now) = (self.idle.borrow_mut(), runtime::woke_at());
        let pool = pools.get_mut(&key)?;
        loop {
            let mut idle = pool.pop_back_if(|idle| now - idle.since <= max_idle)?;
            if idle.is_quiet() {
                return Some((idle.stream, idle.ends));
            }
        }
    }

    pub fn put(self: &Rc<Self>, key: u128, stream: Stream, ends: Ends) {
        stream.socket().set_deadline(None);
        let mut pools = self.idle.borrow_mut();
        let pool = pools.entry(key).or_default();
        if pool.len() == MAX_IDLE_UPSTREAM_CONNECTIONS {
            pool.pop_front();
        }
        pool.push_back(Idle { stream, ends, since: runtime::woke_at() });
        if !self.is_swept.replace(true) {
            runtime::spawn(sweep(Rc::downgrade(self)));
        }
    }
}

/// Closes connections that are old or that the server has closed, until none is left.
async fn sweep(pool: Weak<Pool>) {
    loop {
        runtime::sleep(UPSTREAM_IDLE_SWEEP).await;
        let Some(pool) = pool.upgrade() else { return };
        let (mut pools, now) = (pool.idle.borrow_mut(), runtime::woke_at());
        pools.retain(|_, pool| {
            pool.retain_mut(|idle| now - idle.since < UPSTREAM_IDLE_LIFETIME && idle.is_quiet());
            !pool.is_empty()
        });
        if pools.is_empty() {
            return pool.is_swept.set(false);
        }
    }
}
