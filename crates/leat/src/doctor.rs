//! `leat doctor`.

use std::path::Path;

use leat_project::Problem;
use leat_runtime::Runtime;
use serde_json::json;

use crate::output::{self, BOLD, DIM, Exit, GREEN, Output, YELLOW};

/// What is missing may not be needed, so it is no failure. A model that the project names and cannot reach is one.
pub async fn doctor(try_models: bool, output: Output) -> Result<Exit, Problem> {
    let runtime = Runtime::open(Path::new("."), Default::default())?;
    let findings = leat_runtime::doctor::examine(&runtime).await;
    let models = if try_models { leat_runtime::doctor::try_models(&runtime).await } else { Vec::new() };
    if try_models && models.is_empty() {
        return Err(Problem::invalid("this project names no model")
            .hint("add `model = \"provider/model\"` to leat.toml, or set LEAT_MODEL"));
    }
    let mut result = json!({ "version": env!("CARGO_PKG_VERSION"), "checks": findings });
    if try_models {
        result["models"] = json!(models);
    }
    output.result(&result, || {
        let width = findings.iter().chain(&models).map(|finding| finding.name.len() + 1).max().unwrap_or(0);
        for finding in findings.iter().chain(&models) {
            let (style, mark) = if finding.ok { (GREEN, "✓") } else { (YELLOW, "!") };
            output::line(format_args!(
                "{style}{mark}{style:#} {BOLD}{:width$}{BOLD:#}{}",
                finding.name, finding.detail
            ));
            for line in finding.hint.iter().flat_map(|hint| hint.lines()) {
                output::line(format_args!("  {:width$}{DIM}{line}{DIM:#}", ""));
            }
        }
    });
    Ok(if models.iter().all(|model| model.ok) { Exit::Done } else { Exit::Failed })
}
