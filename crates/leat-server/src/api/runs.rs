//! Runs, whoever began them.

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use leat_core::map;
use leat_core::{Status, background};
use leat_runtime::runs::{LiveRun, RunEvent, RunSummary, parse_time};
use leat_store::RunFilter;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::IntoParams;

use crate::error::{ApiError, Result, status_filter};
use crate::files::with_file_links;
use crate::sse::event_stream;
use crate::{Server, Shared};

/// Where an admin fetches the files of a run.
pub fn files_of(run_id: &str) -> String {
    format!("/api/runs/{run_id}/files/")
}

pub fn with_links(run_id: &str, body: &impl Serialize) -> Response {
    let json = with_file_links(serde_json::to_string(body).expect("results are JSON"), &files_of(run_id));
    ([(header::CONTENT_TYPE, "application/json")], json).into_response()
}

/// The run's result, unless told not to `wait` for it.
pub async fn reply(server: &Server, run: &LiveRun, wait: Option<bool>) -> Result<Response> {
    if wait == Some(false) {
        server.runs.acknowledge(run).await?;
        let running = json!({ "run_id": run.owner.run_id, "status": "running" });
        return Ok((StatusCode::ACCEPTED, Json(running)).into_response());
    }
    Ok(with_links(&run.owner.run_id, &run.result().await))
}

/// A parameter that is empty is as one that is left out.
#[derive(Clone, Default, Deserialize, Serialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RunParams {
    app: Option<String>,
    status: Option<String>,
    user: Option<String>,
    /// `like` or `dislike`.
    rating: Option<String>,
    /// A date in UTC, a time, milliseconds since 1970, or an age such as `7d`.
    since: Option<String>,
    /// In the same forms. A date counts to its end.
    until: Option<String>,
    /// The last run of the page before.
    before: Option<String>,
    limit: Option<u32>,
}

impl RunParams {
    pub fn filter(&self) -> Result<RunFilter> {
        let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        let time = |name, text| {
            let refusal = |hint| ApiError::invalid(format!("`{name}` is not a time; {hint}"));
            given(text).map(|text| parse_time(&text).map_err(refusal)).transpose()
        };
        Ok(RunFilter {
            served_as: given(&self.app),
            status: status_filter(self.status.as_deref())?,
            end_user: given(&self.user),
            rating: given(&self.rating),
            since: time("since", &self.since)?.map(|time| time.start),
            until: time("until", &self.until)?.map(|time| time.end),
            before: given(&self.before),
            limit: self.limit.unwrap_or(50).clamp(1, 1000) as usize,
            ..RunFilter::default()
        })
    }
}

impl Server {
    /// With whether there are older ones.
    pub(crate) async fn page_of_runs(&self, filter: &RunFilter) -> Result<(Vec<RunSummary>, bool)> {
        let mut runs = self.runs.list(RunFilter { limit: filter.limit + 1, ..filter.clone() }).await?;
        let has_more = runs.len() > filter.limit;
        runs.truncate(filter.limit);
        Ok((runs, has_more))
    }

    /// Of all the runs that match, on any page.
    pub(crate) async fn totals(&self, filter: &RunFilter) -> Result<Value> {
        let all = RunFilter { before: None, ..filter.clone() };
        let (runs, spent) = self.store.read(move |db| Ok((db.count_runs(&all)?, db.spent_by_runs(&all)?))).await?;
        Ok(json!({ "runs": runs, "calls": spent.calls, "usage": spent.usage, "known_cost": spent.known_cost }))
    }
}

/// Runs, newest first.
#[utoipa::path(get, path = "/api/runs", tag = "runs", params(RunParams),
    responses((status = 200, description = "A page of them")))]
pub async fn list(State(server): State<Shared>, Query(params): Query<RunParams>) -> Result<Json<Value>> {
    let (runs, has_more) = server.page_of_runs(&params.filter()?).await?;
    Ok(Json(json!({ "runs": runs, "has_more": has_more })))
}

/// The tokens and the cost of all the runs that match.
#[utoipa::path(get, path = "/api/usage", tag = "runs", params(RunParams),
    responses((status = 200, description = "How many runs and model calls there were, and their `usage`")))]
pub async fn usage(State(server): State<Shared>, Query(params): Query<RunParams>) -> Result<Json<Value>> {
    server.totals(&params.filter()?).await.map(Json)
}

#[derive(Default, Deserialize, IntoParams)]
pub struct Detail {
    /// Whether to give what each step did. By default, true. Without the steps it costs the same for any run.
    steps: Option<bool>,
}

/// A run, with what each step did.
#[utoipa::path(get, path = "/api/runs/{id}", tag = "runs", params(Detail),
    responses((status = 200, description = "The run")))]
