//! Accepts connections, and drops those whose clients have stalled.
//!
//! `axum::serve` would wait for a request for ever, and would copy the table of routes for each connection.

use std::io::{Error, ErrorKind};
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, BodyDataStream, HttpBody};
use futures_util::{StreamExt, stream};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

/// Once `closing`, it takes no more requests, and returns when those under way are answered.
pub async fn serve(listener: TcpListener, router: Router, idle_timeout: Duration, closing: CancellationToken) {
    let (open, mut all_closed) = mpsc::channel::<()>(1);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(idle_timeout);
    while let Some(accepted) = closing.run_until_cancelled(listener.accept()).await {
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
        let open = open.clone();
        tokio::spawn(async move {
            let mut connection = pin!(connection);
            if closing.run_until_cancelled(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
            drop(open);
        });
    }
    drop((listener, open));
    all_closed.recv().await;
}

/// A request's body that fails when none of it has come for so long.
pub fn with_idle_timeout(body: Body, idle_timeout: Duration) -> Body {
    if body.is_end_stream() {
        return body;
    }
    let next = move |mut rest: BodyDataStream| async move {
        let stalled = |_| Some(Err(axum::Error::new(Error::new(ErrorKind::TimedOut, "the client stopped sending"))));
        Some((tokio::time::timeout(idle_timeout, rest.next()).await.unwrap_or_else(stalled)?, rest))
    };
    Body::from_stream(stream::unfold(body.into_data_stream(), next).fuse())
}
