//! Offers a project to other programs: over HTTP, and to one MCP client over stdio.

mod api;
mod apps;
mod auth;
mod chores;
mod connections;
mod dify;
mod error;
mod files;
mod follow;
mod hooks;
pub mod keys;
mod live;
mod mcp;
mod metrics;
mod openai;
mod otlp;
mod pages;
mod router;
mod schedules;
mod sessions;
mod steering;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use leat_runtime::cluster::Cluster;
use leat_runtime::settings::ServeSettings;
use leat_runtime::{History, Overrides, Problem, Project};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::CancellationToken;

use crate::apps::Apps;
pub use crate::mcp::serve_stdio;

pub struct Server {
    folder: PathBuf,
    /// As they were at the start.
    settings: ServeSettings,
    store: History,
    apps: Mutex<Arc<Apps>>,
    runs: live::Runs,
    /// If it is set, workers carry the runs out, and this server follows them.
    cluster: OnceLock<Arc<Cluster>>,
    rates: auth::Rates,
    metrics: metrics::Metrics,
    traces: Option<otlp::Exporter>,
    /// No more work is taken on.
    closing: CancellationToken,
}

type Shared = Arc<Server>;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Server {
    /// Reads the apps under a folder. One that is broken is logged, and does not hold up the others.
    pub async fn open(folder: &Path, overrides: Overrides) -> Result<Arc<Server>, Problem> {
        let missing = || {
            Problem::invalid(format!("{} is not a folder", folder.display()))
                .hint("name the folder that holds the apps")
        };
        let folder = folder.canonicalize().ok().filter(|it| it.is_dir()).ok_or_else(missing)?;
        let project = Project::find(&folder, overrides)?;
        check_settings(&project.settings.serve)?;
        Ok(Arc::new(Server {
            settings: project.settings.serve.clone(),
            store: project.stored()?,
            runs: live::Runs::new(project.settings.serve.max_runs),
            cluster: OnceLock::new(),
            rates: auth::Rates::default(),
            metrics: metrics::Metrics::new(),
            traces: otlp::Exporter::start(&project),
            apps: Mutex::new(Arc::new(Apps::load(project, &folder, None).await)),
            closing: CancellationToken::new(),
            folder,
        }))
    }

    fn apps(&self) -> Arc<Apps> {
        lock(&self.apps).clone()
    }

    pub fn hand_runs_to(&self, cluster: Arc<Cluster>) {
        self.cluster.get_or_init(|| cluster);
    }

    /// As it was last read.
    pub fn project(&self) -> Arc<Project> {
        self.apps().project.clone()
    }

    /// How long a client may stall.
    fn patience(&self) -> Duration {
        Duration::from_secs(self.settings.client_timeout_seconds.into())
    }

    /// Serves until `stop`, and then lets requests and runs finish. Those that take too long resume at the next start.
    pub async fn serve(self: Arc<Self>, listener: TcpListener, stop: &CancellationToken) -> Result<(), Problem> {
        // Each waiting run holds a socket or two.
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit { current: getrlimit(Resource::Nofile).maximum, ..getrlimit(Resource::Nofile) },
        );
        let router = router::router(&self)?;
        if self.store.read(|db| db.keys()).await?.is_empty() {
            let hint = format!("run `leat keys create --admin --project {}`", self.folder.display());
            tracing::warn!(hint, "there are no keys yet, and every request needs one");
        }
        tracing::info!(apps = self.apps().files.len(), "serving");
        self.start_chores();
        let http = tokio::spawn(connections::serve(listener, router, self.patience(), self.closing.clone()));
        stop.cancelled().await;
        self.closing.cancel();
        tracing::info!(runs = self.runs.count(), "draining");
        let drained = async {
            let _ = http.await;
            self.runs.all_ended().await;
            if let Some(traces) = &self.traces {
                traces.flush().await;
            }
        };
        if tokio::time::timeout(Duration::from_secs(self.settings.drain_seconds), drained).await.is_err() {
            let fate = if self.cluster.get().is_some() { "stay with the workers" } else { "resume at the next start" };
            tracing::warn!(runs = self.runs.count(), "stopping now; unfinished runs {fate}");
        }
        Ok(())
    }
}

/// Zero is easily taken for "no limit", and would refuse everything or keep nothing.
fn check_settings(settings: &ServeSettings) -> Result<(), Problem> {
    let positive = [
        ("body_bytes", settings.body_bytes > 0),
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
