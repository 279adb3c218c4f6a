//! Carries `tracing` events to `GET /logs` and, on a thread of their own, to the outputs.

mod options;
mod output;

use std::fmt::{Debug, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::subscriber::Interest;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

pub use self::options::LogOptions;
use self::output::Output;
use crate::limits;
use crate::model::settings::{LogBook, LogEntry};
use crate::model::{Problem, ProblemKind};

/// Loggers use `try_send`. A full queue drops the entry and counts it.
enum Message {
    Entry(LogEntry),
    /// Answered once everything before it has been written.
    Flush(flume::Sender<()>),
}

/// Flushes when dropped.
pub struct Log {
    pub book: LogBook,
    queue: flume::Sender<Message>,
}

impl Log {
    pub fn install(options: &LogOptions) -> Result<Self, Problem> {
        let outputs = Output::open_all(options)?;
        let (queue, queued) = flume::bounded(limits::LOG_QUEUE_ENTRIES);
        let (book, dropped) = (LogBook::default(), Arc::new(AtomicUsize::new(0)));
        let collector = Collector {
            level: options.level,
            book: book.clone(),
            queue: queue.clone(),
            dropped: dropped.clone(),
        };
        let failed = |cause: &dyn std::error::Error| {
            Problem::new(ProblemKind::Internal, format!("cannot start the log: {cause}"))
        };
        let writer = std::thread::Builder::new().name("log".into());
        writer
            .spawn(move || write_all(&queued, outputs, &dropped))
            .map_err(|error| failed(&error))?;
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(collector))
            .map_err(|error| failed(&error))?;
        Ok(Self { book, queue })
    }

    pub fn flush(&self) {
        let (done, written) = flume::bounded(1);
        if self.queue.send_timeout(Message::Flush(done), limits::LOG_FLUSH_WAIT).is_ok() {
            let _ = written.recv_timeout(limits::LOG_FLUSH_WAIT);
        }
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.flush();
    }
}

fn write_all(queue: &flume::Receiver<Message>, mut outputs: Vec<Output>, dropped: &AtomicUsize) {
    for message in queue {
        if let Message::Entry(entry) = &message {
            outputs.iter_mut().for_each(|output| output.write(entry));
            if !queue.is_empty() {
                continue;
            }
        }
        if let count @ 1.. = dropped.swap(0, Relaxed) {
            let notice = format!("{count} log entries were dropped: the output is too slow");
            let notice = entry_now(Level::WARN, notice);
            outputs.iter_mut().for_each(|output| output.write(&notice));
        }
        outputs.iter_mut().for_each(Output::flush);
        if let Message::Flush(done) = message {
            let _ = done.send(());
        }
    }
}

struct Collector {
    level: Level,
    book: LogBook,
    queue: flume::Sender<Message>,
    dropped: Arc<AtomicUsize>,
}

impl Collector {
    /// Libraries report routine events, such as each retry to an absent peer, as errors.
    fn wants(&self, metadata: &Metadata<'_>) -> bool {
        let is_ours = metadata.target().starts_with(env!("CARGO_CRATE_NAME"));
        let level = match (is_ours, self.level) {
            (true, ours) => ours,
            (false, Level::TRACE) => Level::INFO,
            (false, _) => return false,
        };
        metadata.is_event() && *metadata.level() <= level
    }
}

impl<S: Subscriber> Layer<S> for Collector {
    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        if self.wants(metadata) { Interest::always() } else { Interest::never() }
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.level.into())
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (mut message, mut fields) = (String::new(), String::new());
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let _ = match field.name() {
                "message" => write!(message, "{value:?}"),
                name => write!(fields, " {name}={value:?}"),
            };
        });
        message += &fields;
        if message.len() > limits::LOG_MESSAGE_BYTES {
            let kept = &message[..message.floor_char_boundary(limits::LOG_MESSAGE_BYTES)];
            message = format!("{kept}... ({} bytes in all)", message.len());
        }
        let entry = entry_now(*event.metadata().level(), message);
        self.book.push(entry.clone());
        if self.queue.try_send(Message::Entry(entry)).is_err() {
            self.dropped.fetch_add(1, Relaxed);
        }
    }
}

fn entry_now(level: Level, message: String) -> LogEntry {
    let timestamp = chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Millis, true);
    LogEntry { level: level_name(level), message, timestamp }
}

fn level_name(level: Level) -> &'static str {
    match level {
        Level::ERROR => "error",
        Level::WARN => "warn",
        Level::INFO => "info",
        Level::DEBUG => "debug",
        Level::TRACE => "trace",
    }
}
