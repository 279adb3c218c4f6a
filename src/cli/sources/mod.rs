//! Config files, URLs and foreign data directories, read into documents.

mod datadir;
mod document;
mod fetch;
mod outline;
mod saved_requests;
mod text;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use url::Url;

pub use self::document::{Loaded, conflicts, load};
use self::fetch::Remote;
pub use self::text::{Content, Text};
use super::args::Invocation;
use super::client::Trust;
use super::files;
use super::formatter::Formatter;
use crate::actors::scripts::config::{Rendered, render_remote_template, render_template};
use crate::model::settings::{ConfigDocument, SourceKind, SourceReader, Sources};
use crate::model::{Problem, Settings};

enum Location {
    File(PathBuf),
    Remote(Remote),
    Formatted(Formatter, PathBuf),
}

pub struct Source {
    location: Location,
    kind: SourceKind,
    renders: bool,
}

impl Source {
    /// `--configfile`, then each entry of `--imposters`.
    pub fn configured(invocation: &Invocation, settings: &Settings) -> Result<Vec<Self>, Problem> {
        let config = &invocation.flags.config;
        let file = config.configfile.iter().map(|path| Ok(Self::config_file(path, invocation)));
        let entries = config.imposters.iter().map(|entry| entry.trim());
        let listed = entries.filter(|entry| !entry.is_empty());
        file.chain(listed.map(|entry| Self::listed(entry, invocation, settings))).collect()
    }

    pub fn config_file(path: &Path, invocation: &Invocation) -> Self {
        let location = match Formatter::of(invocation) {
            Some(formatter) => Location::Formatted(formatter, path.into()),
            None => Location::File(path.into()),
        };
        Self { location, kind: SourceKind::ConfigFile, renders: !invocation.flags.config.no_parse }
    }

    /// A path, a `file:` URI or an HTTP URL.
    pub fn listed(
        entry: &str,
        invocation: &Invocation,
        settings: &Settings,
    ) -> Result<Self, Problem> {
        let location = match entry.split_once("://") {
            None => Location::File(entry.strip_prefix("file:").unwrap_or(entry).into()),
            Some((scheme, rest)) => match Url::parse(entry) {
                Ok(url) if matches!(url.scheme(), "http" | "https") => {
                    Location::Remote(Remote::new(url, Trust::of(settings)))
                }
                Ok(url) if url.scheme() == "file" => {
                    Location::File(url.to_file_path().unwrap_or_else(|()| rest.into()))
                }
                _ => {
                    return Err(Problem::bad_data(format!(
                        "cannot read the source {scheme}://...; write a path, or a valid file:, \
                         http: or https: URL"
                    )));
                }
            },
        };
        Ok(Self { location, kind: SourceKind::Listed, renders: !invocation.flags.config.no_parse })
    }

    pub fn read(&self) -> Result<Loaded, Problem> {
        let (text, path) = match &self.location {
            Location::File(path) => {
                let content =
                    self.render(files::read_text(path)?, |raw| render_template(path, raw))?;
                (Text::new(path.display().to_string(), content), Some(path))
            }
            Location::Remote(remote) => {
                let name = remote.name();
                let content =
                    self.render(remote.fetch()?, |raw| render_remote_template(&name, raw))?;
                (Text::new(name, content), None)
            }
            Location::Formatted(formatter, path) => {
                // The module's output has no lines to point at, so places are JSON paths alone.
                let text = Text::new(path.display().to_string(), Content::Plain(String::new()));
                return load(formatter.load(path)?, text, self.kind, directory_of(path));
            }
        };
        load(text.parse()?, text, self.kind, path.and_then(|path| directory_of(path)))
    }

    /// The script engine starts only for a text that has tags.
    fn render(
        &self,
        raw: String,
        render: impl FnOnce(&str) -> Result<Rendered, Problem>,
    ) -> Result<Content, Problem> {
        if self.renders && raw.contains("<%") {
            return render(&raw).map(Content::Rendered);
        }
        Ok(Content::Plain(raw))
    }
}

fn directory_of(file: &Path) -> Option<PathBuf> {
    let parent = file.parent()?;
    Some(if parent.as_os_str().is_empty() { ".".into() } else { parent.into() })
}

/// Everything that a server reads at start and on reload.
pub fn for_server(invocation: &Invocation, settings: &Settings) -> Result<Sources, Problem> {
    let sources = Source::configured(invocation, settings)?;
    let configured =
        (!sources.is_empty()).then(|| Arc::new(move || read_all(&sources)) as SourceReader);
    // A fleet takes its config from the log, never from one member's disk.
    let datadir = settings.datadir.clone().filter(|_| settings.cluster.is_none());
    let mut sources = Sources { configured, ..Sources::default() };
    let (histories, journal_max_bytes) = (sources.histories.clone(), settings.journal_max_bytes);
    // A config file replaces the imported imposters, and must not inherit what they had done.
    let keeps_history = invocation.flags.config.configfile.is_none();
    sources.imported = datadir.map(|path| {
        Arc::new(move || {
            let (documents, found) = datadir::import(&path, journal_max_bytes)?;
            histories.lock().extend(found.into_iter().filter(|_| keeps_history));
            Ok(documents)
        }) as SourceReader
    });
    Ok(sources)
}

fn read_all(sources: &[Source]) -> Result<Vec<ConfigDocument>, Problem> {
    let mut documents = Vec::new();
    for source in sources {
        let Loaded { document, warnings } = source.read()?;
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        documents.push(document);
    }
    conflicts(&documents).into_iter().next().map_or(Ok(documents), Err)
}

fn plain_text(path: &Path) -> Result<Text, Problem> {
    Ok(Text::new(path.display().to_string(), Content::Plain(files::read_text(path)?)))
}

pub fn read_json(path: &Path) -> Result<Value, Problem> {
    plain_text(path)?.parse_json()
}
