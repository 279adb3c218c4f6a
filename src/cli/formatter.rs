//! `--formatter`: a user's module that reads and writes the config in a format of its own.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::args::Invocation;
use crate::actors::scripts::config::call_formatter;
use crate::model::Problem;

pub(super) struct Formatter {
    module: PathBuf,
    options: Map<String, Value>,
}

impl Formatter {
    pub fn of(invocation: &Invocation) -> Option<Self> {
        let flags = &invocation.flags;
        let module = flags.config.formatter()?.to_owned();
        let mut options = invocation.formatter_flags.clone();
        options.extend(super::settings::shown_options(flags));
        options.insert("port".into(), flags.listening.port.into());
        options.extend(flags.listening.host.clone().map(|host| ("host".into(), host.into())));
        options.insert("allowInjection".into(), flags.access.allow_injection.into());
        options.insert("mock".into(), flags.behavior.mock.into());
        options.insert("debug".into(), flags.behavior.debug.into());
        Some(Self { module, options })
    }

    pub fn load(&self, configfile: &Path) -> Result<Value, Problem> {
        call_formatter(&self.module, "load", &[self.options_with("configfile", configfile)])
    }

    pub fn save(&self, savefile: &Path, config: Value) -> Result<(), Problem> {
        call_formatter(&self.module, "save", &[self.options_with("savefile", savefile), config])?;
        Ok(())
    }

    fn options_with(&self, name: &str, path: &Path) -> Value {
        let mut options = self.options.clone();
        options.insert(name.into(), path.to_string_lossy().into());
        options.into()
    }
}
