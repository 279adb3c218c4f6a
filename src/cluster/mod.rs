//! The replicated state and the rules of the fleet, told the time and free of I/O.

pub mod config;
pub mod flows;
pub mod replication;

/// How many seeds a randomised test runs: `usual`, unless `TEST_SEEDS` gives another number.
#[cfg(test)]
pub fn seeds(usual: u64) -> u64 {
    std::env::var("TEST_SEEDS").map_or(usual, |text| text.parse().expect("a number in TEST_SEEDS"))
}
