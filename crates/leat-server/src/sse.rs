//! Server-sent events.

use std::convert::Infallible;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt};

/// A proxy is told not to hold them back.
pub fn event_stream(events: impl Stream<Item = Event> + Send + 'static, ping: KeepAlive) -> Response {
    ([("x-accel-buffering", "no")], Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(ping)).into_response()
}
