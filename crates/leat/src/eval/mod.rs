//! `leat eval`.

mod show;

use std::path::{Path, PathBuf};

use leat_eval::{Evaluation, Options, Report};
use leat_project::{Problem, files};
use leat_runtime::Runtime;

use crate::args::EvalArgs;
use crate::output::{self, Exit, Output, YELLOW};
use crate::projects::Projects;
use crate::signals::Stop;
use crate::{junit, progress};

pub async fn eval(args: EvalArgs, output: Output) -> Result<Exit, Problem> {
    let paths: Vec<_> = args.paths.iter().flat_map(|path| files::under(path, files::is_eval_file)).collect();
    if paths.is_empty() {
        return Err(
            Problem::invalid("there is no eval file here").hint("one has `kind: eval`, `flow`, `data` and `scores`")
        );
    }
    for file in [&args.save, &args.junit, &args.markdown].into_iter().flatten() {
        if !Path::new(".").join(file).with_file_name("").is_dir() {
            return Err(
                Problem::invalid(format!("the folder of {} does not exist", file.display())).hint("make it first")
            );
        }
    }
    let baseline = args.baseline.as_deref().map(Report::read).transpose()?;
    let options = Options {
        model: args.model.model.clone(),
        repeat: args.repeat.into(),
        use_cache: !args.no_cache,
        live: args.live,
        concurrency: args.concurrency.into(),
    };
    // Every file is checked before any is paid for.
    let mut projects = Projects::default().with_max_cost(args.cost.max_cost);
    let mut loaded = Vec::new();
    for path in &paths {
        let runtime = projects.of(path)?;
        loaded.push((runtime.clone(), runtime.project.load_eval(path)?));
    }
    let mut evaluations = Vec::new();
    for (runtime, file) in &loaded {
        evaluations.push((runtime, Evaluation::prepare(runtime, file, &options, output::warning).await?));
    }

    let roots: Vec<_> = loaded.iter().map(|(runtime, _)| absolute_root(runtime)).collect();
    let stop = Stop::on_signal();
    let mut all = Vec::new();
    for (runtime, evaluation) in evaluations {
        let bar =
            progress::bar(Some(evaluation.total_runs() as u64), "{spinner} {bar:30} {pos}/{len} rows, {eta} left");
        let variants = evaluation.run(|| bar.iter().for_each(|bar| bar.inc(1)), &stop).await;
        bar.inspect(|bar| bar.finish_and_clear());
        let Some(mut variants) = variants? else {
            output::note(format_args!("{YELLOW}stopped{YELLOW:#}; the replies so far are cached"));
            return Ok(Exit::Stopped);
        };
        let root = absolute_root(runtime);
        variants.iter_mut().for_each(|variant| variant.project = project_name(&root, &roots));
        let warnings = baseline.iter().flat_map(|baseline| leat_eval::compare(&mut variants, &root, baseline));
        warnings.for_each(|warning| output::warning(&warning));
        let report = Report::of(variants);
        if let Err(problem) = leat_eval::keep_latest(runtime, &report) {
            output::warning(&problem.error.message);
        }
        all.extend(report.variants);
    }
    let mut report = Report::of(all);
    if baseline.is_some() && report.variants.iter().flat_map(|it| it.scores.values()).all(|it| it.baseline.is_none()) {
        report.fail("nothing could be compared with the baseline; save it again with these rows and scores");
    }
    deliver(&report, &args, output)?;
    Ok(if report.passed { Exit::Done } else { Exit::Failed })
}

fn absolute_root(runtime: &Runtime) -> PathBuf {
    let root = Path::new(".").join(&runtime.project.root);
    root.canonicalize().unwrap_or(root)
}

/// The path to `root` from the folder that holds all the `roots`, which is the same in every checkout.
fn project_name(root: &Path, roots: &[PathBuf]) -> String {
    let shared = root.ancestors().find(|folder| roots.iter().all(|other| other.starts_with(folder)));
    shared.and_then(|shared| root.strip_prefix(shared).ok()).unwrap_or(root).display().to_string()
}

/// The results are printed first, so that a file which cannot be written loses nothing.
fn deliver(report: &Report, args: &EvalArgs, output: Output) -> Result<(), Problem> {
    let markdown_file = args.markdown.as_deref().filter(|path| *path != Path::new("-"));
    output.result(report, || match (&args.markdown, markdown_file) {
        (Some(_), None) => output::text(show::markdown(report)),
        _ => show::on_terminal(report),
    });
    let [save, baseline] =
        [&args.save, &args.baseline].map(|file| file.as_ref().and_then(|file| file.canonicalize().ok()));
    if !report.passed && save.is_some() && save == baseline {
        output::warning("the baseline is kept, since the eval has not passed; to replace it, leave out `--baseline`");
    } else if let Some(path) = &args.save {
        output::to_file(path, serde_json::to_string_pretty(report).expect("results are JSON") + "\n")?;
    }
    if let Some(path) = &args.junit {
        output::to_file(path, junit::report(report.variants.iter().map(show::junit)))?;
    }
    markdown_file.map_or(Ok(()), |path| output::to_file(path, show::markdown(report)))
}
