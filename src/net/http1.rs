//! Serves one HTTP/1 connection. All the requests of one read are answered with one write.

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use bytes::{Buf, Bytes};
use futures_util::future::{Either, select};
use tokio::io::AsyncWriteExt;

use super::buffers::Inbox;
use super::door::{Answer, Client, Pending, Serving};
use super::slow_body::SlowBody;
use super::{Stream, http2};
use crate::codec::chunked::push_chunk;
use crate::codec::http1::{CONTINUE, Decoded, Exchange, Refusal, RequestDecoder, push_head};
use crate::limits::{IO_BUFFER_BYTES, MAX_COPIED_BODY_BYTES, REFUSAL_LINGER};
use crate::model::{Mirror, Reply, Request};

const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2";

/// What has to happen before the next request is read.
enum Next {
    Request,
    Read,
    Close,
    Await(Pending, Exchange),
    /// A slow body or a fault.
    Act(Box<Answer>, Exchange),
    Refuse(Refusal),
}

/// Answers waiting to be written.
#[derive(Default)]
struct Outbox {
    bytes: Vec<u8>,
    /// A large body that follows them.
    tail: Option<(Bytes, Option<Arc<Mirror>>)>,
}

impl Outbox {
    fn bytes(&mut self, serving: &Serving) -> &mut Vec<u8> {
        if self.bytes.capacity() == 0 {
            self.bytes = serving.buffers.lend_for_writing();
        }
        &mut self.bytes
    }

    #[inline]
    fn push(&mut self, reply: &Reply, exchange: Exchange, serving: &Serving) -> Next {
        let response = match reply {
            Reply::Http(response) if response.pacing().is_none() => response,
            _ => return Next::Act(Box::new(reply.clone().into()), exchange),
        };
        let framing = push_head(self.bytes(serving), response, exchange, &serving.date_line());
        if framing.has_body && response.body().len() > MAX_COPIED_BODY_BYTES {
            self.tail = Some((response.body().clone(), response.mirror().cloned()));
        } else if framing.has_body {
            self.bytes.extend_from_slice(response.body());
        }
        if framing.closes { Next::Close } else { Next::Request }
    }

    /// Nothing more is read until this is written, which is what holds back a slow reader.
    fn is_full(&self) -> bool {
        self.tail.is_some() || self.bytes.len() >= IO_BUFFER_BYTES
    }

    async fn flush(&mut self, stream: &mut Stream, serving: &Serving) -> io::Result<()> {
        if self.bytes.capacity() == 0 {
            return Ok(());
        }
        let _in_flight = serving.in_flight();
        let patience = serving.settings.idle_timeout;
        match self.tail.take() {
            None => stream.send(&self.bytes[..], patience).await?,
            Some((body, mirror)) => {
                Box::pin(send_large(stream, &self.bytes, body, mirror, serving)).await?
            }
        }
        serving.buffers.return_after_writing(std::mem::take(&mut self.bytes));
        Ok(())
    }
}

async fn send_large(
    stream: &mut Stream,
    head: &[u8],
    body: Bytes,
    mirror: Option<Arc<Mirror>>,
    serving: &Serving,
) -> io::Result<()> {
    let patience = serving.settings.idle_timeout;
    if let Stream::Plain(socket) = stream
        && let Some(file) = mirror.as_ref().and_then(|mirror| serving.mirrors.file(mirror, &body))
    {
        return socket.send_file(head, file, body.len(), patience).await;
    }
    stream.send(Buf::chain(head, body), patience).await
}

