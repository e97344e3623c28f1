//! Tells a process at once when a run that it follows has changed.
//!
//! Announcements are missed while the connection is down, so followers also poll.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use leat_core::lock;
use postgres::fallible_iterator::FallibleIterator;
use tokio::sync::watch;

use super::{CHANNEL, Database, Postgres};
use crate::{Result, RunKey};

type Followers = Mutex<HashMap<i64, watch::Sender<()>>>;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub struct Changes(Arc<Followers>);

impl Changes {
    /// Listens on a connection of its own, for as long as it lives.
    pub fn listen(database: &Database) -> Result<Changes> {
        let postgres = Postgres::new(database)?;
        let followers = Arc::default();
        let weak_followers = Arc::downgrade(&followers);
        std::thread::spawn(move || {
            while relay(&postgres, &weak_followers).is_err() && weak_followers.strong_count() > 0 {
                std::thread::sleep(POLL_INTERVAL);
            }
        });
        Ok(Changes(followers))
    }

    pub fn of(&self, run: RunKey) -> watch::Receiver<()> {
        lock(&self.0).entry(run.0).or_default().subscribe()
    }
}

fn relay(postgres: &Postgres, followers: &Weak<Followers>) -> Result<()> {
    let mut client = postgres.client()?;
    client.batch_execute(&format!("LISTEN {CHANNEL}"))?;
    for round in 0u64.. {
        let announced = client.notifications().timeout_iter(POLL_INTERVAL).next()?;
        let Some(followers) = followers.upgrade() else { break };
        let mut followers = lock(&followers);
        if announced.is_none() || round.is_multiple_of(1024) {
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
