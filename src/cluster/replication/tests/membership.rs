use std::collections::BTreeMap;

use crate::cluster::replication::Roster;
use crate::cluster::replication::membership::{Readiness, Refusal, judge_demotion};

fn ready() -> Readiness {
    Readiness { joined: true, awaited: true, reconciled: true, ..Readiness::default() }
}

fn judge(voters: &[u64], staying: &[u64], leaving: &[u64]) -> Result<(), Refusal> {
    let leaver = Readiness { draining: true, handing_over: true, ..ready() };
    let mut standings: BTreeMap<_, _> = staying.iter().map(|node| (*node, ready())).collect();
    standings.extend(leaving.iter().map(|node| (*node, leaver.clone())));
    judge_demotion(&Roster { voters: voters.to_vec(), ..Roster::default() }, 1, &standings)
}

#[test]
fn a_voter_leaves_only_if_a_majority_of_the_rest_stays_and_nobody_is_ahead_of_it() {
    assert_eq!(judge(&[1, 2, 3], &[2, 3], &[1]), Ok(()));
    assert_eq!(judge(&[1, 2, 3, 4, 5], &[3, 4, 5], &[1, 2]), Ok(()));
    assert!(matches!(judge(&[1, 2], &[2], &[1]), Err(Refusal::Declined(_))));
    assert!(matches!(judge(&[1, 2, 3], &[2], &[1]), Err(Refusal::NotNow(_))));
    assert!(matches!(judge(&[1, 2, 3], &[], &[1, 2, 3]), Err(Refusal::NotNow(_))));
    assert!(matches!(judge(&[1, 3, 4, 5], &[3, 4, 5], &[1, 2]), Err(Refusal::NotNow(_))));
}

#[test]
fn the_roster_index_moves_only_with_the_voters() {
    let mut roster = Roster::default();
    for (index, voters) in [(0, vec![7]), (3, vec![7]), (5, vec![7, 2]), (9, vec![2, 7])] {
        roster.change(index, voters, BTreeMap::new());
    }
    assert_eq!((roster.index, roster.voters, roster.earlier), (5, vec![2, 7], vec![(0, vec![7])]));
}
