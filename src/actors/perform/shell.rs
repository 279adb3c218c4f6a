//! `shellTransform`: a command that reads the request and response and prints a new response.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use crate::limits::{
    MAX_SHELL_LINE_BYTES, MAX_SHELL_OUTPUT_BYTES, MAX_SHELL_VARIABLE_BYTES, MAX_SHELLS_PER_SHARD,
    SHELL_TIMEOUT,
};
use crate::model::{Problem, ProblemKind};

/// The turns that one shard's commands take.
pub(super) struct Shells(Arc<Semaphore>);

impl Default for Shells {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MAX_SHELLS_PER_SHARD)))
    }
}

impl Shells {
    pub(super) async fn transform(
        &self,
        line: &str,
        request: &Value,
        response: &Value,
        runtime: &Handle,
    ) -> Result<Value, Problem> {
        let fail = |cause: String| {
            Problem::new(ProblemKind::BehaviorError, format!("shellTransform `{line}` {cause}"))
        };
        let command = command(line, [request.to_string(), response.to_string()]).map_err(fail)?;
        let turns = self.0.clone();
        let mut task = AbortOnDrop(runtime.spawn(async move {
            let in_turn = async {
                let _turn = turns.acquire().await;
                run(command).await
            };
            tokio::time::timeout(SHELL_TIMEOUT, in_turn).await
        }));
        let (status, stdout, stderr) = match (&mut task.0).await.map_err(super::interrupted)? {
            Ok(output) => output.map_err(|error| fail(format!("failed: {error}")))?,
            Err(_) => return Err(fail(format!("did not end within {SHELL_TIMEOUT:?}"))),
        };
        let printed = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
        if !status.success() {
            return Err(fail(format!("ended with {status}")).with("data", printed(&stderr)));
        }
        let response = serde_json::from_slice(&stdout).map(Value::Object);
        response.map_err(|error| {
            fail(format!("printed no JSON object: {error}")).with("data", printed(&stdout))
        })
    }
}

/// The JSON travels as real arguments, never as part of the line, so the shell cannot run any of it.
fn command(line: &str, inputs: [String; 2]) -> Result<Command, String> {
    if inputs.iter().any(|json| json.len() > MAX_SHELL_VARIABLE_BYTES) {
        return Err(format!(
            "cannot be given a request or response over {MAX_SHELL_VARIABLE_BYTES} bytes; use decorate"
        ));
    }
    let mut command = Command::new("/bin/sh");
    if line.len() + inputs[0].len() + inputs[1].len() < MAX_SHELL_LINE_BYTES {
        command.arg("-c").arg(format!("{line} \"$@\"")).arg("sh").args(&inputs);
    } else {
        command.arg("-c").arg(line);
    }
    command.envs(["MB_REQUEST", "MB_RESPONSE"].into_iter().zip(&inputs));
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    Ok(command)
}

async fn run(mut command: Command) -> io::Result<(ExitStatus, Vec<u8>, Vec<u8>)> {
    let start = move || command.spawn().map(Group);
    let mut group = tokio::task::spawn_blocking(start).await??;
    let (stdout, stderr) = (group.0.stdout.take(), group.0.stderr.take());
    let (stdout, stderr) = tokio::try_join!(read_bounded(stdout), read_bounded(stderr))?;
    Ok((group.0.wait().await?, stdout, stderr))
}

async fn read_bounded(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let pipe = pipe.ok_or(io::ErrorKind::BrokenPipe)?;
    if pipe.take(MAX_SHELL_OUTPUT_BYTES + 1).read_to_end(&mut bytes).await? as u64
        > MAX_SHELL_OUTPUT_BYTES
    {
        return Err(io::Error::other(format!("it printed over {MAX_SHELL_OUTPUT_BYTES} bytes")));
    }
    Ok(bytes)
}

/// A shell and whatever it starts, all of which end if it is given up on.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        // There is no id once the shell has been waited for, so this cannot hit a reused one.
        if let Some(pid) = self.0.id().and_then(|id| Pid::from_raw(id as i32)) {
            let _ = kill_process_group(pid, Signal::KILL);
        }
    }
}

/// Ends the command when its client has gone.
struct AbortOnDrop<T>(JoinHandle<T>);

impl<T> Drop for AbortOnDrop<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}
