//! Watching a node or a fleet at work: statistics, Prometheus metrics and the event stream.

mod events;
mod exposition;
mod lifecycle;
mod metrics;
mod stats;
mod subscriptions;

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub(super) use self::subscriptions::Events;
use super::{AdminState, members, reply};
use crate::model::{Problem, ProblemKind};
use crate::net::peer::Service;

pub(super) fn router() -> OpenApiRouter<AdminState> {
    OpenApiRouter::default()
        .routes(routes!(stats::show_all, stats::reset_all))
        .routes(routes!(stats::show_one, stats::reset_one))
        .routes(routes!(metrics::show))
        .routes(routes!(events::stream_all))
        .routes(routes!(events::stream_requests))
}

#[derive(Serialize, Deserialize)]
enum Question {
    /// Of one imposter in full, or of all of them in brief.
    Stats {
        port: Option<u16>,
        reset: bool,
    },
    Events(subscriptions::Poll),
}

impl members::Question for Question {
    const SERVICE: Service = Service::Observe;

    async fn answer(self, admin: &AdminState) -> serde_json::Result<Vec<u8>> {
        match self {
            Self::Stats { port, reset } => {
                serde_json::to_vec(&stats::of_this_node(admin, port, reset).await)
            }
            Self::Events(poll) => serde_json::to_vec(&subscriptions::collect(admin, poll).await),
        }
    }
}

pub(super) fn serve_members(admin: &AdminState) {
    members::serve::<Question>(admin);
}

pub(super) async fn on_metrics_port(
    admin: &AdminState,
    request: &http::Request<Bytes>,
) -> Response {
    let mut response = if request.uri().path() == "/metrics" && request.method().is_safe() {
        metrics::page(admin).await.into_response()
    } else {
        Problem::new(ProblemKind::NotFound, "this port serves only GET /metrics").into_response()
    };
    reply::render_problem(&mut response, admin.settings.dialect);
    response
}
