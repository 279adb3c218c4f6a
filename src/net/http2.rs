//! Serves one HTTP/2 connection. Its streams run in the connection's task and end with it.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::future::{Either, LocalBoxFuture, select};
use futures_util::stream::FuturesUnordered;
use h2::server::SendResponse;
use h2::{Reason, RecvStream, SendStream};
use http::{HeaderName, HeaderValue, header};
use tokio::io::AsyncReadExt;

use super::door::{Answer, Client, Serving};
use super::slow_body::SlowBody;
use super::{Stream, runtime};
use crate::codec::http1::Refusal;
use crate::codec::inflate::inflate_body;
use crate::limits::{HTTP2_WINDOW_BYTES, MAX_COPIED_BODY_BYTES, MAX_HEAD_BYTES, MAX_HTTP2_STREAMS};
use crate::model::headers::push_header;
use crate::model::{HttpRequest, HttpResponse, Reply, Request};

/// RFC 9113 forbids these in a response.
const CONNECTION_HEADERS: [&str; 5] =
    ["connection", "keep-alive", "proxy-connection", "te", "upgrade"];

struct Connection<'a> {
    client: RefCell<Client>,
    serving: &'a Serving,
    max_body_bytes: usize,
}

pub(super) async fn serve(
    stream: Stream,
    read_so_far: Vec<u8>,
    client: Client,
    max_body_bytes: usize,
) -> io::Result<()> {
    let (socket, serving) = (client.socket.clone(), client.serving.clone());
    let (reader, writer) = tokio::io::split(stream);
    let transport = tokio::io::join(io::Cursor::new(read_so_far).chain(reader), writer);
    socket.set_deadline(Some(serving.settings.header_timeout));
    let mut frames = h2::server::Builder::new()
        .max_concurrent_streams(MAX_HTTP2_STREAMS)
        .max_header_list_size(MAX_HEAD_BYTES as u32)
        .initial_window_size(HTTP2_WINDOW_BYTES)
        .initial_connection_window_size(HTTP2_WINDOW_BYTES)
        .handshake::<_, Bytes>(transport)
        .await
        .map_err(io::Error::other)?;

    let connection = Connection { client: RefCell::new(client), serving: &serving, max_body_bytes };
    let mut open: FuturesUnordered<LocalBoxFuture<'_, _>> = FuturesUnordered::new();
    let mut told_to_leave = false;
    poll_fn(|context| {
        loop {
            while let Poll::Ready(Some(_)) = open.poll_next_unpin(context) {}
            let Poll::Ready(accepted) = frames.poll_accept(context) else {
                socket.set_deadline(open.is_empty().then_some(serving.settings.idle_timeout));
                return Poll::Pending;
            };
            let Some(Ok((request, respond))) = accepted else { return Poll::Ready(Ok(())) };
            if serving.is_draining() && !std::mem::replace(&mut told_to_leave, true) {
                frames.graceful_shutdown();
            }
            open.push(Box::pin(connection.serve_stream(request, respond)));
            // Taking every request that has arrived before answering any makes the answers one write.
            while let Poll::Ready(Some(Ok((request, respond)))) = frames.poll_accept(context) {
                open.push(Box::pin(connection.serve_stream(request, respond)));
            }
        }
    })
    .await
}

