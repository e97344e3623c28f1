//! Beginning a run in the store, and its turn in a conversation.

use std::time::Duration;

use leat_core::machine::Start;
use leat_core::{Value, print};
use leat_project::{Flow, Problem};
use leat_store::{Db, NewRun, RunRow, Scope};
use tokio_util::sync::CancellationToken;

use super::{Journal, StartRecord, pause};
use crate::records::RunRequest;
use crate::runtime::Runtime;

enum Turn {
    /// With the name under which the run is held.
    Now(Box<(RunRow, StartRecord, String)>),
    Later(Duration),
}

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
        let run = NewRun { start: record.sealed(&masker), ..run };
        return Ok(Journal::for_new_run(history, run, masker, record));
    };
    let graph = flow.graph.clone();
    let turns = flow.needs.turns;
    let user = request.user.clone().unwrap_or_default();
    let owner = request.served_as.as_deref().map_or_else(|| graph.name.to_string(), conversations_of);
    let title = print::excerpt(&masker.text(request.query.as_deref().unwrap_or_default()), 60);
    let inputs = masker.seal(&start.inputs.clone().into());
    let run_id = run.id.clone();
    let scope = Scope::named(&name).and([Scope::named(&run_id)]);
    let take_turn = move |db: &Db<'_>| {
        let conversation = db.take_up_conversation(&owner, &user, &name, &title, &inputs)?;
        if let Some(length) = db.wait_for_turn(conversation, &run.id)? {
            return Ok(Turn::Later(length));
        }
        let mut record = record.clone();
        record.join(&graph, db.conversation(conversation, turns)?, &masker)?;
        let key = db.create_run(&NewRun {
            conversation: Some(conversation),
            started_at: leat_store::now(),
            start: record.sealed(&masker),
            ..run.clone()
        })?;
        let row = db.run_by_key(key)?.expect("it has just been made");
        Ok(Turn::Now(Box::new((row, record, db.holder()))))
    };
    let (row, record, holder) = loop {
        match history.write_in(scope.clone(), take_turn.clone()).await? {
            Turn::Now(taken) => break *taken,
            Turn::Later(length) => {
                if let Err(stopped) = pause(length, stop).await {
                    history.write_in(scope, move |db| db.stop_waiting_for_turn(&run_id)).await?;
                    return Err(stopped);
                }
            }
        }
    };
    start.conversation = record.conversation.clone();
    start.history = record.history.clone();
    start.sys = record.sys.clone();
    Ok(Journal::for_stored_run(history, row, runtime.masker(), record).held_by(holder))
}
