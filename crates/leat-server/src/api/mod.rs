//! The management API, for admin keys. Its objects are those that the commands print with `--json`.

mod agents;
mod approvals;
mod apps;
pub mod knowledge;
mod links;
pub mod replays;
pub mod runs;
mod users;

use utoipa_axum::routes;

pub use self::agents::patch_schema;
pub use self::approvals::with_links as approval_with_links;
pub use self::apps::{describe_app, describe_apps};
pub use self::knowledge::documents;
pub use self::runs::files_of;
use crate::router::Routes;

/// For approvers too.
pub fn approval_routes() -> Routes {
    Routes::new()
        .routes(routes!(approvals::list))
        .routes(routes!(approvals::show, approvals::answer))
        .routes(routes!(approvals::upload))
        .routes(routes!(approvals::file))
}

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(apps::list))
        .routes(routes!(apps::show))
        .routes(routes!(apps::start))
        .routes(routes!(apps::upload))
        .routes(routes!(links::create))
        .routes(routes!(links::revoke))
        .routes(routes!(runs::list))
        .routes(routes!(runs::usage))
        .routes(routes!(replays::create))
        .routes(routes!(runs::show, runs::delete))
        .routes(routes!(runs::events))
        .routes(routes!(runs::resume))
        .routes(routes!(runs::stop))
        .routes(routes!(runs::test))
        .routes(routes!(runs::file))
        .routes(routes!(users::delete))
        .routes(routes!(agents::list))
        .routes(routes!(agents::show, agents::replace, agents::patch, agents::delete))
        .routes(routes!(agents::revisions))
        .routes(routes!(agents::rollback))
        .routes(routes!(knowledge::list))
        .routes(routes!(knowledge::documents, knowledge::remove))
        .routes(routes!(knowledge::add))
        .routes(routes!(knowledge::search))
}
