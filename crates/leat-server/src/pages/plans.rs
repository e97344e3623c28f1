//! The plans in the folder, and one's tasks.

use axum::extract::{Query, State};
use leat_plan_run::{PlanFolder, plan_diagram};
use serde::Deserialize;
use serde_json::{Value, json};

use super::render::{Page, drawn, exact, page};
use crate::Shared;
use crate::error::ApiError;

#[derive(Deserialize)]
pub struct Params {
    dir: Option<String>,
}

pub async fn show(State(server): State<Shared>, Query(Params { dir }): Query<Params>) -> Page {
    let project = server.runtime().project;
    let found = PlanFolder::all_under(&server.folder);
    let name = |path: &std::path::Path| {
        Some(path.strip_prefix(&server.folder).unwrap_or(path).display().to_string())
            .filter(|it| !it.is_empty())
            .unwrap_or(".".into())
    };
    let described = |folder: &PlanFolder| {
        let tasks = folder.plan.iter().flat_map(|plan| &plan.tasks).map(|task| {
            json!({
                "id": task.id,
                "title": task.text("title"),
                "status": task.status(),
                "description": task.text("description"),
                "criteria": task.criteria(),
                "result": exact(&task.at("result")),
            })
        });
        json!({
            "dir": name(&folder.path),
            "summary": folder.plan.as_ref().map(|plan| plan.text("summary")),
            "tasks": tasks.collect::<Value>(),
            "diagnostics": folder.files.iter().flat_map(|file| file.located()).collect::<Vec<_>>(),
        })
    };
    let read = |path: &std::path::PathBuf| PlanFolder::read(path, &project.settings.limits, false);
    let Some(dir) = dir else {
        return page("plans", json!({ "plans": found.iter().map(|path| described(&read(path))).collect::<Value>() }));
    };
    let folder = found.iter().find(|path| name(path) == dir).map(read).ok_or_else(|| ApiError::not_found("plan"))?;
    let graph = folder.plan.as_ref().map(plan_diagram).and_then(|mut diagram| {
        (1..).zip(&mut diagram.shapes).for_each(|(number, shape)| shape.href = Some(format!("#task-{number}")));
        drawn(&diagram, &dir)
    });
    page("plan", json!({ "plan": described(&folder), "graph": graph }))
}
