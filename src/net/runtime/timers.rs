//! Sleeps with the precision of a timerfd, on either executor.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};

use super::{try_with_reactor, with_reactor};
use crate::limits::{CROWD_OF_SLEEPERS, CROWDED_ALARM_GAP};

pub(super) struct Timers {
    alarm: OwnedFd,
    armed_for: Cell<Option<Instant>>,
    sleepers: RefCell<BTreeMap<(Instant, u64), Waker>>,
    last_id: Cell<u64>,
}

impl Timers {
    pub(super) fn new() -> io::Result<Self> {
        let flags = TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC;
        let alarm = rustix::time::timerfd_create(TimerfdClockId::Monotonic, flags)?;
        Ok(Self {
            alarm,
            armed_for: Cell::new(None),
            sleepers: RefCell::default(),
            last_id: Cell::new(0),
        })
    }

    pub(super) fn descriptor(&self) -> RawFd {
        self.alarm.as_raw_fd()
    }

    pub(super) fn wake_due(&self, now: Instant) {
        let mut sleepers = self.sleepers.borrow_mut();
        while let Some(first) = sleepers.first_entry().filter(|first| first.key().0 <= now) {
            first.remove().wake();
        }
    }

    /// Makes sure that the alarm rings for the first sleeper. Setting it also clears an earlier
    /// ring, so it is never read.
    pub(super) fn arm(&self, now: Instant) -> io::Result<()> {
        let sleepers = self.sleepers.borrow();
        let Some(&(mut due, _)) = sleepers.keys().next() else { return Ok(()) };
        if sleepers.len() > CROWD_OF_SLEEPERS {
            due = due.max(now + CROWDED_ALARM_GAP);
        }
        if self.armed_for.get().is_some_and(|armed| now < armed && armed <= due) {
            return Ok(());
        }
        // Zero would disarm it.
        let wait = due.saturating_duration_since(now).max(Duration::from_nanos(1));
        let it_value = Timespec::try_from(wait).map_err(io::Error::other)?;
        let once = Itimerspec { it_interval: Timespec::default(), it_value };
        rustix::time::timerfd_settime(&self.alarm, TimerfdTimerFlags::empty(), &once)?;
        self.armed_for.set(Some(due));
        Ok(())
    }
}

#[must_use = "a sleep does nothing until it is awaited"]
pub struct Sleep {
    due: Instant,
    id: Option<u64>,
}

impl Sleep {
    pub(super) fn until(due: Instant) -> Self {
        Self { due, id: None }
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        if Instant::now() >= self.due {
            return Poll::Ready(());
        }
        with_reactor(|reactor| {
            let timers = &reactor.timers;
            let id =
                *self.id.get_or_insert_with(|| timers.last_id.replace(timers.last_id.get() + 1));
            timers.sleepers.borrow_mut().insert((self.due, id), context.waker().clone());
        });
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            try_with_reactor(|reactor| {
                reactor.timers.sleepers.borrow_mut().remove(&(self.due, id))
            });
        }
    }
}
