//! A plan's diagram.

use leat_diagram::{Diagram, Family, Link, Shape};
use leat_plan::{Plan, Task};

pub fn plan_diagram(plan: &Plan) -> Diagram {
    let shape = |task: &Task| {
        let state = match &*task.status() {
            "completed" => Some("succeeded"),
            "failed" => Some("failed"),
            "in_progress" | "active" => Some("running"),
            "blocked" | "skipped" => Some("skipped"),
            _ => None,
        };
        let title = Some(task.text("title")).filter(|title| !title.is_empty()).unwrap_or_else(|| task.id.clone());
        Shape {
            id: task.id.clone(),
            title: title.to_string(),
            note: format!("{} · {}", task.id, task.status()),
            family: Family::Data,
            state,
            ..Shape::default()
        }
    };
    let links = plan
        .tasks
        .iter()
        .enumerate()
        .flat_map(|(to, task)| task.depends_on.iter().map(move |from| Link { from: *from, to, ..Link::default() }));
    Diagram { shapes: plan.tasks.iter().map(shape).collect(), links: links.collect() }
}