pub(super) async fn serve(
    mut stream: Stream,
    mut client: Client,
    max_body_bytes: usize,
) -> io::Result<()> {
    let serving = client.serving.clone();
    let settings = &*serving.settings;
    let mut inbox = Inbox::new(&serving.buffers);
    let mut reservation = serving.buffers.reservation();
    let mut outbox = Outbox::default();
    let mut decoder = RequestDecoder::new(client.peer, max_body_bytes);
    let mut head_is_timed = false;
    let mut first_request = true;
    let mut next = Next::Read;
    loop {
        next = match next {
            Next::Request if outbox.is_full() => {
                outbox.flush(&mut stream, &serving).await?;
                Next::Request
            }
            Next::Request if inbox.bytes().is_empty() => Next::Read,
            Next::Request => {
                let next = answer_one(&mut decoder, &mut inbox, &mut outbox, &mut client);
                if !matches!(next, Next::Read | Next::Refuse(_)) {
                    (head_is_timed, first_request) = (false, false);
                }
                next
            }
            Next::Read if !reservation.hold(inbox.bytes().len() + decoder.bytes_held()) => {
                Next::Refuse(Refusal::BodyBudget)
            }
            Next::Read => {
                outbox.flush(&mut stream, &serving).await?;
                let mid_request = decoder.in_body() || !inbox.bytes().is_empty();
                if !mid_request {
                    client.socket.set_deadline(Some(settings.idle_timeout));
                } else if decoder.in_body() || !std::mem::replace(&mut head_is_timed, true) {
                    client.socket.set_deadline(Some(settings.header_timeout));
                }
                match inbox.fill(&mut stream, decoder.bytes_needed()).await {
                    Ok(true) => Next::Request,
                    Err(error) if mid_request && error.kind() == io::ErrorKind::TimedOut => {
                        Next::Refuse(Refusal::TooSlow)
                    }
                    ended => return ended.map(drop),
                }
            }
            Next::Await(mut pending, exchange) => {
                // A script on this shard is often done at once, and its answer joins the batch.
                let answer =
                    match poll_fn(|context| Poll::Ready(pending.answer.as_mut().poll(context)))
                        .await
                    {
                        Poll::Ready(answer) => answer,
                        Poll::Pending => {
                            let _in_flight = serving.in_flight();
                            inbox.rest();
                            let waited = Box::pin(flush_and_wait(
                                &mut outbox,
                                &mut stream,
                                pending,
                                &serving,
                            ))
                            .await?;
                            let Some(answer) = waited else { return Ok(()) };
                            answer
                        }
                    };
                let exchange = Exchange {
                    keep_alive: exchange.keep_alive && !serving.is_draining(),
                    ..exchange
                };
                match &answer.reply {
                    Reply::Http(response) if response.pacing().is_none() => {
                        outbox.push(&answer.reply, exchange, &serving)
                    }
                    _ => Next::Act(Box::new(answer), exchange),
                }
            }
            Next::Act(answer, exchange) => {
                inbox.rest();
                Box::pin(act(*answer, exchange, &mut outbox, &mut stream, &serving)).await?
            }
            Next::Refuse(_)
                if first_request && settings.http2 && inbox.bytes().starts_with(HTTP2_PREFACE) =>
            {
                let read_so_far = inbox.bytes().to_vec();
                drop(inbox);
                return Box::pin(http2::serve(stream, read_so_far, client, max_body_bytes)).await;
            }
            Next::Refuse(refusal) => {
                drop((inbox, reservation, decoder));
                outbox.push(
                    &Reply::Http(refusal.response(settings.dialect)),
                    Exchange::default(),
                    &serving,
                );
                return Box::pin(close_gently(outbox, stream, &serving)).await;
            }
            Next::Close if inbox.bytes().is_empty() => {
                if let (Stream::Plain(socket), None) = (&stream, &outbox.tail) {
                    outbox.bytes.drain(..socket.send_last(&outbox.bytes));
                }
                outbox.flush(&mut stream, &serving).await?;
                return stream.finish().await;
            }
            Next::Close => return Box::pin(close_gently(outbox, stream, &serving)).await,
        };
    }
}

fn answer_one(
    decoder: &mut RequestDecoder,
    inbox: &mut Inbox<'_>,
    outbox: &mut Outbox,
    client: &mut Client,
) -> Next {
    let Client { door, draws, serving, .. } = client;
    let (used, decoded) = match decoder.decode(inbox.bytes()) {
        Ok(progress) => progress,
        Err(refusal) => return Next::Refuse(refusal),
    };
    let mut next = Next::Read;
    match decoded {
        Decoded::Request(request, mut exchange) => {
            exchange.keep_alive &= !serving.is_draining();
            let mut send = |reply: &Reply| next = outbox.push(reply, exchange, serving);
            if let Some(pending) = door.serve(Request::Http(request), draws, &mut send) {
                next = Next::Await(pending, exchange);
            }
        }
        Decoded::WantsContinue => outbox.bytes(serving).extend_from_slice(CONTINUE),
        Decoded::Incomplete => {}
    }
    inbox.consume(used);
    next
}

async fn flush_and_wait(
    outbox: &mut Outbox,
    stream: &mut Stream,
    pending: Pending,
    serving: &Serving,
) -> io::Result<Option<Answer>> {
    outbox.flush(stream, serving).await?;
    Ok(pending.wait(stream.socket()).await)
}

async fn act(
    answer: Answer,
    exchange: Exchange,
    outbox: &mut Outbox,
    stream: &mut Stream,
    serving: &Serving,
) -> io::Result<Next> {
    let Answer { reply, stream: pieces, hold: _held_to_the_end } = answer;
    let response = match reply {
        Reply::Http(response) => response,
        Reply::Fault(fault) => {
            outbox.flush(stream, serving).await?;
            stream.break_with(fault, serving.settings.idle_timeout).await?;
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        Reply::Data(_) => return Err(io::ErrorKind::InvalidData.into()),
    };
    // A stream without an end would hold up a drain for nothing.
    let endless = pieces.is_some();
    let _in_flight = (!endless).then(|| serving.in_flight());
    let framing = push_head(outbox.bytes(serving), &response, exchange, &serving.date_line());
    let mut body = SlowBody::new(&response, pieces);
    if framing.has_body {
        loop {
            outbox.flush(stream, serving).await?;
            stream.socket().set_deadline(None);
            let piece = match select(pin!(body.next()), pin!(stream.socket().hung_up())).await {
                Either::Left((piece, _)) => piece,
                Either::Right(_) if endless => return Err(io::ErrorKind::ConnectionAborted.into()),
                // It may have closed only its own side; if not, a write will fail.
                Either::Right((_, piece)) => piece.await,
            };
            match piece {
                None => break,
                Some(piece) if piece.is_empty() => {}
                Some(piece) if framing.chunked => push_chunk(outbox.bytes(serving), &piece),
                Some(piece) => outbox.bytes(serving).extend_from_slice(&piece),
            }
        }
        if framing.chunked {
            push_chunk(outbox.bytes(serving), &[]);
        }
    }
    Ok(if framing.closes { Next::Close } else { Next::Request })
}

/// Closing with bytes unread would reset the connection, and the client could lose its answer.
async fn close_gently(mut outbox: Outbox, mut stream: Stream, serving: &Serving) -> io::Result<()> {
    outbox.flush(&mut stream, serving).await?;
    stream.shutdown().await?;
    stream.socket().set_deadline(Some(REFUSAL_LINGER));
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.map(drop)
}
