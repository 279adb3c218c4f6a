//! The console and the log file.

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;

use super::LogOptions;
use crate::cli::args::values::LogFormat;
use crate::cli::files;
use crate::model::Problem;
use crate::model::settings::LogEntry;

pub struct Output {
    writer: BufWriter<Box<dyn Write + Send>>,
    format: LogFormat,
    colorize: bool,
}

impl Output {
    pub fn open_all(options: &LogOptions) -> Result<Vec<Self>, Problem> {
        let mut outputs = Vec::new();
        if let Some(format) = &options.console {
            let colorize = options.colorize && io::stdout().is_terminal();
            outputs.push(Self::new(Box::new(io::stdout()), format, colorize));
        }
        if let Some((path, format)) = &options.file {
            let file =
                open_log_file(path).map_err(|error| files::failure("log to", path, error))?;
            outputs.push(Self::new(Box::new(file), format, false));
        }
        Ok(outputs)
    }

    fn new(writer: Box<dyn Write + Send>, format: &LogFormat, colorize: bool) -> Self {
        Self { writer: BufWriter::new(writer), format: format.clone(), colorize }
    }

    /// A closed pipe or a full disk must not stop the server, and there is nowhere to report it.
    pub fn write(&mut self, entry: &LogEntry) {
        let _ = writeln!(self.writer, "{}", line(entry, &self.format, self.colorize));
    }

    pub fn flush(&mut self) {
        let _ = self.writer.flush();
    }
}

fn line(entry: &LogEntry, format: &LogFormat, colorize: bool) -> String {
    let LogFormat::Template(template) = format else {
        return serde_json::json!(entry).to_string();
    };
    let level = match entry.level {
        plain if !colorize => plain.to_owned(),
        "error" => "\x1b[31merror\x1b[39m".to_owned(),
        "warn" => "\x1b[33mwarn\x1b[39m".to_owned(),
        other => format!("\x1b[32m{other}\x1b[39m"),
    };
    // Messages quote requests, which must not be able to forge an entry or drive the terminal.
    let mut message = String::with_capacity(entry.message.len());
    for character in entry.message.chars() {
        match character {
            '\n' => message.push_str("\n    "),
            control if control.is_control() && control != '\t' => {
                message.extend(control.escape_default());
            }
            plain => message.push(plain),
        }
    }
    let frame = template.replace("%level", &level).replace("%timestamp", &entry.timestamp);
    frame.replace("%message", &message)
}

/// Keeps the last run's file as `mb1.log`, `mb2.log` and so on, as Mountebank does.
fn open_log_file(path: &Path) -> io::Result<File> {
    if path.symlink_metadata().is_ok_and(|old| old.is_file() && old.len() > 0) {
        let numbered = |number: u64| {
            let mut name = path.file_stem().unwrap_or_default().to_owned();
            name.push(number.to_string());
            path.with_file_name(name).with_added_extension(path.extension().unwrap_or_default())
        };
        if let Some(free) = (1..).map(numbered).find(|candidate| !candidate.exists()) {
            fs::rename(path, free)?;
        }
    }
    if let Some(directory) = path.parent() {
        fs::create_dir_all(directory)?;
    }
    File::options().create(true).append(true).open(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_cannot_forge_an_entry_or_reach_the_template() {
        let message = "a\nerror: %level \x1b[2J".to_owned();
        let entry = LogEntry { level: "info", message, timestamp: "T".into() };
        let format = LogFormat::Template("%timestamp %level: %message".into());
        assert_eq!(line(&entry, &format, false), "T info: a\n    error: %level \\u{1b}[2J");
    }
}
