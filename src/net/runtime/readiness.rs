//! What is known of each socket in the shard's edge-triggered readiness set.

use std::cell::RefCell;
use std::io;
use std::os::fd::RawFd;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use mio::unix::SourceFd;
use mio::{Interest, Token};
use slab::Slab;

use super::{try_with_reactor, with_reactor};

#[derive(Clone, Copy)]
pub enum Direction {
    Read,
    Write,
}

struct Source {
    descriptor: RawFd,
    /// A socket joins the set only when it first has to wait, which many short ones never do.
    /// It is watched for writing only once a write has had to wait, which saves it a wake.
    watched: Option<Interest>,
    ready: [bool; 2],
    /// The peer's close has had its edge, so reading must go on until it is seen.
    closing: bool,
    waiters: [Option<Waker>; 2],
    deadline: Option<Instant>,
    expired: bool,
}

#[derive(Default)]
pub(super) struct Sources(RefCell<Slab<Source>>);

impl Sources {
    pub(super) fn note(&self, event: &mio::event::Event) {
        let mut sources = self.0.borrow_mut();
        let Some(source) = sources.get_mut(event.token().0) else { return };
        let closing = event.is_read_closed() || event.is_error();
        source.closing |= closing;
        let happened =
            [event.is_readable() || closing, event.is_writable() || event.is_write_closed()];
        for direction in (0..2).filter(|&direction| happened[direction]) {
            let was_waiting = !std::mem::replace(&mut source.ready[direction], true);
            if was_waiting || closing {
                source.waiters[direction].iter().for_each(Waker::wake_by_ref);
            }
        }
    }

    pub(super) fn expire(&self, now: Instant) {
        for (_, source) in self.0.borrow_mut().iter_mut() {
            if source.deadline.take_if(|deadline| *deadline <= now).is_some() {
                source.expired = true;
                source.waiters.iter().flatten().for_each(Waker::wake_by_ref);
            }
        }
    }
}

/// A descriptor's entry in the set. Closing the descriptor takes it out of the kernel's set.
pub struct Readiness {
    key: usize,
    /// The entry belongs to this thread's reactor.
    _local: std::marker::PhantomData<*const ()>,
}

impl Readiness {
    /// `ready` is the first guess; a wrong `true` costs one system call.
    pub fn new(descriptor: RawFd, ready: bool) -> Self {
        let source = Source {
            descriptor,
            watched: None,
            ready: [ready; 2],
            closing: false,
            waiters: [None, None],
            deadline: None,
            expired: false,
        };
        let key = with_reactor(|reactor| reactor.sources.0.borrow_mut().insert(source));
        Self { key, _local: std::marker::PhantomData }
    }

    fn with<T>(&self, use_source: impl FnOnce(&mut Source, &super::Reactor) -> T) -> T {
        with_reactor(|reactor| use_source(&mut reactor.sources.0.borrow_mut()[self.key], reactor))
    }

    /// Tries `operation` while the descriptor may be ready, and waits when it would block.
    pub fn poll_io<T>(
        &self,
        context: &mut Context<'_>,
        direction: Direction,
        mut operation: impl FnMut() -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        loop {
            std::task::ready!(
                self.poll_until(context, direction, |source| source.ready[direction as usize])
            )?;
            match operation() {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.with(|source, _| source.ready[direction as usize] = false);
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return Poll::Ready(result),
            }
        }
    }

    /// Ready once the peer may have closed its side.
    pub fn poll_closing(&self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_until(context, Direction::Read, |source| source.closing)
    }

    fn poll_until(
        &self,
        context: &mut Context<'_>,
        direction: Direction,
        holds: impl FnOnce(&Source) -> bool,
    ) -> Poll<io::Result<()>> {
        self.with(|source, reactor| {
            if source.expired {
                return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
            }
            if holds(source) {
                return Poll::Ready(Ok(()));
            }
            let wanted = match direction {
                Direction::Read => source.watched.unwrap_or(Interest::READABLE),
                Direction::Write => Interest::READABLE | Interest::WRITABLE,
            };
            let (descriptor, token) = (&mut SourceFd(&source.descriptor), Token(self.key));
            match source.watched.replace(wanted) {
                None => reactor.registry.register(descriptor, token, wanted)?,
                Some(was) if was != wanted => {
                    reactor.registry.reregister(descriptor, token, wanted)?
                }
                Some(_) => {}
            }
            match &mut source.waiters[direction as usize] {
                Some(waiter) => waiter.clone_from(context.waker()),
                none => *none = Some(context.waker().clone()),
            }
            Poll::Pending
        })
    }

    /// A short read of a stream has emptied it, so the read that would say so is saved.
    pub fn note_drained(&self) {
        self.with(|source, _| source.ready[Direction::Read as usize] = source.closing);
    }

    /// Fails reads and writes once `limit` has passed. It costs a store, not a timer.
    pub fn set_deadline(&self, limit: Option<Duration>) {
        self.with(|source, reactor| {
            source.deadline = limit.and_then(|limit| reactor.woke_at.get().checked_add(limit));
            source.expired = false;
        });
    }
}

impl Drop for Readiness {
    fn drop(&mut self) {
        try_with_reactor(|reactor| reactor.sources.0.borrow_mut().try_remove(self.key));
    }
}
