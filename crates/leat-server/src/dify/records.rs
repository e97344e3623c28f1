//! Runs that have been made. As in Dify, the key is enough to see them; a `user` that is given narrows it.

use axum::extract::{Path, Query, State};
use axum::response::Response;
use leat_runtime::pinned_text;
use leat_store::RunFilter;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::IntoParams;

use super::events::{EventWriter, with};
use super::{User, files_of, seconds};
use crate::Shared;
use crate::apps::App;
use crate::error::Result;
use crate::files::with_file_links;
use leat_runtime::runs::Owner;

async fn described(server: &Shared, app: &App, owner: Owner) -> Result<Value> {
    if let Some(live) = server.runs.live(&owner.run_id) {
        server.runs.wait_until_stored(&live).await;
    }
    let run = server.runs.status(&owner.run_id).await?;
    let links = files_of(&owner.run_id);
    let mut writer = EventWriter::new(app, owner, None, leat_core::Value::Null);
    writer.counts = run.step_counts;
    let described = with(
        writer.run(&run.result, run.ended_at_ms.unwrap_or_else(leat_store::now)),
        json!({ "inputs": run.inputs.to_string() }),
    );
    Ok(serde_json::from_str(&with_file_links(described.to_string(), &links)).unwrap_or(described))
}

/// One run.
#[utoipa::path(get, path = "/v1/workflows/run/{run_id}", tag = "dify", params(User),
    responses((status = 200, description = "The run")))]
pub async fn run(
    State(server): State<Shared>,
    app: App,
    Path(run_id): Path<String>,
    Query(user): Query<User>,
) -> Result<Response> {
    let owner = server.own_run(&app, &run_id, user.user.as_deref()).await?;
    Ok(super::exact(&described(&server, &app, owner).await?))
}

/// A file that a run made or was given.
#[utoipa::path(get, path = "/v1/workflows/run/{run_id}/files/{name}", tag = "dify", params(User),
    responses((status = 200, description = "Its bytes")))]
pub async fn file(
    State(server): State<Shared>,
    app: App,
    Path((run_id, name)): Path<(String, String)>,
    Query(user): Query<User>,
) -> Result<Response> {
    server.own_run(&app, &run_id, user.user.as_deref()).await?;
    server.file_of_run(&run_id, &name).await
}

#[derive(Deserialize, IntoParams)]
pub struct Logs {
    status: Option<String>,
    /// Looked for in a run's id, user, inputs and result.
    keyword: Option<String>,
    #[serde(alias = "created_by_end_user_session_id")]
    user: Option<String>,
    page: Option<u32>,
    limit: Option<u32>,
}

/// The app's runs, newest first.
#[utoipa::path(get, path = "/v1/workflows/logs", tag = "dify", params(Logs),
    responses((status = 200, description = "A page of runs")))]
pub async fn logs(State(server): State<Shared>, app: App, Query(asked): Query<Logs>) -> Result<Response> {
    let page = asked.page.unwrap_or(1).max(1) as usize;
    let limit = asked.limit.unwrap_or(20).clamp(1, 100) as usize;
    let status = crate::error::status_filter(asked.status.as_deref())?;
    let [keyword, end_user] = [asked.keyword, asked.user].map(|it| it.filter(|text| !text.is_empty()));
    let filter = RunFilter {
        served_as: Some(app.name.clone()),
        pinned: pinned_text(&app.pinned),
        status,
        keyword,
        end_user,
        skip: (page - 1) * limit,
        limit,
        ..RunFilter::default()
    };
    let (total, rows) = server.store.read(move |db| Ok((db.count_runs(&filter)?, db.runs(&filter)?))).await?;
    let mut data = Vec::new();
    for owner in rows.iter().map(Owner::of) {
        let about = json!({
            "id": owner.run_id,
            "created_from": "service-api",
            "created_by_role": "end_user",
            "created_at": seconds(owner.started_at),
            "created_by_end_user": {
                "id": owner.user,
                "session_id": owner.user,
                "type": "service_api",
                "is_anonymous": false,
            },
        });
        data.push(with(about, json!({ "workflow_run": described(&server, &app, owner).await? })));
    }
    Ok(super::exact(
        &json!({ "page": page, "limit": limit, "total": total, "has_more": total > page * limit, "data": data }),
    ))
}
