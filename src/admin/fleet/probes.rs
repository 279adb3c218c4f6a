//! `/healthz` and `/readyz`, for balancers and supervisors: no key, and a port of their own.

use std::io;

use http::StatusCode;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::actors::control::{Control, Readiness};
use crate::limits::{LINK_TICK, PROBE_CONNECTIONS, PROBE_HEAD_BYTES, PROBE_HEADERS, PROBE_TIMEOUT};
use crate::model::{Problem, ProblemKind};

/// Opens the probe port until the control plane shuts down. A lone node has none.
pub fn serve_probes(control: &Control) -> Result<(), Problem> {
    let Some(address) = control.cluster().map(|cluster| cluster.probe_bind) else { return Ok(()) };
    let listen = || {
        let listener = std::net::TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        tracing::info!("probes at http://{}", listener.local_addr()?);
        TcpListener::from_std(listener)
    };
    let listener = listen().map_err(|error| {
        let message =
            format!("cannot listen for probes on {address} (--cluster-probe-bind): {error}");
        Problem::new(ProblemKind::PortInUse, message)
    })?;
    control.spawn(accept(listener, control.clone()));
    Ok(())
}

async fn accept(listener: TcpListener, control: Control) {
    let mut probes = JoinSet::new();
    loop {
        while probes.try_join_next().is_some() {}
        if probes.len() >= PROBE_CONNECTIONS {
            probes.join_next().await;
        }
        match listener.accept().await {
            Ok((socket, _)) => {
                probes.spawn(tokio::time::timeout(PROBE_TIMEOUT, answer(socket, control.clone())));
            }
            Err(_) => tokio::time::sleep(LINK_TICK).await,
        }
    }
}

async fn answer(mut socket: TcpStream, control: Control) -> io::Result<()> {
    let mut head = Vec::new();
    let ((status, body), is_head) = loop {
        let room = (PROBE_HEAD_BYTES - head.len()) as u64;
        if (&mut socket).take(room).read_buf(&mut head).await? == 0 {
            return Ok(());
        }
        let mut headers = [httparse::EMPTY_HEADER; PROBE_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        if request.parse(&head).map_err(io::Error::other)?.is_complete() {
            let path = request.path.and_then(|target| target.split('?').next());
            break (
                verdict(path.unwrap_or_default(), &control.readiness()),
                request.method == Some("HEAD"),
            );
        }
    };
    let body = body.to_string();
    let reply = format!(
        "HTTP/1.1 {status}\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\
         Connection: close\r\n\r\n{}",
        body.len(),
        if is_head { "" } else { &body }
    );
    socket.write_all(reply.as_bytes()).await
}

fn verdict(path: &str, readiness: &Readiness) -> (StatusCode, Value) {
    match path {
        "/healthz" => (StatusCode::OK, json!({ "status": "ok", "readiness": readiness.state() })),
        "/readyz" => (
            if readiness.is_ready() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE },
            json!({ "status": readiness.state(), "pending": readiness.pending_gates() }),
        ),
        _ => (
            StatusCode::NOT_FOUND,
            json!({ "status": "only /healthz and /readyz are served here" }),
        ),
    }
}
