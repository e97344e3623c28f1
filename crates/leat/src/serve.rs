//! `leat serve`, `leat worker`, `leat mcp` and `leat keys`.

use std::io::IsTerminal;
use std::path::Path;

use leat_core::diagnostic::suggest;
use leat_runtime::{Overrides, Problem, Project, files, is_test_file};
use leat_server::keys::{self, Key};
use leat_server::{Server, listen, serve_stdio};
use serde_json::json;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::args::{KeysArgs, KeysCommand, ServeArgs, WorkerArgs};
use crate::cluster;
use crate::output::{self, DIM, Exit, Output, printable};
use crate::runs::local_time;
use crate::signals::Stop;

pub async fn serve(args: ServeArgs) -> Result<Exit, Problem> {
    start_log(LevelFilter::INFO);
    let stop = Stop::on_signal();
    let server = Server::open(&args.folder, Overrides { model: args.model.model, ..Overrides::default() }).await?;
    if let Some(temporal) = server.project().temporal()? {
        cluster::hand_runs_over(&server, temporal).await?;
    }
    let (listener, address) = listen(&args.listen).await?;
    output::raw(format!("http://{address}\n").as_bytes());
    if std::io::stderr().is_terminal() {
        let host =
            if address.ip().is_unspecified() { format!("localhost:{}", address.port()) } else { address.to_string() };
        output::note(format_args!(
            "To see the pages, open this link. It works once.\n  http://{host}{}",
            server.sign_in_link().await?
        ));
    }
    server.serve(listener, &stop).await.map(|()| Exit::Done)
}

pub async fn worker(args: WorkerArgs) -> Result<Exit, Problem> {
    start_log(LevelFilter::INFO);
    let stop = Stop::on_signal();
    let server = Server::open(&args.folder, Overrides { model: args.model.model, ..Overrides::default() }).await?;
    let temporal = server.project().temporal()?.ok_or_else(|| {
        Problem::invalid("a worker gets its runs from Temporal, which is not set up")
            .hint("add [temporal] to leat.toml, or set LEAT_TEMPORAL_ADDRESS; without it, `leat serve` needs no worker")
    })?;
    cluster::work(server, temporal, &stop).await.map(|()| Exit::Done)
}

pub async fn mcp(folder: &Path) -> Result<Exit, Problem> {
    start_log(LevelFilter::WARN);
    serve_stdio(Server::open(folder, Overrides::default()).await?).await.map(|()| Exit::Done)
}

/// Lines for people on a terminal, and otherwise JSON.
fn start_log(usual: LevelFilter) {
    let level = std::env::var("LEAT_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(usual);
    let lines =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    let lines = if std::io::stderr().is_terminal() { lines.boxed() } else { lines.json().flatten_event(true).boxed() };
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("leat", level)).init();
}

pub async fn keys(args: KeysArgs, output: Output) -> Result<Exit, Problem> {
    let project = Project::find(&args.project.project, Overrides::default())?;
    let store = project.stored()?;
    match args.command {
        KeysCommand::Create { app, label, .. } => {
            if let Some(app) = &app {
                warn_unless_known(&project, app).await?;
            }
            let kind = if app.is_some() { keys::APP } else { keys::ADMIN }.into();
            let key =
                keys::create(&store, Key { kind, app, label: label.unwrap_or_default(), ..Key::default() }).await?;
            output.result(&json!({ "key": key, "id": keys::id_of(&key) }), || output::line(&key));
        }
        KeysCommand::List => {
            let all = store.read(|db| db.keys()).await?;
            output.result(&json!({ "keys": all }), || {
                for Key { id, kind, app, label, created_at, .. } in &all {
                    let app = printable(app.as_deref().unwrap_or_default());
                    output::line(format_args!(
                        "{id}  {DIM}{}{DIM:#}  {kind} {app}  {}",
                        local_time(*created_at),
                        printable(label)
                    ));
                }
                all.is_empty()
                    .then(|| output::line("No keys yet. Make one with `leat keys create --app NAME` or `--admin`."));
            });
        }
        KeysCommand::Revoke { id } => {
            if !keys::revoke(&store, &id).await? {
                return Err(Problem::invalid("there is no such key").hint("`leat keys list` shows their ids"));
            }
            output.result(&json!({ "revoked": keys::id_of(&id) }), || output::line("Revoked."));
        }
    }
    Ok(Exit::Done)
}

/// A key may be made before its app, or from another folder.
async fn warn_unless_known(project: &Project, app: &str) -> Result<(), Problem> {
    let files = files::under(&project.root, |path| !is_test_file(path));
    let stems = files.iter().filter_map(|path| Some(path.file_stem()?.to_str()?.to_owned()));
    let names: Vec<_> = stems.chain(project.agents().await?.into_iter().map(|it| it.agent.name.to_string())).collect();
    if !names.iter().any(|name| name == app) {
        let hint =
            suggest(app, names.iter().map(String::as_str), "an app's name is its file's, without the extension; here");
        output::warning(&format!("there is no app `{app}` here; {hint}"));
    }
    Ok(())
}
