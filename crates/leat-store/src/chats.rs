//! Conversations as their users see them: listed, paged, named, rated and deleted.

use leat_core::Value;

use crate::sql::{Cell, Row, cells};
use crate::{ConversationId, Db, Result};

#[derive(Clone, Debug)]
pub struct Chat {
    pub id: ConversationId,
    pub name: String,
    pub title: String,
    pub inputs: Value,
    pub variables: Value,
    pub created_at: i64,
    pub updated_at: i64,
}

#[derive(Clone, Debug)]
pub struct StoredTurn {
    pub run_id: String,
    pub at: i64,
    pub rating: Rating,
    pub turn: Value,
}

/// What a user thought of an answer.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Rating {
    /// `like` or `dislike`.
    pub rating: Option<String>,
    #[serde(rename = "rating_comment", skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
}

impl Rating {
    /// In a filter, it stands for either rating.
    pub const ANY: &str = "%";

    pub(crate) fn read(row: &mut Row) -> Result<Rating> {
        Ok(Rating { rating: row.maybe_text()?, comment: row.maybe_text()? })
    }
}

#[derive(Clone, Copy, Default)]
pub struct ChatOrder {
    pub by_creation: bool,
    pub oldest_first: bool,
}

/// A conversation, as an operator sees it in a list.
#[derive(serde::Serialize)]
pub struct ChatSummary {
    pub key: i64,
    /// What it is stored under: a flow's name, or a slash and a served app's, perhaps with its pinned inputs.
    pub owner: String,
    pub user: String,
    pub title: String,
    pub updated_at: i64,
    pub turns: i64,
    pub likes: i64,
    pub dislikes: i64,
}

#[derive(Default)]
pub struct ChatFilter {
    pub app: Option<String>,
    /// One of its turns has this rating.
    pub rating: Option<String>,
    /// Only those whose keys are lower.
    pub before: Option<i64>,
    pub limit: i64,
}

impl ChatSummary {
    pub fn id(&self) -> ConversationId {
        ConversationId(self.key)
    }
}

