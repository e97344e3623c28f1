//! The newest results of each eval, and one eval's rows.

use axum::extract::{Query, State};
use leat_core::background;
use leat_eval::{Report, RowReport};
use serde::Deserialize;
use serde_json::{Value, json};

use super::render::{Page, exact, page};
use crate::Shared;
use crate::error::ApiError;

const ROWS_PER_PAGE: usize = 100;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Params {
    file: Option<String>,
    /// The position of the model whose rows are shown.
    variant: usize,
    /// Only the rows that failed, or have a score of 0.
    missed: bool,
    from: usize,
}

pub async fn show(State(server): State<Shared>, Query(params): Query<Params>) -> Page {
    let mut reports = background::block(|| leat_eval::latest_reports(&server.runtime()))?;
    let Some(file) = &params.file else {
        return page("evals", json!({ "reports": reports.iter_mut().map(summary).collect::<Value>() }));
    };
    let missing = || ApiError::not_found("eval");
    let report = reports.iter_mut().find(|report| report.variants[0].eval == *file).ok_or_else(missing)?;
    let mut rows = std::mem::take(&mut report.variants.get_mut(params.variant).ok_or_else(missing)?.rows);
    rows.retain(|row| !params.missed || row.scores.values().any(|mark| mark.value <= 0.0));
    let shown = |row: &RowReport| json!({ "label": row.label(), "of": exact(row) });
    page(
        "eval",
        json!({
            "report": summary(report),
            "variant": params.variant,
            "missed": params.missed,
            "rows": rows.iter().skip(params.from).take(ROWS_PER_PAGE).map(shown).collect::<Value>(),
            "from": params.from,
            "count": rows.len(),
            "per_page": ROWS_PER_PAGE,
        }),
    )
}

/// Without its rows.
fn summary(report: &mut Report) -> Value {
    report.variants.iter_mut().for_each(|variant| variant.rows.clear());
    json!({ "file": report.variants[0].eval, "of": report })
}
