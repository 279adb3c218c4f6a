//! Everything that is checked before a write may enter the log. All of it may block.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use serde_json::Value;
use serde_json::value::RawValue;

use super::request::{parse_body, required, split_items, split_members, too_deep};
use super::{Context, place, warnings};
use crate::engine::Compiler;
use crate::limits::{MAX_CONFIG_DEPTH, SCRIPT_FILE_BYTES, SPARE_FREE_PORTS};
use crate::model::config::{NewImposter, NewStub};
use crate::model::json::one_or_many;
use crate::model::normalize::{self, Normalized};
use crate::model::settings::{ConfigDocument, Part, SourceKind};
use crate::model::{Problem, Settings};

/// Normalises and compiles configs as they were written.
pub struct Validator<'a> {
    settings: &'a Settings,
    compiler: &'a Compiler,
    /// The directory of the config file being read. The operator chose that file, so it may name
    /// any other; what comes through the API or from a URL may not.
    directory: Option<&'a Path>,
}

impl<'a> Validator<'a> {
    pub fn new(settings: &'a Settings, compiler: &'a Compiler) -> Self {
        Self { settings, compiler, directory: None }
    }

    /// One imposter of a config document. A problem names the file and the line.
    pub fn document_imposter(
        &self,
        document: &ConfigDocument,
        index: usize,
    ) -> Result<NewImposter, Problem> {
        let validator = Validator { directory: document.directory.as_deref(), ..*self };
        // A tree is several times the size of its text, so stubs are copied one at a time.
        let written = &document.imposters[index];
        let stubs = written["stubs"].as_array();
        let copy = |(key, member): (&String, &Value)| match key.as_str() {
            "stubs" if stubs.is_some() => (key.clone(), Value::Array(Vec::new())),
            _ => (key.clone(), member.clone()),
        };
        let members = written.as_object().map(|members| members.iter().map(copy).collect());
        let checked = validator
            .assemble(
                members.unwrap_or_else(|| written.clone()),
                stubs.into_iter().flatten().cloned().map(Ok),
            )
            .and_then(|imposter| {
                if document.kind != SourceKind::Imported {
                    refuse_duplicate_ids(&imposter)?;
                }
                Ok(imposter)
            });
        checked.map_err(|problem| document.locate(Part::Imposter(index), problem))
    }

    /// What is probably not meant in a valid imposter, unknown keys aside, as `_rift.warnings` has it.
    pub fn warnings(&self, imposter: &NewImposter) -> Vec<Value> {
        warnings::of_new(self.settings, imposter)
    }

    pub(super) fn imposter(&self, text: &[u8]) -> Result<NewImposter, Problem> {
        self.read_imposter(text).map_err(place::name)
    }

    fn read_imposter(&self, text: &[u8]) -> Result<NewImposter, Problem> {
        let members = split_members(text)?;
        let stubs = members.get("stubs").and_then(|stubs| split_items(stubs));
        let parse = |(key, member): (&String, &&RawValue)| match key.as_str() {
            "stubs" if stubs.is_some() => Ok((key.clone(), Value::Array(Vec::new()))),
            _ => Ok((key.clone(), parse_body(member.get().as_bytes())?)),
        };
        let written = members.iter().map(parse).collect::<Result<_, Problem>>()?;
        self.assemble(written, stubs.into_iter().flatten().map(parse_body))
    }

    /// An imposter whose stubs are inside `written`, or come one by one.
    fn assemble(
        &self,
        written: Value,
        more_stubs: impl Iterator<Item = Result<Value, Problem>>,
    ) -> Result<NewImposter, Problem> {
        let files = |name: &str| self.read_script(name);
        let Normalized { port, enabled, fields, written_stubs } =
            normalize::imposter(written, self.settings.dialect, &files)?;
        check_depth(&fields)?;
        let mut stubs = written_stubs.into_iter().map(Ok).chain(more_stubs);
        Ok(NewImposter { port, enabled, stubs: self.compile(&fields, &mut stubs)?, fields })
    }

