//! Offers a project to other programs: over HTTP, and to one MCP client over stdio.

mod api;
mod apps;
mod auth;
mod body;
mod capacity;
mod chores;
mod connections;
mod dify;
mod error;
mod files;
mod hooks;
pub mod keys;
mod mcp;
mod metrics;
mod notify;
mod openai;
mod otlp;
mod pages;
mod rates;
mod router;
mod schedules;
mod sessions;
mod sse;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use leat_core::lock;
use leat_project::{Problem, RunError};
use leat_runtime::runs::{LiveRun, Owner, log_problem};
use leat_runtime::services::History;
use leat_runtime::{Overrides, RunResult, Runs, Runtime};
use leat_settings::ServeSettings;
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::CancellationToken;

use crate::apps::Apps;
use crate::capacity::Capacity;
pub use crate::mcp::serve_stdio;

pub struct Server {
    folder: PathBuf,
    /// As they were at the start.
    settings: ServeSettings,
    store: History,
    apps: Mutex<Arc<Apps>>,
    /// Why `leat.toml` or `.env` cannot be read, while the last good ones are in use.
    settings_fault: Mutex<Option<RunError>>,
    pub runs: Arc<Runs>,
    capacity: Capacity,
    rates: rates::Rates,
    metrics: metrics::Metrics,
    traces: Option<otlp::Exporter>,
}

type Shared = Arc<Server>;

impl Server {
    /// Reads the apps under a folder. One that is broken is logged, and does not hold up the others.
    pub async fn open(folder: &Path, overrides: Overrides) -> Result<Arc<Server>, Problem> {
        let missing = || {
            Problem::invalid(format!("{} is not a folder", folder.display()))
                .hint("name the folder that holds the apps")
        };
        let folder = folder.canonicalize().ok().filter(|it| it.is_dir()).ok_or_else(missing)?;
        let runtime = Runtime::open(&folder, overrides)?;
        let settings = runtime.project.settings.serve.clone();
        check_settings(&settings)?;
        let store = runtime.services.stores.persistent()?;
        runtime.services.stores.shared_store_notice().inspect(|notice| tracing::warn!("{notice}"));
        let apps = Apps::load(runtime, &folder, None).await;
        let capacity = Capacity::of_this_process(settings.max_runs);
        let server = Arc::new(Server {
            runs: Runs::with_capacity(capacity.runs, apps.runtime.clone()),
            capacity,
            rates: rates::Rates::default(),
            metrics: metrics::Metrics::new(),
            traces: otlp::Exporter::start(&apps.runtime),
            apps: Mutex::new(Arc::new(apps)),
            settings_fault: Mutex::default(),
            settings,
            store,
            folder,
        });
        let weak = Arc::downgrade(&server);
        server.runs.on_end(move |run, result| weak.upgrade().iter().for_each(|server| server.record(run, result)));
        Ok(server)
    }

    fn apps(&self) -> Arc<Apps> {
        lock(&self.apps).clone()
    }

    /// With the project as it was last read.
    pub fn runtime(&self) -> Runtime {
        self.runs.runtime()
    }

    /// Logs, counts and exports a run that has ended or paused.
    fn record(&self, run: &LiveRun, result: &RunResult) {
        let Owner { run_id, app, started_at, .. } = &run.owner;
        let status = result.status.name();
        let ms = leat_store::now() - started_at;
        let error = result.error.as_ref().map(|it| &it.message);
        let escalation =
            result.extras.escalation.as_ref().map(|it| leat_core::print::text(&leat_core::Value::of(&it.reason)));
        tracing::info!(
            run = run_id,
            app,
            status,
            ms,
            tokens = result.usage.total_tokens,
            error,
            escalation = escalation.as_deref(),
            "run"
        );
        self.metrics.run_ended(app, result, ms);
        self.traces.iter().for_each(|traces| traces.add(&self.apps(), run, result));
    }

