//! What model calls have cost. A call's row is kept as long as its run.

use leat_core::Name;
use leat_core::effect::Usage;

use crate::sql::{Cell, Row, cells};
use crate::{Db, Result, RunFilter, RunKey, now};

pub const DAY_MS: i64 = 86_400_000;

const SUMS: &str = "count(*), count(cost), CAST(sum(prompt_tokens) AS BIGINT), CAST(sum(completion_tokens) AS BIGINT),
    CAST(sum(total_tokens) AS BIGINT), CAST(sum(cached_tokens) AS BIGINT), CAST(sum(reasoning_tokens) AS BIGINT), sum(cost)";

/// One model call.
pub struct Charge {
    pub at: i64,
    pub model: Name,
    /// The id of the key whose daily budget it counts against.
    pub budget_key: Option<String>,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    /// The app that a server ran it as, or else its flow's name.
    App,
    Model,
    User,
    /// In UTC, as the number of days since 1970.
    Day,
}

/// The sum of some calls.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Spent {
    pub calls: u64,
    pub usage: Usage,
    /// Of the calls that have a price, where `usage` has no cost because others have none.
    pub known_cost: f64,
}

pub struct Budget {
    pub daily: f64,
    pub spent_today: f64,
}

impl Db<'_> {
    pub fn charge(&self, run: RunKey, charge: &Charge) -> Result<()> {
        let insert = "INSERT INTO spending (run, at, model, budget_key, prompt_tokens, completion_tokens, total_tokens,
            cached_tokens, reasoning_tokens, cost) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)";
        let Charge { at, model, budget_key, usage } = charge;
        let row = cells![
            run.0,
            *at,
            &**model,
            budget_key.as_ref(),
            usage.prompt_tokens as i64,
            usage.completion_tokens as i64,
            usage.total_tokens as i64,
            usage.cached_tokens as i64,
            usage.reasoning_tokens as i64,
            usage.cost
        ];
        self.sql.execute(insert, row).map(drop)
    }

    /// Except those that still count against a key's budget today.
    pub(crate) fn forget_charges(&self, run: RunKey) -> Result<()> {
        let delete = "DELETE FROM spending WHERE run = ?1 AND (budget_key IS NULL OR at < ?2)";
        self.sql.execute(delete, cells![run.0, midnight()]).map(drop)
    }

    /// Those that outlived their runs, once their day is over.
    pub(crate) fn forget_old_charges(&self) -> Result<()> {
        let delete = "DELETE FROM spending WHERE budget_key IS NOT NULL AND at < ?1
            AND NOT EXISTS (SELECT 1 FROM runs WHERE key = run)";
        self.sql.execute(delete, cells![midnight()]).map(drop)
    }

    /// `None` if the key has no budget, or has been revoked. A day begins at midnight UTC.
    pub fn budget(&self, key: &str) -> Result<Option<Budget>> {
        let select = "SELECT daily_budget, (SELECT sum(cost) FROM spending WHERE budget_key = ?1 AND at >= ?2)
            FROM keys WHERE id = ?1 AND daily_budget IS NOT NULL";
        self.first(select, cells![key, midnight()], |row| {
            Ok(Budget { daily: row.real()?, spent_today: Usage::round_cost(row.nullable(Row::real)?.unwrap_or(0.0)) })
        })
    }

    pub fn spent_by_run(&self, run: RunKey) -> Result<Spent> {
        let select = format!("SELECT {SUMS} FROM spending WHERE run = ?1");
        Ok(self.first(&select, cells![run.0], read_sums)?.unwrap_or_default())
    }

    /// Of all the runs that the filter names, whatever its page.
    pub fn spent_by_runs(&self, filter: &RunFilter) -> Result<Spent> {
        let (condition, cells) = filter.condition(self.sql);
        let select = format!("SELECT {SUMS} FROM spending WHERE run IN (SELECT key FROM runs WHERE {condition})");
        Ok(self.first(&select, &cells, read_sums)?.unwrap_or_default())
    }

    /// A sum for each mix of the groups' values. The filter's times are held against each call, not against its run.
    pub fn spending(&self, filter: &RunFilter, groups: &[Grouping]) -> Result<Vec<(Vec<Option<String>>, Spent)>> {
        let of_runs = RunFilter { since: None, until: None, ..filter.clone() };
        let (condition, mut cells) = of_runs.condition(self.sql);
        cells.extend([filter.since.unwrap_or(i64::MIN), filter.until.unwrap_or(i64::MAX)].map(Cell::from));
        let column = |group: &Grouping| match group {
            Grouping::App => "coalesce(served_as, app)".to_owned(),
            Grouping::Model => "model".to_owned(),
            Grouping::User => "end_user".to_owned(),
            Grouping::Day => format!("CAST(at / {DAY_MS} AS TEXT)"),
        };
        let columns = groups.iter().map(column).collect::<Vec<_>>().join(", ");
        let select = format!(
            "SELECT {columns}, {SUMS} FROM spending JOIN runs ON runs.key = run
            WHERE {condition} AND at >= ?{} AND at < ?{} GROUP BY {columns}",
            cells.len() - 1,
            cells.len()
        );
        let read =
            |row: &mut Row| Ok((groups.iter().map(|_| row.maybe_text()).collect::<Result<_>>()?, read_sums(row)?));
        let mut sums: Vec<(Vec<Option<String>>, Spent)> = self.all(&select, &cells, read)?;
        sums.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(sums)
    }
}

impl std::ops::AddAssign for Spent {
    fn add_assign(&mut self, other: Spent) {
        self.calls += other.calls;
        self.usage += other.usage;
        self.known_cost = Usage::round_cost(self.known_cost + other.known_cost);
    }
}

fn midnight() -> i64 {
    now() / DAY_MS * DAY_MS
}

fn read_sums(row: &mut Row) -> Result<Spent> {
    let mut count = || row.maybe_integer().map(|count| count.unwrap_or(0) as u64);
    let calls = count()?;
    let priced = count()?;
    let tokens = Usage {
        prompt_tokens: count()?,
        completion_tokens: count()?,
        total_tokens: count()?,
        cached_tokens: count()?,
        reasoning_tokens: count()?,
        cost: None,
    };
    let known_cost = Usage::round_cost(row.nullable(Row::real)?.unwrap_or(0.0));
    Ok(Spent { calls, usage: Usage { cost: (priced == calls).then_some(known_cost), ..tokens }, known_cost })
}
