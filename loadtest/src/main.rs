//! Runs workloads against mock servers side by side and checks every answer.

mod cli;
mod commands;
mod limits;
mod measure;
mod report;
mod servers;
mod stats;
mod traffic;
mod workloads;

use std::fs;
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use cli::{Cli, Command};
use commands::Verdict;
use report::Report;

/// Every error here ends as a message for the user, so none needs a type of its own.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    match execute(Cli::parse().command) {
        Ok(verdict) => ExitCode::from(verdict as u8),
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

fn execute(command: Command) -> Result<Verdict> {
    // Servers inherit the limit, and each side of 10,000 connections needs it.
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most, most)?;
    match command {
        Command::Run(options) => return commands::run(&options),
        Command::Gate(options) => return commands::gate(&options),
        Command::Fleet(options) => return commands::fleet(&options),
        Command::Soak(options) => return commands::soak(&options),
        Command::Compare { baseline, run, tolerance } => {
            return commands::compare(
                &Report::read(&run)?,
                &Report::read(&baseline)?,
                tolerance.percent,
            );
        }
        Command::List => commands::list(),
        Command::Publish { run, svg } => commands::publish(&Report::read(&run)?, svg.as_deref())?,
        Command::Bare { port, body_file } => {
            let body = fs::read(&body_file)
                .map_err(|error| format!("{}: {error}", body_file.display()))?;
            servers::bare::serve(servers::site::loopback(port), &body)?;
        }
    }
    Ok(Verdict::Passed)
}

fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || -> Result<T> {
        Ok(serde_json::from_str(fs::read_to_string(path)?.trim_start_matches('\u{feff}'))?)
    };
    Ok(read().map_err(|error| format!("{}: {error}", path.display()))?)
}
