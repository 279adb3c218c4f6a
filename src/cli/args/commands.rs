//! The commands, and the help around them.

use std::path::PathBuf;
use std::time::Duration;

use clap::ValueHint::{FilePath, Url};
use clap::{Args, Subcommand};

use super::flags::Flags;
use super::unsupported::Unsupported;
use super::values;
use crate::cli::cluster::{ClusterCommand, ClusterFlags};

#[derive(Subcommand)]
pub enum Command {
    /// Serve imposters until stopped (the default)
    Start,
    /// Stop the server that the pidfile names, and wait for it to exit
    Stop,
    /// Stop, then start
    Restart,
    /// Write a running server's imposters and routes to a config file
    Save {
        /// The file to write
        #[arg(long, value_name = "FILE", default_value = "mb.json", value_hint = FilePath)]
        savefile: PathBuf,
        /// Leave out proxy responses, keeping what they recorded
        #[arg(short, long)]
        remove_proxies: bool,
    },
    /// Drop a running server's proxies, so that it answers from their recordings
    Replay,
    /// Exit 0 if a running server is healthy, else 1
    Healthcheck {
        /// Probe this URL instead of the admin API; it is not sent the key
        #[arg(long, value_hint = Url)]
        url: Option<String>,
        /// Give up after this long
        #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = values::seconds)]
        timeout: Duration,
    },
    /// Show what a running server has served, and whether it kept up
    Stats(crate::cli::stats::StatsOptions),
    /// Validate config files without serving them
    Check {
        /// Files or URLs [default: --configfile and --imposters]
        #[arg(value_name = "FILE", value_hint = FilePath)]
        files: Vec<String>,
        /// Fail on warnings too
        #[arg(long)]
        strict: bool,
    },
    /// Print the JSON Schema of a config file, for editors
    Schema,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Look at or change a fleet
    #[command(subcommand)]
    Cluster(ClusterCommand),
}

const EXAMPLES: &str = "\
Examples:
  fissure --configfile mocks.json                     Serve a file; the admin API is on port 2525
  fissure --configfile mocks.json --front-door 8080   Reach every imposter through one port too
  fissure check mocks.json                            Find mistakes, with their lines
  fissure save --remove-proxies                       Keep what proxies recorded, in mb.json

Flags may come before or after the command, spelled --local-only or --localOnly.
A flag beats its variable, which beats the rcfile.";

pub fn definition() -> clap::Command {
    let root = Unsupported::augment_args(Flags::augment_args(clap::Command::new("fissure")));
    let root = root.args(Unsupported::refused_flags());
    let root = ClusterFlags::augment_args(root.next_help_heading("Fleet"));
    let help = clap::Arg::new("help").long("help").action(clap::ArgAction::Help);
    let root = root
        .next_help_heading(None)
        .arg(help.help("Print help"))
        .mut_args(|flag| flag.global(true));
    Command::augment_subcommands(root)
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .long_about(None)
        .version(env!("CARGO_PKG_VERSION"))
        .propagate_version(true)
        .after_help(EXAMPLES)
        .disable_help_flag(true)
        .args_override_self(true)
}

/// The definition in which each command's help shows only the shared flags that it acts on.
pub fn for_help() -> clap::Command {
    let mut root = definition();
    root.build();
    root.mut_subcommands(|command| {
        let shown: &[&str] = match command.get_name() {
            "start" | "restart" => return command,
            "stop" => &["pidfile", "rcfile"],
            "save" => &["port", "host", "api_key", "admin_tls", "formatter", "rcfile"],
            "check" => &["no_parse", "formatter", "dialect", "allow_injection"],
            "cluster" => &[
                "port",
                "host",
                "api_key",
                "admin_tls",
                "cluster_secret",
                "cluster_secret_file",
                "cluster_insecure",
            ],
            "schema" | "completions" => &[],
            _ => &["port", "host", "api_key", "admin_tls", "rcfile"],
        };
        show_only(command, shown)
    })
}

fn show_only(command: clap::Command, shown: &[&str]) -> clap::Command {
    let command = command.mut_args(|flag| {
        let id = flag.get_id().as_str();
        let unused = flag.is_global_set() && id != "help" && !shown.contains(&id);
        if unused { flag.hide(true) } else { flag }
    });
    command.mut_subcommands(|nested| show_only(nested, shown))
}
