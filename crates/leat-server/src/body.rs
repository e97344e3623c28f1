//! The limits on a request's body that can be seen only as it arrives.

use std::io::{Error, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use futures_util::{StreamExt, stream};
use leat_core::size::ValueCounter;

/// A body that fails when none of it has come for so long.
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

/// A body that fails, and sets `has_too_many`, once it has held more values than `most`. Each small value takes far more
/// memory than its bytes do.
pub fn with_value_limit(body: Body, most: usize, has_too_many: Arc<AtomicBool>) -> Body {
    let mut counter = ValueCounter::default();
    Body::from_stream(body.into_data_stream().map(move |chunk| {
        counter.add(chunk.as_deref().unwrap_or_default());
        if counter.count > most {
            has_too_many.store(true, Ordering::Relaxed);
            return Err(axum::Error::new("too many values"));
        }
        chunk
    }))
}
