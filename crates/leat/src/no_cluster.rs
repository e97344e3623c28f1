//! What stands in for `cluster.rs` in a build without that feature.

use std::sync::Arc;

use leat_project::Problem;
use leat_server::Server;
use leat_settings::TemporalSettings;

use crate::signals::Stop;

fn left_out() -> Problem {
    Problem::invalid("Temporal is set up, and this leat was built without it")
        .hint("install it again with `--features cluster`, or take out [temporal] and LEAT_TEMPORAL_ADDRESS")
}

pub async fn hand_runs_over(_: &Server, _: TemporalSettings) -> Result<(), Problem> {
    Err(left_out())
}

pub async fn work(_: Arc<Server>, _: TemporalSettings, _: &Stop) -> Result<(), Problem> {
    Err(left_out())
}