impl Connection<'_> {
    async fn serve_stream(
        &self,
        request: http::Request<RecvStream>,
        mut respond: SendResponse<Bytes>,
    ) -> Result<(), h2::Error> {
        let _in_flight = self.serving.in_flight();
        let (head, body) = request.into_parts();
        let asked = match self.read_request(&head, body).await? {
            Ok(request) => self.client.borrow_mut().ask(Request::Http(request)),
            Err(refusal) => {
                Either::Left(Reply::Http(refusal.response(self.serving.settings.dialect)).into())
            }
        };
        let Answer { reply, stream, hold: _held_to_the_end } = match asked {
            Either::Left(answer) => answer,
            Either::Right(pending) => {
                match select(pending.answer, poll_fn(|context| respond.poll_reset(context))).await {
                    Either::Left((answer, _)) => answer,
                    Either::Right(_) => return Ok(()),
                }
            }
        };
        let Reply::Http(response) = reply else {
            respond.send_reset(Reason::INTERNAL_ERROR);
            return Ok(());
        };
        let mut body = SlowBody::new(&response, stream);
        let bodiless = body.is_finished() || head.method == http::Method::HEAD;
        let mut frames = respond.send_response(self.response_head(&response), bodiless)?;
        if bodiless {
            return Ok(());
        }
        let patience = self.serving.settings.idle_timeout;
        if response.pacing().is_none() {
            return send_data(&mut frames, response.body().clone(), true, patience).await;
        }
        loop {
            let piece = match select(
                pin!(body.next()),
                poll_fn(|context| frames.poll_reset(context)),
            )
            .await
            {
                Either::Left((piece, _)) => piece,
                Either::Right(_) => return Ok(()),
            };
            let last = piece.is_none() || body.is_finished();
            send_data(&mut frames, piece.unwrap_or_default(), last, patience).await?;
            if last {
                return Ok(());
            }
        }
    }

    async fn read_request<'r>(
        &self,
        head: &'r http::request::Parts,
        mut frames: RecvStream,
    ) -> Result<Result<HttpRequest<'r>, Refusal>, h2::Error> {
        let Some(target) =
            head.uri.path_and_query().filter(|_| head.method != http::Method::CONNECT)
        else {
            return Ok(Err(Refusal::Tunnel));
        };
        let mut request = HttpRequest::new(head.method.as_str(), target.as_str());
        request.peer = self.client.borrow().peer;
        request.header_block = header_block(head).into();
        if frames.is_end_stream() {
            return Ok(Ok(request));
        }
        let mut reservation = self.serving.buffers.reservation();
        let body = request.body.to_mut();
        loop {
            let patience = self.serving.settings.header_timeout;
            let Some(next) = runtime::timeout(patience, frames.data()).await else {
                return Ok(Err(Refusal::TooSlow));
            };
            let Some(data) = next.transpose()? else { break };
            frames.flow_control().release_capacity(data.len())?;
            body.extend_from_slice(&data);
            if body.len() > self.max_body_bytes {
                return Ok(Err(Refusal::BodyTooLarge(self.max_body_bytes)));
            }
            if !reservation.hold(body.len()) {
                return Ok(Err(Refusal::BodyBudget));
            }
        }
        Ok(inflate_body(&mut request, self.max_body_bytes)
            .map(|()| request)
            .map_err(Refusal::Inflation))
    }

    fn response_head(&self, response: &HttpResponse) -> http::Response<()> {
        let mut head = http::Response::new(());
        let status = http::StatusCode::from_u16(response.status())
            .ok()
            .filter(|status| !status.is_informational());
        *head.status_mut() = status.unwrap_or(http::StatusCode::INTERNAL_SERVER_ERROR);
        let date = self.serving.date_line();
        let date = crate::model::Headers(if response.has_date() { &[] } else { &date });
        for line in response.headers().iter().chain(date.iter()) {
            if !CONNECTION_HEADERS.iter().any(|name| line.is(name))
                && let (Ok(name), Ok(value)) =
                    (HeaderName::from_bytes(line.name), HeaderValue::from_bytes(line.value))
            {
                head.headers_mut().append(name, value);
            }
        }
        head
    }
}

/// The headers as an HTTP/1 client would have sent them: with `host`, and one `cookie` line.
fn header_block(head: &http::request::Parts) -> Vec<u8> {
    let mut block = Vec::with_capacity(256);
    if let Some(authority) =
        head.uri.authority().filter(|_| !head.headers.contains_key(header::HOST))
    {
        push_header(&mut block, "host", authority.as_str());
    }
    let mut cookies = Vec::new();
    for (name, value) in &head.headers {
        if name == header::COOKIE {
            cookies.push(value.as_bytes());
        } else {
            push_header(&mut block, name, value);
        }
    }
    if !cookies.is_empty() {
        push_header(&mut block, "cookie", cookies.join(&b"; "[..]));
    }
    block
}

/// Sends only as fast as the client takes it, so that its request stays counted and nothing piles
/// up. A client that takes nothing for `patience` loses the stream.
async fn send_data(
    frames: &mut SendStream<Bytes>,
    mut data: Bytes,
    last: bool,
    patience: Duration,
) -> Result<(), h2::Error> {
    while data.len() > if last { MAX_COPIED_BODY_BYTES } else { 0 } {
        frames.reserve_capacity(data.len());
        let room = poll_fn(|context| match frames.capacity() {
            0 => frames.poll_capacity(context),
            room => Poll::Ready(Some(Ok(room))),
        });
        let room = runtime::timeout(patience, room).await.flatten().ok_or(Reason::CANCEL)??;
        frames.send_data(data.split_to(room.min(data.len())), false)?;
    }
    if last { frames.send_data(data, true) } else { Ok(()) }
}
