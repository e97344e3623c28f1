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
    /// With its turn, and with its conversation if nothing else is in that.
    pub fn erase_run(&self, run: &RunRow) -> Result<Erased> {
        let mut erased = Erased::default();
        self.erase_record(run, &mut erased)?;
        if let Some(conversation) = run.conversation {
            self.erase_turn(conversation, run, &mut erased)?;
        }
        self.erase_unused_files(run.end_user.as_deref().unwrap_or_default(), erased)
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
        self.erase_unused_files(user, erased)
    }

    fn erase_record(&self, run: &RunRow, erased: &mut Erased) -> Result<()> {
        erased.runs += 1;
        erased.files.extend(self.release_files(&run.id)?);
        self.delete_run(run.key)
    }

    fn erase_turn(&self, conversation: ConversationId, run: &RunRow, erased: &mut Erased) -> Result<()> {
        self.sql.execute("DELETE FROM turns WHERE run_id = ?1", cells![&run.id])?;
        let select = "SELECT turn FROM turns WHERE conversation = ?1 ORDER BY key LIMIT 1";
        let first_turn = self.first(select, cells![conversation.0], Row::json)?;
        if first_turn.is_none() && self.last_run_of(conversation)?.is_none() {
            return self.erase_conversation(conversation, erased);
        }
        // A conversation is named after its first query.
        let select = "SELECT 1 FROM turns WHERE conversation = ?1 AND at <= ?2 LIMIT 1";
        if self.sql.query_one(select, cells![conversation.0, run.started_at])?.is_none() {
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
    fn erase_unused_files(&self, user: &str, mut erased: Erased) -> Result<Erased> {
        let select = "SELECT id FROM file_holders JOIN uploads ON id = holder WHERE hash = ?1 AND end_user IN (?2, '')
            AND NOT EXISTS (SELECT 1 FROM file_holders AS other JOIN runs ON runs.id = other.holder
                WHERE other.hash = ?1 AND uploads.end_user IN (runs.end_user, ''))";
        for hash in erased.files.clone() {
            for upload in self.all::<_, Vec<_>>(select, cells![&hash, user], Row::text)? {
                self.erase_upload(&upload, &mut erased)?;
            }
            if self.is_held(&hash)? {
                erased.files.remove(&hash);
            }
        }
        Ok(erased)
    }
}
