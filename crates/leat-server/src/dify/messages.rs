//! A conversation's messages.

use std::collections::HashMap;

use axum::Json;
use axum::extract::{Path, Query, State};
use leat_core::effect::{Message, Turn};
use leat_core::file::File;
use leat_core::{Map, Status, map};
use leat_runtime::masked;
use leat_store::{ConversationId, Db, StoredTurn};
use serde_json::{Value, json};

use super::conversations::{Page, paged, shown};
use super::events::resources;
use super::runs::require;
use super::{User, files_of, seconds};
use crate::apps::App;
use crate::error::{ApiError, Result};
use crate::files::with_file_links;
use crate::{Server, Shared};

impl Server {
    /// The turns that wait for a person, each with its waiting text for an answer. Newest first.
    async fn waiting_turns(&self, chat: ConversationId) -> Result<Vec<StoredTurn>> {
        let mut turns = Vec::new();
        for row in self.store.read(move |db| db.unfinished_runs(chat)).await?.into_iter().rev() {
            if row.status == Status::Paused {
                let run = self.runs.status(&row.id).await?;
                let turn = map! { "query" => run.query, "answer" => run.result.waiting_text().unwrap_or_default() };
                turns.push(StoredTurn { run_id: row.id, at: row.started_at, rating: row.rating, turn: turn.into() });
            }
        }
        Ok(turns)
    }
}

/// The newest messages of a conversation, oldest first.
#[utoipa::path(get, path = "/v1/messages", tag = "dify", params(Page),
    responses((status = 200, description = "A page of them")))]
pub async fn list(State(server): State<Shared>, app: App, Query(page): Query<Page>) -> Result<Json<Value>> {
    require(app.is_chat(), "not_chat_app", &app)?;
    let id = page.conversation_id.as_deref().ok_or_else(|| ApiError::invalid("`conversation_id` is required"))?;
    let chat = server.chat(&app, &page.user, id).await?;
    let limit = page.limit();
    let waiting = match page.first_id.as_deref().filter(|id| !id.is_empty()) {
        Some(first) => turn(&server, &app, &page.user, first).await.map(|_| Vec::new())?,
        None => server.waiting_turns(chat.id).await?,
    };
    let turns = server.store.read(move |db| db.turns(chat.id, page.first_id.as_deref(), limit as i64 + 1)).await?;
    let ids: Vec<_> = turns.iter().chain(&waiting).map(|turn| turn.run_id.clone()).collect();
    let starts = move |db: &Db<'_>| {
        let start = |id: String| Ok((db.run(&id)?.map(|run| db.fields_of_start(run.key, &["sys"])).transpose()?, id));
        ids.into_iter()
            .map(|id| start(id).map(|(start, id)| (id, start)))
            .collect::<leat_store::Result<HashMap<_, _>>>()
    };
    let starts = server.store.read(starts).await?;
    let message = |StoredTurn { run_id, at, rating, turn }: &StoredTurn, status: &str| {
        let Turn { query, answer, tool_use, extras, .. } = masked(turn).to_record().unwrap_or_default();
        json!({
            "id": run_id,
            "conversation_id": chat.name,
            "inputs": shown(&chat.inputs),
            "query": query,
            "answer": with_file_links(answer.to_string(), &files_of(run_id)),
            "message_files": files(starts[run_id].as_ref(), run_id),
            "agent_thoughts": thoughts(&tool_use, run_id, *at),
            "feedback": rating.rating.as_ref().map(|it| json!({ "rating": it, "content": rating.comment })),
            "status": status,
            "retriever_resources": resources(&extras.sources.unwrap_or_default()),
            "created_at": seconds(*at),
        })
    };
    let answered = turns.iter().take(limit).rev().map(|turn| message(turn, "normal"));
    Ok(paged(limit, turns.len() > limit, answered.chain(waiting.iter().rev().map(|turn| message(turn, "paused")))))
}

/// The files that came with the query, for as long as its run is kept.
fn files(start: Option<&leat_core::Value>, run_id: &str) -> Value {
    let given = start.and_then(|start| File::all_in(start.get("sys")?.get("files")?)).unwrap_or_default();
    let described = |file: File| {
        json!({
            "id": file.hash,
            "filename": file.name,
            "type": file.kind,
            "url": with_file_links(file.url.to_string(), &files_of(run_id)),
            "mime_type": file.mime_type,
            "size": file.size,
            "transfer_method": "local_file",
            "belongs_to": "user",
        })
    };
    given.into_iter().map(described).collect()
}

/// One for each round of tool calls. As in Dify, the inputs and the results are JSON text, by tool.
fn thoughts(tool_use: &[Message], run_id: &str, at: i64) -> Value {
    let thought = |(position, round): (usize, &[Message])| {
        let calls = &round[0].tool_calls;
        let result = |id| round.iter().find(|it| it.call_id.as_ref() == Some(id)).map(|it| it.text.clone());
        let inputs: Map = calls.iter().map(|call| (call.name.clone(), call.arguments.clone())).collect();
        let results: Map = calls.iter().map(|call| (call.name.clone(), result(&call.id).into())).collect();
        json!({
            "id": format!("{run_id}-{position}"),
            "message_id": run_id,
            "position": position,
            "thought": round[0].text,
            "tool": calls.iter().map(|call| &*call.name).collect::<Vec<_>>().join(";"),
            "tool_input": leat_core::Value::from(inputs).to_string(),
            "tool_labels": {},
            "observation": leat_core::Value::from(results).to_string(),
            "files": [],
            "created_at": seconds(at),
        })
    };
    (1..).zip(tool_use.chunk_by(|_, next| next.tool_calls.is_empty())).map(thought).collect()
}

/// The questions that were suggested after a message.
#[utoipa::path(get, path = "/v1/messages/{id}/suggested", tag = "dify", params(User),
    responses((status = 200, description = "The questions")))]
pub async fn suggested(
    State(server): State<Shared>,
    app: App,
    Path(id): Path<String>,
    Query(user): Query<User>,
) -> Result<Json<Value>> {
    let suggestions = turn(&server, &app, user.required()?, &id).await?.extras.suggestions;
    Ok(Json(json!({ "result": "success", "data": suggestions.unwrap_or_default() })))
}

pub async fn turn(server: &Server, app: &App, user: &str, id: &str) -> Result<Turn> {
    let app = app.conversations();
    let user = user.to_owned();
    let id = id.to_owned();
    let found = server.store.read(move |db| Ok(db.chat_of_turn(&app, &user, &id)?.and(db.turn_of_run(&id)?))).await?;
    found.and_then(|it| masked(&it.turn).to_record().ok()).ok_or_else(|| ApiError::not_found("message"))
}
