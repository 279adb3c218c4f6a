//! Reading and writing the files that an operator names.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use crate::limits;
use crate::model::Problem;

pub(super) fn failure(verb: &str, path: &Path, cause: impl Display) -> Problem {
    Problem::bad_data(format!("cannot {verb} {}: {cause}", path.display()))
}

pub(super) fn read_text(path: &Path) -> Result<String, Problem> {
    File::open(path).and_then(text_from).map_err(|error| failure("read", path, error))
}

/// UTF-8, or the UTF-16 that a byte order mark announces.
pub(super) fn text_from(reader: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    reader.take(limits::SOURCE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limits::SOURCE_BYTES {
        let mebibytes = limits::SOURCE_BYTES >> 20;
        return Err(io::Error::other(format!("it is over {mebibytes} MiB; split it")));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let line = text.lines().take_while(|line| !line.contains('\u{FFFD}')).count() + 1;
        return Err(io::Error::other(format!("line {line} is not UTF-8; save the file as UTF-8")));
    }
    Ok(text.into_owned())
}

/// A file written in full beside its path, so that no reader ever sees a part of it.
pub(super) struct StagedFile {
    pub file: File,
    path: PathBuf,
    /// Absent once published, and for a link or a device, which a rename would replace.
    staging: Option<PathBuf>,
}

impl StagedFile {
    pub fn write(path: &Path, contents: &str) -> Result<Self, Problem> {
        let existing = path.symlink_metadata().ok();
        let staging = existing
            .as_ref()
            .is_none_or(fs::Metadata::is_file)
            .then(|| path.with_added_extension(format!("{}.tmp", std::process::id())));
        let write = || {
            let file = File::create(staging.as_deref().unwrap_or(path))?;
            let mut staged = Self { file, path: path.to_owned(), staging };
            if let Some(replaced) = existing.filter(fs::Metadata::is_file) {
                staged.file.set_permissions(replaced.permissions())?;
            }
            staged.file.write_all(contents.as_bytes())?;
            Ok(staged)
        };
        write().map_err(|error: io::Error| failure("write", path, error))
    }

    pub fn publish(&mut self) -> Result<(), Problem> {
        if let Some(staging) = &self.staging {
            fs::rename(staging, &self.path).map_err(|error| failure("write", &self.path, error))?;
        }
        self.staging = None;
        Ok(())
    }
}

impl Drop for StagedFile {
    fn drop(&mut self) {
        if let Some(staging) = &self.staging {
            let _ = fs::remove_file(staging);
        }
    }
}

/// Writes a command's result. A reader that has gone away, such as `head`, is no failure.
pub(super) fn print(text: impl Display) -> Result<(), Problem> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(failure("write to", Path::new("standard output"), error))
        }
        _ => Ok(()),
    }
}

/// A value for a table. Names and paths come from other people, and must not steer the terminal.
pub(super) fn cell(value: &serde_json::Value) -> String {
    match value {
        serde_json::Value::Null => "-".to_owned(),
        value => crate::model::json::to_text(value).replace(char::is_control, " "),
    }
}
