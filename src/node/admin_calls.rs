//! Runs the admin requests that shards hand over, and turns the answers back into bytes.

use axum::body::Body;
use bytes::Bytes;
use http_body::Body as _;
use http_body_util::BodyExt;

use crate::actors::shard::{AdminCall, AdminReply};
use crate::admin::Admin;
use crate::limits::STREAM_MAILBOX;
use crate::model::headers::push_header;
use crate::model::{Headers, HttpResponse, Pacing};

#[derive(Clone, Copy)]
pub(super) enum Port {
    Admin,
    Metrics,
}

/// Each call is a task of its own, which runs to its end even if its client leaves.
pub(super) async fn serve(calls: flume::Receiver<AdminCall>, admin: Admin, port: Port) {
    while let Ok(call) = calls.recv_async().await {
        tokio::spawn(answer(call, admin.clone(), port));
    }
}

async fn answer(
    AdminCall { request, peer, reply }: AdminCall,
    admin: Admin,
    port: Port,
) -> Option<()> {
    let is_head = request.method() == http::Method::HEAD;
    let response = match port {
        Port::Admin => admin.handle(request, peer).await,
        Port::Metrics => admin.handle_metrics(&request).await,
    };
    let (head, body) = response.into_parts();
    let mut lines = Vec::new();
    head.headers.iter().for_each(|(name, value)| push_header(&mut lines, name, value));
    let (status, headers) = (head.status.as_u16(), Headers(&lines));
    let response = if is_head {
        HttpResponse::head_only(status, headers)
    } else if body.size_hint().exact().is_some() {
        HttpResponse::new(status, headers, body.collect().await.ok()?.to_bytes())
    } else {
        let (pieces, stream) = flume::bounded(STREAM_MAILBOX);
        let response =
            HttpResponse::paced(status, headers, Bytes::new(), Some(Pacing::Pieces(Vec::new())));
        reply.send(AdminReply { response, stream: Some(stream) }).ok()?;
        return forward(body, pieces).await;
    };
    reply.send(AdminReply { response, stream: None }).ok()
}

async fn forward(mut body: Body, pieces: flume::Sender<Bytes>) -> Option<()> {
    loop {
        if let Ok(data) = body.frame().await?.ok()?.into_data() {
            pieces.send_async(data).await.ok()?;
        }
    }
}
