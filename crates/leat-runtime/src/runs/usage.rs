//! What the stored runs have cost.

use std::ops::Range;

use leat_project::Problem;
use leat_store::{DAY_MS, Grouping, RunFilter, Spent};

use super::Runs;

pub struct UsageGroup {
    /// One for each grouping. A day is its date in UTC.
    pub values: Vec<Option<String>>,
    pub spent: Spent,
}

impl Runs {
    /// `groups` must not be empty.
    pub async fn usage(&self, filter: RunFilter, groups: &[Grouping]) -> Result<Vec<UsageGroup>, Problem> {
        let asked = groups.to_vec();
        let sums = self.history()?.read(move |db| db.spending(&filter, &asked)).await?;
        let shown = |(value, group): (Option<String>, &Grouping)| match group {
            Grouping::Day => date(&value?),
            _ => value,
        };
        let group = |(values, spent): (Vec<_>, _)| UsageGroup {
            values: values.into_iter().zip(groups).map(shown).collect(),
            spent,
        };
        Ok(sums.into_iter().map(group).collect())
    }
}

/// The milliseconds since 1970 that a text stands for: a date in UTC, a time, such a number, or an age such as `7d`.
/// Only a date is more than a moment.
pub fn parse_time(text: &str) -> Result<Range<i64>, &'static str> {
    let text = text.trim();
    let in_utc = || text.parse::<jiff::civil::DateTime>().ok()?.to_zoned_datetime(jiff::tz::TimeZone::UTC).ok();
    let ago = || {
        let age = text.parse::<jiff::Span>().ok()?.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?;
        jiff::Timestamp::now().checked_sub(age).ok()
    };
    let in_ms = || jiff::Timestamp::from_millisecond(text.parse().ok().filter(|_| text.len() > 11)?).ok();
    let stamp = in_ms().or_else(|| text.parse().ok()).or_else(|| Some(in_utc()?.timestamp())).or_else(ago);
    let start =
        stamp.ok_or("write a date such as 2026-03-01, a time such as 2026-03-01T12:00:00Z, or an age such as 7d")?;
    let start = start.as_millisecond();
    let is_date = text.len() == "2026-03-01".len() && in_utc().is_some();
    Ok(start..start + if is_date { DAY_MS } else { 0 })
}

fn date(days: &str) -> Option<String> {
    let midnight = jiff::Timestamp::from_millisecond(days.parse::<i64>().ok()? * DAY_MS).ok()?;
    Some(midnight.strftime("%Y-%m-%d").to_string())
}