    /// The body of `PUT /imposters`.
    pub(super) fn imposters(&self, body: &[u8]) -> Result<Vec<NewImposter>, Problem> {
        let written = split_items(required(body, "imposters")?);
        let written = written.ok_or_else(|| Problem::bad_data("'imposters' must be an array"))?;
        let mut ports = HashSet::new();
        let mut check = |written| {
            let imposter = self.read_imposter(written)?;
            refuse_duplicate_ids(&imposter)?;
            match imposter.port.filter(|port| !ports.insert(*port)) {
                Some(port) => Err(Problem::bad_data(format!(
                    "two imposters have the port {port}; give each its own"
                ))),
                None => Ok(imposter),
            }
        };
        let placed = |(index, written)| {
            check(written).map_err(|it| place::name(it.within(format_args!("imposters[{index}]"))))
        };
        written.enumerate().map(placed).collect()
    }

    /// The body of `PUT .../stubs`, for the imposter that has these `fields`.
    pub(super) fn stubs(&self, fields: &Value, body: &[u8]) -> Result<Vec<NewStub>, Problem> {
        let written = split_items(required(body, "stubs")?);
        let mut written = written.ok_or_else(normalize::stubs_not_an_array)?.map(parse_body);
        self.compile(fields, &mut written).map_err(place::name)
    }

    /// One stub that is to stand at `index`.
    pub(super) fn stub(
        &self,
        fields: &Value,
        written: Value,
        index: usize,
    ) -> Result<NewStub, Problem> {
        let placed = |mut problem: Problem| {
            problem.path = problem.path.replacen("stubs[0]", &format!("stubs[{index}]"), 1);
            place::name(problem)
        };
        Ok(self.compile(fields, &mut std::iter::once(Ok(written))).map_err(placed)?.remove(0))
    }

    fn compile(
        &self,
        fields: &Value,
        stubs: &mut dyn Iterator<Item = Result<Value, Problem>>,
    ) -> Result<Vec<NewStub>, Problem> {
        let is_confined = self.directory.is_none() && !self.settings.allow_injection;
        let normalise = |written: Value| {
            check_depth(&written)?;
            let stub = normalize::stub(written, fields, &|name| self.read_script(name))?;
            let text = NewStub::new(&stub);
            if is_confined && text.json.contains("\"lookup\"") {
                self.confine_lookups(&stub)?;
            }
            Ok((stub, text))
        };
        let stubs = stubs.enumerate().map(|(index, written)| {
            written
                .and_then(normalise)
                .map_err(|problem| problem.within(format_args!("stubs[{index}]")))
        });
        self.compiler.validate(fields, stubs)
    }

    fn confine_lookups(&self, stub: &Value) -> Result<(), Problem> {
        let behaviors =
            one_or_many(&stub["responses"]).iter().flat_map(|it| one_or_many(&it["behaviors"]));
        let roots = [Some(Path::new(".")), self.settings.scripts_dir.as_deref()];
        for lookup in behaviors.flat_map(|behavior| one_or_many(&behavior["lookup"])) {
            let Some(path) = lookup["fromDataSource"]["csv"]["path"].as_str() else { continue };
            if !roots.into_iter().flatten().any(|root| lies_under(Path::new(path), root)) {
                let message = format!(
                    "the lookup file `{path}` is outside the working directory; move it there or \
                     under --scripts-dir, or start the server with --allowInjection"
                );
                return Err(Problem::bad_data(message).with_source(lookup));
            }
        }
        Ok(())
    }

