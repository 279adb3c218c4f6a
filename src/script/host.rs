//! What a script gets from outside its engine, in either language.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use serde_json::Value;

use super::Outcome;
use crate::model::Problem;
use crate::model::flow::{FlowCommand, FlowReply};
use crate::model::settings::PemIdentity;

/// Names one run of a script, from its start to its answer.
pub type CallId = u64;

/// Names a timer or a socket within one engine.
pub type Handle = u32;

/// Any method may pause the engine and let the thread do other work before it returns.
pub trait Host {
    /// Asked often while a script runs. Once true, it stays true until the engine returns.
    fn must_stop(&self) -> bool;

    /// Whether the script is so deep that one more call could overflow the stack.
    fn stack_is_low(&self) -> bool;

    /// Only the first outcome of a call counts.
    fn finish(&self, call: CallId, outcome: Outcome);

    fn logs(&self, level: Level) -> bool;

    fn log(&self, level: Level, text: &str);

    fn now(&self) -> SystemTime;

    /// The facts behind Node's `process` and `os`, as an object.
    fn process(&self) -> Value;

    fn file(&self, request: FileRequest) -> io::Result<FileReply>;

    /// Runs a command on a flow of the imposter being served.
    fn flow(&self, flow_id: &str, command: FlowCommand) -> Result<FlowReply, Problem>;

    fn scenario_state(&self, flow_id: &str, scenario: &str) -> Result<Value, Problem>;

    /// Starts work whose [`Event`]s come back through `Engine::deliver`, or else says why not.
    fn perform(&self, handle: Handle, operation: Operation) -> Result<(), String>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

impl Level {
    pub const NAMED: [(&str, Self); 4] = [
        ("debug", Self::Debug),
        ("info", Self::Info),
        ("warn", Self::Warn),
        ("error", Self::Error),
    ];
}

#[derive(Debug)]
pub enum FileRequest {
    Read(PathBuf),
    Write {
        path: PathBuf,
        data: Vec<u8>,
        append: bool,
    },
    /// Gives `{size, mtimeMs, kind}`, where `kind` is `file`, `directory` or `other`.
    Describe(PathBuf),
    /// Gives the names in a directory, sorted.
    List(PathBuf),
    /// Gives the path without symbolic links.
    Resolve(PathBuf),
    MakeDirectory {
        path: PathBuf,
        recursive: bool,
    },
    Remove {
        path: PathBuf,
        recursive: bool,
    },
    Rename(PathBuf, PathBuf),
}

#[derive(Debug)]
pub enum FileReply {
    Bytes(Vec<u8>),
    Json(Value),
}

pub enum Operation {
    /// One `Tick`.
    Timer(Duration),
    /// One `Response` or `Failed`.
    Http(Box<HttpCall>),
    /// `Connected`, any `Data`, then `Ended`; or `Failed` at any point.
    Connect {
        host: String,
        port: u16,
    },
    Write(Vec<u8>),
    /// Ends the writing half of a socket.
    End,
    /// Drops a timer, call or socket. No event follows.
    Cancel,
}

pub struct HttpCall {
    pub method: String,
    pub url: url::Url,
    /// Valid header lines.
    pub header_block: Vec<u8>,
    pub body: Vec<u8>,
    pub verify_certificate: bool,
    /// PEM certificates to trust besides the node's.
    pub roots: Option<String>,
    /// A client certificate, and the passphrase of its key.
    pub identity: Option<(PemIdentity, Option<String>)>,
}

#[derive(Debug)]
pub enum Event {
    Tick,
    Response {
        status: u16,
        header_block: Vec<u8>,
        body: Bytes,
    },
    Connected,
    Data(Bytes),
    Ended,
    Failed(io::Error),
    /// In place of any other, once the call that started the work has run out of time.
    Cancelled,
}
