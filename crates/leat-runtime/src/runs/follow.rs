//! Following a run: live if this process or the workers have it, and otherwise from the store.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures_util::Stream;
use leat_core::Status;
use tokio::sync::watch;

use super::{LiveRun, RunEvent, Runs};
use crate::records::StepStatus;

const POLL: Duration = Duration::from_millis(200);

struct Follower {
    runs: Arc<Runs>,
    run_id: String,
    through_pauses: bool,
    /// With how much of it has been read.
    log: Option<(watch::Receiver<Vec<RunEvent>>, usize)>,
    queue: VecDeque<RunEvent>,
    /// A resumed run goes over its past again. These say what has been passed on already.
    steps: HashMap<usize, (StepStatus, u32)>,
    said: String,
    repeated: usize,
    paused_at: Option<Vec<String>>,
    done: bool,
}

impl Runs {
    /// Everything from the run's start, each thing once, up to its end or, unless `through_pauses`, its next pause.
    pub fn follow(
        self: &Arc<Self>,
        run_id: &str,
        live: Option<&LiveRun>,
        through_pauses: bool,
    ) -> impl Stream<Item = RunEvent> + Send + use<> {
        let follower = Follower {
            runs: self.clone(),
            run_id: run_id.to_owned(),
            through_pauses,
            log: live.map(|run| (run.log.subscribe(), 0)),
            queue: VecDeque::new(),
            steps: HashMap::new(),
            said: String::new(),
            repeated: 0,
            paused_at: None,
            done: false,
        };
        futures_util::stream::unfold(follower, |mut follower| async move { Some((follower.next().await?, follower)) })
    }
}

impl Follower {
    async fn next(&mut self) -> Option<RunEvent> {
        while !self.done {
            match self.queue.pop_front() {
                Some(event) if let Some(new) = self.unless_seen(&event) => return Some(new),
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
            if let Ok(Some(run)) = self.runs.join(&self.run_id).await {
                self.log = Some((run.log.subscribe(), 0));
                return Some(());
            }
            let id = self.run_id.clone();
            let history = self.runs.history().ok()?;
            let read = history.read(move |db| match db.run(&id)? {
                Some(row) => Ok(Some((db.approvals(row.key)?, row))),
                None => Ok(None),
            });
            let (tokens, row) = read.await.ok()??;
            let is_as_it_was = row.status == Status::Paused
                && self.paused_at.as_ref().is_some_and(|before| {
                    tokens.len() == before.len() && tokens.iter().all(|it| before.contains(&it.token))
                });
            if row.status != Status::Running && !is_as_it_was {
                return self.read_stored().await;
            }
            self.runs.closing.run_until_cancelled(tokio::time::sleep(POLL)).await?;
        }
    }

    async fn read_stored(&mut self) -> Option<()> {
        let mut result = self.runs.result(&self.run_id).await.ok()?;
        for (position, mut step) in result.steps.take().into_iter().flatten().enumerate() {
            step.status = if step.status == StepStatus::Waiting { StepStatus::Running } else { step.status };
            self.queue.push_back(RunEvent::Step(position, Arc::new(step)));
        }
        self.queue.extend((result.status != Status::Running).then(|| RunEvent::Ended(Arc::new(result))));
        Some(())
    }

    fn unless_seen(&mut self, event: &RunEvent) -> Option<RunEvent> {
        match event {
            RunEvent::Step(position, step) => {
                let is_news = |(status, attempts): &(StepStatus, u32)| {
                    *status == StepStatus::Running && (step.status != *status || step.attempts > *attempts)
                };
                if !self.steps.get(position).is_none_or(is_news) {
                    return None;
                }
                self.steps.insert(*position, (step.status, step.attempts));
            }
            RunEvent::Text(text) => {
                let new = &text[text.floor_char_boundary(self.said.len().saturating_sub(self.repeated))..];
                self.repeated += text.len();
                self.said.push_str(new);
                return (!new.is_empty()).then(|| RunEvent::Text(new.into()));
            }
            RunEvent::Replace(text) => {
                self.said = text.to_string();
                self.repeated = text.len();
            }
            RunEvent::OutputText(..) => {}
            // A run that did not stream has its text only now.
            RunEvent::Ended(result)
                if let Some(rest) =
                    result.answer.as_ref().and_then(|it| it.strip_prefix(&self.said)).filter(|it| !it.is_empty()) =>
            {
                self.said.push_str(rest);
                self.queue.push_front(event.clone());
                return Some(RunEvent::Text(rest.into()));
            }
            RunEvent::Ended(result) => {
                self.log = None;
                self.paused_at = Some(result.pending.iter().map(|it| it.token.clone()).collect());
                self.done = !(self.through_pauses && result.status == Status::Paused);
            }
        }
        Some(event.clone())
    }
}
