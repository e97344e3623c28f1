//! What model calls have cost, day by day.

use std::collections::BTreeMap;

use axum::extract::{Query, State};
use leat_runtime::runs::UsageGroup;
use leat_store::{DAY_MS, Grouping, RunFilter, Spent};
use serde::Deserialize;
use serde_json::{Value, json};

use super::render::{Page, page};
use crate::Shared;

const PERIODS: [(&str, i64); 3] = [("30 days", 30), ("7 days", 7), ("90 days", 90)];

/// This many of the costliest have a colour of their own. The others share one.
const COLOURS: usize = 5;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Params {
    period: String,
    app: String,
}

pub async fn show(State(server): State<Shared>, Query(params): Query<Params>) -> Page {
    let (period, days) = PERIODS.into_iter().find(|(name, _)| *name == params.period).unwrap_or(PERIODS[0]);
    let since = (leat_store::now() / DAY_MS + 1 - days) * DAY_MS;
    let date = |day: i64| {
        jiff::Timestamp::from_millisecond(since + day * DAY_MS).unwrap_or_default().strftime("%F").to_string()
    };
    let dates: Vec<_> = (0..days).map(date).collect();
    let served_as = Some(params.app.clone()).filter(|app| !app.is_empty());
    let filter = RunFilter { since: Some(since), served_as, ..RunFilter::default() };
    let groups = server.runs.usage(filter, &[Grouping::Day, Grouping::App, Grouping::Model]).await?;
    let mut total = Spent::default();
    groups.iter().for_each(|group| total += group.spent);
    page(
        "cost",
        json!({
            "period": period,
            "periods": PERIODS.map(|(name, _)| name),
            "app": params.app,
            "apps": server.app_names().await?,
            "total": total,
            "first_date": dates[0],
            "days": days,
            "charts": [chart("App", &groups, 1, &dates), chart("Model", &groups, 2, &dates)],
        }),
    )
}

/// Bars that are stacked by one of the groups' values.
fn chart(title: &str, groups: &[UsageGroup], by: usize, dates: &[String]) -> Value {
    let mut sums = BTreeMap::<&str, Spent>::new();
    let mut by_day = BTreeMap::<(usize, &str), f64>::new();
    for UsageGroup { values, spent } in groups {
        let name = values[by].as_deref().unwrap_or("not recorded");
        *sums.entry(name).or_default() += *spent;
        if let Some(day) = dates.iter().position(|date| Some(date) == values[0].as_ref()) {
            *by_day.entry((day, name)).or_default() += spent.known_cost;
        }
    }
    let mut sums = Vec::from_iter(sums);
    sums.sort_by(|a, b| b.1.known_cost.total_cmp(&a.1.known_cost));
    let colour = |name: &str| sums.iter().take(COLOURS).position(|it| it.0 == name).unwrap_or(COLOURS);

    let mut heights = vec![0.0; dates.len()];
    let mut stack = |((day, name), cost): ((usize, &str), f64)| {
        heights[day] += cost;
        json!({ "day": day, "date": dates[day], "name": name, "colour": colour(name), "cost": cost, "top": heights[day] })
    };
    let bars: Value = by_day.into_iter().filter(|(_, cost)| *cost > 0.0).map(&mut stack).collect();
    let rows: Value =
        sums.iter().map(|(name, spent)| json!({ "name": name, "colour": colour(name), "spent": spent })).collect();
    json!({ "title": title, "bars": bars, "rows": rows, "dearest": heights.into_iter().fold(0.0, f64::max) })
}
