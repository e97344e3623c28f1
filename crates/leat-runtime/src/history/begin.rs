//! Beginning a run in the store, and its turn in a conversation.

use leat_core::Value;
use leat_core::machine::Start;
use leat_store::{Db, NewRun};
use tokio_util::sync::CancellationToken;

use super::{Journal, StartRecord};
use crate::{Flow, Problem, Project, RunRequest};

/// What a served app's conversations are stored under. Two files may have one `name`, but not one stem.
pub fn conversations_of(app: &str) -> String {
    format!("/{app}")
}

impl Project {
    /// A run's record is written with its first commit, unless it has to take its turn in a conversation.
    pub(crate) async fn begin_journal(
        &self,
        flow: &Flow,
        request: &RunRequest,
        run_id: &str,
        start: &mut Start,
        stop: &CancellationToken,
    ) -> Result<Journal, Problem> {
        let (history, masker) = (self.history()?, self.masker());
        let mut record = StartRecord::new(self, flow, start);
        let (id, app, batch_row) = (run_id.to_owned(), flow.graph.name.to_string(), request.batch_row.clone());
        let (served_as, end_user) = (request.served_as.clone(), request.user.clone());
        let new_run = move |record: &StartRecord, conversation, masker: &crate::mask::Masker| NewRun {
            id: id.clone(),
            app: app.clone(),
            conversation,
            batch_row: batch_row.clone(),
            served_as: served_as.clone(),
            end_user: end_user.clone(),
            started_at: leat_store::now(),
            start: masker.seal(&Value::of(record)),
        };
        let Some(name) = request.conversation.clone() else {
            return Ok(Journal::for_new_run(history, new_run(&record, None, &masker), masker, record));
        };
        let (graph, user, turns) = (flow.graph.clone(), request.user.clone().unwrap_or_default(), flow.needs.turns);
        let owner = request.served_as.as_deref().map_or_else(|| graph.name.to_string(), conversations_of);
        let title = leat_core::print::excerpt(&masker.text(request.query.as_deref().unwrap_or_default()), 60);
        let inputs = masker.seal(&start.inputs.clone().into());
        let take_turn = move |db: &Db<'_>| {
            let conversation = db.take_up_conversation(&owner, &user, &name, &title, &inputs)?;
            if db.is_mid_turn(conversation)? {
                return Ok(None);
            }
            let mut record = record.clone();
            record.join(&graph, db.conversation(conversation, turns)?, &masker)?;
            let run = db.create_run(&new_run(&record, Some(conversation), &masker))?;
            Ok(db.run_by_key(run)?.map(|row| (row, record, db.holder())))
        };
        let (row, holder);
        (row, record, holder) = history.write_when_free(stop, take_turn).await?;
        (start.conversation, start.history, start.sys) =
            (record.conversation.clone(), record.history.clone(), record.sys.clone());
        Ok(Journal::for_stored_run(history, row, self.masker(), record).held_by(holder))
    }
}
