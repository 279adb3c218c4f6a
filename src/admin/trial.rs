//! Requests that a user makes up, to see what an imposter does with them.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{AdminRequest, AdminState, Answer, reply};
use crate::limits::TRIAL_TIMEOUT;
use crate::model::headers::push_header;
use crate::model::json::{one_or_many, to_text};
use crate::model::{HttpRequest, Problem, ProblemKind, Reply, Request};

pub(super) fn router() -> OpenApiRouter<AdminState> {
    OpenApiRouter::default().routes(routes!(try_request)).routes(routes!(explain))
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Trial {
    method: Option<String>,
    host: Option<String>,
    /// With its query; `/` if absent.
    #[schema(pattern = r"^/[^\x00-\x20]*$")]
    path: Option<String>,
    /// An array gives one line for each element.
    #[schema(value_type = Object)]
    headers: Map<String, Value>,
    body: String,
}

impl Trial {
    pub(super) fn into_request(self) -> Result<HttpRequest<'static>, Problem> {
        let (method, path) =
            (self.method.unwrap_or_else(|| "GET".into()), self.path.unwrap_or_else(|| "/".into()));
        if !path.starts_with('/') {
            return Err(Problem::bad_data(format!("'path' must start with `/`; write `/{path}`")));
        }
        // A proxy stub writes both into a request line.
        if method.parse::<http::Method>().is_err() || path.contains(|letter: char| letter <= ' ') {
            return Err(Problem::bad_data(
                "'method' must be one word, and 'path' have its spaces percent-encoded",
            ));
        }
        let mut request = HttpRequest::new(method, path);
        for (name, values) in
            self.host.map(|host| ("Host".into(), host.into())).into_iter().chain(self.headers)
        {
            for value in one_or_many(&values).iter().map(to_text) {
                if http::HeaderName::try_from(&name).is_err()
                    || http::HeaderValue::try_from(&*value).is_err()
                {
                    return Err(Problem::bad_data(format!(
                        "`{name}: {value}` is not a valid header"
                    )));
                }
                push_header(request.header_block.to_mut(), &name, &*value);
            }
        }
        request.body = self.body.into_bytes().into();
        Ok(request)
    }
}

fn addressed(request: &AdminRequest) -> Result<(u16, Request<'static>), Problem> {
    let imposter = request.imposter()?;
    if !imposter.protocol.is_http() {
        return Err(Problem::bad_data("only http and https imposters take trial requests"));
    }
    Ok((imposter.config.port, Request::Http(request.json_as::<Trial>()?.into_request()?)))
}

/// Serve a request as if it had come to the imposter's port
#[utoipa::path(post, path = "/imposters/{port}/try", request_body = Trial,
    responses((status = 200, description = "`{statusCode, headers, body}`, or `{fault}`", body = Object)))]
async fn try_request(request: AdminRequest) -> Answer {
    let (port, trial) = addressed(&request)?;
    let late = |_| {
        Problem::new(
            ProblemKind::Timeout,
            format!("the imposter took over {TRIAL_TIMEOUT:?}; call its own port"),
        )
    };
    let shown = match tokio::time::timeout(TRIAL_TIMEOUT, request.admin.shards.serve(port, trial))
        .await
        .map_err(late)??
    {
        Reply::Http(response) => {
            let body = String::from_utf8_lossy(response.body());
            json!({"statusCode": response.status(), "headers": response.headers().to_json(), "body": body})
        }
        Reply::Fault(fault) => json!({ "fault": format!("{fault:?}") }),
        Reply::Data(data) => json!({ "body": String::from_utf8_lossy(&data) }),
    };
    Ok(reply::ok(&shown))
}

/// Say why each stub would or would not match a request, without counting or recording it
#[utoipa::path(post, path = "/imposters/{port}/explain", request_body = Trial,
    responses((status = 200, description = "The report of `X-Rift-Debug`", body = Object)))]
async fn explain(request: AdminRequest) -> Answer {
    let (port, trial) = addressed(&request)?;
    Ok(reply::ok(&request.admin.shards.explain(port, trial).await?))
}
