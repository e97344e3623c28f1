//! Trying a step of a run again with another prompt or model. No file is changed.

use axum::Json;
use axum::extract::{Path, State};
use axum::response::Response;
use leat_core::Name;
use leat_project::{Problem, StepText};
use leat_runtime::StepRecord;
use leat_runtime::runs::Replay;
use leat_runtime::watch::Silent;
use leat_settings::Model;
use serde::Deserialize;
use utoipa::ToSchema;

use crate::Shared;
use crate::error::{ApiError, Result};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Trial {
    /// The step's position in the run's `steps`.
    step: usize,
    /// As `provider/model`. By default, the step's own.
    model: Option<String>,
    /// One text for each prompt that the step has in its file, in their order.
    #[serde(default)]
    prompts: Vec<String>,
}

/// The step's id, after those of the steps that it was called through.
pub fn path_of(steps: &[StepRecord], position: usize) -> Result<Vec<Name>> {
    steps.get(position).ok_or_else(|| ApiError::not_found("step"))?;
    Ok(StepRecord::with_callers(steps, position).into_iter().map(|step| step.node.clone()).collect())
}

/// Makes a new run from a step on, which stops before any call with side effects and any approval.
#[utoipa::path(post, path = "/api/runs/{id}/replays", tag = "runs", responses((status = 200, description = "The new run's result")))]
pub async fn create(
    State(server): State<Shared>,
    Path(id): Path<String>,
    Json(trial): Json<Trial>,
) -> Result<Response> {
    server.runs.owner_of(&id).await?;
    let path = path_of(&server.runs.result(&id).await?.steps.unwrap_or_default(), trial.step)?;
    let replay = server.runs.replay_of(&server.runtime(), &id, &path.join("/")).await?;
    let replay = changed(replay.asking_nobody(), &path, trial)?;
    // It is paid for, so it goes on even if the caller has gone.
    let stop = server.runs.closing.clone();
    let run = tokio::spawn(async move { replay.run(&mut |_| false, &mut Silent, &stop).await });
    let result = run.await.map_err(|error| Problem::failed(error.to_string()))??;
    Ok(super::runs::with_links(result.run_id.as_deref().unwrap_or_default(), &result))
}

fn changed(mut replay: Replay, path: &[Name], trial: Trial) -> Result<Replay> {
    let model = trial.model.filter(|text| !text.trim().is_empty()).map(|text| Model::try_from(text.trim().to_owned()));
    let model = model.transpose().map_err(ApiError::invalid)?.map(|model| model.0);
    let text = replay.runtime().project.step_text(replay.flow(), path);
    if !trial.prompts.is_empty() && text.as_ref().map(|text| text.prompts.len()) != Some(trial.prompts.len()) {
        return Err(ApiError::new(409, "conflict", "the step's file has other prompts now; load the page again"));
    }
    // A model that takes every call would win over the one in the file.
    let is_forced = replay.runtime().project.forced_model.is_some();
    let model = model.filter(|model| text.as_ref().and_then(StepText::model) != Some(model.to_string()));
    if let Some(model) = model.clone().filter(|_| is_forced || text.is_none()) {
        replay = replay.with_model(model);
    }
    Ok(replay.with_files(text.map(|text| text.edited(&trial.prompts, model.as_ref())).unwrap_or_default())?)
}
