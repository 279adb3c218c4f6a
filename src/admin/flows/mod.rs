//! Reading and setting scenario states and flow keys. These go to the flow's owner, not the log.

mod keys;
mod scenarios;
mod spaces;

use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub(super) use self::scenarios::reset_scenarios;
use super::AdminState;

pub(super) fn router() -> OpenApiRouter<AdminState> {
    OpenApiRouter::new()
        .routes(routes!(scenarios::list))
        .routes(routes!(scenarios::set_state))
        .routes(routes!(scenarios::reset))
        .routes(routes!(keys::get, keys::put, keys::delete))
        .routes(routes!(keys::clear))
        .routes(routes!(spaces::list))
        .routes(routes!(spaces::get))
}
