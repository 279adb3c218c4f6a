//! What this member knows to be missing from the fleet's counts, journals and statistics.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::admin::journal::Target;
use crate::cluster::replication::NodeId;
use crate::limits::HAND_OVER_PATIENCE;

/// The two things that users start afresh separately.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Part {
    Requests,
    Stats,
}

pub const PARTS: [Part; 2] = [Part::Requests, Part::Stats];

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shortfall {
    /// A member has gone and may yet hand its share over.
    pub is_awaited: bool,
    /// When a share was last found to be lost for good; 0 if none was.
    pub lost_micros: u64,
}

impl Shortfall {
    pub fn is_any(self) -> bool {
        self != Self::default()
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            is_awaited: self.is_awaited || other.is_awaited,
            lost_micros: self.lost_micros.max(other.lost_micros),
        }
    }
}

#[derive(Default)]
struct Gap {
    awaited: BTreeSet<NodeId>,
    lost_micros: u64,
}

#[derive(Default)]
pub struct Gaps {
    gaps: BTreeMap<(Target, Part), Gap>,
    /// Since when each member's share is awaited.
    departing: BTreeMap<NodeId, Instant>,
}

impl Gaps {
    pub fn of(&self, target: Target, part: Part) -> Shortfall {
        self.gaps.get(&(target, part)).map_or_else(Shortfall::default, |gap| Shortfall {
            is_awaited: !gap.awaited.is_empty(),
            lost_micros: gap.lost_micros,
        })
    }

    pub fn note_loss(&mut self, target: Target, part: Part, now_micros: u64) {
        self.gaps.entry((target, part)).or_default().lost_micros = now_micros;
    }

    /// Hearing of one departure again does not reopen what was cleared meanwhile.
    pub fn expect(&mut self, node: NodeId, targets: &[Target], now: Instant) {
        if self.departing.insert(node, now).is_none() {
            for key in targets.iter().flat_map(|target| PARTS.map(|part| (*target, part))) {
                self.gaps.entry(key).or_default().awaited.insert(node);
            }
        }
    }

    /// Not after a clear, which the departed member missed.
    pub fn awaits(&self, node: NodeId, target: Target, part: Part) -> bool {
        self.gaps.get(&(target, part)).is_some_and(|gap| gap.awaited.contains(&node))
    }

    /// Ends the wait for `node`. `lost_micros` is 0 if an heir has all that it held.
    pub fn settle(&mut self, node: NodeId, lost_micros: u64) {
        self.departing.remove(&node);
        self.gaps.retain(|_, gap| {
            if gap.awaited.remove(&node) {
                gap.lost_micros = gap.lost_micros.max(lost_micros);
            }
            gap.lost_micros > 0 || !gap.awaited.is_empty()
        });
    }

    pub fn give_up_on_overdue(&mut self, now: Instant, now_micros: u64) {
        for (node, since) in self.departing.clone() {
            if now >= since + HAND_OVER_PATIENCE {
                self.settle(node, now_micros);
            }
        }
    }

    pub fn note_clear(&mut self, target: Target, part: Part) {
        self.gaps.remove(&(target, part));
    }

    /// An awaited share would bring back entries that were removed, so it is done without.
    pub fn note_removal(&mut self, target: Target, now_micros: u64) {
        let gap = self.gaps.get_mut(&(target, Part::Requests));
        if let Some(gap) = gap.filter(|gap| !gap.awaited.is_empty()) {
            *gap = Gap { awaited: BTreeSet::new(), lost_micros: now_micros };
        }
    }

    pub fn retain(&mut self, is_wanted: impl Fn(Target) -> bool) {
        self.gaps.retain(|(target, _), _| is_wanted(*target));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TARGET: Target = Target { port: 80, created: 1 };
    const AWAITED: Shortfall = Shortfall { is_awaited: true, lost_micros: 0 };

    #[test]
    fn a_share_is_awaited_until_it_arrives_or_is_overdue() {
        let (mut gaps, now) = (Gaps::default(), Instant::now());
        [1, 2].into_iter().for_each(|node| gaps.expect(node, &[TARGET], now));
        gaps.settle(1, 0);
        gaps.give_up_on_overdue(now + HAND_OVER_PATIENCE / 2, 6);
        assert_eq!(gaps.of(TARGET, Part::Stats), AWAITED);
        gaps.give_up_on_overdue(now + HAND_OVER_PATIENCE, 7);
        gaps.settle(2, 0);
        assert_eq!(gaps.of(TARGET, Part::Stats), Shortfall { is_awaited: false, lost_micros: 7 });
    }

    #[test]
    fn a_share_from_before_a_clear_or_a_removal_is_not_wanted() {
        let (mut gaps, now) = (Gaps::default(), Instant::now());
        gaps.expect(1, &[TARGET], now);
        gaps.note_clear(TARGET, Part::Stats);
        gaps.expect(1, &[TARGET], now);
        assert_eq!(PARTS.map(|part| gaps.awaits(1, TARGET, part)), [true, false]);
        gaps.note_removal(TARGET, 7);
        assert!(!gaps.awaits(1, TARGET, Part::Requests));
        assert_eq!(PARTS.map(|part| gaps.of(TARGET, part).is_any()), [true, false]);
    }
}
