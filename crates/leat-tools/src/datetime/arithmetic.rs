//! Years, months and days are those of the calendar. Smaller units are elapsed time.

use jiff::civil::DateTime;
use jiff::{Span, ZonedDateTime};
use leat_core::effect::Failure;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Year,
    Month,
    #[default]
    Day,
    Hour,
    Minute,
    Second,
}

pub fn add(date: &ZonedDateTime, amount: i64, unit: Unit) -> Result<ZonedDateTime, Failure> {
    let span = match unit {
        Unit::Year => Span::new().try_years(amount),
        Unit::Month => Span::new().try_months(amount),
        Unit::Day => Span::new().try_days(amount),
        Unit::Hour => Span::new().try_hours(amount),
        Unit::Minute => Span::new().try_minutes(amount),
        Unit::Second => Span::new().try_seconds(amount),
    };
    span.and_then(|span| date.checked_add(span)).ok().filter(|date| date.year() >= 0).ok_or_else(|| {
        Failure::fatal("the resulting date is out of range").hint("keep `amount` so that the year is from 0 to 9999")
    })
}

/// Truncated toward zero.
pub fn diff(from: &ZonedDateTime, to: &ZonedDateTime, unit: Unit) -> i64 {
    match unit {
        Unit::Year => months(from.datetime(), to.datetime()) / 12,
        Unit::Month => months(from.datetime(), to.datetime()),
        Unit::Day => from.datetime().duration_until(to.datetime()).as_hours() / 24,
        Unit::Hour => from.duration_until(to).as_hours(),
        Unit::Minute => from.duration_until(to).as_mins(),
        Unit::Second => from.duration_until(to).as_secs(),
    }
}

/// The date that is later in its month is the one that moves, so that clamping makes 01-31 to 02-29 a whole month.
fn months(from: DateTime, to: DateTime) -> i64 {
    if from.day() > to.day() { months_moved(from, to) } else { -months_moved(to, from) }
}

fn months_moved(mover: DateTime, goal: DateTime) -> i64 {
    let months = 12 * i64::from(goal.year() - mover.year()) + i64::from(goal.month() - mover.month());
    let landing = (mover.day().min(goal.days_in_month()), mover.time());
    let passed = landing.cmp(&(goal.day(), goal.time())) == months.cmp(&0);
    if passed { months - months.signum() } else { months }
}
