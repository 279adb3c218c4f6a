use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::cluster::replication::barrier::{Barrier, Polled, Progress, Warnings};

const INDEX: u64 = 7;
const LOCAL: u64 = 0;

/// When a poll of a member, sent so many milliseconds in, ends, and how. It may end more than once.
type Network<'a> = &'a mut dyn FnMut(u64, u64) -> Vec<(u64, Polled)>;

fn answer(applied: u64, ready: bool) -> Polled {
    Polled::Answered(Progress { applied, ready, ..Progress::default() })
}

/// Gives the warnings and the millisecond of the release.
fn run(members: u64, network: Network) -> (Warnings, u64) {
    let start = Instant::now();
    let mut barrier = Barrier::new(INDEX, LOCAL, Duration::from_secs(2), start);
    let (mut now_ms, mut under_way) = (0, Vec::new());
    loop {
        let now = start + Duration::from_millis(now_ms);
        (0..members).for_each(|member| barrier.admit(member, Duration::ZERO, now));
        if let Some(warnings) = barrier.release(now) {
            return (warnings, now_ms);
        }
        for member in barrier.take_due(now) {
            under_way
                .extend(network(member, now_ms).into_iter().map(|(at, end)| (at, member, end)));
        }
        let wake_ms = (barrier.wake_at() - start).as_millis() as u64;
        now_ms = under_way.iter().map(|(at, ..)| *at).fold(wake_ms, u64::min);
        for (_, member, polled) in under_way.extract_if(.., |(at, ..)| *at == now_ms) {
            barrier.on_polled(member, polled);
        }
    }
}

/// One other member, which behaves as `polled` says. Gives the header and the time it took.
fn against(mut polled: impl FnMut(u64) -> (u64, Polled)) -> (Option<String>, u64) {
    let (warnings, at) = run(2, &mut |member, sent| {
        vec![if member == LOCAL { (sent, answer(INDEX, true)) } else { polled(sent) }]
    });
    (warnings.header(None), at)
}

#[test]
fn each_kind_of_member_holds_a_write_for_its_own_time() {
    let named = |header: &str, at| (Some(header.to_owned()), at);
    assert_eq!(against(|sent| (sent + 1, answer(INDEX, true))), (None, 1));
    assert_eq!(against(|sent| (sent + 1, answer(0, false))), (None, 1));
    assert_eq!(against(|sent| (sent + 1, answer(sent.min(60) / 8, true))), (None, 76));
    assert_eq!(against(|sent| (sent + 25, answer(0, true))), named("unapplied=1", 2000));
    assert_eq!(against(|sent| (sent + 250, Polled::Silent)), named("unreachable=1", 500));
    assert_eq!(against(|sent| (sent + 1, Polled::Rejected)), named("unreachable=1", 1));
    let falls_silent =
        |sent| (sent + 1, if sent == 0 { answer(0, true) } else { Polled::Rejected });
    assert_eq!(against(falls_silent), named("unapplied=1", 2000));
}

#[test]
fn the_accepting_node_waits_for_itself_even_when_it_is_not_ready() {
    let (warnings, at) = run(1, &mut |_, sent| vec![(sent + 25, answer(0, false))]);
    assert_eq!((warnings.header(None).unwrap().as_str(), at), ("unapplied=0", 2000));
}

#[test]
fn a_member_already_silent_is_named_without_a_wait_and_bind_failures_by_port() {
    let now = Instant::now();
    let mut barrier = Barrier::new(INDEX, LOCAL, Duration::from_secs(2), now);
    for (member, silent_ms) in [(1, 500), (2, 499), (3, 9000)] {
        barrier.admit(member, Duration::from_millis(silent_ms), now);
    }
    for member in barrier.take_due(now) {
        let bind_failures = BTreeMap::from([(80, "in use".to_owned())]);
        barrier.on_polled(
            member,
            Polled::Answered(Progress { applied: INDEX, ready: true, bind_failures }),
        );
    }
    let warnings = barrier.release(now).unwrap();
    assert_eq!(warnings.header(Some(81)).unwrap(), "unreachable=1,3");
    assert_eq!(warnings.header(Some(80)).unwrap(), "unreachable=1,3,unbound=2,local-engine=in use");
}

#[test]
fn under_loss_duplication_and_reordering_every_ready_member_is_current_or_named() {
    for seed in 0..crate::cluster::seeds(1_000) {
        let mut random = SmallRng::seed_from_u64(seed);
        let applies_at: Vec<u64> = (0..5).map(|_| random.random_range(0..50_u64).pow(2)).collect();
        let ready: Vec<bool> =
            (0..5).map(|member| member == LOCAL || random.random_bool(0.8)).collect();
        let loss = random.random_range(0.0..0.7);
        let mut first_heard = BTreeMap::from([(LOCAL, 0)]);
        let (warnings, at) = run(5, &mut |member, sent| {
            if random.random_bool(loss) {
                return vec![(sent + 250, Polled::Silent)];
            }
            let read_at = sent + random.random_range(1..100);
            let applied = INDEX - u64::from(read_at < applies_at[member as usize]);
            let polled = answer(applied, ready[member as usize]);
            let mut ends = vec![(read_at, polled.clone())];
            ends.extend(
                random.random_bool(0.3).then(|| (read_at + random.random_range(0..600), polled)),
            );
            first_heard.entry(member).or_insert(read_at);
            ends
        });
        assert!(at <= 2000 && (warnings.unapplied.is_empty() || at == 2000), "seed {seed}");
        let named: BTreeSet<_> = warnings.unapplied.union(&warnings.unreachable).collect();
        for member in 0..5 {
            let may_mislead = ready[member as usize] && applies_at[member as usize] > at;
            assert!(!may_mislead || named.contains(&member), "seed {seed}");
            let was_silent = first_heard.get(&member).is_none_or(|heard| *heard > 500);
            assert_eq!(warnings.unreachable.contains(&member), was_silent, "seed {seed}");
        }
    }
}
