//! `leat run`.

use std::path::Path;

use leat_core::{Limits, Map, Value};
use leat_runtime::{Problem, Project, RunRequest, Silent, files};
use tokio_util::sync::CancellationToken;

use crate::args::{InputArgs, RunArgs};
use crate::output::{Exit, Output};
use crate::progress::Terminal;
use crate::{batch, report};

pub async fn run(args: RunArgs, output: Output) -> Exit {
    // Whoever reads `--json` expects a result of one shape, also where nothing could be run.
    try_run(args, output).await.unwrap_or_else(|problem| report::result(&problem.into(), output, false))
}

async fn try_run(args: RunArgs, output: Output) -> Result<Exit, Problem> {
    let project = Project::find(&args.file, args.model.clone())?;
    let flow = project.load(&args.file)?;
    let inputs = args.inputs.read(&project.settings.limits)?;
    let request = RunRequest { inputs, query: args.query, user: args.user, dry: args.dry_run };
    if !request.dry {
        project.preflight(&flow)?;
    }
    let stop = stop_on_signal();
    if let Some(rows) = &args.batch {
        let batch = batch::Batch { project: &project, flow: &flow, request, concurrency: args.concurrency.into() };
        return batch.run(rows, output, &stop).await;
    }
    if request.dry {
        return Ok(report::result(&project.run(&flow, request, &mut Silent, &stop).await, output, false));
    }
    let mut terminal = Terminal::new(!output.json);
    let result = project.run(&flow, request, &mut terminal, &stop).await;
    Ok(report::result(&result, output, terminal.finish()))
}

/// A token that Ctrl-C or SIGTERM cancels.
pub fn stop_on_signal() -> CancellationToken {
    use tokio::signal::unix::{SignalKind, signal};
    let stop = CancellationToken::new();
    for mut signals in [SignalKind::interrupt(), SignalKind::terminate()].into_iter().flat_map(signal) {
        let stop = stop.clone();
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
            signals.recv().await;
            std::process::exit(Exit::Stopped as i32);
        });
    }
    stop
}

impl InputArgs {
    pub fn read(&self, limits: &Limits) -> Result<Map, Problem> {
        let mut inputs =
            self.inputs.as_deref().map(|json| json_object("--inputs", json, limits)).transpose()?.unwrap_or_default();
        inputs.extend(self.input.iter().map(|(name, value)| (name.as_str().into(), value.as_str().into())));
        Ok(inputs)
    }
}

/// Reads a flag's value, which is a JSON object or `@FILE`.
pub fn json_object(flag: &str, text: &str, limits: &Limits) -> Result<Map, Problem> {
    let file = text.strip_prefix('@').map(|path| files::read(Path::new(path), limits.file_bytes)).transpose()?;
    let fault = match Value::from_json(file.as_ref().map_or(text, |file| &file.text)) {
        Ok(Value::Object(map)) => return Ok(std::sync::Arc::unwrap_or_clone(map)),
        Ok(other) => format!("is {}, not an object", other.kind()),
        Err(error) => format!("is not JSON: {error}"),
    };
    let name = file.as_ref().map_or(flag, |file| &file.name);
    Err(Problem::invalid(format!("{name} {fault}"))
        .hint(format!("write {flag} '{{\"name\": \"value\"}}', or {flag} @FILE")))
}
