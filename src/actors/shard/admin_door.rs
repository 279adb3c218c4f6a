//! The admin and metrics ports. A shard serves the gateway itself and hands the rest to the control thread.

use std::net::SocketAddr;

use bytes::Bytes;
use futures_util::FutureExt;
use tokio::sync::oneshot;

use super::dispatch::with_header;
use super::doors::{SharedPort, is_for_gateway};
use crate::engine::response::Draws;
use crate::limits::ADMIN_BODY_BYTES;
use crate::model::headers::push_header;
use crate::model::{HttpRequest, HttpResponse, Problem, ProblemKind, Reply, Request};
use crate::net::door::{Answer, Door, Pending};

/// A request for the control thread. A connection that finds the mailbox full waits.
pub struct AdminCall {
    pub request: http::Request<Bytes>,
    pub peer: SocketAddr,
    pub reply: oneshot::Sender<AdminReply>,
}

pub struct AdminReply {
    pub response: HttpResponse,
    /// The body, where it has no end yet.
    pub stream: Option<flume::Receiver<Bytes>>,
}

pub(super) struct AdminDoor {
    pub gateway: SharedPort,
    pub serves_gateway: bool,
    pub control: flume::Sender<AdminCall>,
}

impl Door for AdminDoor {
    fn serve(
        &self,
        request: Request<'_>,
        draws: &mut Draws,
        send: &mut dyn FnMut(&Reply),
    ) -> Option<Pending> {
        let Request::Http(mut request) = request else {
            unreachable!("the admin port speaks only HTTP")
        };
        let settings = &self.gateway.shard.services.settings;
        if self.serves_gateway && is_for_gateway(&request) {
            if let Some(key) = &settings.api_key {
                remove_admin_credentials(&mut request, key);
            }
            return self.serve_gateway(request, draws, send);
        }
        let (control, dialect, peer) = (self.control.clone(), settings.dialect, request.peer);
        let request = for_control(request);
        Some(Pending::new(async move {
            let asked = async {
                let (reply, replied) = oneshot::channel();
                let sent = control.send_async(AdminCall { request: request?, peer, reply }).await;
                sent.map_err(|_| {
                    Problem::new(ProblemKind::Unavailable, "this node is shutting down")
                })?;
                replied.await.map_err(|_| {
                    Problem::new(ProblemKind::Internal, "the request failed; see the log")
                })
            };
            match asked.await {
                Ok(AdminReply { response, stream }) => {
                    Answer { stream, ..Reply::Http(response).into() }
                }
                Err(problem) => {
                    Reply::Http(HttpResponse::problem(problem.status(), &problem, dialect)).into()
                }
            }
        }))
    }
}

impl AdminDoor {
    fn serve_gateway(
        &self,
        request: HttpRequest<'_>,
        draws: &mut Draws,
        send: &mut dyn FnMut(&Reply),
    ) -> Option<Pending> {
        let accepted = request.headers().get("accept").unwrap_or_default();
        if memchr::memmem::find(accepted, b"text/html").is_none() {
            return self.gateway.serve(Request::Http(request), draws, send);
        }
        // A mocked page may echo its request. Opened in a browser, it must not get the admin API's origin.
        let sandboxed = |reply| {
            with_header(reply, "Content-Security-Policy", "sandbox allow-scripts allow-forms")
        };
        let pending = self
            .gateway
            .serve(Request::Http(request), draws, &mut |reply| send(&sandboxed(reply.clone())))?;
        let answer =
            pending.answer.map(move |answer| Answer { reply: sandboxed(answer.reply), ..answer });
        Some(Pending { answer: answer.boxed_local(), ..pending })
    }
}

fn for_control(request: HttpRequest<'_>) -> Result<http::Request<Bytes>, Problem> {
    if request.body.len() > ADMIN_BODY_BYTES {
        let message =
            format!("an admin request may have {ADMIN_BODY_BYTES} bytes at most; send it in parts");
        return Err(Problem::new(ProblemKind::TooLarge, message));
    }
    let line = http::Request::builder().method(&*request.method).uri(&*request.target);
    let head =
        request.headers().iter().fold(line, |head, header| head.header(header.name, header.value));
    head.body(request.body.into_owned().into())
        .map_err(|error| Problem::bad_data(format!("malformed HTTP request: {error}")))
}

/// Keeps the admin key and the session cookie out of what imposters see, record and forward.
fn remove_admin_credentials(request: &mut HttpRequest<'_>, key: &str) {
    const SESSION: &[u8] = b"rift_session=";
    let holds = |bytes: &[u8], secret: &[u8]| memchr::memmem::find(bytes, secret).is_some();
    if !holds(&request.header_block, key.as_bytes()) && !holds(&request.header_block, SESSION) {
        return;
    }
    let mut block = Vec::with_capacity(request.header_block.len());
    for header in request.headers().iter() {
        if header.is("cookie") && holds(header.value, SESSION) {
            let cookies = header.value.split(|&byte| byte == b';').map(<[u8]>::trim_ascii);
            let others: Vec<_> = cookies.filter(|cookie| !cookie.starts_with(SESSION)).collect();
            if !others.is_empty() {
                push_header(&mut block, header.name, others.join(&b"; "[..]));
            }
        } else if header.value != key.as_bytes()
            || !(header.is("authorization") || header.is("x-api-key"))
        {
            push_header(&mut block, header.name, header.value);
        }
    }
    request.header_block = block.into();
}
