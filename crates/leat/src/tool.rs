//! `leat tool`.

use leat_core::effect::ToolRequest;
use leat_runtime::{Overrides, Problem, Project};

use crate::args::ToolArgs;
use crate::output::{self, Exit};
use crate::signals::Stop;

pub async fn tool(args: ToolArgs) -> Result<Exit, Problem> {
    let project = Project::find(&args.project.project, Overrides::default())?;
    let request = ToolRequest { name: args.name.into(), inputs: args.inputs.read(&project.settings.limits, &[])? };
    output::pretty_json(&project.run_tool(&request, &Stop::on_signal()).await?);
    Ok(Exit::Done)
}
