//! Puts a store through power cuts, full disks and flipped bytes.

mod disk;

use std::error::Error;

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

pub use self::disk::FakeDisk;
use self::disk::{Step, torn};
use super::header::{FLAGS_AT, HEADER_BYTES};

pub type Outcome<T> = Result<T, Box<dyn Error>>;

/// A store, and a fixed series of commits that each change what it holds.
pub trait Subject: Sized {
    const COMMITS: usize;

    /// Starts it in an empty database.
    fn create(disk: &FakeDisk) -> Self;
    fn commit(&mut self, number: usize) -> Outcome<()>;
    /// What a node that starts on `disk` finds.
    fn contents(disk: &FakeDisk) -> Outcome<String>;
}

fn after_commits<S: Subject>(count: usize) -> (S, FakeDisk) {
    let disk = FakeDisk::with_empty_database();
    let mut store = S::create(&disk);
    (0..count).for_each(|number| store.commit(number).unwrap());
    (store, disk)
}

/// The contents before the first commit and after each, as a store that was closed in good order
/// has them.
fn stages<S: Subject>() -> Vec<String> {
    let closed_after = |count| {
        let (_, disk) = after_commits::<S>(count);
        S::contents(&disk).unwrap()
    };
    let stages: Vec<_> = (0..=S::COMMITS).map(closed_after).collect();
    assert!(stages.windows(2).all(|pair| pair[0] != pair[1]), "a commit changes nothing");
    stages
}

fn found_in<S: Subject>(image: Vec<u8>) -> Outcome<String> {
    S::contents(&FakeDisk::holding(image))
}

/// After every write and sync, keeping none, some or all of the sectors that were not yet synced.
pub fn cut_the_power<S: Subject>() {
    let (stages, (mut store, disk)) = (stages::<S>(), after_commits::<S>(0));
    let (mut synced, mut unsynced) = (disk.bytes(), Vec::new());
    let mut random = SmallRng::seed_from_u64(1);
    disk.take_steps();
    for (number, [before, after]) in stages.array_windows().enumerate() {
        store.commit(number).unwrap();
        for (done, step) in disk.take_steps().into_iter().enumerate() {
            let is_sync = matches!(step, Step::Sync);
            unsynced.push(step);
            if is_sync {
                unsynced.drain(..).for_each(|step| step.apply(&mut synced));
            }
            for survival in [0.0, 0.5, 0.95, 1.0] {
                let found =
                    found_in::<S>(torn(&synced, &unsynced, || random.random_bool(survival)));
                let is_whole = found.as_ref().is_ok_and(|it| it == before || it == after);
                assert!(is_whole, "commit {number}, step {done}, survival {survival}: {found:?}");
            }
        }
        let found = found_in::<S>(synced.clone()).unwrap();
        assert!(found == *after, "a power cut lost commit {number}, which was acknowledged");
    }
}

/// At every write and sync. With `resumes`, the same commit must succeed once there is room again.
pub fn fill_the_disk<S: Subject>(resumes: bool) {
    for (number, [before, after]) in stages::<S>().array_windows().enumerate() {
        for room in 0.. {
            let place = format!("commit {number}, room for {room} steps");
            let (mut store, disk) = after_commits::<S>(number);
            disk.set_room(Some(room));
            let is_acknowledged = store.commit(number).is_ok();
            let found = found_in::<S>(disk.bytes()).expect(&place);
            assert!(found == *after || (found == *before && !is_acknowledged), "{place}");
            disk.set_room(None);
            if is_acknowledged {
                assert!(room > 0, "{place}");
                break;
            }
            if resumes {
                store.commit(number).expect(&place);
                assert!(found_in::<S>(disk.bytes()).expect(&place) == *after, "{place}, resumed");
            }
        }
    }
}

/// In the file of a node that crashed and of one that stopped: each bit of the header's flags, and
/// a bit of bytes drawn from the rest of the header and from the pages.
pub fn flip_bytes<S: Subject>() {
    let expected = stages::<S>().pop().unwrap();
    let (store, disk) = after_commits::<S>(S::COMMITS);
    let crashed = disk.bytes();
    drop(store);
    let (mut random, mut refusals) = (SmallRng::seed_from_u64(1), 0);
    for (ending, image) in [("crash", crashed), ("stop", disk.bytes())] {
        let used: Vec<_> = (HEADER_BYTES..image.len()).filter(|at| image[*at] != 0).collect();
        let mut flips: Vec<(usize, u8)> = (0..8).map(|bit| (FLAGS_AT, bit)).collect();
        for _ in 0..crate::cluster::seeds(40) {
            let places = [random.random_range(0..HEADER_BYTES), *used.choose(&mut random).unwrap()];
            flips.extend(places.map(|at| (at, random.random_range(0..8))));
        }
        for (at, bit) in flips {
            let mut damaged = image.clone();
            damaged[at] ^= 1 << bit;
            match found_in::<S>(damaged) {
                Ok(found) => assert!(found == expected, "byte {at}, bit {bit}, after a {ending}"),
                Err(_) => refusals += 1,
            }
        }
    }
    assert!(refusals > 0, "no flip hit anything that is read");
}
