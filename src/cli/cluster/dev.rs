//! `cluster dev`: a real fleet of child processes, one on each of the first loopback addresses.

use std::ffi::OsString;
use std::fs;
use std::net::Ipv4Addr;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use futures_util::future::join_all;
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};
use uuid::Uuid;

use super::failure;
use crate::actors::control::{decode_answer, encode_request};
use crate::cli::args::Invocation;
use crate::cli::files;
use crate::cluster::replication::membership::{Answer, Request};
use crate::limits::{MEMBERSHIP_RETRY, REPORT_TIMEOUT};
use crate::model::Problem;
use crate::net::peer::{Service, call_as_operator};

const DEFAULT_PEER_PORT: u16 = 4790;

struct Plan<'a> {
    invocation: &'a Invocation,
    /// Holds one state directory for each node.
    directory: PathBuf,
    secret: Option<String>,
    peer_port: u16,
}

pub(super) async fn run(nodes: u8, invocation: &Invocation) -> Result<(), Problem> {
    let flags = &invocation.cluster;
    let kept = flags.cluster_state_dir.clone().or(invocation.flags.config.datadir.clone());
    let scratch = || std::env::temp_dir().join(format!("fissure-dev-{}", Uuid::new_v4()));
    let plan = Plan {
        invocation,
        directory: kept.clone().unwrap_or_else(scratch),
        secret: if flags.has_secret_flag() {
            flags.secret()?
        } else {
            Some(Uuid::new_v4().to_string())
        },
        peer_port: flags.cluster_bind.map_or(DEFAULT_PEER_PORT, |bind| bind.port()),
    };
    if invocation.flags.listening.host.is_some() || plan.peer_port == 0 || plan.admin_port() == 0 {
        return Err(Problem::bad_data(
            "`cluster dev` gives each node an address of its own and the same ports; \
             drop --host, and name ports other than 0",
        ));
    }
    let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(&plan.directory);
    made.map_err(|error| files::failure("create", &plan.directory, error))?;
    let mut children = Vec::new();
    let outcome = tokio::select! {
        biased;
        stopped = stop_signal() => stopped.map_err(failure),
        ended = plan.supervise(nodes, &mut children) => ended,
    };
    for id in children.iter().filter_map(Child::id).filter_map(|id| Pid::from_raw(id as i32)) {
        kill_process(id, Signal::TERM).ok();
    }
    join_all(children.iter_mut().map(Child::wait)).await;
    if kept.is_none() {
        fs::remove_dir_all(&plan.directory).ok();
    }
    outcome
}

async fn stop_signal() -> std::io::Result<()> {
    let mut signals = Vec::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        signals.push(signal(kind)?);
    }
    futures_util::future::select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv())))
        .await;
    Ok(())
}

fn host(number: u8) -> Ipv4Addr {
    Ipv4Addr::new(127, 0, 0, number)
}

