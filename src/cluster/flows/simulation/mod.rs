//! Fleets of real [`Keeper`]s under lost, repeated and late messages, crashes, cut links, drifting
//! clocks and changing voters. Every run follows from its seed.

mod faults;
mod history;
mod world;

use self::world::{Rules, World};
use crate::model::flow::Durability;

const SEEDS: u64 = 100;
const SOUND: Rules = Rules { durability: Durability::Async, lease_ms: 150, lease_wait_ms: 180 };

/// Returns how many steps were answered, or what went wrong.
fn run(seed: u64, rules: Rules) -> Result<usize, String> {
    let mut world = World::new(seed, rules);
    for _ in 0..800 {
        world.cause_trouble();
        world.tick()?;
    }
    world.heal();
    for _ in 0..2_000 {
        world.tick()?;
        if world.is_whole() && world.history.has_answered_since_healing() {
            return Ok(world.history.answered());
        }
    }
    Err("the fleet never recovered".to_owned())
}

fn assert_sound(rules: Rules) {
    let answered = |seed| run(seed, rules).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    let seeds = crate::cluster::seeds(SEEDS);
    let answered: usize = (0..seeds).map(answered).sum();
    assert!(answered > 100 * seeds as usize, "only {answered} steps were answered");
}

fn assert_caught(rules: Rules) {
    let is_stale = |seed| run(seed, rules).is_err_and(|error| error.contains("stale"));
    assert!((0..10 * SEEDS).any(is_stale));
}

#[test]
fn no_answered_step_is_lost_or_stale_while_nodes_fail_one_at_a_time() {
    assert_sound(SOUND);
}

#[test]
fn sync_flows_survive_any_number_of_crashes_at_once() {
    assert_sound(Rules { durability: Durability::Sync, ..SOUND });
}

#[test]
fn an_owner_that_ignores_its_lease_is_caught() {
    assert_caught(Rules { lease_ms: u64::MAX, ..SOUND });
}

#[test]
fn a_new_owner_that_does_not_wait_out_the_old_lease_is_caught() {
    assert_caught(Rules { lease_wait_ms: 0, ..SOUND });
}
