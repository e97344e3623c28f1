//! Offers a project to other programs: over HTTP, and to one MCP client over stdio.

mod api;
mod apps;
mod auth;
mod chores;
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
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::serve::ListenerExt;
use leat_runtime::settings::ServeSettings;
use leat_runtime::{History, Overrides, Problem, Project};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::CancellationToken;

use crate::apps::Apps;
pub use crate::mcp::serve_stdio;

/// How long a client may take nothing of what is sent to it before its connection is dropped.
#[cfg(target_os = "linux")]
const STALLED_MS: u32 = 60_000;

pub struct Server {
    folder: PathBuf,
    /// As they were at the start.
    settings: ServeSettings,
    store: History,
    apps: Mutex<Arc<Apps>>,
    runs: live::Runs,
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
        Ok(Arc::new(Server {
            settings: project.settings.serve.clone(),
            store: project.stored()?,
            runs: live::Runs::new(project.settings.serve.max_runs),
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

    fn project(&self) -> Arc<Project> {
        self.apps().project.clone()
    }

    /// Serves until `stop`, and then lets requests and runs finish. Those that take too long resume at the next start.
    pub async fn serve(self: Arc<Self>, listener: TcpListener, stop: &CancellationToken) -> Result<(), Problem> {
        // Each waiting run holds a socket or two.
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit { current: getrlimit(Resource::Nofile).maximum, ..getrlimit(Resource::Nofile) },
        );
        self.start_chores();
        let listener = listener.tap_io(|socket| {
            let _ = socket.set_nodelay(true);
            #[cfg(target_os = "linux")]
            let _ = rustix::net::sockopt::set_tcp_user_timeout(&*socket, STALLED_MS);
        });
        let http = axum::serve(listener, router::router(&self)?)
            .with_graceful_shutdown(self.closing.clone().cancelled_owned());
        let http = tokio::spawn(http.into_future());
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
            tracing::warn!(runs = self.runs.count(), "stopping now; unfinished runs resume at the next start");
        }
        Ok(())
    }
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
