//! A conversation's turns, as the `turn` and `reply` templates draw them.

use leat_core::effect::{Cause, Turn};
use leat_core::file::File;
use leat_core::{Status, print};
use leat_runtime::{RunResult, masked};
use leat_store::{ConversationId, Db, Rating, RunRow, StoredTurn};
use serde_json::{Value, json};

use super::visit::Visit;
use super::words::{self, Words};
use crate::Server;
use crate::error::Result;
use crate::files::{with_file_links, with_prompt_links};
use crate::pages::approvals::form;

const MOST_TURNS: i64 = 200;

/// Whom a conversation is shown to.
pub struct Reader {
    /// What the paths of its runs begin with.
    base: String,
    role: Role,
    pub words: &'static Words,
}

#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    Visitor,
    /// In a conversation of their own.
    Operator,
    /// An operator who reads someone else's.
    Reviewer,
}

impl Reader {
    pub(super) fn of(visit: &Visit) -> Reader {
        let role = if visit.is_operator() { Role::Operator } else { Role::Visitor };
        Reader { base: visit.base.clone(), role, words: visit.words }
    }

    pub fn reviewer() -> Reader {
        Reader { base: "/api".into(), role: Role::Reviewer, words: words::english() }
    }

    fn files_of(&self, run_id: &str) -> String {
        format!("{}/runs/{run_id}/files/", self.base)
    }

    /// `answer` is the text so far.
    pub(super) fn reply(&self, run_id: &str, answer: &str, result: &RunResult, rating: &Rating) -> Value {
        let is_empty = answer.trim().is_empty() && result.extras.form.is_none() && result.extras.menu_items.is_empty();
        let notice = match (result.status, result.cause()) {
            (Status::Succeeded, _) if is_empty => Some("empty"),
            (Status::Succeeded | Status::Running | Status::Interrupted | Status::Paused, _) => None,
            (Status::Stopped, _) => Some("stopped"),
            (_, Some(Cause::ContentFilter)) => Some("refused"),
            (_, Some(Cause::Budget)) => Some("cannot_answer"),
            (Status::Failed | Status::Invalid, _) => Some("failed"),
        };
        let has_authors_text = result.pending.iter().any(|pending| pending.waiting.is_some());
        let links = self.files_of(run_id);
        json!({
            "run_id": run_id,
            "status": result.status,
            "version": version(result.status, result.pending.iter().map(|pending| &pending.token)),
            "answer": with_file_links(answer.into(), &links),
            "extras": result.extras,
            "notice": notice.map(|key| &self.words[key]),
            "waiting": result.waiting_text().map(|text| if has_authors_text { text } else { &self.words["waiting"] }),
            "approvals": result.users_approvals().map(|it| form(&with_prompt_links(it.clone(), &links))).collect::<Value>(),
            "rating": rating,
            "base": self.base,
            "reader": self.role,
            "error": result.error.as_ref().filter(|_| self.role != Role::Visitor).map(|error| &error.message),
        })
    }
}

/// It changes whenever a run that waits has something new to show. The tokens of staff cannot be read from it.
pub fn version<'a>(status: Status, tokens: impl Iterator<Item = &'a String>) -> String {
    let mut tokens = Vec::from_iter(tokens);
    tokens.sort();
    print::sha256(format!("{status} {tokens:?}"))[..12].into()
}

enum Stored {
    Answered(StoredTurn),
    Unfinished(RunRow),
}

/// Oldest first, with those that failed, were stopped, wait or are under way.
pub async fn transcript(server: &Server, reader: &Reader, chat: ConversationId) -> Result<Vec<Value>> {
    let read = move |db: &Db<'_>| {
        let mut all = Vec::new();
        for turn in db.turns(chat, None, MOST_TURNS)? {
            let run = db.run(&turn.run_id)?;
            let sys = run.as_ref().map(|run| db.fields_of_start(run.key, &["sys"])).transpose()?;
            all.push((run.map_or(turn.at, |run| run.started_at), sys.unwrap_or_default(), Stored::Answered(turn)));
        }
        for run in db.unfinished_runs(chat)? {
            all.push((run.started_at, db.fields_of_start(run.key, &["sys"])?, Stored::Unfinished(run)));
        }
        all.sort_by_key(|(at, ..)| *at);
        Ok(all)
    };
    let mut turns = Vec::<Value>::new();
    for (_, start, stored) in server.store.read(read).await? {
        let sys = masked(start.get("sys").unwrap_or(&leat_core::Value::Null));
        let (run_id, query, result, rating) = match stored {
            Stored::Answered(StoredTurn { run_id, rating, turn, .. }) => {
                let Turn { query, answer, extras, .. } = masked(&turn).to_record().unwrap_or_default();
                let result = RunResult {
                    status: Status::Succeeded,
                    answer: Some(answer.to_string()),
                    extras,
                    ..RunResult::default()
                };
                (run_id, query, result, rating)
            }
            Stored::Unfinished(run) => {
                let result = server.runs.status(&run.id).await?.result;
                (run.id, sys.get("query").map(print::text).unwrap_or_default(), result, run.rating)
            }
        };
        let link = |file: File| json!({ "name": file.name, "url": with_file_links(file.url.to_string(), &reader.files_of(&run_id)) });
        turns.push(json!({
            "query": query,
            "files": sys.get("files").and_then(File::all_in).unwrap_or_default().into_iter().map(link).collect::<Value>(),
            "reply": reader.reply(&run_id, result.answer.as_deref().unwrap_or_default(), &result, &rating),
        }));
    }
    Ok(turns)
}
