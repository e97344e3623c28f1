//! Beginning a run in the store, and its turn in a conversation.

use std::time::Duration;

use leat_core::file::File;
use leat_core::input::Input;
use leat_core::machine::Start;
use leat_core::{Map, Name, Value, print};
use leat_project::{Flow, Problem};
use leat_store::{Db, NewRun, RunRow, Scope};
use tokio_util::sync::CancellationToken;

use super::{Journal, StartRecord, pause, unfinished};
use crate::records::{RunRequest, pinned_text};
use crate::runtime::Runtime;

enum Turn {
    /// With the name under which the run is held.
    Now(Box<(RunRow, StartRecord, String)>),
    Later(Duration),
}

/// What a served app's uploads are stored under. Keys that pin different inputs share none.
pub fn scope_of(app: &str, pinned: &Map) -> String {
    pinned_text(pinned).map_or_else(|| app.to_owned(), |pinned| format!("{app}/{pinned}"))
}

/// What the conversations of such a scope are stored under. Two files may have one `name`, but not one stem.
pub fn conversations_of(scope: &str) -> String {
    format!("/{scope}")
}

/// The hashes of the files in the inputs that are declared as files. Any other value only looks like one.
pub fn declared_files(declared: &[Input], values: &Map) -> Vec<Name> {
    let given = declared.iter().filter(|input| input.ty.holds_files()).filter_map(|input| values.get(&input.name));
    given.filter_map(File::all_in).flatten().map(|file| file.hash).collect()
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
    let record = StartRecord {
        budget_key: request.budget_key.clone(),
        replay_of: request.replay_of.clone(),
        ..StartRecord::new(&runtime.project, flow, start)
    };
    let mut files = declared_files(&flow.graph.inputs, &start.inputs);
    files.extend(request.files.iter().filter_map(File::of).map(|file| file.hash));
    let run = NewRun {
        id: start.run_id().to_owned(),
        app: flow.graph.name.to_string(),
        conversation: None,
        batch_row: request.batch_row.clone(),
        served_as: request.served_as.clone(),
        end_user: request.user.clone(),
        pinned: pinned_text(&request.pinned),
        files,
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
    let needs_unfinished = flow.needs.unfinished_turns;
    let is_agent = flow.agent.is_some();
    let owner = match &request.served_as {
        Some(app) => conversations_of(&scope_of(app, &request.pinned)),
        None => graph.name.to_string(),
    };
    let title = print::excerpt(&masker.text(request.query.as_deref().unwrap_or_default()), 60);

    let run_id = run.id.clone();
    let scope = Scope::named(&name).and([Scope::named(&run_id)]);
    let take_turn = move |db: &Db<'_>| {
        let conversation = db.take_up_conversation(&owner, &user, &name, &title)?;
        if let Some(length) = db.wait_for_turn(conversation, &run.id)? {
            return Ok(Turn::Later(length));
        }
        let mut so_far = db.conversation(conversation, turns)?;
        if needs_unfinished {
            unfinished::add_turns(db, conversation, &mut so_far, is_agent)?;
        }
        let mut record = record.clone();
        record.join(&graph, so_far, &masker)?;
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
