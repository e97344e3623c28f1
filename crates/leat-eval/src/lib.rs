//! Evals: a flow is run on each row of some data with each model, and every result is scored.

mod baseline;
mod cache;
mod check;
mod data;
mod judge;
mod latest;
mod report;
mod scoring;
mod stats;
mod trial;

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use leat_core::effect::{Cause, ModelName, Usage};
use leat_core::step::Step;
use leat_project::{EvalFile, Problem};
use leat_runtime::{Runtime, checks};
use tokio_util::sync::CancellationToken;

pub use crate::baseline::{Comparison, WorseRow, compare};
use crate::cache::{Cache, Reuse};
pub use crate::check::check;
use crate::check::check_data;
use crate::judge::Judge;
pub use crate::latest::{keep_latest, latest_reports};
pub use crate::report::{Calls, Latency, Report, RowReport, RowScore, ScoreSummary, Variant};
use crate::trial::Trial;

pub struct Options {
    /// Takes the place of the file's `models`.
    pub model: Option<ModelName>,
    /// How often each row is run. More than once, it is never answered from the cache.
    pub repeat: usize,
    pub use_cache: bool,
    /// Calls with side effects are made for real, where they have no mock.
    pub live: bool,
    pub concurrency: usize,
}

/// An eval that is ready to run: nothing is left that is sure to fail.
pub struct Evaluation<'a> {
    file: &'a EvalFile,
    options: &'a Options,
    /// One for each model.
    variants: Vec<Runtime>,
    judge: Option<Judge>,
    cache: Arc<Cache>,
    rows: usize,
}

impl<'a> Evaluation<'a> {
    /// `warn` is told of anything odd in the data.
    pub async fn prepare(
        runtime: &Runtime,
        file: &'a EvalFile,
        options: &'a Options,
        warn: fn(&str),
    ) -> Result<Evaluation<'a>, Problem> {
        let rows = check_data(runtime, file, warn).await?;
        let models = if options.model.is_some() { options.model.as_slice() } else { &file.eval.models };
        let mut variants: Vec<_> = models.iter().map(|model| runtime.with_model(Some(model.clone()))).collect();
        if variants.is_empty() {
            variants.push(runtime.clone());
        }
        variants.iter().try_for_each(|variant| check_models(variant, file))?;
        let judge = Judge::of(runtime, file).await?;
        Ok(Evaluation { file, options, variants, judge, cache: Arc::new(Cache::of(runtime)?), rows })
    }

    /// How often `on_row` will be called.
    pub fn total_runs(&self) -> usize {
        self.rows * self.options.repeat * self.variants.len()
    }

    /// `None` if it was stopped. The replies that it got are in the cache all the same.
    pub async fn run(
        &self,
        mut on_row: impl FnMut(),
        stop: &CancellationToken,
    ) -> Result<Option<Vec<Variant>>, Problem> {
        let mut variants = Vec::new();
        for runtime in &self.variants {
            let rows = self.run_rows(runtime, &mut on_row, stop).await?;
            if stop.is_cancelled() {
                return Ok(None);
            }
            variants.push(Variant::of(
                self.file,
                name_in_project(runtime, self.file),
                model_name(runtime, self.file),
                rows,
            ));
        }
        Ok(Some(variants))
    }

    async fn run_rows(
        &self,
        runtime: &Runtime,
        on_row: &mut impl FnMut(),
        stop: &CancellationToken,
    ) -> Result<Vec<RowReport>, Problem> {
        let Options { repeat, use_cache, live, concurrency, .. } = *self.options;
        let trial = &Trial { file: self.file, runtime, judge: self.judge.as_ref(), live, stop };
        let over_budget = CancellationToken::new();
        let rows = data::read(runtime, self.file, |_| {}).await?;
        let rounds = rows.flat_map(|row| stream::iter((0..repeat).map(move |round| (row.clone(), round))));
        let rounds = rounds.take_until(stop.cancelled()).take_until(over_budget.cancelled());
        let run = |(row, round)| async move {
            let reuse = match round {
                0 if use_cache && repeat == 1 => Reuse::ReadAndWrite,
                0 => Reuse::WriteOnly,
                _ => Reuse::Neither,
            };
            (round, trial.run(&row, || self.cache.session(reuse)).await)
        };
        let mut results = std::pin::pin!(rounds.map(run).buffer_unordered(concurrency));
        let mut reports = Vec::new();
        let mut refusal = None;
        // The rows that are under way end too, so that what they have paid for is in the cache.
        while let Some((round, report)) = results.next().await {
            if let Some(error) = report.error.as_ref().filter(|error| error.cause == Some(Cause::Budget)) {
                let hint = match (repeat, use_cache) {
                    (1, true) => "the replies so far are cached, so the same command goes on from here",
                    (1, false) => "the new replies are cached; run it without `--no-cache` to use them",
                    _ => "`--repeat` asks anew each time, so it needs a cap that covers the whole eval",
                };
                refusal.get_or_insert_with(|| Problem::failed(&error.message).hint(hint));
                over_budget.cancel();
            }
            reports.push((round, report));
            on_row();
        }
        reports.sort_by_key(|(round, report)| (report.row, *round));
        refusal.map_or_else(|| Ok(reports.into_iter().map(|(_, report)| report).collect()), Err)
    }
}

/// Refuses a model that lacks a price where one is needed, and a flow none of whose models can be called.
fn check_models(runtime: &Runtime, file: &EvalFile) -> Result<(), Problem> {
    if runtime.cap.is_some() {
        checks::require_prices(runtime, &file.flow)?;
    }
    let graph = &file.flow.graph;
    let may_be_a_model = |step: &Step| !matches!(step, Step::Http(_) | Step::Tool(_) | Step::Approval(_));
    if file.eval.mocks.iter().any(|mock| may_be_a_model(&graph[mock.node].step)) {
        return Ok(());
    }
    let routes = &runtime.services.models.routes;
    let faults: Option<Vec<_>> = file.flow.models().iter().map(|model| routes.resolve(model.as_ref()).err()).collect();
    faults.and_then(|faults| faults.into_iter().next()).map_or(Ok(()), |fault| Err(Problem::invalid_from(fault)))
}

/// The same from whichever folder leat is run.
fn name_in_project(runtime: &Runtime, file: &EvalFile) -> String {
    file.source.path.strip_prefix(&runtime.project.root).unwrap_or(&file.source.path).display().to_string()
}

/// The one model that takes every call, if there is one.
fn model_name(runtime: &Runtime, file: &EvalFile) -> Option<String> {
    let routes = &runtime.services.models.routes;
    let mut called: Vec<_> = file.flow.models().iter().filter_map(|model| routes.choose(model.as_ref()).ok()).collect();
    called.dedup();
    routes.forced.as_ref().or(called.first().filter(|_| called.len() == 1)).map(ToString::to_string)
}

fn sum(usages: impl Iterator<Item = Usage>) -> Usage {
    usages.fold(Usage::NONE, |mut total, usage| {
        total += usage;
        total
    })
}
