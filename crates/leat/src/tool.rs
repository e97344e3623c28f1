//! `leat tool`.

use std::path::Path;

use leat_core::effect::ToolRequest;
use leat_project::Problem;
use leat_runtime::attachments::attach_inputs;
use leat_runtime::{Overrides, Runs, Runtime};

use crate::args::ToolArgs;
use crate::output::{self, Exit};
use crate::signals::Stop;

pub async fn tool(args: ToolArgs) -> Result<Exit, Problem> {
    let runtime = Runtime::open(&args.project.project, Overrides::default())?;
    output::show_files_of(&runtime);
    let flow = runtime
        .project
        .published_flow(&args.name)
        .map(|published| runtime.project.load(&published.path))
        .transpose()?;
    let declared = flow.as_ref().map_or(&[][..], |flow| &flow.graph.inputs);
    let mut inputs = args.inputs.read(&runtime.project.settings.limits, declared)?;
    attach_inputs(&runtime, declared, &mut inputs, Path::new("")).await?;
    let request = ToolRequest::new(args.name.into(), inputs);
    output::pretty_json(&Runs::new(runtime).run_tool(&request, &Stop::on_signal()).await?);
    Ok(Exit::Done)
}
