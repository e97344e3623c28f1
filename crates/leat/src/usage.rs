//! `leat runs usage`.

use leat_core::{Map, Value, print};
use leat_project::Problem;
use leat_runtime::Runs;
use leat_runtime::runs::UsageGroup;
use leat_store::{Grouping, RunFilter, Spent};
use serde_json::json;

use crate::args::UsageBy;
use crate::output::{self, Output};
use crate::table::Table;

pub async fn usage(runs: &Runs, by: &[UsageBy], filter: RunFilter, output: Output) -> Result<(), Problem> {
    let (names, groupings): (Vec<_>, Vec<_>) = by.iter().map(|by| grouping(*by)).unzip();
    let groups = runs.usage(filter, &groupings).await?;
    let mut total = Spent::default();
    groups.iter().for_each(|group| total += group.spent);
    let as_json = |UsageGroup { values, spent }: &UsageGroup| {
        let values = names.iter().zip(values).map(|(name, value)| ((*name).into(), value.clone().into()));
        Value::of(spent).with(values.collect::<Map>())
    };
    output.result(&json!({ "groups": Vec::from_iter(groups.iter().map(as_json)), "total": total }), || {
        if groups.is_empty() {
            return output::line("No model call has been recorded.");
        }
        let header = names.iter().chain(&["calls", "tokens in", "cached", "out", "cost"]).map(|name| name.to_string());
        let mut rows = vec![header.collect()];
        for UsageGroup { values, spent } in &groups {
            rows.push(row(values.iter().map(|value| value.clone().unwrap_or("-".into())), spent));
        }
        rows.push(row((0..names.len()).map(|column| if column == 0 { "total" } else { "" }.into()), &total));
        Table { rows, text_columns: names.len() }.print();
        if total.usage.cost.is_none() {
            output::note(
                "Some calls have no known cost: their model had no price, or their reply had no count of tokens.",
            );
        }
    });
    Ok(())
}

fn grouping(by: UsageBy) -> (&'static str, Grouping) {
    match by {
        UsageBy::App => ("app", Grouping::App),
        UsageBy::Model => ("model", Grouping::Model),
        UsageBy::User => ("user", Grouping::User),
        UsageBy::Day => ("day", Grouping::Day),
    }
}

fn row(names: impl Iterator<Item = String>, Spent { calls, usage, known_cost }: &Spent) -> Vec<String> {
    let cost = match usage.cost {
        Some(cost) => print::dollars(cost),
        None if *known_cost > 0.0 => format!("over {}", print::dollars(*known_cost)),
        None => "unknown".into(),
    };
    let counts = [*calls, usage.prompt_tokens, usage.cached_tokens, usage.completion_tokens];
    names.chain(counts.map(|count| count.to_string())).chain([cost]).collect()
}
