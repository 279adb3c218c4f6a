//! How a connection, whatever its protocol, asks for answers.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::io::Write;
use std::net::SocketAddr;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use futures_util::future::{Either, LocalBoxFuture, select};

use super::buffers::Buffers;
use super::mirror::Mirrors;
use super::spread::Seat;
use super::{Socket, runtime};
use crate::codec::http1::DateLine;
use crate::engine::response::Draws;
use crate::limits::HANGUP_GRACE;
use crate::model::{Reply, Request, Settings};

/// What lies behind a listener.
pub trait Door {
    /// Either calls `send` once, so that a prepared reply is written from where it lies, or
    /// returns the work that is left.
    fn serve(
        &self,
        request: Request<'_>,
        draws: &mut Draws,
        send: &mut dyn FnMut(&Reply),
    ) -> Option<Pending>;

    /// Whether these bytes from a tcp client are a whole request. `None` means that any read is.
    fn ends_request(&self, _so_far: &Request<'_>) -> Option<LocalBoxFuture<'static, bool>> {
        None
    }
}

/// An answer on its way. It is dropped if its client leaves.
pub struct Pending {
    pub answer: LocalBoxFuture<'static, Answer>,
    /// How long it goes on once the client has closed its side.
    pub hangup_grace: Duration,
}

impl Pending {
    pub fn new(answer: impl Future<Output = Answer> + 'static) -> Self {
        Self { answer: Box::pin(answer), hangup_grace: HANGUP_GRACE }
    }

    /// What a door sent, copied, or else the work that it returned.
    pub fn or_sent(
        serve: impl FnOnce(&mut dyn FnMut(&Reply)) -> Option<Self>,
    ) -> Either<Answer, Self> {
        let mut sent = None;
        match serve(&mut |reply| sent = Some(reply.clone())) {
            Some(pending) => Either::Right(pending),
            None => {
                Either::Left(sent.expect("a door that returns no work has sent its reply").into())
            }
        }
    }

    /// The answer, unless the client on `socket` leaves first.
    pub(super) async fn wait(self, socket: &Socket) -> Option<Answer> {
        socket.set_deadline(None);
        match select(self.answer, pin!(socket.hung_up())).await {
            Either::Left((answer, _)) => Some(answer),
            Either::Right((_, answer)) => runtime::timeout(self.hangup_grace, answer).await,
        }
    }
}

pub struct Answer {
    pub reply: Reply,
    /// The pieces of a body that has no end yet. The reply then has `Pacing::Pieces` and no body.
    pub stream: Option<flume::Receiver<Bytes>>,
    /// Kept until the last byte is written.
    pub hold: Option<Box<dyn Any>>,
}

impl From<Reply> for Answer {
    fn from(reply: Reply) -> Self {
        Self { reply, stream: None, hold: None }
    }
}

/// What all connections of one shard share.
pub struct Serving {
    pub settings: Arc<Settings>,
    pub(super) buffers: Buffers,
    pub(super) mirrors: Mirrors,
    date: RefCell<(Instant, DateLine)>,
    in_flight: Rc<()>,
    draining: Cell<bool>,
}

impl Serving {
    /// `body_bytes` counts the large bodies being received by the whole node.
    pub fn new(settings: Arc<Settings>, body_bytes: Arc<AtomicUsize>) -> Self {
        Self {
            buffers: Buffers::new(body_bytes, settings.body_memory_budget),
            settings,
            mirrors: Mirrors::default(),
            date: RefCell::new((runtime::woke_at(), [0; _])),
            in_flight: Rc::new(()),
            draining: Cell::new(false),
        }
    }

    pub(super) fn date_line(&self) -> DateLine {
        let (stale_at, line) = &mut *self.date.borrow_mut();
        if runtime::woke_at() >= *stale_at {
            let now = SystemTime::now();
            let into_second =
                now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().subsec_nanos();
            *stale_at =
                Instant::now() + Duration::from_secs(1) - Duration::from_nanos(into_second.into());
            write!(&mut line[..], "Date: {}\r\n", httpdate::HttpDate::from(now))
                .expect("a date has a fixed length");
        }
        *line
    }

    /// Held while a request waits or its answer is being written.
    pub(super) fn in_flight(&self) -> Rc<()> {
        self.in_flight.clone()
    }

    pub fn requests_in_flight(&self) -> usize {
        Rc::strong_count(&self.in_flight) - 1
    }

    /// From now on, each connection ends with its next answer.
    pub fn start_draining(&self) {
        self.draining.set(true);
    }

    pub(super) fn is_draining(&self) -> bool {
        self.draining.get()
    }
}

/// One accepted connection's side of the conversation.
pub struct Client {
    pub socket: Socket,
    pub peer: SocketAddr,
    pub door: Rc<dyn Door>,
    pub draws: Draws,
    pub serving: Rc<Serving>,
    pub seat: Seat,
}

impl Client {
    /// For protocols that gain nothing from writing a prepared reply in place.
    pub(super) fn ask(&mut self, request: Request<'_>) -> Either<Answer, Pending> {
        Pending::or_sent(|send| self.door.serve(request, &mut self.draws, send))
    }

    /// The answer to `request`, unless the client leaves first.
    pub(super) async fn answer(&mut self, request: Request<'_>) -> Option<Answer> {
        match self.ask(request) {
            Either::Left(answer) => Some(answer),
            Either::Right(pending) => {
                let _in_flight = self.serving.in_flight();
                pending.wait(&self.socket).await
            }
        }
    }
}
