//! `leat store`.

use leat_core::print;
use leat_project::Problem;
use leat_runtime::{Overrides, Runtime};
use serde_json::json;

use crate::args::{StoreArgs, StoreCommand};
use crate::output::{self, Exit, Output};

pub async fn store(
    StoreArgs { command: StoreCommand::Copy, project }: StoreArgs,
    output: Output,
) -> Result<Exit, Problem> {
    let copied = Runtime::open(&project.project, Overrides::default())?.services.stores.copy_to_database().await?;
    output.result(&json!({ "copied": copied }), || {
        let filled = copied.iter().filter(|(_, rows)| **rows > 0);
        filled.for_each(|(table, rows)| output::line(format!("{table}: {}", print::count(*rows, "row"))));
        output::note("Copied. The SQLite store is no longer used, and nothing was removed from it.");
    });
    Ok(Exit::Done)
}
