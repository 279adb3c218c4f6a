//! One HTTP call, on a pooled connection where that is safe.

use std::io;
use std::time::Duration;

use tokio::io::AsyncWriteExt;

use super::gateways::Gateway;
use super::{Endpoint, Ends, Fetched, Outgoing, UpstreamError, Upstreams};
use crate::limits::{MAX_COPIED_BODY_BYTES, UPSTREAM_IDLE_FOR_WRITES, UPSTREAM_IDLE_LIFETIME};
use crate::net::{Stream, runtime};

impl Upstreams {
    /// Makes the call, all of it within `limit`. Redirects are not followed.
    ///
    /// `on_connection` is told of each connection before the request is written to it, and what it
    /// returns is kept until the answer is in.
    pub async fn fetch<Kept>(
        &self,
        endpoint: &Endpoint,
        request: Outgoing<'_>,
        limit: Duration,
        on_connection: impl Fn(Ends) -> Kept,
    ) -> Result<Fetched, UpstreamError> {
        let _call = self.admit()?;
        let gateway = self.outside.gateways.toward(endpoint)?;
        let started = runtime::woke_at();
        let time_left = || limit.saturating_sub(runtime::woke_at() - started);
        let is_repeatable = request.is_repeatable();
        let max_idle =
            if is_repeatable { UPSTREAM_IDLE_LIFETIME } else { UPSTREAM_IDLE_FOR_WRITES };
        let mut pooled = self.pool.take(endpoint.pool_key, max_idle);
        loop {
            let may_be_stale = pooled.is_some();
            let (mut stream, ends) = match pooled.take() {
                Some(connection) => connection,
                None => {
                    let dialling =
                        Box::pin(runtime::timeout(time_left(), self.dial(endpoint, gateway)));
                    dialling.await.ok_or(UpstreamError::TimedOut)??
                }
            };
            let _kept = on_connection(ends);
            stream.socket().set_deadline(Some(time_left()));
            let reader = gateway.filter(|_| endpoint.tls.is_none());
            // A server may answer and close before it has read all of a body.
            let is_sent = self.send(&mut stream, &request, endpoint, reader).await.is_ok();
            match self.receive(&mut stream, request.method == "HEAD").await {
                Ok((fetched, keeps_alive)) => {
                    if keeps_alive && is_sent {
                        self.pool.put(endpoint.pool_key, stream, ends);
                    }
                    return Ok(fetched);
                }
                Err(UpstreamError::Unreachable(_)) if may_be_stale && is_repeatable => {}
                Err(error) => return Err(error),
            }
        }
    }

    async fn send(
        &self,
        stream: &mut Stream,
        request: &Outgoing<'_>,
        endpoint: &Endpoint,
        gateway: Option<&Gateway>,
    ) -> io::Result<()> {
        let mut output = self.buffers.lend_for_writing();
        request.write_head(endpoint, gateway, &mut output);
        let (copied, rest) = request.body.split_at(request.body.len().min(MAX_COPIED_BODY_BYTES));
        output.extend_from_slice(copied);
        let written = stream.write_all(&output).await;
        self.buffers.return_after_writing(output);
        written?;
        stream.write_all(rest).await?;
        stream.flush().await
    }
}
