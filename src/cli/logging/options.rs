//! Where the log goes, from the plain flags and Mountebank's `--log` object.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};
use tracing::Level;

use crate::cli::args::values::{self, LogFormat};
use crate::cli::args::{Persona, Process};
use crate::model::Problem;

pub struct LogOptions {
    pub level: Level,
    pub console: Option<LogFormat>,
    /// It applies only when the console is a terminal.
    pub colorize: bool,
    pub file: Option<(PathBuf, LogFormat)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
    level: Option<String>,
    transports: Option<Transports>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Transports {
    console: Option<Transport>,
    file: Option<Transport>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Transport {
    format: Option<String>,
    colorize: Option<bool>,
    path: Option<PathBuf>,
}

impl Transport {
    fn format_or(&self, default: LogFormat) -> Result<LogFormat, &'static str> {
        self.format.as_deref().map_or(Ok(default), str::parse)
    }
}

const MOUNTEBANK_LOGFILE: &str = "mb.log";

impl LogOptions {
    pub fn new(flags: &Process, persona: Persona) -> Result<Self, Problem> {
        let description = flags.log.as_deref().filter(|log| log.trim_start().starts_with('{'));
        let rift_path = flags.log.as_deref().filter(|_| description.is_none());
        let default_path = (persona == Persona::Mountebank).then_some(MOUNTEBANK_LOGFILE);
        let path = flags.logfile.clone().or_else(|| rift_path.or(default_path).map(PathBuf::from));
        let inherited = || values::level(&std::env::var("RUST_LOG").ok()?).ok();
        let mut options = Self {
            level: flags.loglevel.or_else(inherited).unwrap_or(Level::INFO),
            console: Some(flags.log_format.clone().unwrap_or_else(LogFormat::text)),
            colorize: true,
            file: path.map(|path| (path, LogFormat::Json)),
        };
        if let Some(text) = description {
            options
                .override_with(text)
                .map_err(|why| Problem::bad_data(format!("--log: {why}")))?;
        }
        options.file.take_if(|_| flags.nologfile);
        Ok(options)
    }

    fn override_with(&mut self, text: &str) -> Result<(), Box<dyn std::error::Error>> {
        let description: Description = serde_json::from_str(text)?;
        self.level = description.level.as_deref().map_or(Ok(self.level), values::level)?;
        if let Some(Transports { console, file }) = description.transports {
            self.colorize = console.as_ref().and_then(|console| console.colorize).unwrap_or(false);
            self.console =
                console.map(|console| console.format_or(LogFormat::text())).transpose()?;
            self.file = None;
            if let Some(file) = file {
                let format = file.format_or(LogFormat::Json)?;
                self.file = Some((file.path.unwrap_or(MOUNTEBANK_LOGFILE.into()), format));
            }
        }
        Ok(())
    }

    /// The `log` member of `GET /config`.
    pub fn to_json(&self) -> Value {
        let mut shown = json!({"level": super::level_name(self.level), "transports": {}});
        if let Some(format) = &self.console {
            shown["transports"]["console"] =
                json!({"colorize": self.colorize, "format": format.name()});
        }
        if let Some((path, format)) = &self.file {
            shown["transports"]["file"] =
                json!({"path": path.to_string_lossy(), "format": format.name()});
        }
        shown
    }
}
