//! `leat kb`.

use leat_core::effect::Filter;
use leat_core::print;
use leat_knowledge::{Hit, Indexed, Mode, Search};
use leat_project::Problem;
use leat_runtime::Overrides;
use serde_json::json;

use crate::args::{KbArgs, KbCommand, SearchMode};
use crate::output::{self, BOLD, DIM, Exit, Output, printable};
use crate::progress;
use crate::projects::open_store;

pub async fn kb(args: KbArgs, output: Output) -> Result<Exit, Problem> {
    let runtime = open_store(&args.project.project, Overrides::default())?;
    let knowledge = runtime.knowledge()?;
    match args.command {
        KbCommand::Add { name, paths, model, meta } => {
            let Filter(metadata) = pairs(&meta)?;
            let indexed =
                with_bar(async |progress| knowledge.add(&name, &paths, model.as_deref(), &metadata, progress).await)
                    .await?;
            let Indexed { added, updated, unchanged, removed, unreadable } = &indexed;
            unreadable.iter().for_each(|fault| output::warning(fault));
            if added + updated + unchanged + removed == 0 {
                return Err(Problem::failed("no document could be read there")
                    .hint("leat reads Markdown, text, HTML, PDF, office files, EPUB, CSV and JSONL"));
            }
            output.result(&indexed, || {
                output::line(format_args!(
                    "{name}: {added} added, {updated} updated, {unchanged} unchanged, {removed} removed"
                ))
            });
        }
        KbCommand::List => {
            let bases = knowledge.list().await?;
            output.result(&json!({ "bases": bases }), || {
                for base in &bases {
                    let [documents, passages] = [(base.documents, "document"), (base.passages, "passage")]
                        .map(|(n, noun)| print::count(n as usize, noun));
                    output::line(format_args!(
                        "{BOLD}{}{BOLD:#}  {documents}, {passages}, {}",
                        base.name,
                        base.model.as_deref().unwrap_or("by keyword")
                    ));
                }
                if bases.is_empty() {
                    output::line("No knowledge bases here yet. Make one with `leat kb add NAME PATH`.");
                }
            });
        }
        KbCommand::Remove { name, paths } => {
            let removed = knowledge.remove(&name, &paths).await?;
            output.result(&json!({ "removed": removed }), || {
                output::line(format_args!("Removed {}.", print::count(removed, "document")))
            });
        }
        KbCommand::Search { name, query, top_k, mode, rerank, filter } => {
            let filter = pairs(&filter)?;
            with_bar(async |progress| knowledge.refresh(&name, progress).await).await?;
            knowledge.warnings(&name).await?.iter().for_each(|fault| output::warning(fault));
            let mode = mode.map(|mode| match mode {
                SearchMode::Keyword => Mode::Keyword,
                SearchMode::Vector => Mode::Vector,
                SearchMode::Hybrid => Mode::Hybrid,
            });
            let hits = knowledge
                .search(&Search {
                    query: &query,
                    bases: vec![&name],
                    top_k: top_k.into(),
                    min_score: 0.0,
                    mode,
                    rerank,
                    filter,
                })
                .await?;
            output.result(&json!({ "results": hits }), || show(&hits));
        }
    }
    Ok(Exit::Done)
}

fn pairs(given: &[String]) -> Result<Filter, Problem> {
    Filter::of_pairs(given.iter().map(String::as_str))
        .map_err(|fault| Problem::invalid(fault).hint("write it like `tenant=acme`"))
}

async fn with_bar<T>(work: impl AsyncFnOnce(leat_knowledge::Progress<'_>) -> T) -> T {
    let bar = progress::bar(None, "{spinner} indexing {bar:30} {bytes}/{total_bytes}, {eta} left");
    let bar = bar.unwrap_or_else(indicatif::ProgressBar::hidden);
    let advance = |done, total| {
        bar.set_length(total);
        bar.set_position(done);
    };
    let done = work(&advance).await;
    bar.finish_and_clear();
    done
}

fn show(hits: &[Hit]) {
    for hit in hits {
        output::line(format_args!(
            "{:.2}  {BOLD}{}{BOLD:#} {DIM}{}{}{DIM:#}",
            hit.score,
            printable(&hit.title),
            printable(&hit.document),
            printable(&hit.place.as_ref().map(|place| format!(", {place}")).unwrap_or_default())
        ));
        printable(&print::excerpt(&hit.content, 400))
            .lines()
            .filter(|line| !line.is_empty())
            .for_each(|line| output::line(format_args!("      {line}")));
    }
    if hits.is_empty() {
        output::line("Nothing matches.");
    }
}
