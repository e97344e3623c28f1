//! Stored agents. A revision is an ETag, and `If-Match` is honoured.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use leat_core::Map;
use leat_core::agent::Patch;
use leat_project::settings_schema;
use leat_runtime::agents::{AgentError, Agents, Edit, StoredAgent};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::error::{ApiError, Result};
use crate::{Server, Shared};

/// Its schema is [`patch_schema`].
#[derive(Deserialize, ToSchema)]
#[schema(value_type = Object)]
pub struct AgentPatch(Map);

pub fn patch_schema() -> Value {
    leat_core::Value::from(settings_schema(Map::new(), Patch::schemas())).to_json()
}

fn tagged(agent: StoredAgent) -> Response {
    ([(header::ETAG, format!("\"{}\"", agent.revision))], Json(agent)).into_response()
}

async fn edit(server: &Server, name: &str, edit: Edit, headers: &HeaderMap) -> Result<StoredAgent> {
    let runtime = server.runtime();
    let mut expected = None;
    if let Some(tags) = headers.get(header::IF_MATCH) {
        let current = Agents::of(&runtime)
            .get(name)
            .await
            .map(|it| it.revision)
            .or_else(|error| if let AgentError::NotFound(_) = error { Ok(0) } else { Err(error) })?;
        let mut tags = tags
            .to_str()
            .unwrap_or_default()
            .split(',')
            .map(|tag| tag.trim().trim_start_matches("W/").trim_matches('"'));
        if current == 0 || !tags.any(|tag| tag == "*" || tag == current.to_string()) {
            return Err(ApiError::new(
                412,
                "precondition_failed",
                format!("the agent is at revision {current}; read it again, and make the change anew"),
            ));
        }
        // The store checks it again, in the edit's own transaction.
        expected = Some(current).filter(|_| headers[header::IF_MATCH] != "*");
    }
    Ok(Agents::of(&runtime).edit(name, edit, expected).await?)
}

/// The stored agents.
#[utoipa::path(get, path = "/api/agents", tag = "agents", responses((status = 200, description = "The agents")))]
pub async fn list(State(server): State<Shared>) -> Result<Json<Value>> {
    Ok(Json(json!({ "agents": Agents::of(&server.runtime()).list().await? })))
}

/// An agent's settings.
#[utoipa::path(get, path = "/api/agents/{name}", tag = "agents", responses((status = 200, description = "The agent")))]
pub async fn show(State(server): State<Shared>, Path(name): Path<String>) -> Result<Response> {
    Ok(tagged(Agents::of(&server.runtime()).get(&name).await?))
}

/// Makes or replaces an agent. A setting that is left out is reset.
#[utoipa::path(put, path = "/api/agents/{name}", tag = "agents", responses((status = 200, description = "The agent")))]
pub async fn replace(
    State(server): State<Shared>,
    Path(name): Path<String>,
    headers: HeaderMap,
    Json(AgentPatch(mut fields)): Json<AgentPatch>,
) -> Result<Response> {
    // So that what GET gives can be sent back.
    let [_, named, _] = ["kind", "name", "revision"].map(|key| fields.shift_remove(key));
    if named.is_some_and(|named| named.as_str().is_none_or(|named| named.to_lowercase() != name.to_lowercase())) {
        return Err(ApiError::invalid("`name` differs from the name in the path"));
    }
    edit(&server, &name, Edit::Replace(Edit::read_patch(fields)?), &headers).await.map(tagged)
}

/// Changes the settings that are given, and no others. Null resets one.
#[utoipa::path(patch, path = "/api/agents/{name}", tag = "agents",
    responses((status = 200, description = "The agent")))]
pub async fn patch(
    State(server): State<Shared>,
    Path(name): Path<String>,
    headers: HeaderMap,
    Json(AgentPatch(changes)): Json<AgentPatch>,
) -> Result<Response> {
    edit(&server, &name, Edit::Patch(Edit::read_patch(changes)?), &headers).await.map(tagged)
}

/// Deletes an agent. Its revisions stay.
#[utoipa::path(delete, path = "/api/agents/{name}", tag = "agents",
    responses((status = 204, description = "It is gone")))]
pub async fn delete(State(server): State<Shared>, Path(name): Path<String>, headers: HeaderMap) -> Result<StatusCode> {
    edit(&server, &name, Edit::Delete, &headers).await.map(|_| StatusCode::NO_CONTENT)
}

/// What each revision changed, newest first.
#[utoipa::path(get, path = "/api/agents/{name}/revisions", tag = "agents",
    responses((status = 200, description = "The revisions")))]
pub async fn revisions(State(server): State<Shared>, Path(name): Path<String>) -> Result<Json<Value>> {
    Ok(Json(json!({ "revisions": Agents::of(&server.runtime()).history(&name).await? })))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rollback {
    /// By default, the one before the newest.
    revision: Option<i64>,
}

/// Goes back to a revision, as a new one.
#[utoipa::path(post, path = "/api/agents/{name}/rollback", tag = "agents",
    responses((status = 200, description = "The agent")))]
pub async fn rollback(
    State(server): State<Shared>,
    Path(name): Path<String>,
    headers: HeaderMap,
    Json(to): Json<Rollback>,
) -> Result<Response> {
    edit(&server, &name, Edit::Rollback(to.revision), &headers).await.map(tagged)
}
