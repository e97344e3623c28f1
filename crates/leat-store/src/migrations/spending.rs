//! SQLite 11 and PostgreSQL 8: what each model call cost, and keys' daily budgets.

use crate::{Db, Result};

const TABLES: &str = "CREATE TABLE spending (
        run BIGINT NOT NULL, at BIGINT NOT NULL, model TEXT, budget_key TEXT,
        prompt_tokens BIGINT NOT NULL, completion_tokens BIGINT NOT NULL, total_tokens BIGINT NOT NULL,
        cached_tokens BIGINT NOT NULL, reasoning_tokens BIGINT NOT NULL, cost DOUBLE PRECISION);
    CREATE INDEX spending_of_run ON spending (run);
    CREATE INDEX spending_of_key ON spending (budget_key, at, cost) WHERE budget_key IS NOT NULL;
    ALTER TABLE keys ADD COLUMN daily_budget DOUBLE PRECISION;";

/// Of an earlier run, only the total is at hand. Its model and its cost are not known.
const EARLIER_RUNS: &str = "INSERT INTO spending
    (run, at, prompt_tokens, completion_tokens, total_tokens, cached_tokens, reasoning_tokens)
    SELECT key, started_at, 0, 0, tokens, 0, 0 FROM runs WHERE tokens > 0";

pub fn count_spending(db: &Db<'_>) -> Result<()> {
    db.sql.script(TABLES)?;
    db.sql.script(EARLIER_RUNS)
}
