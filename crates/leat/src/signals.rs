//! Ctrl-C and SIGTERM. The first asks the work to stop, and a second ends the process.

use std::ops::Deref;

use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::output::Exit;

/// A token that a signal cancels, for as long as this is kept.
pub struct Stop {
    token: CancellationToken,
    _listeners: JoinSet<()>,
}

impl Stop {
    pub fn on_signal() -> Stop {
        Stop::on([SignalKind::interrupt(), SignalKind::terminate()])
    }

    /// For one piece of work among several. SIGTERM is left alone, since nothing would handle it between pieces.
    pub fn on_ctrl_c() -> Stop {
        Stop::on([SignalKind::interrupt()])
    }

    fn on(kinds: impl IntoIterator<Item = SignalKind>) -> Stop {
        let token = CancellationToken::new();
        let listen = |mut signals: tokio::signal::unix::Signal| {
            let token = token.clone();
            async move {
                signals.recv().await;
                token.cancel();
                signals.recv().await;
                std::process::exit(Exit::Stopped as i32);
            }
        };
        Stop { _listeners: kinds.into_iter().flat_map(signal).map(listen).collect(), token }
    }
}

impl Deref for Stop {
    type Target = CancellationToken;

    fn deref(&self) -> &CancellationToken {
        &self.token
    }
}