pub async fn show(
    State(server): State<Shared>,
    Path(id): Path<String>,
    Query(asked): Query<Detail>,
) -> Result<Response> {
    server.runs.owner_of(&id).await?;
    if asked.steps == Some(false) {
        return Ok(with_links(&id, &server.runs.status(&id).await?));
    }
    let run = server.runs.show(&id).await?;
    Ok(background::block(|| with_links(&id, &run)))
}

/// A run from its start until it ends or pauses, as events named `step`, `text`, `replace` and `end`.
#[utoipa::path(get, path = "/api/runs/{id}/events", tag = "runs",
    responses((status = 200, description = "Server-sent events")))]
pub async fn events(State(server): State<Shared>, Path(id): Path<String>) -> Result<Response> {
    server.runs.owner_of(&id).await?;
    let events = server.runs.follow(&id, None, false);
    let links = files_of(&id);
    let event = move |event| {
        let (name, data) = match event {
            RunEvent::Step(position, step) => {
                ("step", map! { "position" => position, "step" => leat_core::Value::of(&step) }.into())
            }
            RunEvent::Text(text) | RunEvent::OutputText(_, text) => ("text", map! { "text" => &*text }.into()),
            RunEvent::Replace(text) => ("replace", map! { "text" => &*text }.into()),
            RunEvent::Ended(result) => ("end", leat_core::Value::of(&result)),
        };
        Event::default().event(name).data(with_file_links(data.to_string(), &links))
    };
    Ok(event_stream(events.map(event), KeepAlive::default()))
}

#[derive(Deserialize, IntoParams)]
pub struct Wait {
    /// Whether to wait for the result. By default, true.
    pub wait: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
pub struct ResumeParams {
    /// Whether to go on with the run's file as it is now. By default it keeps the version that it began with.
    mended: Option<bool>,
}

/// Goes on from the step that failed, was stopped or was interrupted.
#[utoipa::path(post, path = "/api/runs/{id}/resume", tag = "runs", params(Wait, ResumeParams),
    responses((status = 200, description = "The result"), (status = 202, description = "The run's id")))]
pub async fn resume(
    State(server): State<Shared>,
    Path(id): Path<String>,
    Query(asked): Query<Wait>,
    Query(ResumeParams { mended }): Query<ResumeParams>,
) -> Result<Response> {
    server.runs.owner_of(&id).await?;
    let resumption = match mended {
        Some(true) => server.runs.resumption_as_mended(&id).await?,
        _ => server.runs.resumption(&id, None).await?,
    };
    let run = server.runs.resume(resumption).await?;
    reply(&server, &run, asked.wait).await
}

impl Server {
    /// A run that has ended is left as it is.
    pub(crate) async fn stop(&self, run_id: &str) -> Result<()> {
        match self.runs.stop(run_id).await? {
            Status::Running => {
                Err(ApiError::new(409, "conflict", "another process is driving this run; stop it there"))
            }
            _ => Ok(()),
        }
    }
}

/// Stops a run that is running or paused.
#[utoipa::path(post, path = "/api/runs/{id}/stop", tag = "runs", responses((status = 200, description = "The run")))]
pub async fn stop(State(server): State<Shared>, Path(id): Path<String>) -> Result<Response> {
    server.runs.owner_of(&id).await?;
    server.stop(&id).await?;
    show(State(server), Path(id), Query(Detail::default())).await
}

/// A test file that replays a run.
#[utoipa::path(get, path = "/api/runs/{id}/test", tag = "runs",
    responses((status = 200, description = "The `test`, and whether it `passes`")))]
pub async fn test(State(server): State<Shared>, Path(id): Path<String>) -> Result<Json<Value>> {
    server.runs.owner_of(&id).await?;
    let (test, passes) = leat_testing::run_to_test(&server.runs, &id, |path| {
        path.file_name().unwrap_or_default().to_string_lossy().into()
    })
    .await?;
    Ok(Json(json!({ "test": test, "passes": passes })))
}

/// A file that a run made or was given.
#[utoipa::path(get, path = "/api/runs/{id}/files/{name}", tag = "runs",
    responses((status = 200, description = "Its bytes")))]
pub async fn file(State(server): State<Shared>, Path((id, name)): Path<(String, String)>) -> Result<Response> {
    server.runs.owner_of(&id).await?;
    server.file_of_run(&id, &name).await
}

/// Deletes a run for good, with its turn, its rating and the files that only it held.
#[utoipa::path(delete, path = "/api/runs/{id}", tag = "runs",
    responses((status = 200, description = "How many runs, conversations and uploads were deleted")))]
pub async fn delete(State(server): State<Shared>, Path(id): Path<String>) -> Result<Json<Value>> {
    let named = id.clone();
    if server.store.read(move |db| db.turn_of_run(&named)).await?.is_none() {
        server.runs.owner_of(&id).await?;
    }
    Ok(Json(json!({ "deleted": server.runs.delete(&id).await? })))
}
