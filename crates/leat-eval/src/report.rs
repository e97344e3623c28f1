//! What an eval found. It is saved as a baseline, so a field may be added, with a default, but not renamed or removed.

use std::io::BufReader;
use std::ops::AddAssign;
use std::path::Path;

use indexmap::IndexMap;
use leat_core::effect::{Cause, Usage};
use leat_core::{Status, Value, print};
use leat_project::{EvalFile, Problem, RunError};
use serde::{Deserialize, Serialize};

use crate::baseline::Comparison;
use crate::{stats, sum};

#[derive(Serialize, Deserialize)]
pub struct Report {
    #[serde(default)]
    pub passed: bool,
    /// Why it has not passed.
    #[serde(default)]
    pub failures: Vec<String>,
    #[serde(default)]
    pub ended_at_ms: i64,
    pub variants: Vec<Variant>,
}

/// One eval file on one model.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Variant {
    /// The file's path in its project.
    pub eval: String,
    /// Where the evals are of several projects: the path to this one from the folder that holds them all.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub project: String,
    /// `None` where the flow calls several models, or none.
    pub model: Option<String>,
    pub scores: IndexMap<String, ScoreSummary>,
    /// How many rows failed, and so scored 0.
    pub failed: usize,
    /// What the flow's calls took, whether they were paid for now or earlier.
    pub usage: Usage,
    pub judge_usage: Usage,
    pub calls: Calls,
    pub latency_ms: Latency,
    pub rows: Vec<RowReport>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ScoreSummary {
    pub mean: f64,
    /// The 95% confidence interval of the mean.
    pub interval: Option<[f64; 2]>,
    /// The rows for which it could not be worked out, which scored 0.
    pub errors: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub required: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Comparison>,
}

/// The model calls of the flow and of the judge.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Calls {
    pub made: usize,
    pub cached: usize,
    /// Of those that were made.
    pub paid: Usage,
    /// The replies that could not be written to the cache.
    #[serde(skip)]
    pub not_kept: usize,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Latency {
    pub median: u64,
    pub p95: u64,
}

/// One run of a row. With `--repeat`, a row has several.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RowReport {
    pub row: usize,
    pub id: String,
    pub inputs: Value,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outputs: Option<Value>,
    pub error: Option<RunError>,
    pub scores: IndexMap<String, RowScore>,
    pub usage: Usage,
    pub latency_ms: u64,
    #[serde(skip)]
    pub judge_usage: Usage,
    #[serde(skip)]
    pub calls: Calls,
}

/// One row's score.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RowScore {
    pub value: f64,
    /// The judge's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl RowScore {
    pub(crate) fn error(message: String) -> RowScore {
        RowScore { error: Some(message), ..RowScore::default() }
    }
}

impl AddAssign for Calls {
    fn add_assign(&mut self, other: Calls) {
        self.made += other.made;
        self.cached += other.cached;
        self.paid += other.paid;
        self.not_kept += other.not_kept;
    }
}

impl Report {
    pub fn of(variants: Vec<Variant>) -> Report {
        let failures: Vec<_> = variants.iter().flat_map(Variant::failures).collect();
        Report { passed: failures.is_empty(), failures, ended_at_ms: leat_store::now(), variants }
    }

    pub fn fail(&mut self, reason: &str) {
        self.passed = false;
        self.failures.push(reason.into());
    }

    pub fn read(path: &Path) -> Result<Report, Problem> {
        let refusal = |cause: String| {
            Problem::invalid(format!("cannot read {} as a baseline: {cause}", path.display()))
                .hint("`leat eval --save FILE` writes one")
        };
        let file = std::fs::File::open(path).map_err(|error| refusal(error.to_string()))?;
        let text = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(file);
        serde_json::from_reader(BufReader::new(text)).map_err(|error| refusal(error.to_string()))
    }
}

impl RowReport {
    /// What it was asked, on one line.
    pub fn label(&self) -> String {
        let inputs = self.inputs.as_object().into_iter().flatten();
        let texts: Vec<_> =
            inputs.filter(|(name, _)| &***name != "history").map(|(_, value)| print::text(value)).collect();
        print::excerpt(&texts.join(", ").split_whitespace().collect::<Vec<_>>().join(" "), 80)
    }

    /// Its answer, its outputs or its error.
    pub fn result(&self) -> String {
        let error = self.error.as_ref().map(|error| error.message.clone());
        error.or(self.answer.clone()).or(self.outputs.as_ref().map(Value::to_string)).unwrap_or_default()
    }
}

impl Variant {
    /// The eval's path, after its project's if there are several.
    pub fn file(&self) -> String {
        Path::new(&self.project).join(&self.eval).display().to_string()
    }

