//! One model step of a run, to be tried again with another prompt or model, beside what it gave then.

use axum::extract::{Path, Query, State};
use leat_core::{Name, Source};
use leat_project::{Flow, Project, StepText};
use leat_runtime::runs::RunDetails;
use leat_runtime::{Masker, StepRecord};
use serde::Deserialize;
use serde_json::{Value, json};

use super::diff;
use super::render::{Page, exact, page};
use crate::Shared;
use crate::api::files_of;
use crate::api::replays::path_of;
use crate::error::ApiError;
use crate::files::with_file_links;

#[derive(Deserialize)]
pub struct Params {
    /// The id of the run that tried it.
    replay: Option<String>,
}

pub async fn show(
    State(server): State<Shared>,
    Path((id, position)): Path<(String, usize)>,
    Query(Params { replay }): Query<Params>,
) -> Page {
    server.runs.owner_of(&id).await?;
    let first = server.runs.show(&id).await?;
    let steps = first.result.steps.as_deref().unwrap_or_default();
    let path = path_of(steps, position)?;
    let nth = executions(steps, &path).iter().position(|it| *it == position).unwrap_or(0);
    let today = server.runs.replay_of(&server.runtime(), &id, &path.join("/")).await?;

    let mut second = None;
    let mut recorded = None;
    if let Some(replay) = replay {
        let run = Some(server.runs.show(&replay).await?).filter(|run| run.replay_of.as_ref() == Some(&id));
        second = Some(run.ok_or_else(|| ApiError::not_found("replay"))?);
        recorded = Some(server.runs.recorded(&replay).await?);
    }

    let project = &today.runtime().project;
    let written = project.step_text(today.flow(), &path);
    let tried = recorded.and_then(|run| run.runtime.project.step_text(&run.flow, &path));
    let masker = today.runtime().masker();
    let patch =
        written.as_ref().zip(tried.as_ref()).map(|(old, new)| match file_of_agent(project, today.flow(), &path) {
            Some(file) => patch(project, &masker, &file, file.edited_like(old, new).iter().collect()),
            None => patch(project, &masker, old, new.files()),
        });
    let on_form = tried.as_ref().or(written.as_ref());
    let prompts = on_form.iter().flat_map(|text| &text.prompts).map(|it| json!({ "name": it.name, "text": it.text }));
    page(
        "playground",
        json!({
            "position": position,
            "title": steps[position].title(),
            "from": path.join("/"),
            "prompts": prompts.collect::<Value>(),
            "model": on_form.and_then(StepText::model),
            "first": side(&first, &path, nth),
            "second": second.map(|run| side(&run, &path, nth)),
            "patch": patch,
        }),
    )
}

/// The positions of each time that the step ran.
fn executions(steps: &[StepRecord], path: &[Name]) -> Vec<usize> {
    let is_it = |position: &usize| {
        Some(&steps[*position].node) == path.last() && path_of(steps, *position).is_ok_and(|it| it == path)
    };
    (0..steps.len()).filter(is_it).collect()
}

fn side(run: &RunDetails, path: &[Name], nth: usize) -> Value {
    let result = &run.result;
    let id = result.run_id.as_deref().unwrap_or_default();
    let steps = result.steps.as_deref().unwrap_or_default();
    let executions = executions(steps, path);
    json!({
        "run_id": id,
        "flow": run.flow,
        "status": result.status,
        "step": executions.get(nth).or(executions.last()).map(|position| exact(&steps[*position])),
        "answer": result.answer.clone().map(|answer| with_file_links(answer, &files_of(id))),
        "outputs": exact(&result.outputs),
        "error": result.error,
        "warnings": result.warnings,
        "usage": result.usage,
    })
}

/// A stored agent runs from its revision, but a change belongs in its file.
fn file_of_agent(project: &Project, flow: &Flow, path: &[Name]) -> Option<StepText> {
    let name = &flow.agent.as_ref().filter(|_| flow.path.as_os_str().is_empty())?.name;
    let file = project.agent_files().iter().find(|file| file.name == *name)?;
    project.step_text(&*project.load(&file.path).ok()?, path)
}

/// A stored run has its secrets masked, so today's files are masked too.
fn patch(project: &Project, masker: &Masker, old: &StepText, new: Vec<&Source>) -> Vec<Value> {
    let of_file = |new: &Source| {
        let old = old.files().into_iter().find(|old| old.path == new.path)?;
        let path = old.path.strip_prefix(&project.root).map_or(old.name.clone(), |path| path.display().to_string());
        Some(diff::patch(&path, &masker.text(&old.text), &masker.text(&new.text)))
    };
    new.into_iter().filter_map(of_file).flatten().collect()
}
