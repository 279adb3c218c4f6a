//! `start`: runs a node in the foreground until a signal stops it.

use std::io;
use std::path::{Path, PathBuf};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{MembarrierCommand, membarrier};

use super::args::values::RuntimeChoice;
use super::args::{Invocation, Persona};
use super::logging::{Log, LogOptions};
use super::pidfile::{self, Pidfile};
use super::signals::Signals;
use super::{settings, sources};
use crate::limits;
use crate::model::{Problem, ProblemKind};
use crate::node::{Node, StartOptions};

/// The file that `stop` reads.
pub(super) fn pidfile_path(invocation: &Invocation) -> PathBuf {
    let default = if invocation.persona == Persona::Rift { "rift.pid" } else { "mb.pid" };
    invocation.flags.process.pidfile.clone().unwrap_or(default.into())
}

pub(super) fn start(invocation: &Invocation, is_restart: bool) -> Result<(), Problem> {
    // Flags are checked first, so that a mistyped `restart` leaves the old server running.
    let mut settings = settings::for_server(invocation)?;
    let sources = sources::for_server(invocation, &settings)?;
    let log_options = LogOptions::new(&invocation.flags.process, invocation.persona)?;
    let pid_path = pidfile_path(invocation);
    let raised = raise_descriptor_limit();
    prepare_for_threads();
    let signals = Signals::listen().map_err(|error| {
        Problem::new(ProblemKind::Internal, format!("cannot listen for signals: {error}"))
    })?;
    if is_restart {
        pidfile::stop(&pid_path)?;
    }

    let log = Log::install(&log_options)?;
    invocation.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    if invocation.flags.resources.runtime == Some(RuntimeChoice::WorkStealing) {
        tracing::warn!(
            "--runtime work-stealing has no effect: each core serves its own connections"
        );
    }
    if let Some(flag) = invocation.cluster.unheeded() {
        tracing::warn!("{flag} has no effect without --cluster; this node runs alone");
    }
    if let Err(error) = raised {
        tracing::warn!("cannot raise the limit on open files ({error}); see `ulimit -n`");
    }
    let mut pidfile = prepare_pidfile(invocation, &pid_path, is_restart)?;
    settings.shown_options.insert("log".into(), log_options.to_json());
    if pidfile.is_some() {
        settings.shown_options.insert("pidfile".into(), pid_path.to_string_lossy().into());
    }

    let scheme = |is_tls| if is_tls { "https" } else { "http" };
    let (admin_scheme, door_scheme) = (scheme(settings.admin_tls), scheme(settings.front_door_tls));
    let options = StartOptions { sources, logs: log.book.clone() };
    let node = Node::start(settings, options)?;
    signals.note_serving();
    if let Some(address) = node.front_door_addr() {
        tracing::info!("front door at {door_scheme}://{address}");
    }
    if let Some(address) = node.metrics_addr() {
        tracing::info!("metrics at http://{address}");
    }
    let (version, address) = (env!("CARGO_PKG_VERSION"), node.admin_addr());
    tracing::info!("fissure {version} now taking orders - admin API at {admin_scheme}://{address}");
    log.flush();
    // Tools take this file as the sign that everything else is ready.
    pidfile.as_mut().map(Pidfile::publish).transpose()?;

    let received = signals.wait();
    tracing::info!("{received} received; finishing requests in progress");
    node.stop();
    tracing::info!("stopped");
    log.flush();
    Ok(())
}

fn prepare_pidfile(
    invocation: &Invocation,
    path: &Path,
    is_restart: bool,
) -> Result<Option<Pidfile>, Problem> {
    if invocation.flags.process.pidfile.is_some() {
        return Pidfile::prepare(path).map(Some);
    }
    if invocation.persona == Persona::Rift && !is_restart {
        return Ok(None);
    }
    // Nobody asked for this file, so a read-only working directory is no reason to fail.
    let prepared = Pidfile::prepare(path);
    Ok(prepared.inspect_err(|problem| tracing::warn!("{problem}; `stop` will not work")).ok())
}

/// The usual soft limit of 1,024 is fewer connections than a load test opens.
fn raise_descriptor_limit() -> rustix::io::Result<()> {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })
}

/// Both of these are instant while a process has one thread. After that the kernel waits out an RCU
/// grace period for each, some 10 ms: when glommio starts, and whenever the descriptor table doubles.
fn prepare_for_threads() {
    let _ = membarrier(MembarrierCommand::RegisterPrivateExpedited);
    let allowed = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let highest = allowed.min(limits::PREALLOCATED_DESCRIPTORS).saturating_sub(1);
    let _ = rustix::io::fcntl_dupfd_cloexec(io::stderr(), highest as i32);
}