    pub(crate) fn of(file: &EvalFile, eval: String, model: Option<String>, rows: Vec<RowReport>) -> Variant {
        let mut variant = Variant {
            eval,
            model,
            failed: rows.iter().filter(|row| row.status != Status::Succeeded).count(),
            usage: sum(rows.iter().map(|row| row.usage)),
            judge_usage: sum(rows.iter().map(|row| row.judge_usage)),
            latency_ms: latency(&rows),
            rows,
            ..Variant::default()
        };
        variant.rows.iter().for_each(|row| variant.calls += row.calls);
        for score in &file.eval.scores {
            let values: Vec<_> = variant.by_row(&score.name).into_values().map(|(_, value)| value).collect();
            let errors = variant.rows.iter().filter(|row| row.scores[&*score.name].error.is_some()).count();
            let mean = stats::mean(&values);
            let summary = ScoreSummary {
                mean,
                interval: stats::interval(&values),
                errors,
                required: score.required,
                baseline: None,
            };
            variant.scores.insert(score.name.to_string(), summary);
        }
        variant
    }

    pub fn name(&self) -> &str {
        self.model.as_deref().unwrap_or("as written")
    }

    /// By id: a row's worst run, and the mean of its runs. Repeats of a row are no further evidence about other rows.
    pub(crate) fn by_row(&self, score: &str) -> IndexMap<&str, (&RowReport, f64)> {
        let value = |row: &RowReport| row.scores.get(score).map_or(0.0, |mark| mark.value);
        let runs_of_rows = self.rows.chunk_by(|a, b| a.id == b.id);
        runs_of_rows
            .filter_map(|runs| {
                let worst = runs.iter().min_by(|a, b| value(a).total_cmp(&value(b)))?;
                Some((worst.id.as_str(), (worst, stats::mean(&Vec::from_iter(runs.iter().map(value))))))
            })
            .collect()
    }

    /// Why it does not pass, whatever its scores.
    pub fn fault(&self) -> Option<String> {
        let errors = || self.rows.iter().filter_map(|row| row.error.as_ref());
        let unmocked = errors().find(|error| error.cause == Some(Cause::SideEffect));
        let explained = |error: &RunError| {
            [Some(&error.message), error.hint.as_ref()].into_iter().flatten().cloned().collect::<Vec<_>>().join("; ")
        };
        let all_failed = errors().next().filter(|_| self.failed == self.rows.len());
        let unscored =
            self.scores.iter().find(|(_, score)| score.errors > 0 && score.errors + self.failed == self.rows.len());
        let unscored = unscored.and_then(|(name, _)| {
            let error = self.rows.iter().find_map(|row| row.scores[name].error.as_ref())?;
            Some(format!("`{name}` could not be worked out for any row: {error}"))
        });
        unmocked
            .map(explained)
            .or(all_failed.map(|error| format!("every row failed: {}", explained(error))))
            .or(unscored)
    }

    fn failures(&self) -> Vec<String> {
        let of_scores = self
            .scores
            .iter()
            .flat_map(|(name, score)| score.failures().into_iter().map(move |it| format!("`{name}` {it}")));
        self.fault()
            .into_iter()
            .chain(of_scores)
            .map(|failure| format!("{}, {}: {failure}", self.file(), self.name()))
            .collect()
    }
}

impl ScoreSummary {
    pub fn failures(&self) -> Vec<String> {
        // A mean is a sum of floats, and 19 of 20 has to meet 0.95.
        let missed = self.required.filter(|required| self.mean + 1e-9 < *required);
        let missed = missed.map(|required| format!("is {:.3}, and {required} is required", self.mean));
        let fell = self.baseline.as_ref().filter(|it| it.is_regression);
        let fell = fell.map(|it| format!("fell by {:.3}, which is more than noise (p = {:.4})", -it.change, it.p));
        let is_thin = |it: &&Comparison| it.rows < it.unpaired;
        let thin = self.baseline.as_ref().filter(is_thin).map(|it| {
            format!("has only {} of its {} rows in the baseline; save that again", it.rows, it.rows + it.unpaired)
        });
        missed.into_iter().chain(fell).chain(thin).collect()
    }
}

/// Of the rows that succeeded.
fn latency(rows: &[RowReport]) -> Latency {
    let mut times: Vec<_> =
        rows.iter().filter(|row| row.status == Status::Succeeded).map(|row| row.latency_ms).collect();
    times.sort_unstable();
    let at = |percent: usize| times.get((times.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or(0);
    Latency { median: at(50), p95: at(95) }
}
