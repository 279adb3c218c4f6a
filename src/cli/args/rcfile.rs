//! `--rcfile`: a JSON object of defaults, keyed by flag name.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Map, Value};

use super::spelling::{find_flag, is_switch};
use crate::cli::{files, sources};
use crate::model::{Problem, json};

#[derive(Default)]
pub struct Rcfile {
    pub defaults: HashMap<clap::Id, Vec<String>>,
    pub unknown: Vec<(String, Value)>,
}

impl Rcfile {
    pub fn read(path: &Path) -> Result<Map<String, Value>, Problem> {
        match sources::read_json(path)? {
            Value::Object(members) => Ok(members),
            _ => Err(files::failure("use", path, "write an object keyed by flag name")),
        }
    }

    /// Whether starting without this file could let in someone whom it was written to keep out.
    pub fn may_restrict(path: &Path) -> bool {
        let text = std::fs::read(path).unwrap_or_default();
        let letters: String =
            text.into_iter().filter(u8::is_ascii_alphabetic).map(char::from).collect();
        let flags = ["apikey", "localonly", "ipwhitelist", "requireadminauth", "host", "tls"];
        flags.iter().any(|flag| letters.to_lowercase().contains(flag))
    }

    pub fn new(command: &clap::Command, members: Map<String, Value>) -> Self {
        let mut rcfile = Self::default();
        for (key, value) in members {
            let Some(flag) = find_flag(command, &key) else {
                rcfile.unknown.push((key, value));
                continue;
            };
            let values = match &value {
                // Mountebank's own `/config` writes these for flags that were not given.
                Value::Null => continue,
                Value::Bool(false) if !is_switch(flag) => continue,
                Value::Array(items) => items.as_slice(),
                one => std::slice::from_ref(one),
            };
            let texts = values.iter().map(|value| json::to_text(value).into_owned());
            rcfile.defaults.insert(flag.get_id().clone(), texts.collect());
        }
        rcfile
    }
}
