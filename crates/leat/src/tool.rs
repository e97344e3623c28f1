//! `leat tool`.

use std::path::Path;

use leat_core::effect::ToolRequest;
use leat_runtime::{Overrides, Problem, Project};

use crate::args::ToolArgs;
use crate::output::{self, Exit};
use crate::signals::Stop;

pub async fn tool(args: ToolArgs) -> Result<Exit, Problem> {
    let project = Project::find(&args.project.project, Overrides::default())?;
    let flow = project.published_flow(&args.name).map(|published| project.load(&published.path)).transpose()?;
    let declared = flow.as_ref().map_or(&[][..], |flow| &flow.graph.inputs);
    let mut inputs = args.inputs.read(&project.settings.limits, declared)?;
    project.attach_inputs(declared, &mut inputs, Path::new(""))?;
    let request = ToolRequest::new(args.name.into(), inputs);
    output::pretty_json(&project.run_tool(&request, &Stop::on_signal()).await?);
    Ok(Exit::Done)
}