    /// How long a client may stall.
    fn client_timeout(&self) -> Duration {
        Duration::from_secs(self.settings.client_timeout_seconds.into())
    }

    /// Serves until `stop`, and then lets requests and runs finish. Those that take too long resume at the next start.
    pub async fn serve(self: Arc<Self>, listener: TcpListener, stop: &CancellationToken) -> Result<(), Problem> {
        let router = router::router(&self)?;
        if self.store.read(|db| db.keys()).await?.is_empty() {
            let hint = format!("run `leat keys create --admin --project {}`", self.folder.display());
            tracing::warn!(hint, "there are no keys yet, and every request needs one");
        }
        tracing::info!(apps = self.apps().files.len(), "serving");
        let address = listener.local_addr().map_err(|error| Problem::failed(format!("cannot listen: {error}")))?;
        self.start_chores(notify::Notifier::new(&self.runtime(), address)?);
        let closing = self.runs.closing.clone();
        let most = self.capacity.connections;
        let http = tokio::spawn(connections::serve(listener, router, most, self.client_timeout(), closing));
        stop.cancelled().await;
        self.runs.closing.cancel();
        tracing::info!(runs = self.runs.live_count(), "draining");
        let drained = async {
            let _ = http.await;
            self.runs.all_ended().await;
            if let Some(traces) = &self.traces {
                traces.flush().await;
            }
        };
        if tokio::time::timeout(Duration::from_secs(self.settings.drain_seconds), drained).await.is_err() {
            let fate = if self.runs.cluster().is_some() { "stay with the workers" } else { "resume at the next start" };
            tracing::warn!(runs = self.runs.live_count(), "stopping now; unfinished runs {fate}");
            self.runs.leave_unfinished().await.unwrap_or_else(|it| log_problem(&it));
        }
        Ok(())
    }
}

/// Zero is easily taken for "no limit", and would refuse everything or keep nothing.
fn check_settings(settings: &ServeSettings) -> Result<(), Problem> {
    let is_origin = |text: &str| {
        let host = ["https://", "http://"].iter().find_map(|scheme| text.trim_end_matches('/').strip_prefix(scheme));
        host.is_some_and(|host| {
            !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-.:*".contains(c))
        })
    };
    if let Some(other) = settings.embed_origins.iter().find(|text| !is_origin(text)) {
        return Err(
            Problem::invalid(format!("`{other}` in `embed_origins` is not an origin")).hint("write it as https://host")
        );
    }
    let positive = [
        ("body_bytes", settings.body_bytes > 0),
        ("body_values", settings.body_values > 0),
        ("visitor_requests_per_minute", settings.visitor_requests_per_minute > 0),
        ("requests_per_minute", settings.requests_per_minute > 0),
        ("max_runs", settings.max_runs > 0),
        ("client_timeout_seconds", settings.client_timeout_seconds > 0),
        ("keep_days", settings.keep_days.is_none_or(|days| days > 0.0)),
    ];
    positive.iter().find(|(_, is)| !is).map_or(Ok(()), |(name, _)| {
        Err(Problem::invalid(format!("`{name}` under [serve] in leat.toml must be more than 0"))
            .hint("leave it out for the default"))
    })
}

pub async fn listen(address: &str) -> Result<(TcpListener, SocketAddr), Problem> {
    let address = if address.parse::<u16>().is_ok() { format!("127.0.0.1:{address}") } else { address.to_owned() };
    let bind = async {
        let found = tokio::net::lookup_host(&address).await?.next().ok_or(std::io::ErrorKind::AddrNotAvailable)?;
        let socket = if found.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(found)?;
        let listener = socket.listen(4096)?;
        listener.local_addr().map(|bound| (listener, bound))
    };
    bind.await.map_err(|error| {
        Problem::failed(format!("cannot listen on {address}: {error}"))
            .hint("choose another with `--listen HOST:PORT`; port 0 picks a free one")
    })
}
