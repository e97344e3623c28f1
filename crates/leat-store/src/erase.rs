//! Deleting a run or a user, with everything that is theirs alone.

use std::collections::BTreeSet;

use leat_core::{Value, print};
use serde::Serialize;

use crate::sql::{Row, cells};
use crate::{ConversationId, Db, Result, RunRow};

/// How many of each were deleted.
#[derive(Debug, Default, Serialize)]
pub struct Erased {
    pub runs: usize,
    pub conversations: usize,
    pub uploads: usize,
    /// The hashes of the files that nobody holds any more, which the caller has to remove.
    #[serde(skip)]
    pub files: BTreeSet<String>,
}

impl Db<'_> {
    /// With its turn, and with its conversation if nothing else is in that. A run that was pruned may have left a turn.
    pub fn erase_run(&self, id: &str, is_of_app: impl Fn(&str) -> bool) -> Result<Erased> {
        let mut erased = Erased::default();
        let run = self.run(id)?;
        let turn = self.first("SELECT conversation, at FROM turns WHERE run_id = ?1", cells![id], |row| {
            Ok((ConversationId(row.integer()?), row.integer()?))
        })?;
        erased.files.extend(self.release_files(id)?);
        if let Some((conversation, _)) = turn {
            self.undo_turn(conversation, id, run.as_ref())?;
        }
        run.iter().try_for_each(|run| self.erase_record(run, &mut erased))?;
        if let Some((conversation, began)) =
            run.as_ref().and_then(|run| Some((run.conversation?, run.started_at))).or(turn)
        {
            self.tidy_conversation(conversation, began, &mut erased)?;
        }
        self.erase_unused_files(&run.and_then(|run| run.end_user).unwrap_or_default(), is_of_app, erased)
    }

    /// `runs` are the user's. `is_of_app` is asked of what each conversation and upload is stored under.
    pub fn erase_user(&self, user: &str, runs: &[RunRow], is_of_app: impl Fn(&str) -> bool) -> Result<Erased> {
        let mut erased = Erased::default();
        runs.iter().try_for_each(|run| self.erase_record(run, &mut erased))?;
        for mut row in self.sql.query("SELECT app, key FROM conversations WHERE end_user = ?1", cells![user])? {
            if is_of_app(&row.text()?) {
                self.erase_conversation(ConversationId(row.integer()?), &mut erased)?;
            }
        }
        for mut row in self.sql.query("SELECT '/' || app, id FROM uploads WHERE end_user = ?1", cells![user])? {
            if is_of_app(&row.text()?) {
                self.erase_upload(&row.text()?, &mut erased)?;
            }
        }
        self.erase_unused_files(user, is_of_app, erased)
    }

    fn erase_record(&self, run: &RunRow, erased: &mut Erased) -> Result<()> {
        erased.runs += 1;
        erased.files.extend(self.release_files(&run.id)?);
        self.delete_run(run.key)
    }

    /// The last turn's inputs and variables are the conversation's, so those from before it come back.
    fn undo_turn(&self, conversation: ConversationId, id: &str, run: Option<&RunRow>) -> Result<()> {
        let newest = self.turns(conversation, None, 2)?;
        if newest.first().is_some_and(|last| last.run_id == id) {
            let previous = newest.get(1).map(|turn| self.run(&turn.run_id)).transpose()?.flatten();
            let of_start = |run: Option<&RunRow>, field| -> Result<String> {
                let start = run.map(|run| self.fields_of_start(run.key, &[field])).transpose()?.unwrap_or_default();
                Ok(start.get(field).map_or("{}".into(), Value::to_string))
            };
            let row = cells![conversation.0, of_start(previous.as_ref(), "inputs")?, of_start(run, "conversation")?];
            self.sql.execute("UPDATE conversations SET inputs = ?2, variables = ?3 WHERE key = ?1", row)?;
        }
        self.sql.execute("DELETE FROM turns WHERE run_id = ?1", cells![id]).map(drop)
    }

    /// After a run that `began` then has gone from it.
    fn tidy_conversation(&self, conversation: ConversationId, began: i64, erased: &mut Erased) -> Result<()> {
        let select = "SELECT turn FROM turns WHERE conversation = ?1 ORDER BY key LIMIT 1";
        let first_turn = self.first(select, cells![conversation.0], Row::json)?;
        if first_turn.is_none() && self.last_run_of(conversation)?.is_none() {
            return self.erase_conversation(conversation, erased);
        }
        // A conversation is named after its first query.
        let select = "SELECT 1 FROM turns WHERE conversation = ?1 AND at <= ?2 LIMIT 1";
        if self.sql.query_one(select, cells![conversation.0, began])?.is_none() {
            let query = first_turn.as_ref().and_then(|turn| turn.get("query")).and_then(Value::as_str);
            self.rename_chat(conversation, &print::excerpt(query.unwrap_or_default(), 60))?;
        }
        Ok(())
    }

    fn erase_conversation(&self, conversation: ConversationId, erased: &mut Erased) -> Result<()> {
        let select = "SELECT hash FROM file_holders WHERE conversation = ?1";
        erased.files.extend(self.all::<_, Vec<_>>(select, cells![conversation.0], Row::text)?);
        erased.conversations += 1;
        self.delete_chat(conversation)
    }

    fn erase_upload(&self, id: &str, erased: &mut Erased) -> Result<()> {
        erased.files.extend(self.release_files(id)?);
        erased.uploads += self.sql.execute("DELETE FROM uploads WHERE id = ?1", cells![id])?;
        Ok(())
    }

    /// An upload goes with the last run of its user's that had it. Those of staff have no user.
    fn erase_unused_files(&self, user: &str, is_of_app: impl Fn(&str) -> bool, mut erased: Erased) -> Result<Erased> {
        let select = "SELECT '/' || app, id FROM file_holders JOIN uploads ON id = holder WHERE hash = ?1 AND end_user IN (?2, '')
            AND NOT EXISTS (SELECT 1 FROM file_holders AS other JOIN runs ON runs.id = other.holder
                WHERE other.hash = ?1 AND uploads.end_user IN (runs.end_user, ''))";
        for hash in erased.files.clone() {
            for mut upload in self.sql.query(select, cells![&hash, user])? {
                if is_of_app(&upload.text()?) {
                    self.erase_upload(&upload.text()?, &mut erased)?;
                }
            }
            if self.is_held(&hash)? {
                erased.files.remove(&hash);
            }
        }
        Ok(erased)
    }
}
