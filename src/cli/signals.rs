//! What SIGTERM and SIGINT do to a server: while it starts, while it serves and while it stops.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Instant;

use tokio::signal::unix::{SignalKind, signal};

use crate::limits::SIGNAL_ECHO;

/// Until the server serves, a signal ends the process at once. The kernel would do that itself, but
/// not to the first process of a container, and joining a fleet can take long.
pub(super) struct Signals {
    is_serving: Arc<AtomicBool>,
    first: flume::Receiver<&'static str>,
}

impl Signals {
    pub(super) fn listen() -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let (mut terminate, mut interrupt) = {
            let _inside = runtime.enter();
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?)
        };
        let next = move || {
            runtime.block_on(async {
                tokio::select! {
                    _ = terminate.recv() => "SIGTERM",
                    _ = interrupt.recv() => "SIGINT",
                }
            })
        };
        let (is_serving, (report, first)) = (Arc::default(), flume::bounded(1));
        let signals = Self { is_serving: Arc::clone(&is_serving), first };
        let thread = std::thread::Builder::new().name("signals".into());
        thread.spawn(move || heed(next, &is_serving, &report))?;
        Ok(signals)
    }

    /// From now on the first signal goes to [`Signals::wait`], and only a later one ends the process.
    pub(super) fn note_serving(&self) {
        self.is_serving.store(true, SeqCst);
    }

    /// Gives the signal's name.
    pub(super) fn wait(self) -> &'static str {
        self.first.recv().expect("the thread that hears signals lasts as long as the process")
    }
}

fn heed(
    mut next: impl FnMut() -> &'static str,
    is_serving: &AtomicBool,
    report: &flume::Sender<&'static str>,
) -> ! {
    let mut received = next();
    let stage = if is_serving.load(SeqCst) {
        let _ = report.send(received);
        let first_at = Instant::now();
        while first_at.elapsed() < SIGNAL_ECHO {
            received = next();
        }
        "stopping"
    } else {
        "starting"
    };
    // `eprintln!` would panic if Ctrl-C has ended the reader of a pipe too, and never get to the exit.
    let _ = writeln!(io::stderr(), "error: {received} received while {stage}; exiting at once");
    std::process::exit(1)
}
