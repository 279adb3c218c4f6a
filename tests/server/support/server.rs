//! One server process in a directory of its own.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

use super::{Request, Response, eventually, free_port};

/// The binary, run in `dir` without the variables that would change what it does.
/// `FISSURE_TEST_BINARY` gives the absolute path of another build to test.
pub fn fissure(dir: &Path) -> Command {
    let chosen = std::env::var_os("FISSURE_TEST_BINARY");
    let mut command = Command::new(chosen.unwrap_or(env!("CARGO_BIN_EXE_fissure").into()));
    command.current_dir(dir).stdin(Stdio::null());
    for (name, _) in std::env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        if upper.ends_with("_PROXY")
            || ["MB_", "RIFT_", "FISSURE_", "RUST_LOG"]
                .iter()
                .any(|prefix| upper.starts_with(prefix))
        {
            command.env_remove(name);
        }
    }
    command
}

/// Killed when dropped. Its output is shown if the test fails.
pub struct Server {
    /// The admin port.
    pub port: u16,
    /// Its working directory.
    pub dir: TempDir,
    command: Command,
    child: Child,
    output: NamedTempFile,
}

impl Server {
    /// Two shards and a free admin port, unless `flags` say otherwise.
    pub fn start(flags: &[&str]) -> Self {
        Self::with_files(flags, &[])
    }

    /// `files` are names and contents, written to the working directory first.
    pub fn with_files(flags: &[&str], files: &[(&str, &str)]) -> Self {
        Self::launch(flags, files, |_| {})
    }

    pub fn launch(
        flags: &[&str],
        files: &[(&str, &str)],
        adjust: impl FnOnce(&mut Command),
    ) -> Self {
        let (dir, output) = (TempDir::new().unwrap(), NamedTempFile::new().unwrap());
        files.iter().for_each(|(name, text)| write_file(dir.path(), name, text));
        let mut command = fissure(dir.path());
        for default in
            [["--port", "0"], ["--shards", "2"]].iter().filter(|[flag, _]| !flags.contains(flag))
        {
            command.args(default);
        }
        let appending = || fs::File::options().append(true).open(output.path()).unwrap();
        command.args(flags).stdout(appending()).stderr(appending());
        adjust(&mut command);
        let child = command.spawn().unwrap();
        let mut server = Self { port: 0, dir, command, child, output };
        server.wait_until_ready();
        server
    }

    fn wait_until_ready(&mut self) {
        self.port = eventually("the server is ready", || {
            assert_eq!(self.child.try_wait().unwrap(), None, "the server ended while starting");
            self.announced_port("admin API at ")
        });
    }

    fn announced_port(&self, label: &str) -> Option<u16> {
        let output = self.output();
        let (address, _) = output.split_once(label)?.1.split_once(['\n', '"', ' ', '\x1b'])?;
        address.rsplit_once(':')?.1.parse().ok()
    }

    /// The port that `--front-door 127.0.0.1:0` was given.
    pub fn front_door(&self) -> u16 {
        self.announced_port("front door at ").unwrap()
    }

    /// Standard output and error since it last started.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.output.path()).unwrap()).into_owned()
    }

    pub fn write_file(&self, name: &str, text: impl AsRef<[u8]>) {
        write_file(self.dir.path(), name, text);
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn wait_for_exit(&mut self) -> ExitStatus {
        eventually("the server exits", || self.child.try_wait().unwrap())
    }

    /// Ends it with `signal` and starts it again with the same flags and files.
    pub fn restart(&mut self, signal: Signal) {
        self.signal(signal);
        self.wait_for_exit();
        self.output.as_file().set_len(0).unwrap();
        self.child = self.command.spawn().unwrap();
        self.wait_until_ready();
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Response {
        Request::get(path).send(self.port)
    }

    #[track_caller]
    pub fn delete(&self, path: &str) -> Response {
        Request::new("DELETE", path).send(self.port)
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: &Value) -> Response {
        Request::post(path).json(body).send(self.port)
    }

    #[track_caller]
    pub fn put(&self, path: &str, body: &Value) -> Response {
        Request::new("PUT", path).json(body).send(self.port)
    }

    /// Creates the imposter, as `http` and on a free port unless it says otherwise. Returns the port.
    #[track_caller]
    pub fn imposter(&self, mut imposter: Value) -> u16 {
        let fields = imposter.as_object_mut().unwrap();
        fields.entry("protocol").or_insert(json!("http"));
        let port = fields.entry("port").or_insert_with(|| free_port().into()).as_u64().unwrap();
        self.post("/imposters", &imposter).expect(201);
        port as u16
    }

    /// An `http` imposter whose one stub has these responses.
    #[track_caller]
    pub fn responding(&self, responses: Value) -> u16 {
        self.imposter(json!({"stubs": [{"responses": responses}]}))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("--- server output ---\n{}", self.output());
        }
    }
}

fn write_file(dir: &Path, name: &str, text: impl AsRef<[u8]>) {
    let path = dir.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}
