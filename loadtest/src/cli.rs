//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};

use crate::measure::side_by_side::Rate;

/// Runs workloads against mock servers side by side and checks every answer.
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Measure servers in interleaved rounds; the first is the one under test
    Run(Box<Run>),
    /// List the workloads
    List,
    /// Check that a fleet member serves within 2% of a lone node
    Gate(Gate),
    /// Measure admin writes, failover and shared state on three nodes
    Fleet(Fleet),
    /// Hold full load while recording and changing the config; exits 1 on a failure or on growth
    Soak(Soak),
    /// Compare two saved runs; exits 1 on a significant regression
    Compare {
        baseline: PathBuf,
        run: PathBuf,
        #[command(flatten)]
        tolerance: Tolerance,
    },
    /// Print a saved run as a Markdown table, and draw it
    Publish {
        run: PathBuf,
        /// Write a chart here
        #[arg(long, value_name = "FILE")]
        svg: Option<PathBuf>,
    },
    /// Be the bare responder, on loopback
    Bare {
        #[arg(long)]
        port: u16,
        /// The body of every answer
        #[arg(long, value_name = "FILE")]
        body_file: PathBuf,
    },
}

#[derive(Args)]
pub struct Run {
    /// A Fissure binary; repeat it to compare builds
    #[arg(long, value_name = "PATH")]
    pub fissure: Vec<PathBuf>,
    /// A Rift binary
    #[arg(long, value_name = "PATH")]
    pub rift: Vec<PathBuf>,
    /// Mountebank's `mb`
    #[arg(long, value_name = "PATH")]
    pub mountebank: Vec<PathBuf>,
    /// An nginx binary
    #[arg(long, value_name = "PATH")]
    pub nginx: Vec<PathBuf>,
    /// Include the bare responder
    #[arg(long)]
    pub bare: bool,
    /// The server that ratios are taken against [default: the second]
    #[arg(long, value_name = "NAME")]
    pub reference: Option<String>,
    /// Names from `loadtest list`, separated by commas [default: all]
    #[arg(long, short, value_delimiter = ',', value_name = "NAMES", conflicts_with = "config")]
    pub workloads: Vec<String>,
    /// Your own config file, in place of the workloads
    #[arg(long, value_name = "FILE", requires = "requests")]
    pub config: Option<PathBuf>,
    /// A JSON list of requests for --config, with the answers they must get
    #[arg(long, value_name = "FILE", requires = "config")]
    pub requests: Option<PathBuf>,
    #[arg(long, default_value = "5")]
    pub rounds: NonZeroUsize,
    /// Load on each server in each round
    #[arg(long, default_value = "0.25", value_parser = seconds)]
    pub seconds: Duration,
    /// Unmeasured load after a server starts
    #[arg(long, default_value = "0.2", value_name = "SECONDS", value_parser = seconds)]
    pub warmup: Duration,
    /// Requests a second, or a share of the reference's maximum such as 80% [default: closed loop]
    #[arg(long, value_parser = rate)]
    pub rate: Option<Rate>,
    /// Use this many in place of each workload's own number
    #[arg(long)]
    pub connections: Option<NonZeroUsize>,
    /// Cores for each server
    #[arg(long, default_value = "1")]
    pub shards: NonZeroUsize,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Gate {
    #[arg(long, value_name = "PATH")]
    pub fissure: PathBuf,
    /// Each starts a fleet and a lone node
    #[arg(long, default_value = "12")]
    pub rounds: NonZeroUsize,
    /// Load on each of the two nodes in each round
    #[arg(long, default_value = "1", value_parser = seconds)]
    pub seconds: Duration,
    /// Charge the member this much more CPU per request, to see the gate fail
    #[arg(long, value_name = "PERCENT", value_parser = positive)]
    pub plant_slowdown: Option<f64>,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Fleet {
    #[arg(long, value_name = "PATH")]
    pub fissure: PathBuf,
    /// Each starts a fleet
    #[arg(long, default_value = "3")]
    pub rounds: NonZeroUsize,
    /// Scenario load in each round
    #[arg(long, default_value = "1", value_parser = seconds)]
    pub seconds: Duration,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Soak {
    #[arg(long, value_name = "PATH")]
    pub fissure: PathBuf,
    /// The first quarter is warm-up, and must be long enough to fill the journal
    #[arg(long, default_value = "1200", value_parser = seconds)]
    pub seconds: Duration,
    /// Load three members in place of a lone node
    #[arg(long)]
    pub fleet: bool,
}

#[derive(Args)]
pub struct Output {
    /// Save every round here, to publish or to use as a baseline
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Compare with a saved run, and exit 1 on a significant regression
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    #[command(flatten)]
    pub tolerance: Tolerance,
}

#[derive(Args)]
pub struct Tolerance {
    /// The rise in cost over a baseline that is not a regression
    #[arg(long = "tolerance", default_value = "5", value_parser = positive, requires = "baseline")]
    pub percent: f64,
}

fn positive(text: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|number: &f64| (1e-3..1e9).contains(number));
    number.ok_or_else(|| "give a number from 0.001 up to a billion".into())
}

fn seconds(text: &str) -> Result<Duration, String> {
    positive(text).map(Duration::from_secs_f64)
}

fn rate(text: &str) -> Result<Rate, String> {
    match text.strip_suffix('%') {
        Some(percent) => positive(percent).map(Rate::Percent),
        None => positive(text).map(Rate::PerSecond),
    }
}
