use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::{Log, intent};
use crate::cluster::config::{Op, is_superseded};
use crate::cluster::replication::replay::{Attempt, Replay};
use crate::limits::{LOG_BATCH_BYTES, PARKED_WRITES, REPLAY_RETRY};

fn lateness(batch: Option<Vec<Attempt>>) -> Vec<bool> {
    batch.into_iter().flatten().map(|attempt| attempt.late).collect()
}

#[test]
fn a_write_is_late_once_its_client_has_stopped_waiting() {
    let (now, mut replay) = (Instant::now(), Replay::default());
    for (slot, awaited) in
        [None, Some(now + REPLAY_RETRY), Some(now + 9 * REPLAY_RETRY)].into_iter().enumerate()
    {
        replay.park(slot as u64, intent(slot as u128, 1, &Op::DeleteAll), awaited);
    }
    assert_eq!(lateness(replay.take_batch(now)), [true, false, false]);
    assert_eq!(replay.take_batch(now), None);
    replay.on_failed(now);
    assert_eq!(replay.take_batch(now), None);
    assert_eq!(lateness(replay.take_batch(now + REPLAY_RETRY)), [true, true, false]);
    replay.on_clients_dismissed();
    replay.on_new_leader();
    assert_eq!(lateness(replay.take_batch(now)), [true, true, true]);
}

#[test]
fn batches_and_the_queue_are_bounded() {
    let (now, mut replay) = (Instant::now(), Replay::default());
    replay.park(0, intent(0, 1, &Op::NameFleet("x".repeat(LOG_BATCH_BYTES))), None);
    for slot in 1..PARKED_WRITES as u64 {
        assert!(!replay.is_full());
        replay.park(slot, intent(slot.into(), 1, &Op::DeleteAll), None);
    }
    assert!(replay.is_full());
    assert_eq!(replay.take_batch(now).unwrap().len(), 1);
    assert_eq!(replay.on_settled(), [(0, 0)]);
    assert!(!replay.is_full());
}

#[test]
fn only_a_late_write_yields_to_what_another_node_wrote_since() {
    for late in [false, true] {
        let mut log = Log::default();
        log.append(&intent(1, 2, &Op::NameFleet("newer".into())), false, 1);
        let receipt = log.append(&intent(2, 1, &Op::NameFleet("parked".into())), late, 1);
        assert_eq!(receipt.outcome.is_err_and(|problem| is_superseded(&problem)), late);
    }
}

/// Batches are lost, cut short, doubled and overtaken; answers are lost; the node crashes, and its
/// disk may still hold writes that were settled.
#[test]
fn whatever_befalls_the_attempts_each_write_applies_once_and_in_order() {
    const WRITES: u64 = 20;
    for seed in 0..crate::cluster::seeds(1_000) {
        let mut random = SmallRng::seed_from_u64(seed);
        let (mut now, mut replay, mut log) = (Instant::now(), Replay::default(), Log::default());
        let (mut disk, mut accepted, mut applied) = (BTreeMap::new(), 0, Vec::new());
        let (mut network, mut awaited) = (Vec::<(u32, Vec<Attempt>)>::new(), 0);
        for step in 1.. {
            now += Duration::from_millis(random.random_range(0..40));
            if accepted < WRITES && random.random_bool(0.3) {
                accepted += 1;
                let write = intent(accepted.into(), 1, &Op::RotateSessions);
                disk.insert(accepted, write.clone());
                replay.park(accepted, write, Some(now + Duration::from_millis(100)));
            }
            if let Some(batch) = replay.take_batch(now) {
                awaited = step;
                network.extend(std::iter::repeat_n((step, batch), random.random_range(0..3)));
            }
            match random.random_range(0..20) {
                0 => {
                    (replay, awaited) = (Replay::default(), 0);
                    disk.iter().for_each(|(slot, write)| replay.park(*slot, write.clone(), None));
                }
                1 => (_, awaited) = (replay.on_new_leader(), 0),
                2..5 => (_, awaited) = (replay.on_failed(now), 0),
                5..12 if !network.is_empty() => {
                    let (sent, batch) = network.swap_remove(random.random_range(0..network.len()));
                    let committed = random.random_range(0..=3 * batch.len()).min(batch.len());
                    for Attempt { intent, late } in &batch[..committed] {
                        let receipt = log.append(intent, *late, 1);
                        assert!(receipt.outcome.is_ok(), "seed {seed}");
                        applied.extend((!receipt.repeated).then_some(intent.id as u64));
                    }
                    if sent == awaited && committed == batch.len() && random.random_bool(0.7) {
                        awaited = 0;
                        let (last, _) = *replay.on_settled().last().unwrap();
                        assert!(applied.contains(&last), "seed {seed}");
                        if random.random_bool(0.7) {
                            disk.retain(|slot, _| *slot > last);
                        }
                    }
                }
                _ => {}
            }
            if accepted == WRITES && replay.is_empty() && network.is_empty() {
                break;
            }
            assert!(step < 100_000, "seed {seed} never settles");
        }
        assert!(applied.iter().copied().eq(1..=WRITES), "seed {seed}: {applied:?}");
    }
}