impl Db<'_> {
    /// Of all apps and users, newest first.
    pub fn chat_summaries(&self, filter: &ChatFilter) -> Result<Vec<ChatSummary>> {
        let select = "SELECT key, app, end_user, title, updated_at,
                (SELECT count(*) FROM turns WHERE conversation = conversations.key),
                (SELECT count(*) FROM turns WHERE conversation = conversations.key AND rating = 'like'),
                (SELECT count(*) FROM turns WHERE conversation = conversations.key AND rating = 'dislike')
            FROM conversations WHERE key < ?1
                AND (?2 = '' OR substr(app || '/', 1, length(?2) + 2) = '/' || ?2 || '/')
                AND (?3 = '' OR EXISTS (SELECT 1 FROM turns WHERE conversation = conversations.key AND rating = ?3))
            ORDER BY key DESC LIMIT ?4";
        let [app, rating] = [&filter.app, &filter.rating].map(|text| text.as_deref().unwrap_or_default());
        self.all(select, cells![filter.before.unwrap_or(i64::MAX), app, rating, filter.limit], |row| {
            Ok(ChatSummary {
                key: row.integer()?,
                owner: row.text()?,
                user: row.text()?,
                title: row.text()?,
                updated_at: row.integer()?,
                turns: row.integer()?,
                likes: row.integer()?,
                dislikes: row.integer()?,
            })
        })
    }

    pub fn chat(&self, app: &str, user: &str, name: &str) -> Result<Option<Chat>> {
        Ok(self.chats_where("name = ?3", cells![app, user, name])?.pop())
    }

    /// The conversation that a run was a turn of.
    pub fn chat_of_turn(&self, app: &str, user: &str, run_id: &str) -> Result<Option<Chat>> {
        let condition = "key IN (SELECT conversation FROM turns WHERE run_id = ?3)";
        Ok(self.chats_where(condition, cells![app, user, run_id])?.pop())
    }

    pub fn chats(
        &self,
        app: &str,
        user: &str,
        order: ChatOrder,
        after: Option<&Chat>,
        limit: i64,
    ) -> Result<Vec<Chat>> {
        let time = if order.by_creation { "created_at" } else { "updated_at" };
        let beyond = if order.oldest_first { ">" } else { "<" };
        let direction = if order.oldest_first { "ASC" } else { "DESC" };
        // With no `after`, the page begins at a time and a key that come before all others in this order.
        let start = if order.oldest_first { -1 } else { i64::MAX };
        let at = after.map_or(start, |chat| if order.by_creation { chat.created_at } else { chat.updated_at });
        let key = after.map_or(start, |chat| chat.id.0);
        let condition =
            format!("({time}, key) {beyond} (?3, ?4) ORDER BY {time} {direction}, key {direction} LIMIT ?5");
        self.chats_where(&condition, cells![app, user, at, key, limit])
    }

    fn chats_where(&self, condition: &str, parameters: &[Cell<'_>]) -> Result<Vec<Chat>> {
        let columns = "key, name, title, inputs, variables, created_at, updated_at";
        let select = format!("SELECT {columns} FROM conversations WHERE app = ?1 AND end_user = ?2 AND {condition}");
        self.all(&select, parameters, |row| {
            Ok(Chat {
                id: ConversationId(row.integer()?),
                name: row.text()?,
                title: row.text()?,
                inputs: row.json()?,
                variables: row.json()?,
                created_at: row.integer()?,
                updated_at: row.integer()?,
            })
        })
    }

    pub fn rename_chat(&self, id: ConversationId, title: &str) -> Result<()> {
        self.sql.execute("UPDATE conversations SET title = ?2 WHERE key = ?1", cells![id.0, title]).map(drop)
    }

    pub fn delete_chat(&self, id: ConversationId) -> Result<()> {
        let release =
            "DELETE FROM file_holders WHERE conversation = ?1 AND NOT EXISTS (SELECT 1 FROM runs WHERE id = holder)";
        self.sql.execute(release, cells![id.0])?;
        self.sql.execute("UPDATE file_holders SET conversation = NULL WHERE conversation = ?1", cells![id.0])?;
        self.sql.execute("DELETE FROM turns WHERE conversation = ?1", cells![id.0])?;
        self.sql.execute("DELETE FROM conversations WHERE key = ?1", cells![id.0]).map(drop)
    }

    /// Newest first. With `before`, only the turns older than that run.
    pub fn turns(&self, id: ConversationId, before: Option<&str>, limit: i64) -> Result<Vec<StoredTurn>> {
        let condition = "conversation = ?1 AND (?2 = '' OR key < (SELECT max(key) FROM turns
            WHERE run_id = ?2)) ORDER BY key DESC LIMIT ?3";
        self.turns_where(condition, cells![id.0, before.unwrap_or_default(), limit])
    }

    pub fn turn_of_run(&self, run_id: &str) -> Result<Option<StoredTurn>> {
        Ok(self.turns_where("run_id = ?1", cells![run_id])?.pop())
    }

    fn turns_where(&self, condition: &str, parameters: &[Cell<'_>]) -> Result<Vec<StoredTurn>> {
        let select = format!("SELECT run_id, at, rating, rating_comment, turn FROM turns WHERE {condition}");
        self.all(&select, parameters, |row| {
            Ok(StoredTurn { run_id: row.text()?, at: row.integer()?, rating: Rating::read(row)?, turn: row.json()? })
        })
    }

    /// A run's rating is kept with the run, since not every run is a turn.
    pub fn rate(&self, run_id: &str, Rating { rating, comment }: &Rating) -> Result<()> {
        let row = cells![run_id, rating.as_ref(), comment.as_ref()];
        self.sql.execute("UPDATE turns SET rating = ?2, rating_comment = ?3 WHERE run_id = ?1", row)?;
        self.sql.execute("UPDATE runs SET rating = ?2, rating_comment = ?3 WHERE id = ?1", row).map(drop)
    }
}
