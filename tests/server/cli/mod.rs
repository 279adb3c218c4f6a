//! The command line and config sources.

mod check;
mod commands;
mod datadir;
mod example;
mod flags;
mod lifecycle;
mod logging;
mod manual;
mod secure;
mod sources;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Request, eventually, fissure};

/// A command that has run to its end.
struct Finished {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Finished {
    /// Unlike `Command::output`, this gives up on a server that starts when it should not.
    fn of(command: &mut Command) -> Self {
        struct Killed(std::process::Child);
        impl Drop for Killed {
            fn drop(&mut self) {
                let _ = self.0.kill().and_then(|()| self.0.wait());
            }
        }
        let outputs = TempDir::new().unwrap();
        let [stdout, stderr] = ["out", "err"].map(|name| outputs.path().join(name));
        command
            .stdout(fs::File::create(&stdout).unwrap())
            .stderr(fs::File::create(&stderr).unwrap());
        let mut child = Killed(command.spawn().unwrap());
        let code = eventually("the command ends", || child.0.try_wait().unwrap()).code();
        let [stdout, stderr] = [stdout, stderr].map(|path| fs::read_to_string(path).unwrap());
        Self { code, stdout, stderr }
    }

    #[track_caller]
    fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Exit code 1, and one line on standard error that holds every one of `parts`.
    #[track_caller]
    fn refusal(self, parts: &[&str]) {
        assert_eq!(self.code, Some(1), "{}{}", self.stdout, self.stderr);
        assert_eq!(self.stderr.lines().count(), 1, "{}", self.stderr);
        assert_holds(&self.stderr, parts);
    }
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in: {text}");
    }
}

fn run(dir: &Path, line: &str) -> Finished {
    Finished::of(fissure(dir).args(line.split_whitespace()))
}

fn folder(files: &[(&str, &str)]) -> TempDir {
    let dir = TempDir::new().unwrap();
    files.iter().for_each(|(name, text)| fs::write(dir.path().join(name), text).unwrap());
    dir
}

fn saying(port: u16, body: &str) -> Value {
    json!({"port": port, "protocol": "http", "stubs": [{"responses": [{"is": {"body": body}}]}]})
}

#[track_caller]
fn answer(port: u16) -> String {
    Request::get("/").send(port).text()
}
