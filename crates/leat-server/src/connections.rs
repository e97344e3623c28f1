//! Accepts as many connections as there is room for, and drops those whose clients have stalled.
//!
//! `axum::serve` would wait for a request for ever, and would copy the table of routes for each connection.

use std::io::ErrorKind;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

/// In a crowd, a connection of this age is closed once it has no request under way.
const CROWDED_AGE: Duration = Duration::from_secs(1);

/// The connections that may be open.
struct Room {
    places: Arc<Semaphore>,
    crowded: Notify,
}

impl Room {
    async fn place(&self) -> OwnedSemaphorePermit {
        loop {
            if let Ok(Ok(place)) = tokio::time::timeout(CROWDED_AGE / 4, self.places.clone().acquire_owned()).await {
                return place;
            }
            self.crowded.notify_waiters();
        }
    }

    async fn until_place_is_wanted(&self, taken_at: Instant) {
        self.crowded.notified().await;
        while taken_at.elapsed() < CROWDED_AGE {
            self.crowded.notified().await;
        }
    }
}

/// Once `closing`, it takes no more requests, and returns when those under way are answered.
pub async fn serve(
    listener: TcpListener,
    router: Router,
    max_connections: usize,
    idle_timeout: Duration,
    closing: CancellationToken,
) {
    let room = Arc::new(Room { places: Arc::new(Semaphore::new(max_connections)), crowded: Notify::new() });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(idle_timeout);
    let accept = async || (room.place().await, listener.accept().await);
    while let Some((place, accepted)) = closing.run_until_cancelled(accept()).await {
        let socket = match accepted {
            Ok((socket, _)) => socket,
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
            Err(error) => {
                tracing::error!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_secs(1)).await;
                continue;
            }
        };
        let _ = socket.set_nodelay(true);
        // For a client that takes nothing of what is sent to it.
        #[cfg(target_os = "linux")]
        let _ = rustix::net::sockopt::set_tcp_user_timeout(&socket, idle_timeout.as_millis().min(1 << 30) as u32);
        let connection = http.serve_connection(TokioIo::new(socket), TowerToHyperService::new(router.clone()));
        let closing = closing.clone();
        let room = room.clone();
        tokio::spawn(async move {
            let mut connection = pin!(connection);
            tokio::select! {
                biased;
                _ = connection.as_mut() => return,
                () = closing.cancelled() => {}
                () = room.until_place_is_wanted(Instant::now()) => {}
            }
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
            drop(place);
        });
    }
    drop(listener);
    let _ = room.places.acquire_many(max_connections as u32).await;
}
