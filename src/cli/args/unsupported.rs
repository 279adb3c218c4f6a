//! What Mountebank and Rift accept and we do not do. None of it passes in silence.

use clap::{Arg, ArgMatches};

use crate::model::Problem;

const NO_INTERCEPT: &str = "there is no intercepting proxy; point the client at --front-door";

/// A flag's name, its variable, and why it is refused.
const REFUSED: &[(&str, Option<&str>, &str)] = &[
    ("imposters-repository", None, "storage cannot be replaced; use --datadir or --cluster"),
    ("intercept-port", Some("RIFT_INTERCEPT_PORT"), NO_INTERCEPT),
    ("intercept-auth", Some("RIFT_INTERCEPT_AUTH"), NO_INTERCEPT),
    ("intercept-ca-cert", Some("RIFT_INTERCEPT_CA_CERT"), NO_INTERCEPT),
    ("intercept-ca-key", Some("RIFT_INTERCEPT_CA_KEY"), NO_INTERCEPT),
    ("intercept-ca-cert-pem", Some("RIFT_INTERCEPT_CA_CERT_PEM"), NO_INTERCEPT),
    ("intercept-ca-key-pem", Some("RIFT_INTERCEPT_CA_KEY_PEM"), NO_INTERCEPT),
    ("max-connections", Some("RIFT_MAX_CONNECTIONS"), "bound connections with `ulimit -Hn`"),
];

/// Rift's tuning changes no answer, so a script that sets it still runs, with a warning.
const TUNING_VARIABLES: &[&str] = &["RIFT_TCP_NODELAY", "RIFT_HTTP_MAX_BUF"];

#[derive(clap::Args)]
pub struct Unsupported {
    #[arg(long, hide = true, env = "RIFT_RUNTIME_AFFINITY")]
    runtime_affinity: bool,
}

impl Unsupported {
    pub fn refused_flags() -> impl Iterator<Item = Arg> {
        REFUSED.iter().map(|(name, variable, _)| {
            let flag = Arg::new(name).long(name).hide(true);
            variable.iter().fold(flag, Arg::env)
        })
    }

    /// The warnings for tuning that has no effect, or the refusal of a flag that was given.
    pub fn review(&self, matches: &ArgMatches) -> Result<Vec<String>, Problem> {
        if let Some((name, variable, reason)) =
            REFUSED.iter().find(|(name, ..)| matches.contains_id(name))
        {
            let variable = variable.map(|name| format!(" ({name})")).unwrap_or_default();
            return Err(Problem::bad_data(format!(
                "--{name}{variable} is not supported: {reason}"
            )));
        }
        let set = TUNING_VARIABLES.iter().copied().filter(|name| std::env::var_os(name).is_some());
        let set = set.chain(self.runtime_affinity.then_some("--runtime-affinity"));
        Ok(set.map(|name| format!("{name} tunes Rift and has no effect here")).collect())
    }
}

pub fn refuse_command(word: &str) -> Result<(), Problem> {
    let reason = match word {
        "script" => "`fissure check FILE` validates the scripts in a config",
        "intercept-ca" => NO_INTERCEPT,
        _ => return Ok(()),
    };
    Err(Problem::bad_data(format!("the `{word}` command is not supported: {reason}")))
}
