//! The chart of volume, failures and latency.

use serde_json::{Value, json};

use crate::Server;
use crate::error::Result;

const BARS: usize = 48;
const HOUR: i64 = 3_600_000;
const PERIODS: [(&str, i64); 4] =
    [("24 hours", 24 * HOUR), ("hour", HOUR), ("7 days", 7 * 24 * HOUR), ("30 days", 30 * 24 * HOUR)];

/// Heights are percentages of the highest of their kind.
pub async fn of(server: &Server, app: Option<String>, period: &str) -> Result<Value> {
    let (name, whole) = PERIODS.into_iter().find(|(name, _)| *name == period).unwrap_or(PERIODS[0]);
    let length = whole / BARS as i64;
    let since = (leat_store::now() / length + 1) * length - whole;
    let periods = server.store.read(move |db| db.activity(app.as_deref(), since, length, BARS)).await?;
    let busiest = periods.iter().map(|it| it.runs).max().unwrap_or(0);
    let slowest = periods.iter().filter_map(|it| it.mean_ms).max().unwrap_or(0);
    let height = |part: i64, most: i64| if part == 0 { 0 } else { (part * 100 / most).max(4) };
    let bar = |it: &leat_store::Period| {
        let slow = it.mean_ms.map_or(0, |ms| height(ms.max(1), slowest.max(1)));
        json!({ "of": it, "runs": height(it.runs, busiest), "failed": height(it.failed, busiest), "slow": slow })
    };
    let sum = |part: fn(&leat_store::Period) -> i64| periods.iter().map(part).sum::<i64>();
    Ok(json!({
        "period": name,
        "periods": PERIODS.map(|(name, _)| name),
        "bars": periods.iter().map(bar).collect::<Value>(),
        "runs": sum(|it| it.runs),
        "failed": sum(|it| it.failed),
        "slowest": slowest,
    }))
}
