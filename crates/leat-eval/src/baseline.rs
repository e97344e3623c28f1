//! Compares an eval with an earlier one, row by row.

use std::path::Path;

use leat_core::print;
use serde::{Deserialize, Serialize};

use crate::report::{Report, Variant};
use crate::stats;

/// Of one score, over the rows that both have.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Comparison {
    pub rows: usize,
    /// The rows that the baseline lacks.
    pub unpaired: usize,
    /// The baseline's.
    pub mean: f64,
    pub change: f64,
    /// The chance of so great a fall, if nothing had changed but noise.
    pub p: f64,
    pub is_regression: bool,
    pub better: usize,
    pub worse: Vec<WorseRow>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WorseRow {
    pub row: usize,
    pub label: String,
    pub before: f64,
    pub after: f64,
    pub result_before: String,
    pub result: String,
    /// The judge's, or why the score could not be worked out.
    pub reason: Option<String>,
}

/// `variants` are those of one eval file, and `root` is the absolute path of its project. It gives a warning for each
/// that has nothing to be compared with.
pub fn compare(variants: &mut [Variant], root: &Path, baseline: &Report) -> Vec<String> {
    let mut warnings = Vec::new();
    for (earlier, variant) in counterparts(variants, root, baseline).into_iter().zip(&mut *variants) {
        let Some(earlier) = earlier else {
            warnings.push(format!("the baseline has nothing of {} on {}", variant.file(), variant.name()));
            continue;
        };
        for name in Vec::from_iter(variant.scores.keys().cloned()) {
            let comparison = earlier.scores.contains_key(&name).then(|| paired(variant, earlier, &name)).flatten();
            warnings.extend(match &comparison {
                None => Some(format!("the baseline has no row with the same inputs and the score `{name}`")),
                Some(it) => {
                    (it.unpaired > 0).then(|| format!("the baseline lacks {}", print::count(it.unpaired, "row")))
                }
            });
            variant.scores[&name].baseline = comparison;
        }
    }
    // Each test adds a chance of a false alarm, so they share `ALPHA` between them (Holm's method).
    let scores = variants.iter_mut().flat_map(|variant| variant.scores.values_mut());
    let mut tests: Vec<_> =
        scores.filter_map(|score| score.baseline.as_mut()).filter(|it| it.better + it.worse.len() > 0).collect();
    tests.sort_by(|a, b| a.p.total_cmp(&b.p));
    let count = tests.len();
    for (rank, test) in tests.into_iter().enumerate() {
        if test.p > stats::ALPHA / (count - rank) as f64 {
            break;
        }
        test.is_regression = true;
    }
    warnings.dedup();
    warnings
}

/// Pairs each variant with the baseline's for the same file and model, or else with one for a model that is no longer
/// used. A baseline with only one file matches any file, and one with only one model matches any model.
fn counterparts<'b>(variants: &[Variant], root: &Path, baseline: &'b Report) -> Vec<Option<&'b Variant>> {
    let has_one_file = baseline.variants.iter().all(|it| it.file() == baseline.variants[0].file());
    let is_of_file =
        |it: &&Variant| root.ends_with(&it.project) && variants.iter().any(|variant| variant.eval == it.eval);
    let mut of_file: Vec<_> = baseline.variants.iter().filter(|it| has_one_file || is_of_file(it)).collect();
    // A root that ends with `old/shop` also ends with `shop`, which is another project.
    let longest = of_file.iter().map(|it| it.project.len()).max();
    of_file.retain(|it| Some(it.project.len()) == longest);
    let mut replaced = of_file.iter().copied().filter(|it| variants.iter().all(|variant| variant.model != it.model));
    let same = |variant: &Variant| of_file.iter().copied().find(|it| it.model == variant.model || of_file.len() == 1);
    variants.iter().map(|variant| same(variant).or_else(|| replaced.next())).collect()
}

fn paired(variant: &Variant, earlier: &Variant, score: &str) -> Option<Comparison> {
    let earlier_rows = earlier.by_row(score);
    let mut before_values = Vec::new();
    let mut changes = Vec::new();
    let mut worse = Vec::new();
    let rows = variant.by_row(score);
    let count = rows.len();
    for (id, (row, after)) in rows {
        let Some((earlier_row, before)) = earlier_rows.get(id) else { continue };
        before_values.push(*before);
        // JSON does not keep every bit of a float.
        changes.push(Some(after - before).filter(|change| change.abs() > 1e-9).unwrap_or(0.0));
        if after + 1e-9 < *before {
            let mark = &row.scores[score];
            worse.push(WorseRow {
                row: row.row,
                label: row.label(),
                before: *before,
                after,
                result_before: earlier_row.result(),
                result: row.result(),
                reason: mark.reason.clone().or(mark.error.clone()),
            });
        }
    }
    (!changes.is_empty()).then(|| Comparison {
        rows: changes.len(),
        unpaired: count - changes.len(),
        mean: stats::mean(&before_values),
        change: stats::mean(&changes),
        p: stats::p_value(&changes),
        is_regression: false,
        better: changes.iter().filter(|change| **change > 0.0).count(),
        worse,
    })
}
