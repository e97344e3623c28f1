//! `leat run --batch`.

mod results;

use std::path::Path;

use indicatif::ProgressBar;
use leat_batch::{Batch, OnCount, Report, RowResult};
use leat_core::print;
use leat_project::Problem;
use tokio_util::sync::CancellationToken;

pub use self::results::Results;
use crate::output::{self, DIM, Exit, RED, YELLOW};
use crate::progress;

struct Screen {
    results: Results,
    bar: Option<ProgressBar>,
    is_first: bool,
}

impl Report for Screen {
    fn on_count(&self) -> Option<OnCount> {
        let bar = self.bar.clone()?;
        Some(Box::new(move |count| bar.set_length(count)))
    }

    fn warn(message: &str) {
        output::warning(message);
    }

    fn going_on(&self) {
        output::note("going on with an interrupted batch; to run every row again, pass `--fresh`");
    }

    fn row(&mut self, row: &RowResult) {
        let is_first = std::mem::take(&mut self.is_first);
        let show = || self.results.show(row, is_first);
        match &self.bar {
            Some(bar) => {
                bar.suspend(show);
                bar.inc(1);
            }
            None => show(),
        }
    }
}

pub async fn run(batch: Batch<'_>, path: &Path, results: Results, stop: &CancellationToken) -> Result<Exit, Problem> {
    let bar = progress::bar(None, "{spinner} {bar:30} {pos}/{len} rows, {per_sec:0}, {eta} left {msg}");
    let mut screen = Screen { results, bar, is_first: true };
    let summary = batch.run(path, &mut screen, stop).await;
    if let Some(bar) = screen.bar {
        bar.finish_and_clear();
    }
    let summary = summary?;
    if summary.usage.total_tokens > 0 {
        output::note(format_args!("{DIM}{}: {}{DIM:#}", print::count(summary.total, "row"), summary.usage));
    }
    if summary.is_over_budget {
        let going_on = if summary.is_recorded { "; the same command goes on from here" } else { "" };
        output::note(format_args!("{RED}error{RED:#}: the batch stopped at `--max-cost`{going_on}"));
        return Ok(Exit::Failed);
    }
    if stop.is_cancelled() {
        if summary.is_recorded {
            output::note(format_args!("{YELLOW}stopped{YELLOW:#}; the same command goes on from here"));
        }
        return Ok(Exit::Stopped);
    }
    if summary.awaits_resend {
        output::note(
            "some calls were in flight when the batch was cut short; the same command sends those again, and no others",
        );
    }
    if summary.total == 0 {
        return Err(Problem::invalid(format!("{} has no rows", path.display())).hint("give each run a row"));
    }
    if summary.failed > 0 {
        let retry = if summary.is_recorded { "; `--retry-failed` runs only those again" } else { "" };
        output::note(format_args!(
            "{RED}error{RED:#}: {} of {} failed{retry}",
            summary.failed,
            print::count(summary.total, "row")
        ));
        return Ok(Exit::Failed);
    }
    Ok(if summary.paused > 0 { Exit::Paused } else { Exit::Done })
}
