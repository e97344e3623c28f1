//! `leat serve`, `leat worker` and `leat mcp`.

use std::io::IsTerminal;
use std::path::Path;
use std::sync::Arc;

use leat_core::effect::ModelName;
use leat_project::Problem;
use leat_runtime::{Overrides, Purpose};
use leat_server::{Server, listen, serve_stdio};
use leat_settings::TemporalSettings;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::args::{ServeArgs, WorkerArgs};
use crate::cluster;
use crate::output::{self, Exit};
use crate::signals::Stop;

pub async fn serve(args: ServeArgs) -> Result<Exit, Problem> {
    start_log(LevelFilter::INFO);
    let stop = Stop::on_signal();
    let server = open_to_serve(&args.folder, args.model.model).await?;
    if let Some(temporal) = temporal_of(&server)? {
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
    let server = open_to_serve(&args.folder, args.model.model).await?;
    let temporal = temporal_of(&server)?.ok_or_else(|| {
        Problem::invalid("a worker gets its runs from Temporal, which is not set up")
            .hint("add [temporal] to leat.toml, or set LEAT_TEMPORAL_ADDRESS; without it, `leat serve` needs no worker")
    })?;
    cluster::work(server, temporal, &stop).await.map(|()| Exit::Done)
}

pub async fn mcp(folder: &Path) -> Result<Exit, Problem> {
    start_log(LevelFilter::WARN);
    serve_stdio(Server::open(folder, Overrides::default()).await?).await.map(|()| Exit::Done)
}

async fn open_to_serve(folder: &Path, model: Option<ModelName>) -> Result<Arc<Server>, Problem> {
    Server::open(folder, Overrides { model, purpose: Purpose::Serving, ..Overrides::default() }).await
}

fn temporal_of(server: &Server) -> Result<Option<TemporalSettings>, Problem> {
    let runtime = server.runtime();
    runtime.project.temporal().map(|settings| runtime.services.stores.require_shared().map(|_| settings)).transpose()
}

/// Lines for people on a terminal, and otherwise JSON.
fn start_log(usual: LevelFilter) {
    let level = std::env::var("LEAT_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(usual);
    let lines =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    let lines = if std::io::stderr().is_terminal() { lines.boxed() } else { lines.json().flatten_event(true).boxed() };
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("leat", level)).init();
}
