//! From the words on the command line, the environment and the rcfile to one `Invocation`.

mod commands;
mod flags;
mod rcfile;
mod spelling;
mod unsupported;
pub mod values;

use std::ffi::OsString;
use std::path::Path;

use clap::builder::BoolishValueParser;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, FromArgMatches};
use serde_json::{Map, Value};

pub use self::commands::{Command, definition};
pub use self::flags::{Flags, Process, Tls};
use self::rcfile::Rcfile;
use self::spelling::Respelled;
use self::unsupported::Unsupported;
use super::cluster::ClusterFlags;
use crate::model::Problem;

/// The name that the binary was started under, which picks the defaults that scripts rely on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Persona {
    Fissure,
    Mountebank,
    Rift,
}

impl Persona {
    fn of(program: &Path) -> Self {
        match program.file_name().and_then(|name| name.to_str()) {
            Some("mb") => Self::Mountebank,
            Some("rift" | "rift-http-proxy") => Self::Rift,
            _ => Self::Fissure,
        }
    }
}

pub struct Invocation {
    pub persona: Persona,
    pub command: Command,
    pub flags: Flags,
    pub cluster: ClusterFlags,
    /// Flags that only the `--formatter` module knows.
    pub formatter_flags: Map<String, Value>,
    /// Held back until there is a log to put them in.
    pub warnings: Vec<String>,
}

pub enum Parsed {
    Run(Box<Invocation>),
    /// Help or the version.
    Print(String),
}

pub fn parse(mut words: Vec<OsString>) -> Result<Parsed, Problem> {
    let program = if words.is_empty() { OsString::from("fissure") } else { words.remove(0) };
    let persona = Persona::of(program.as_ref());
    let definition = definition();
    let respelled = Respelled::new(&definition, words);

    let mut warnings = Vec::new();
    let path = respelled.value_of("rcfile").map(Path::new);
    let rcfile = match path.map(Rcfile::read) {
        None => Rcfile::default(),
        Some(Ok(members)) => Rcfile::new(&definition, members),
        Some(Err(problem))
            if persona == Persona::Rift || path.is_some_and(Rcfile::may_restrict) =>
        {
            return Err(problem);
        }
        Some(Err(problem)) => {
            warnings.push(format!("going on without the rcfile: {problem}"));
            Rcfile::default()
        }
    };

    let words = || std::iter::once(&program).chain(&respelled.known);
    let matches = match for_parsing(definition, &rcfile).try_get_matches_from(words()) {
        Ok(matches) => matches,
        Err(error) => return explain(error, words().cloned().collect()),
    };
    let flags = Flags::from_arg_matches(&matches).map_err(one_line)?;
    if flags.config.formatter().is_none() {
        refuse_unknown(&respelled, &rcfile)?;
    }
    warnings.extend(Unsupported::from_arg_matches(&matches).map_err(one_line)?.review(&matches)?);

    let mut command = match matches.subcommand() {
        Some(_) => Command::from_arg_matches(&matches).map_err(one_line)?,
        None => Command::Start,
    };
    // Rift's `replay` serves a saved file, where Mountebank's talks to a running server.
    let names_a_file = matches.value_source("configfile") == Some(ValueSource::CommandLine);
    if matches!(command, Command::Replay) && names_a_file {
        command = Command::Start;
    }
    let cluster = ClusterFlags::from_arg_matches(&matches).map_err(one_line)?;
    let formatter_flags = spelling::formatter_options([rcfile.unknown, respelled.unknown].concat());
    let invocation = Invocation { persona, command, flags, cluster, formatter_flags, warnings };
    Ok(Parsed::Run(Box::new(invocation)))
}

/// Adds what would only clutter the help: `--switch=false`, and the rcfile's defaults.
fn for_parsing(command: clap::Command, rcfile: &Rcfile) -> clap::Command {
    let adapt = |mut flag: Arg| {
        if spelling::is_switch(&flag) {
            flag = flag.action(ArgAction::Set).value_parser(BoolishValueParser::new());
            flag = flag.num_args(0..=1).require_equals(true);
            flag = flag.default_value("false").default_missing_value("true");
        }
        // Compose files and charts pass unset variables as empty ones. An empty secret stays, to
        // be refused: dropping it would leave the server open.
        let is_empty =
            flag.get_env().and_then(std::env::var_os).is_some_and(|text| text.is_empty());
        if is_empty && !flag.is_hide_env_values_set() {
            flag = flag.env(None);
        }
        match rcfile.defaults.get(flag.get_id()) {
            Some(values) => flag.default_values(values),
            None => flag,
        }
    };
    command.mut_args(adapt).mut_subcommands(|nested| for_parsing(nested, rcfile))
}

fn explain(error: clap::Error, words: Vec<OsString>) -> Result<Parsed, Problem> {
    use clap::error::{ContextKind, ErrorKind};
    match error.kind() {
        ErrorKind::DisplayVersion => Ok(Parsed::Print(env!("CARGO_PKG_VERSION").to_owned())),
        ErrorKind::DisplayHelp | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            let focused = commands::for_help().try_get_matches_from(words).err();
            let help = focused.filter(|focused| focused.kind() == error.kind()).unwrap_or(error);
            Ok(Parsed::Print(help.to_string().trim_end().to_owned()))
        }
        _ => {
            if let Some(word) = error.get(ContextKind::InvalidSubcommand) {
                unsupported::refuse_command(&word.to_string())?;
            }
            Err(one_line(error))
        }
    }
}

fn refuse_unknown(respelled: &Respelled, rcfile: &Rcfile) -> Result<(), Problem> {
    if let Some((name, _)) = respelled.unknown.first() {
        // Asking clap about the one flag gets its suggestion of a similar one.
        definition().try_get_matches_from(["fissure", &format!("--{name}")]).map_err(one_line)?;
    }
    rcfile.unknown.first().map_or(Ok(()), |(key, _)| {
        let path = respelled.value_of("rcfile").unwrap_or_default();
        Err(Problem::bad_data(format!("{path}: `{key}` is not a flag; see `fissure --help`")))
    })
}

fn one_line(error: clap::Error) -> Problem {
    let text = error.to_string();
    let paragraphs = text.trim_start_matches("error: ").split("\n\n");
    let useful =
        paragraphs.take_while(|text| !text.starts_with("Usage:") && !text.starts_with("For more"));
    let clauses: Vec<String> =
        useful.map(|text| Vec::from_iter(text.split_whitespace()).join(" ")).collect();
    Problem::bad_data(format!("{}; see `fissure --help`", clauses.join("; ")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_definition_is_consistent() {
        super::definition().debug_assert();
        super::for_parsing(super::definition(), &super::Rcfile::default()).debug_assert();
    }
}
