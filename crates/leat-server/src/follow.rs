//! Following a run: live if this process or the workers have it, and otherwise from the store.

use std::collections::{HashMap, VecDeque};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt};
use leat_runtime::{Status, StepStatus};
use tokio::sync::watch;

use crate::error::{ApiError, Result};
use crate::live::{Happening, LiveRun, Owner};
use crate::{Server, Shared};

const POLL: Duration = Duration::from_millis(200);

/// Server-sent events, which a proxy is told not to hold back.
pub fn event_stream(events: impl Stream<Item = Event> + Send + 'static, ping: KeepAlive) -> Response {
    ([("x-accel-buffering", "no")], Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(ping)).into_response()
}

struct Follower {
    server: Shared,
    run_id: String,
    through_pauses: bool,
    /// With how much of it has been read.
    log: Option<(watch::Receiver<Vec<Happening>>, usize)>,
    queue: VecDeque<Happening>,
    /// A resumed run goes over its past again. These say what has been passed on already.
    steps: HashMap<usize, (StepStatus, u32)>,
    said: String,
    repeated: usize,
    paused_at: Option<Vec<String>>,
    done: bool,
}

impl Server {
    /// Everything from the run's start, each thing once, up to its end or, unless `through_pauses`, its next pause.
    pub(crate) fn follow(
        self: &Arc<Self>,
        run_id: &str,
        live: Option<&LiveRun>,
        through_pauses: bool,
    ) -> impl Stream<Item = Happening> + Send + use<> {
        let (steps, said, queue) = Default::default();
        let (server, run_id, log) = (self.clone(), run_id.to_owned(), live.map(|run| (run.log.subscribe(), 0)));
        let follower = Follower {
            server,
            run_id,
            through_pauses,
            log,
            queue,
            steps,
            said,
            repeated: 0,
            paused_at: None,
            done: false,
        };
        futures_util::stream::unfold(follower, |mut follower| async move { Some((follower.next().await?, follower)) })
    }

    pub(crate) async fn owner_of(&self, run_id: &str) -> Result<Owner> {
        if let Some(run) = self.runs.get(run_id) {
            return Ok(run.owner.clone());
        }
        let id = run_id.to_owned();
        self.store.read(move |db| db.run(&id)).await?.as_ref().map(Owner::of).ok_or_else(|| ApiError::not_found("run"))
    }

    /// A run of this app and, if one is named, of this user.
    pub(crate) async fn own_run(&self, run_id: &str, app: &str, user: Option<&str>) -> Result<Owner> {
        let owner = self.owner_of(run_id).await?;
        (owner.app == app && user.is_none_or(|user| user == owner.user))
            .then_some(owner)
            .ok_or_else(|| ApiError::not_found("run"))
    }
}

impl Follower {
    async fn next(&mut self) -> Option<Happening> {
        while !self.done {
            match self.queue.pop_front() {
                Some(happening) if let Some(new) = self.unless_seen(&happening) => return Some(new),
                Some(_) => {}
                None => self.refill().await?,
            }
        }
        None
    }

    async fn refill(&mut self) -> Option<()> {
        if let Some((log, read)) = &mut self.log {
            let seen = log.wait_for(|log| log.len() > *read).await.ok()?;
            self.queue.extend(seen[*read..].iter().take(64).cloned());
            *read += self.queue.len();
            return Some(());
        }
        // Boxed, since it is large and most followers never come to it.
        Box::pin(self.find_again()).await
    }

    /// Waits until the run is live, or the store has something new to say of it.
    async fn find_again(&mut self) -> Option<()> {
        self.repeated = 0;
        loop {
            if let Ok(Some(run)) = self.server.live(&self.run_id).await {
                self.log = Some((run.log.subscribe(), 0));
                return Some(());
            }
            let id = self.run_id.clone();
            let read = self.server.store.read(move |db| match db.run(&id)? {
                Some(row) => Ok(Some((db.approvals(row.key)?, row))),
                None => Ok(None),
            });
            let (tokens, row) = read.await.ok()??;
            let is_as_it_was = row.status == "paused"
                && self.paused_at.as_ref().is_some_and(|before| {
                    tokens.len() == before.len() && tokens.iter().all(|it| before.contains(&it.token))
                });
            if row.status != "running" && !is_as_it_was {
                return self.read_stored().await;
            }
            self.server.closing.run_until_cancelled(tokio::time::sleep(POLL)).await?;
        }
    }

    async fn read_stored(&mut self) -> Option<()> {
        let mut result = self.server.project().stored_result(&self.run_id).await.ok()?;
        for (position, mut step) in result.steps.take().into_iter().flatten().enumerate() {
            step.status = if step.status == StepStatus::Waiting { StepStatus::Running } else { step.status };
            self.queue.push_back(Happening::Step(position, Arc::new(step)));
        }
        self.queue.extend((result.status != Status::Running).then(|| Happening::Ended(Arc::new(result))));
        Some(())
    }

    fn unless_seen(&mut self, happening: &Happening) -> Option<Happening> {
        match happening {
            Happening::Step(position, step) => {
                let is_news = |(status, attempts): &(StepStatus, u32)| {
                    *status == StepStatus::Running && (step.status != *status || step.attempts > *attempts)
                };
                if !self.steps.get(position).is_none_or(is_news) {
                    return None;
                }
                self.steps.insert(*position, (step.status, step.attempts));
            }
            Happening::Text(text) => {
                let new = &text[text.floor_char_boundary(self.said.len().saturating_sub(self.repeated))..];
                self.repeated += text.len();
                self.said.push_str(new);
                return (!new.is_empty()).then(|| Happening::Text(new.into()));
            }
            Happening::Replace(text) => (self.said, self.repeated) = (text.to_string(), text.len()),
            Happening::OutputText(..) => {}
            // A run that did not stream has its text only now.
            Happening::Ended(result)
                if let Some(rest) =
                    result.answer.as_ref().and_then(|it| it.strip_prefix(&self.said)).filter(|it| !it.is_empty()) =>
            {
                self.said.push_str(rest);
                self.queue.push_front(happening.clone());
                return Some(Happening::Text(rest.into()));
            }
            Happening::Ended(result) => {
                (self.log, self.paused_at) = (None, Some(result.pending.iter().map(|it| it.token.clone()).collect()));
                self.done = !(self.through_pauses && result.status == Status::Paused);
            }
        }
        Some(happening.clone())
    }
}
