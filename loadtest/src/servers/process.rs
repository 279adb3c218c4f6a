//! A child process on chosen cores, and what it has used.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::{prctl, signal::Signal};
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;

use crate::{Result, limits};

pub struct Cores {
    pub server: Vec<usize>,
    pub generator: usize,
}

impl Cores {
    /// Pins the calling thread to the last core it may use, and keeps the first ones for servers.
    pub fn claim(shards: usize) -> Result<Self> {
        let mut server = allowed_cores()?;
        let generator = *server.last().ok_or("no core is available")?;
        if server.len() <= shards {
            eprintln!(
                "warning: with {} core(s), the generator shares one with the server",
                server.len()
            );
        }
        server.truncate(shards);
        sched_setaffinity(Pid::from_raw(0), &core_set(&[generator])?)?;
        Ok(Self { server, generator })
    }
}

pub fn allowed_cores() -> Result<Vec<usize>> {
    let allowed = sched_getaffinity(Pid::from_raw(0))?;
    Ok((0..CpuSet::count()).filter(|core| allowed.is_set(*core) == Ok(true)).collect())
}

fn core_set(cores: &[usize]) -> Result<CpuSet> {
    let mut set = CpuSet::new();
    cores.iter().try_for_each(|core| set.set(*core))?;
    Ok(set)
}

/// Killed when dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
    pub started: Instant,
}

impl Process {
    /// Keeps the output of `command` in `directory`, where it also runs unless told otherwise.
    pub fn spawn(mut command: Command, directory: &Path, cores: &[usize]) -> Result<Self> {
        let (output, log) = tempfile::NamedTempFile::new_in(directory)?.keep()?;
        if command.get_current_dir().is_none() {
            command.current_dir(directory);
        }
        command.stdin(Stdio::null()).stderr(File::try_clone(&output)?).stdout(output);
        let cores = core_set(cores)?;
        let confine = move || {
            prctl::set_pdeathsig(Signal::SIGKILL)?;
            Ok(sched_setaffinity(Pid::from_raw(0), &cores)?)
        };
        // SAFETY: `confine` makes two system calls and neither allocates nor locks, so it may run
        // between fork and exec. Nothing else ends the server when this process is killed.
        #[expect(unsafe_code)]
        unsafe {
            command.pre_exec(confine)
        };
        let started = Instant::now();
        let child = command
            .spawn()
            .map_err(|error| format!("cannot start {:?}: {error}", command.get_program()))?;
        Ok(Self { child, log, started })
    }

    /// User and system time of every thread, ended ones included, from the scheduler's own count.
    pub fn cpu(&self) -> Result<Duration> {
        Ok(clock_getcpuclockid(Pid::from_raw(self.child.id().try_into()?))?.now()?.into())
    }

    /// Returns once the process has all but stopped using CPU, or has had long enough to.
    pub fn wait_until_quiet(&self) -> Result<()> {
        let deadline = Instant::now() + limits::QUIET_WAIT;
        loop {
            let before = self.cpu()?;
            std::thread::sleep(limits::QUIET_WINDOW);
            if self.cpu()? - before < limits::QUIET_WINDOW / 20 || Instant::now() > deadline {
                return Ok(());
            }
        }
    }

    pub fn resident_mib(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
        let kib =
            line.and_then(|line| line.split_whitespace().next()).ok_or("the server exited")?;
        Ok(kib.parse::<f64>()? / 1024.0)
    }

    pub fn descriptors(&self) -> Result<usize> {
        Ok(fs::read_dir(format!("/proc/{}/fd", self.child.id()))?.count())
    }

    /// Repeats `attempt` until it succeeds, the process exits, or starting has taken too long.
    pub fn wait_for<T>(&mut self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let deadline = Instant::now() + limits::START_WAIT;
        loop {
            let cause = match (attempt(), self.child.try_wait()?) {
                (_, Some(status)) => format!("the server ended with {status}"),
                (Ok(value), None) => return Ok(value),
                (Err(error), None) if Instant::now() > deadline => {
                    format!("not ready after {:?}: {error}", limits::START_WAIT)
                }
                (Err(_), None) => {
                    std::thread::sleep(limits::START_POLL);
                    continue;
                }
            };
            let log = fs::read(&self.log)?;
            let tail =
                String::from_utf8_lossy(&log[log.len().saturating_sub(limits::EXCERPT_BYTES)..]);
            return Err(format!("{cause}; its last output: {:?}", tail.trim()).into());
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
