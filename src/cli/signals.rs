//! What SIGTERM and SIGINT do to a server: while it starts, while it serves and while it stops.

use std::io::{self, Write};
use std::time::Instant;

use tokio::signal::unix::{SignalKind, signal};

use crate::limits::SIGNAL_ECHO;

/// A signal ends the process at once. The kernel would do that itself, but not to the first process
/// of a container, and joining a fleet can take long.
pub(super) struct Signals(flume::Sender<flume::Sender<&'static str>>);

/// The first signal comes here, and a later one ends the process at once.
pub(super) struct StopRequest(flume::Receiver<&'static str>);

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
        let (announce, serving) = flume::bounded(1);
        std::thread::Builder::new().name("signals".into()).spawn(move || heed(next, &serving))?;
        Ok(Self(announce))
    }

    pub(super) fn once_serving(self) -> StopRequest {
        let (request, requested) = flume::bounded(1);
        let _ = self.0.send(request);
        StopRequest(requested)
    }
}

impl StopRequest {
    /// Gives the signal's name.
    pub(super) fn wait(self) -> &'static str {
        self.0.recv().expect("the thread that hears signals lasts as long as the process")
    }
}

fn heed(
    mut next: impl FnMut() -> &'static str,
    serving: &flume::Receiver<flume::Sender<&'static str>>,
) -> ! {
    let mut received = next();
    let stage = match serving.try_recv() {
        Ok(server) => {
            let _ = server.send(received);
            let first_at = Instant::now();
            while first_at.elapsed() < SIGNAL_ECHO {
                received = next();
            }
            "stopping"
        }
        Err(_) => "starting",
    };
    // `eprintln!` would panic if Ctrl-C has ended the reader of a pipe too, and never get to the exit.
    let _ = writeln!(io::stderr(), "error: {received} received while {stage}; exiting at once");
    std::process::exit(1)
}
