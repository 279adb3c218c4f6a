//! When a shard polls for a moment instead of sleeping.
//!
//! A lone client that waits for each answer spends most of its time on our falling asleep and
//! waking. With more clients, sleeping lets their requests gather, and polling only burns CPU.

use std::io;
use std::time::{Duration, Instant};

use mio::{Events, Poll, Token};

use crate::limits::{HOT_WAIT, RESTS_AFTER_VAIN_SPIN, SPIN};

#[derive(Default)]
pub(super) struct Spin {
    /// The source of the latest events, if they had only one.
    only_source: Option<Token>,
    has_lone_client: bool,
    rests_to_skip: u8,
}

impl Spin {
    pub(super) fn note(&mut self, events: &Events) {
        let mut sources = events.iter().map(mio::event::Event::token);
        let Some(first) = sources.next() else { return };
        let only_source = sources.next().is_none().then_some(first);
        self.has_lone_client = only_source.is_some() && only_source == self.only_source;
        self.only_source = only_source;
    }

    /// Waits for events, for `HOT_WAIT` at most.
    pub(super) fn wait(
        &mut self,
        poll: &mut Poll,
        events: &mut Events,
        since: Instant,
    ) -> io::Result<()> {
        self.rests_to_skip = self.rests_to_skip.saturating_sub(1);
        if self.has_lone_client && self.rests_to_skip == 0 {
            while since.elapsed() < SPIN {
                poll.poll(events, Some(Duration::ZERO))?;
                if !events.is_empty() {
                    return Ok(());
                }
            }
            self.rests_to_skip = RESTS_AFTER_VAIN_SPIN;
        }
        poll.poll(events, Some(HOT_WAIT))
    }
}
