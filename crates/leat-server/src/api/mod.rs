//! The management API, for admin keys. Its objects are those that the commands print with `--json`.

mod agents;
mod apps;
mod knowledge;
mod links;
mod runs;

use utoipa_axum::routes;

pub use self::agents::patch_schema;
pub use self::apps::described as describe_app;
pub use self::knowledge::documents;
use crate::router::Routes;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(apps::list))
        .routes(routes!(apps::show))
        .routes(routes!(apps::start))
        .routes(routes!(apps::upload))
        .routes(routes!(links::create))
        .routes(routes!(links::revoke))
        .routes(routes!(runs::list))
        .routes(routes!(runs::show))
        .routes(routes!(runs::events))
        .routes(routes!(runs::resume))
        .routes(routes!(runs::stop))
        .routes(routes!(runs::test))
        .routes(routes!(runs::file))
        .routes(routes!(runs::approvals))
        .routes(routes!(runs::answer))
        .routes(routes!(agents::list))
        .routes(routes!(agents::show, agents::replace, agents::patch, agents::delete))
        .routes(routes!(agents::revisions))
        .routes(routes!(agents::rollback))
        .routes(routes!(knowledge::list))
        .routes(routes!(knowledge::documents, knowledge::remove))
        .routes(routes!(knowledge::add))
        .routes(routes!(knowledge::search))
}
