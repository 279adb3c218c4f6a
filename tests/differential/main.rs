//! Sends seeded, generated imposters and requests to Fissure and to Mountebank, and reports where
//! they answer differently.
//!
//! `cargo test --test differential -- PATH_OF_MB [--rounds N] [--seed N] [--only AREA]`

#[path = "../../src/engine/matching/tests/generate.rs"]
mod generate;
mod known;
mod responses;
mod selectors;
mod server;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use rand::SeedableRng;
use serde_json::{Value, json};

use self::generate::{Generator, Sample};
use self::server::Server;

#[derive(Parser)]
struct Options {
    /// Mountebank's `mb` command.
    mb: PathBuf,
    /// Imposters for each area.
    #[arg(long, default_value_t = 100)]
    rounds: u64,
    /// The first round's seed. Each later round adds one.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[arg(long)]
    only: Option<Area>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
enum Area {
    Predicates,
    Regexes,
    Selectors,
    Responses,
    Behaviors,
    Scripts,
}

impl Area {
    fn round(self, generator: &mut Generator) -> (Value, Vec<Sample>) {
        let requests =
            |generator: &mut Generator, count| generator.some(count..count + 1, Generator::request);
        match self {
            Self::Predicates => {
                let stub = |(position, predicates)| json!({"predicates": predicates, "responses": [{"is": {"body": format!("{position}")}}]});
                let stubs: Vec<_> = generator
                    .some(4..9, Generator::predicates)
                    .into_iter()
                    .enumerate()
                    .map(stub)
                    .collect();
                (json!({"stubs": stubs}), requests(generator, 40))
            }
            Self::Regexes => selectors::regex_round(generator),
            Self::Selectors => selectors::selector_round(generator),
            Self::Responses => (responses::plain(generator), requests(generator, 6)),
            Self::Behaviors => (responses::with_behaviors(generator), requests(generator, 8)),
            Self::Scripts => (responses::scripted(generator), requests(generator, 6)),
        }
    }
}

fn main() -> std::io::Result<ExitCode> {
    let options = Options::parse();
    let (ours, theirs) =
        (Server::start(Path::new(env!("CARGO_BIN_EXE_fissure")))?, Server::start(&options.mb)?);
    let mut tally = BTreeMap::<(Area, &str), usize>::new();
    for &area in
        Area::value_variants().iter().filter(|&&area| options.only.is_none_or(|only| only == area))
    {
        for seed in options.seed..options.seed + options.rounds {
            let (imposter, requests) = area.round(&mut Generator(SeedableRng::seed_from_u64(seed)));
            let (our_answers, their_answers) =
                (ours.answers(&imposter, &requests)?, theirs.answers(&imposter, &requests)?);
            let mut reported = false;
            for ((request, ours), theirs) in requests.iter().zip(our_answers).zip(their_answers) {
                let suspect = known::suspect(&imposter, &ours, &theirs);
                let outcome = if ours == theirs {
                    "the same"
                } else {
                    known::explain(suspect, request, &ours, &theirs).unwrap_or(UNEXPLAINED)
                };
                *tally.entry((area, outcome)).or_default() += 1;
                if outcome == UNEXPLAINED && !std::mem::replace(&mut reported, true) {
                    let Sample { method, target, headers, body } = request;
                    println!(
                        "{area:?}, seed {seed}: {suspect}\n  {method} {target} {headers:?} {body}"
                    );
                    println!("  fissure:    {ours:?}\n  mountebank: {theirs:?}");
                }
            }
        }
    }
    tally.iter().for_each(|((area, outcome), count)| println!("{count:>7}  {area:?}: {outcome}"));
    Ok(if tally.keys().any(|(_, outcome)| *outcome == UNEXPLAINED) {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

const UNEXPLAINED: &str = "DIFFERENT";
