//! The command line.

mod args;
mod check;
pub mod client;
pub mod cluster;
mod files;
mod formatter;
mod logging;
mod pidfile;
mod remote;
mod settings;
mod signals;
pub mod sources;
mod start;
mod stats;

use std::ffi::OsString;
use std::process::ExitCode;

use self::args::{Command, Invocation, Parsed};
use self::client::AdminClient;
use self::formatter::Formatter;
use crate::limits;
use crate::model::{Problem, schema};

/// Runs the program. Every failure exits with 1, which scripts and container health checks expect.
pub fn run(words: Vec<OsString>) -> ExitCode {
    let outcome = args::parse(words).and_then(|parsed| match parsed {
        Parsed::Run(invocation) => dispatch(&invocation),
        Parsed::Print(text) => files::print(text),
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(problem) => {
            eprintln!("error: {problem}");
            ExitCode::FAILURE
        }
    }
}

fn dispatch(invocation: &Invocation) -> Result<(), Problem> {
    if !matches!(invocation.command, Command::Start | Command::Restart) {
        invocation.warnings.iter().for_each(|warning| eprintln!("warn: {warning}"));
    }
    let settings = || settings::shared(invocation);
    let admin = || Ok::<_, Problem>(AdminClient::new(&settings()?, limits::ADMIN_CALL_WAIT));
    match &invocation.command {
        Command::Start => start::start(invocation, false),
        Command::Restart => start::start(invocation, true),
        Command::Stop => pidfile::stop(&start::pidfile_path(invocation)),
        Command::Save { savefile, remove_proxies } => {
            remote::save(&admin()?, savefile, *remove_proxies, Formatter::of(invocation))
        }
        Command::Replay => remote::replay(&admin()?),
        Command::Healthcheck { url, timeout } => {
            remote::healthcheck(&settings()?, url.as_deref(), *timeout)
        }
        Command::Check { files, strict } => check::check(invocation, settings()?, files, *strict),
        Command::Stats(options) => stats::show(&admin()?, options),
        Command::Schema => files::print(schema::TEXT.trim_end()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut args::definition(), "fissure", &mut script);
            files::print(String::from_utf8_lossy(&script).trim_end())
        }
        Command::Cluster(command) => command.run(&admin()?, invocation),
    }
}
