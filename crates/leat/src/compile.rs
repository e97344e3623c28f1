//! `leat compile`.

use leat_core::{Value, map};
use leat_project::Problem;
use leat_runtime::open_project;

use crate::args::CompileArgs;
use crate::output::{self, Exit, Output};

pub fn compile(CompileArgs { file, model }: CompileArgs, output: Output) -> Result<Exit, Problem> {
    let project = open_project(&file, model)?;
    let flow = project.load(&file)?;
    let app = project.compile(&flow)?;
    if !flow.graph.triggers.is_empty() {
        output::warning("the flow's `triggers` are left out; set them up anew in Dify");
    }
    let result = Value::from(map! { "ok" => true, "app" => app.clone() });
    output.result(&result, || output::raw(leat_yaml::write(&app).as_bytes()));
    Ok(Exit::Done)
}
