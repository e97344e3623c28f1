//! Tells a process at once when a run that it follows has changed.
//!
//! What is announced while the connection is down is missed, so followers also look now and then of their own accord.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use postgres::fallible_iterator::FallibleIterator;
use tokio::sync::watch;

use super::{CHANNEL, Database, Postgres};
use crate::{Result, RunKey};

type Followers = Mutex<HashMap<i64, watch::Sender<()>>>;

const PAUSE: Duration = Duration::from_secs(1);

pub struct Changes(Arc<Followers>);

impl Changes {
    /// Listens on a connection of its own, for as long as it lives.
    pub fn listen(database: &Database) -> Result<Changes> {
        let postgres = Postgres::new(database)?;
        let followers = Arc::default();
        let while_wanted = Arc::downgrade(&followers);
        std::thread::spawn(move || {
            while relay(&postgres, &while_wanted).is_err() && while_wanted.strong_count() > 0 {
                std::thread::sleep(PAUSE);
            }
        });
        Ok(Changes(followers))
    }

    pub fn of(&self, run: RunKey) -> watch::Receiver<()> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(run.0).or_default().subscribe()
    }
}

fn relay(postgres: &Postgres, followers: &Weak<Followers>) -> Result<()> {
    let mut client = postgres.client()?;
    client.batch_execute(&format!("LISTEN {CHANNEL}"))?;
    for heard in 0u64.. {
        let announced = client.notifications().timeout_iter(PAUSE).next()?;
        let Some(followers) = followers.upgrade() else { break };
        let mut followers = followers.lock().unwrap_or_else(PoisonError::into_inner);
        if announced.is_none() || heard.is_multiple_of(1024) {
            followers.retain(|_, follower| !follower.is_closed());
        }
        match announced {
            Some(change) => {
                if let Some(follower) = change.payload().parse().ok().and_then(|run| followers.get(&run)) {
                    let _ = follower.send(());
                }
            }
            None if client.is_closed() => return Err(crate::Error::Unreachable("the connection was closed".into())),
            None => {}
        }
    }
    Ok(())
}
