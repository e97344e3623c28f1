//! `leat doctor`.

use std::path::Path;

use leat_runtime::{Problem, Project};
use serde_json::json;

use crate::output::{self, BOLD, DIM, Exit, GREEN, Output, YELLOW};

/// What is missing may not be needed, so it is no failure.
pub async fn doctor(output: Output) -> Result<Exit, Problem> {
    let findings = Project::find(Path::new("."), Default::default())?.doctor().await;
    output.result(&json!({ "version": env!("CARGO_PKG_VERSION"), "checks": findings }), || {
        for finding in &findings {
            let (style, mark) = if finding.ok { (GREEN, "✓") } else { (YELLOW, "!") };
            output::line(format_args!("{style}{mark}{style:#} {BOLD}{:<14}{BOLD:#}{}", finding.name, finding.detail));
            finding.hint.iter().for_each(|hint| output::line(format_args!("{:16}{DIM}{hint}{DIM:#}", "")));
        }
    });
    Ok(Exit::Done)
}
