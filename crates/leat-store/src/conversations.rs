//! Conversations: their turns and their variables. They outlive their runs, so their values are stored whole.

use leat_core::{Map, Value};

use crate::sql::{Row, cells};
use crate::{Db, Result, now};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConversationId(pub(crate) i64);

pub struct Conversation {
    pub variables: Map,
    /// Oldest first, each with the time at which it ended.
    pub turns: Vec<(i64, Value)>,
    /// How many turns it has in all.
    pub length: i64,
}

impl Db<'_> {
    /// Finds a conversation or makes it, under `title`, and notes that it is taken up.
    pub fn take_up_conversation(&self, app: &str, user: &str, name: &str, title: &str) -> Result<ConversationId> {
        let upsert = "INSERT INTO conversations (app, end_user, name, created_at, updated_at, title, inputs, variables)
            VALUES (?1, ?2, ?3, ?4, ?4, ?5, '{}', '{}') ON CONFLICT (app, end_user, name)
            DO UPDATE SET updated_at = ?4,
            title = CASE conversations.title WHEN '' THEN ?5 ELSE conversations.title END RETURNING key";
        self.integer(upsert, cells![app, user, name, now(), title]).map(ConversationId)
    }

    /// A conversation with its last `turns` turns.
    pub fn conversation(&self, id: ConversationId, turns: usize) -> Result<Conversation> {
        let select = "SELECT at, turn FROM turns WHERE conversation = ?1 ORDER BY key DESC LIMIT ?2";
        let read = |row: &mut Row| Ok((row.integer()?, row.json()?));
        let mut turns: Vec<_> = self.all(select, cells![id.0, turns.try_into().unwrap_or(i64::MAX)], read)?;
        turns.reverse();
        let variables = self.first("SELECT variables FROM conversations WHERE key = ?1", cells![id.0], Row::json)?;
        let variables = variables.unwrap_or_default().as_object().cloned().unwrap_or_default();
        let length = self.integer("SELECT count(*) FROM turns WHERE conversation = ?1", cells![id.0])?;
        Ok(Conversation { variables, turns, length })
    }

    /// Adds a turn, and writes its inputs and the variables that it changed.
    pub fn add_turn(
        &self,
        id: ConversationId,
        run_id: &str,
        turn: &Value,
        inputs: &Value,
        changed: &Value,
    ) -> Result<()> {
        // Its user may have deleted the conversation meanwhile.
        let insert = "INSERT INTO turns (conversation, run_id, at, turn) SELECT key, ?2, ?3, ?4
            FROM conversations WHERE key = ?1";
        self.sql.execute(insert, cells![id.0, run_id, now(), turn.to_string()])?;
        let update = "UPDATE conversations SET inputs = ?2, updated_at = ?3 WHERE key = ?1";
        self.sql.execute(update, cells![id.0, inputs.to_string(), now()])?;
        if let Some(changed) = changed.as_object().filter(|changed| !changed.is_empty()) {
            let mut variables = self.conversation(id, 0)?.variables;
            variables.extend(changed.clone());
            self.sql.execute(
                "UPDATE conversations SET variables = ?2 WHERE key = ?1",
                cells![id.0, Value::from(variables).to_string()],
            )?;
        }
        Ok(())
    }
}
