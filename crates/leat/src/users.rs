//! `leat users`.

use leat_core::print::count;
use leat_project::Problem;
use leat_runtime::{Overrides, Runs};
use leat_store::Erased;
use serde_json::json;

use crate::args::{UsersArgs, UsersCommand};
use crate::output::{self, Exit, Output};
use crate::projects::open_store;

pub async fn users(
    UsersArgs { command: UsersCommand::Delete { name, app }, project }: UsersArgs,
    output: Output,
) -> Result<Exit, Problem> {
    let runs = Runs::new(open_store(&project.project, Overrides::default())?);
    show_erased(&runs.delete_user(&name, app).await?, output);
    Ok(Exit::Done)
}

pub fn show_erased(erased: &Erased, output: Output) {
    output.result(&json!({ "deleted": erased }), || {
        let Erased { runs, conversations, uploads, .. } = *erased;
        output::line(format_args!(
            "Deleted {}, {} and {}.",
            count(runs, "run"),
            count(conversations, "conversation"),
            count(uploads, "upload")
        ));
    });
}
