//! How many of a port's connections each shard has. The kernel deals them by hash, which leaves
//! some cores idle and others doubled up when a client opens only a few for each.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The count of a shard that is not listening yet, which is never the fewest.
const NOT_OPEN: u32 = u32::MAX;

#[derive(Clone)]
pub struct Spread(Arc<[AtomicU32]>);

impl Spread {
    pub fn new(shards: usize) -> Self {
        Self((0..shards).map(|_| AtomicU32::new(NOT_OPEN)).collect())
    }

    pub fn open(&self, shard: usize) {
        self.0[shard].store(0, Relaxed);
    }

    /// The shard with the fewest connections, if `shard` has clearly more.
    pub fn quieter_than(&self, shard: usize) -> Option<usize> {
        let counts = self.0.iter().map(|count| count.load(Relaxed));
        let (quietest, fewest) = counts.enumerate().min_by_key(|&(_, count)| count)?;
        (self.0[shard].load(Relaxed) > fewest + fewest / 16).then_some(quietest)
    }

    pub fn seat(&self, shard: usize) -> Seat {
        self.0[shard].fetch_add(1, Relaxed);
        Seat { spread: self.clone(), shard }
    }
}

/// Counts one connection for as long as it is held.
pub struct Seat {
    spread: Spread,
    shard: usize,
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.spread.0[self.shard].fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn connections_go_to_the_open_shard_with_the_fewest() {
        let spread = Spread::new(3);
        spread.open(0);
        let _first = spread.seat(0);
        assert_eq!(spread.quieter_than(0), None);
        spread.open(2);
        assert_eq!(spread.quieter_than(0), Some(2));
        let second = spread.seat(2);
        assert_eq!(spread.quieter_than(0), None);
        drop(second);
        assert_eq!(spread.quieter_than(0), Some(2));
    }
}
