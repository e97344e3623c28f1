//! The prompt for a task.

use leat_core::{Map, Value};

use crate::{Plan, Task};

/// What the runner writes, and what only orders the work.
const LEFT_OUT: [&str; 11] = [
    "id",
    "title",
    "description",
    "depends_on",
    "parallel_group",
    "convergence",
    "status",
    "executed_at",
    "result",
    "meta",
    "cli_execution",
];

/// Plans spell their background in many ways, so all of it is passed on as it is written.
pub fn brief(plan: &Plan, task: &Task) -> String {
    let fields = task
        .json
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, value)| !LEFT_OUT.contains(&&***key) && !value.is_empty());
    let details: Map = fields.map(|(key, value)| (key.clone(), value.clone())).collect();
    let background = ["summary", "approach", "fix_context", "shared_context"]
        .into_iter()
        .filter_map(|key| Some((key.into(), plan.overview.get(key)?.clone())));
    let checklist = task.criteria().into_iter().map(|criterion| format!("- [ ] {criterion}\n"));
    let yaml = |map: Map| if map.is_empty() { String::new() } else { leat_yaml::write(&Value::from(map)) };
    let sections = [
        ("Details", yaml(details)),
        ("It is done when", checklist.collect::<String>() + &task.text("convergence.definition_of_done")),
        ("The plan that it is part of", yaml(background.collect())),
    ];
    let sections = sections
        .into_iter()
        .filter(|(_, text)| !text.trim().is_empty())
        .map(|(heading, text)| format!("\n## {heading}\n\n{}\n", text.trim_end()));
    format!(
        "# Task {}: {}\n\n{}\n{}",
        task.id,
        task.text("title"),
        task.text("description"),
        sections.collect::<String>()
    )
}