    fn read_script(&self, name: &str) -> Result<String, Problem> {
        crate::script::require_injection(self.settings.allow_injection, &name.into())?;
        let path = match (self.directory, &self.settings.scripts_dir) {
            (Some(directory), _) => directory.join(name),
            (None, Some(root)) if lies_under(&root.join(name), root) => root.join(name),
            (None, _) => {
                return Err(Problem::bad_data(format!(
                    "the script file `{name}` must lie under the server's --scripts-dir; put it \
                     there, or send its text in 'code'"
                )));
            }
        };
        let unreadable = |why: String| {
            Problem::bad_data(format!("cannot read the script file {}: {why}", path.display()))
        };
        let mut text = String::new();
        std::fs::File::open(&path)
            .and_then(|file| file.take(SCRIPT_FILE_BYTES + 1).read_to_string(&mut text))
            .map_err(|error| unreadable(error.to_string()))?;
        if text.len() as u64 > SCRIPT_FILE_BYTES {
            return Err(unreadable(format!("it is over {} MiB", SCRIPT_FILE_BYTES >> 20)));
        }
        Ok(text.trim_start_matches('\u{feff}').to_owned())
    }
}

impl Context {
    pub(super) fn validator(&self) -> Validator<'_> {
        Validator::new(&self.settings, self.shards.compiler())
    }

    /// A lone node refuses an imposter that it could not listen for. A fleet takes it, since other
    /// members may.
    pub(super) fn check_bindable(&self, imposter: &NewImposter) -> Result<(), Problem> {
        if self.settings.cluster.is_some() {
            return Ok(());
        }
        let view = self.control.view();
        let is_ours = |port: &u16| {
            view.config.imposters.contains_key(port)
                && !view.installed.bind_failures.contains_key(port)
        };
        // Where the port is ours or not yet chosen, only the host is left to try.
        let host = imposter.fields["host"].as_str().filter(|host| !host.is_empty());
        match (host, imposter.port.filter(|port| !is_ours(port))) {
            (None, None) => Ok(()),
            (host, port) => self.shards.check_port(host, port.unwrap_or(0)),
        }
    }

    /// Candidates for those of `imposters` that name no port.
    pub(super) fn free_ports_for(&self, imposters: &[NewImposter]) -> Vec<u16> {
        match imposters.iter().filter(|imposter| imposter.port.is_none()).count() {
            0 => Vec::new(),
            wanted => self.shards.free_ports(wanted + SPARE_FREE_PORTS),
        }
    }
}

/// Links are followed as far as `path` exists; the file itself may appear later.
fn lies_under(path: &Path, root: &Path) -> bool {
    let resolved = || -> Option<PathBuf> {
        let path = std::path::absolute(path).ok()?;
        let existing = path.ancestors().find(|part| part.symlink_metadata().is_ok())?;
        let rest = path.strip_prefix(existing).ok()?;
        let descends = rest.components().all(|step| matches!(step, Component::Normal(_)));
        existing.canonicalize().ok().filter(|_| descends)
    };
    resolved().zip(root.canonicalize().ok()).is_some_and(|(path, root)| path.starts_with(root))
}

fn check_depth(value: &Value) -> Result<(), Problem> {
    fn fits(value: &Value, levels: usize) -> bool {
        let inner_fits = |inner| levels > 0 && fits(inner, levels - 1);
        match value {
            Value::Array(items) => items.iter().all(inner_fits),
            Value::Object(members) => members.values().all(inner_fits),
            _ => true,
        }
    }
    if fits(value, MAX_CONFIG_DEPTH) { Ok(()) } else { Err(too_deep()) }
}

/// A bulk write pairs old and new stubs by id, which two stubs with one id make ambiguous.
fn refuse_duplicate_ids(imposter: &NewImposter) -> Result<(), Problem> {
    let mut seen = HashSet::new();
    for (index, stub) in imposter.stubs.iter().enumerate() {
        if let Some(id) = stub.id.as_deref().filter(|id| !seen.insert(*id)) {
            let message = format!("an earlier stub has the id `{id}`; give each stub its own");
            return Err(Problem::bad_data(message).within(format_args!("stubs[{index}].id")));
        }
    }
    Ok(())
}