impl Plan<'_> {
    fn admin_port(&self) -> u16 {
        self.invocation.flags.listening.port
    }

    fn peer_address(&self, number: u8) -> String {
        format!("{}:{}", host(number), self.peer_port)
    }

    /// Returns when a node fails to start or all have ended. Killing some is an experiment.
    async fn supervise(&self, nodes: u8, children: &mut Vec<Child>) -> Result<(), Problem> {
        for number in 1..=nodes {
            children.push(self.spawn(number).map_err(failure)?);
        }
        while !self.is_ready(nodes).await {
            if let Some(index) =
                children.iter_mut().position(|child| matches!(child.try_wait(), Ok(Some(_))))
            {
                return Err(failure(format!(
                    "node {} did not start; its reason is above",
                    index + 1
                )));
            }
            tokio::time::sleep(MEMBERSHIP_RETRY).await;
        }
        let scheme = if self.invocation.flags.tls.admin_tls { "https" } else { "http" };
        let mut summary = format!("a fleet of {nodes} is ready; Ctrl-C stops it");
        for (number, child) in (1..).zip(children.iter()) {
            let (host, port, pid) = (host(number), self.admin_port(), child.id().unwrap_or(0));
            summary += &format!("\n  node {number}: {scheme}://{host}:{port} (pid {pid})");
        }
        files::print(summary)?;
        join_all(children.iter_mut().map(Child::wait)).await;
        Err(failure("every node has ended"))
    }

    async fn is_ready(&self, nodes: u8) -> bool {
        let (address, request) = (self.peer_address(1), encode_request(&Request::Survey));
        let secret = self.secret.as_deref();
        let answer =
            call_as_operator(&address, secret, Service::Membership, &request, REPORT_TIMEOUT);
        let Ok(Answer::Survey(survey)) = decode_answer(answer.await) else { return false };
        let reports = survey.roster.voters.iter().filter_map(|voter| survey.reports.get(voter));
        reports.filter(|report| report.readiness.is_ready()).count() >= nodes.into()
    }

    fn spawn(&self, number: u8) -> std::io::Result<Child> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg0(std::env::args_os().next().unwrap_or_default());
        command.args(shared_words(std::env::args_os().skip(1)));
        command.args(self.own_words(number, &self.directory.join(format!("node-{number}"))));
        if !self.invocation.cluster.has_secret_flag() {
            command.envs(self.secret.iter().map(|secret| ("RIFT_CLUSTER_SECRET", secret)));
        }
        // In a group of its own it misses the terminal's Ctrl-C, and so gets one signal, not two.
        command.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        tokio::spawn(relay(number, child.stdout.take()));
        tokio::spawn(relay(number, child.stderr.take()));
        Ok(child)
    }

    /// These come last, and so override what was typed.
    fn own_words(&self, number: u8, state: &Path) -> Vec<OsString> {
        let host = host(number);
        let probe_port = self.invocation.cluster.cluster_probe_bind.port();
        let mut words = vec![
            "--cluster".to_owned(),
            format!("--host={host}"),
            format!("--cluster-bind={}", self.peer_address(number)),
            format!("--cluster-probe-bind={host}:{probe_port}"),
            format!("--cluster-node-name=node-{number}"),
            // No balancer is there to notice a drain, and the fleet stops as a whole.
            "--cluster-leave-timeout=0".to_owned(),
        ];
        words.push(match number {
            1 => "--cluster-allow-solo".to_owned(),
            _ => format!("--cluster-seeds={}", self.peer_address(1)),
        });
        let front_door = self.invocation.flags.listening.front_door.as_ref();
        words.extend(front_door.map(|(_, port)| format!("--front-door={host}:{port}")));
        let paths =
            [("--cluster-state-dir", state.to_owned()), ("--pidfile", state.with_extension("pid"))];
        let paths = paths.into_iter().flat_map(|(flag, path)| [flag.into(), path.into()]);
        words.into_iter().map(OsString::from).chain(paths).collect()
    }
}

/// The words that were typed, without `cluster dev` and its `--nodes`.
fn shared_words(typed: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut words: Vec<OsString> = typed.collect();
    let mut from = words.iter().rposition(|word| word == "cluster").unwrap_or(0);
    for command in ["cluster", "dev"] {
        if let Some(offset) = words[from..].iter().position(|word| word == command) {
            from += offset;
            words.remove(from);
        }
    }
    while let Some(at) = words.iter().position(|word| word == "--nodes") {
        words.drain(at..words.len().min(at + 2));
    }
    words.retain(|word| !word.as_encoded_bytes().starts_with(b"--nodes="));
    words
}

async fn relay(number: u8, output: Option<impl AsyncRead + Unpin>) {
    let Some(output) = output else { return };
    let mut lines = BufReader::new(output).split(b'\n');
    while let Ok(Some(line)) = lines.next_segment().await {
        files::print(format_args!("node {number} | {}", String::from_utf8_lossy(&line))).ok();
    }
}
