//! `leat graph`.

use leat_diagram::MOST_SHAPES;
use leat_plan_run::{PlanFolder, plan_diagram};
use leat_project::Problem;
use leat_runtime::agents::Agents;
use leat_runtime::{Overrides, Runtime};
use serde_json::json;

use crate::args::{GraphArgs, GraphFormat};
use crate::output::{self, Exit, Output};

pub async fn graph(GraphArgs { file, format }: GraphArgs, output: Output) -> Result<Exit, Problem> {
    let runtime = Runtime::open(&file, Overrides::default())?;
    let (diagram, name) = if file.is_dir() || file.ends_with(leat_plan::PLAN_FILE) {
        let folder = PlanFolder::read(&file, &runtime.project.settings.limits, false);
        folder.validated().map(|plan| (plan_diagram(plan), plan.text("summary")))?
    } else {
        Agents::of(&runtime).open(&file).await.map(|flow| (flow.diagram(), flow.graph.name.clone()))?
    };
    let text = match format {
        GraphFormat::Mermaid => diagram.mermaid(),
        GraphFormat::Svg if diagram.count() <= MOST_SHAPES => diagram.svg(&name, true),
        GraphFormat::Svg => {
            let message = format!("it has {} steps, and at most {MOST_SHAPES} can be laid out", diagram.count());
            return Err(Problem::invalid(message).hint("use `--format mermaid`"));
        }
    };
    output.result(&json!({ "graph": text }), || output::raw(text.as_bytes()));
    Ok(Exit::Done)
}
