//! Whether a new owner has heard enough to take a partition over, and from whose copy.
//!
//! An answered step is held by its ring's owner and by one of that ring's successors. So hearing
//! from the owner, or from all the successors, meets every step answered under that ring, and
//! fences the ring against more. If none of them has a stamp from the ring, it never served, and
//! the ring before it is examined in the same way.

use super::messages::Holding;
use super::{NodeId, PartitionId, Ring, Stamp};

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Take {
        from: NodeId,
        stamp: Stamp,
    },
    /// The holders in `rings[position]` have not all answered, or its owner's lease may still run.
    Wait {
        position: usize,
    },
}

/// `heard` lists the nodes that have answered under the newest ring, the claimant last.
/// `has_waited` says that every lease granted before that ring has run out.
pub(super) fn judge(
    rings: &[Ring],
    partition: PartitionId,
    heard: &[(NodeId, &Holding)],
    has_waited: bool,
    is_member: impl Fn(NodeId) -> bool,
) -> Verdict {
    let holding = |node: &NodeId| heard.iter().find(|(from, _)| from == node).map(|(_, it)| *it);
    let is_heard = |node: &NodeId| holding(node).is_some();
    let best = heard.iter().max_by_key(|(_, holding)| (holding.stamp, !holding.is_restored));
    let (from, stamp) = best.map(|(from, holding)| (*from, holding.stamp)).unwrap_or_default();
    // A node that is no longer a member was retired, or left once its partitions were served.
    let may_give_up = has_waited && rings.last().is_some_and(|it| it.voters.iter().all(is_heard));
    let is_accounted_for = |node: &NodeId| is_heard(node) || (may_give_up && !is_member(*node));

    for (position, ring) in rings.iter().enumerate().rev() {
        let holders = ring.holders(partition);
        let Some((owner, successors)) = holders.split_first() else { continue };
        let remembers = |node: &NodeId| {
            holding(node).is_some_and(|it| {
                // A term's first step is on a holder's disk before that holder vouches for any
                // step, so a restart cannot hide that it took part in this ring.
                let took_no_part = it.stamp != Stamp::default() && it.stamp.term.ring < ring.index;
                // A complete disk will do, once copies with the volatile keys have had their chance.
                !it.is_restored || took_no_part || (!it.may_have_lost_steps && has_waited)
            })
        };
        let meets_every_step = remembers(owner)
            || (!successors.is_empty() && successors.iter().all(remembers))
            || holders.iter().all(is_accounted_for);
        if !meets_every_step || !(is_heard(owner) || has_waited) {
            return Verdict::Wait { position };
        }
        if stamp.term.ring >= ring.index {
            break;
        }
    }
    Verdict::Take { from, stamp }
}

#[cfg(test)]
mod tests {
    use super::super::messages::Term;
    use super::*;

    fn copy(step: u64, is_restored: bool) -> Holding {
        let stamp = Stamp { term: Term { ring: 5, boot: 1 }, step };
        Holding { stamp, is_restored, may_have_lost_steps: is_restored, ..Holding::default() }
    }

    fn three_voters() -> (Ring, [NodeId; 3]) {
        let ring = Ring { index: 5, voters: vec![1, 2, 3] };
        let holders = ring.holders(0).into_inner().unwrap();
        (ring, holders)
    }

    #[test]
    fn a_restarted_owner_needs_both_successors() {
        let (ring, [owner, first, second]) = three_voters();
        let (on_disk, behind, ahead) = (copy(3, true), copy(4, false), copy(9, false));
        let rings = [ring];
        let one = [(first, &behind), (owner, &on_disk)];
        assert_eq!(judge(&rings, 0, &one, true, |_| true), Verdict::Wait { position: 0 });
        let both = [(first, &behind), (second, &ahead), (owner, &on_disk)];
        assert_eq!(
            judge(&rings, 0, &both, false, |_| true),
            Verdict::Take { from: second, stamp: ahead.stamp }
        );
    }

    #[test]
    fn an_owner_that_stopped_in_good_order_needs_nobody() {
        let (ring, [owner, ..]) = three_voters();
        let on_disk = Holding { may_have_lost_steps: false, ..copy(3, true) };
        let taken = Verdict::Take { from: owner, stamp: on_disk.stamp };
        assert_eq!(judge(&[ring], 0, &[(owner, &on_disk)], true, |_| true), taken);
    }

    #[test]
    fn a_silent_owner_is_replaced_only_after_its_lease() {
        let (ring, [owner, first, second]) = three_voters();
        let rings = [ring, Ring { index: 8, voters: vec![first, second] }];
        let held = copy(9, false);
        let successors = [(second, &held), (first, &held)];
        let taken = Verdict::Take { from: first, stamp: held.stamp };
        assert_eq!(judge(&rings, 0, &successors, false, |_| true), Verdict::Wait { position: 0 });
        assert_eq!(judge(&rings, 0, &successors, true, |_| true), taken);
        assert_eq!(judge(&rings, 0, &[(owner, &held), (first, &held)], false, |_| true), taken);
    }
}
