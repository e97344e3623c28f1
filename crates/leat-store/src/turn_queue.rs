//! The runs that wait for their turn in a conversation, in the order in which they came.
//!
//! A place lapses unless its run asks again in time, so one whose process has died holds nobody up for long.

use std::time::Duration;

use crate::sql::cells;
use crate::{ConversationId, Db, Result, now};

/// Those further back ask less often, so that a long queue is no load on the store.
const PAUSE_PER_PLACE_MS: i64 = 10;
const MAX_PAUSE_MS: i64 = 1000;
const GRACE_MS: i64 = 5000;

impl Db<'_> {
    /// `None` if the run may take its turn, in this transaction. Otherwise it has a place, and asks again after a pause.
    pub fn wait_for_turn(&self, conversation: ConversationId, run_id: &str) -> Result<Option<Duration>> {
        let count = "SELECT count(*) FROM waiting_turns WHERE conversation = ?1 AND lapses_at > ?3
            AND key < coalesce((SELECT key FROM waiting_turns WHERE run_id = ?2), 9223372036854775807)";
        let ahead = self.integer(count, cells![conversation.0, run_id, now()])?;
        if ahead == 0 && !self.is_mid_turn(conversation)? {
            let delete = "DELETE FROM waiting_turns WHERE conversation = ?1 AND (run_id = ?2 OR lapses_at <= ?3)";
            return self.sql.execute(delete, cells![conversation.0, run_id, now()]).map(|_| None);
        }
        let pause_ms = MAX_PAUSE_MS.min((ahead + 1) * PAUSE_PER_PLACE_MS);
        let upsert = "INSERT INTO waiting_turns (conversation, run_id, lapses_at) VALUES (?1, ?2, ?3)
            ON CONFLICT (run_id) DO UPDATE SET lapses_at = ?3";
        self.sql.execute(upsert, cells![conversation.0, run_id, now() + pause_ms + GRACE_MS])?;
        Ok(Some(Duration::from_millis(pause_ms as u64)))
    }

    pub fn stop_waiting_for_turn(&self, run_id: &str) -> Result<()> {
        self.sql.execute("DELETE FROM waiting_turns WHERE run_id = ?1", cells![run_id]).map(drop)
    }
}
