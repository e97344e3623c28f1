//! Beginning a run in the store, and its turn in a conversation.

use leat_core::machine::Start;
use leat_core::{Value, print};
use leat_project::{Flow, Problem};
use leat_store::{Db, NewRun};
use tokio_util::sync::CancellationToken;

use super::{Journal, StartRecord, write_when_free};
use crate::records::RunRequest;
use crate::runtime::Runtime;

/// What a served app's conversations are stored under. Two files may have one `name`, but not one stem.
pub fn conversations_of(app: &str) -> String {
    format!("/{app}")
}

/// A run's record is written with its first commit, unless it has to take its turn in a conversation. `start` is then
/// given what the conversation holds.
pub async fn begin(
    runtime: &Runtime,
    flow: &Flow,
    request: &RunRequest,
    start: &mut Start,
    stop: &CancellationToken,
) -> Result<Journal, Problem> {
    let history = runtime.history()?;
    let masker = runtime.masker();
    let record = StartRecord::new(&runtime.project, flow, start);
    let run = NewRun {
        id: start.run_id().to_owned(),
        app: flow.graph.name.to_string(),
        conversation: None,
        batch_row: request.batch_row.clone(),
        served_as: request.served_as.clone(),
        end_user: request.user.clone(),
        started_at: leat_store::now(),
        start: Value::Null,
    };
    let Some(name) = request.conversation.clone() else {
        let run = NewRun { start: masker.seal(&Value::of(&record)), ..run };
        return Ok(Journal::for_new_run(history, run, masker, record));
    };
    let graph = flow.graph.clone();
    let turns = flow.needs.turns;
    let user = request.user.clone().unwrap_or_default();
    let owner = request.served_as.as_deref().map_or_else(|| graph.name.to_string(), conversations_of);
    let title = print::excerpt(&masker.text(request.query.as_deref().unwrap_or_default()), 60);
    let inputs = masker.seal(&start.inputs.clone().into());
    let take_turn = move |db: &Db<'_>| {
        let conversation = db.take_up_conversation(&owner, &user, &name, &title, &inputs)?;
        if db.is_mid_turn(conversation)? {
            return Ok(None);
        }
        let mut record = record.clone();
        record.join(&graph, db.conversation(conversation, turns)?, &masker)?;
        let key = db.create_run(&NewRun {
            conversation: Some(conversation),
            started_at: leat_store::now(),
            start: masker.seal(&Value::of(&record)),
            ..run.clone()
        })?;
        Ok(db.run_by_key(key)?.map(|row| (row, record, db.holder())))
    };
    let (row, record, holder) = write_when_free(&history, stop, take_turn).await?;
    start.conversation = record.conversation.clone();
    start.history = record.history.clone();
    start.sys = record.sys.clone();
    Ok(Journal::for_stored_run(history, row, runtime.masker(), record).held_by(holder))
}
