//! Reads a `--datadir` that Mountebank or Rift wrote, and never changes it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{document, saved_requests};
use crate::cli::files;
use crate::model::Problem;
use crate::model::settings::{ConfigDocument, History, SourceKind};

const MOUNTEBANK_FILE: &str = "imposter.json";

pub fn import(
    datadir: &Path,
    journal_max_bytes: usize,
) -> Result<(Vec<ConfigDocument>, Vec<History>), Problem> {
    let (mut documents, mut histories) = (Vec::new(), Vec::new());
    for (port, file) in imposter_files(datadir)? {
        let text = super::plain_text(&file)?;
        let mut imposter = text.parse_json()?;
        if let Some(directory) = file.parent().filter(|_| file.ends_with(MOUNTEBANK_FILE)) {
            let stubs =
                imposter.get_mut("stubs").and_then(Value::as_array_mut).into_iter().flatten();
            let turns_taken =
                stubs.map(|stub| gather_responses(stub, directory)).collect::<Result<_, _>>()?;
            let requests = saved_requests::read(&directory.join("requests"), journal_max_bytes)?;
            histories.push(History { port, turns_taken, requests });
        }
        let loaded = document::load(imposter, text, SourceKind::Imported, Some(datadir.into()))?;
        documents.push(loaded.document);
    }
    if !documents.is_empty() {
        tracing::info!(
            "importing {} imposters from {}; its files are left as they are and not read again",
            documents.len(),
            datadir.display()
        );
    }
    Ok((documents, histories))
}

/// Rift's `PORT.json` and Mountebank's `PORT/imposter.json`, by port.
fn imposter_files(datadir: &Path) -> Result<Vec<(u16, PathBuf)>, Problem> {
    let unreadable = |error| files::failure("read", datadir, error);
    let entries = match datadir.read_dir() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(unreadable)?,
    };
    let mut found = Vec::new();
    for entry in entries {
        let path = entry.map_err(unreadable)?.path();
        let port = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
        let is_json = path.extension().is_some_and(|extension| extension == "json");
        let file = if is_json { path } else { path.join(MOUNTEBANK_FILE) };
        found.extend(port.filter(|_| file.is_file()).map(|port| (port, file)));
    }
    found.sort();
    Ok(found)
}

/// Mountebank keeps each response in a file of its own, listed in the stub's directory. Returns
/// how far the stub was into its lap.
fn gather_responses(stub: &mut Value, imposter_directory: &Path) -> Result<usize, Problem> {
    let Some(directory) = stub["meta"]["dir"].as_str().map(|name| imposter_directory.join(name))
    else {
        return Ok(0);
    };
    let read = |name: &str| super::plain_text(&directory.join(name))?.parse_json();
    let listing = read("meta.json")?;
    let names = listing["responseFiles"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let responses = names.map(read).collect::<Result<Value, _>>()?;
    if let Value::Object(members) = stub {
        members.shift_remove("meta");
        members.insert("responses".into(), responses);
    }
    let lap = listing["orderWithRepeats"].as_array().map_or(0, Vec::len);
    Ok((listing["nextIndex"].as_u64().unwrap_or(0) as usize).checked_rem(lap).unwrap_or(0))
}
