//! A new run from today's file, which reuses what an earlier run did before some step.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use leat_core::diagnostic::suggest;
use leat_core::effect::{Cause, EffectKey, Failure, Outcome, Request, Usage};
use leat_core::{Graph, NodeId, Value};
use leat_project::{Flow, Problem};
use leat_store::{Db, Entry, EntryKey};
use tokio_util::sync::CancellationToken;

use super::Runs;
use crate::agents::Agents;
use crate::checks;
use crate::drive::{self, Answer, Answerer, Asker, Drive, Live, Restored};
use crate::journal::{self, FAILED_AT, StartRecord, request_hash};
use crate::records::{RunRequest, RunResult};
use crate::runtime::Runtime;
use crate::secrets::Masker;
use crate::watch::Observer;

/// Is told of a call with side effects, and says whether it may be made.
pub type Consent<'a> = &'a mut (dyn FnMut(&str) -> bool + Send);

/// An earlier run with today's file, ready to be replayed.
pub struct Replay {
    run: Restored,
    from: NodeId,
    entries: Vec<Entry>,
}

impl Runs {
    /// `today` has the files and the model to use. `step` is an id or a label in the run's own flow.
    pub async fn replay_of(&self, today: &Runtime, id: &str, step: &str) -> Result<Replay, Problem> {
        let row = self.find(id).await?;
        let key = row.key;
        let read = move |db: &Db<'_>| Ok((db.fields_of_start(key, &["path"])?, db.journal(key)?, db.result_of(key)?));
        let (start, mut entries, result) = self.history()?.read(read).await?;
        // The failure that ended the run is no result to go on from.
        let failed_at = result.get(FAILED_AT).and_then(Value::as_str);
        entries.retain(|entry| matches!(&entry.key, EntryKey::Outcome(effect) if Some(&*effect.step) != failed_at));

        let file = start.get("path").and_then(Value::as_str).filter(|path| !path.is_empty()).map(Path::new);
        let mut run = Restored::load(today, row, file).await?;
        if file.is_none() {
            run.flow = Agents::of(&run.runtime).open(Path::new(&run.row.app)).await?;
        }
        if run.runtime.cap.is_some() {
            checks::require_prices(&run.runtime, &run.flow)?;
        }
        let from = find_step(&run.flow, step)?;
        Ok(Replay { run, from, entries })
    }
}

impl Replay {
    pub fn runtime(&self) -> &Runtime {
        &self.run.runtime
    }

    /// The new run is no turn of a conversation, and no app's.
    pub async fn run(
        self,
        consent: Consent<'_>,
        observer: &mut dyn Observer,
        stop: &CancellationToken,
    ) -> Result<RunResult, Problem> {
        let Replay { run, from, entries } = self;
        let Restored { runtime, flow, row, record, .. } = run;
        let request = RunRequest { user: row.end_user, replay_of: Some(row.id.clone()), ..RunRequest::default() };
        let run_id = request.id();
        // The settings are today's too.
        let mut start = StartRecord { env: Default::default(), ..record }.to_start(&runtime.project, &flow);
        start.sys.insert("run_id".into(), run_id.as_str().into());
        let new_id = run_id.clone();
        runtime.history()?.write(move |db| db.share_files(&row.id, &new_id)).await?;
        let journal = Some(journal::begin(&runtime, &flow, &request, &mut start, stop).await?);

        let by_effect = |entry: Entry| match entry.key.clone() {
            EntryKey::Outcome(effect) => Some((effect, entry)),
            _ => None,
        };
        let mut reuse = Reuse {
            flow: &flow,
            from,
            following: following(&flow.graph, from),
            has_begun: false,
            earlier: entries.into_iter().filter_map(by_effect).collect(),
            masker: runtime.masker(),
            consent,
            changed: BTreeSet::new(),
        };
        let with = Drive { answerer: &mut reuse, observer, journal, stop, keep_trace: true };
        let driven = drive::drive(&runtime, &flow, start, with).await;
        let mut result = drive::conclude(&runtime, &flow, run_id, driven).await;
        result.conversation_id = None;
        let warning = |step| {
            format!("step `{step}` has changed, and its earlier result was used; to do it again, replay from there")
        };
        result.warnings.extend(reuse.changed.into_iter().map(warning));
        Ok(result)
    }
}

fn find_step(flow: &Flow, name: &str) -> Result<NodeId, Problem> {
    let graph = &flow.graph;
    let steps = || graph.node_ids().filter(|node| !graph[*node].implicit);
    let by_id = steps().find(|node| &*graph[*node].id == name);
    by_id.or_else(|| steps().find(|node| graph[*node].title() == name)).ok_or_else(|| {
        let titles: Vec<_> = steps().map(|node| graph[node].title()).collect();
        Problem::invalid(format!("{} has no step `{name}`", flow.source.name)).hint(suggest(name, titles, "its steps"))
    })
}

/// The step, what it leads to, what follows the loops that it is in, and all that is inside any of those.
fn following(graph: &Graph, from: NodeId) -> HashSet<NodeId> {
    let mut next = vec![from];
    next.extend(graph.ancestry(from).flat_map(|node| &graph[node].edges).map(|edge| edge.to));
    let mut found = HashSet::new();
    while let Some(id) = next.pop() {
        if found.insert(id) {
            next.extend(graph[id].edges.iter().map(|edge| edge.to));
            next.extend(graph[id].step.body().iter().flat_map(|body| &graph[*body].nodes));
        }
    }
    found
}

struct Reuse<'a> {
    flow: &'a Flow,
    from: NodeId,
    following: HashSet<NodeId>,
    /// The step has been come to. An agent's steps have no edges, so only this tells which of them follow.
    has_begun: bool,
    earlier: HashMap<EffectKey, Entry>,
    masker: Arc<Masker>,
    consent: Consent<'a>,
    /// The steps whose results were reused although they would now make another request.
    changed: BTreeSet<String>,
}

impl Reuse<'_> {
    fn recall(&mut self, asker: &Asker<'_>, request: &Request) -> Option<Outcome> {
        let graph = &self.flow.graph;
        let node = asker.outermost();
        self.has_begun |= node == self.from;
        if self.following.contains(&node) || (self.has_begun && self.flow.agent.is_some()) {
            return None;
        }
        let entry = self.earlier.remove(asker.key)?;
        if entry.request_hash != request_hash(&self.masker, request) && !matches!(request, Request::Timer { .. }) {
            // In a loop with the step, it may read what the step gave in the round before. An agent's tools are today's.
            let shares_a_loop = graph.ancestry(node).any(|outer| graph.ancestry(self.from).any(|it| it == outer));
            if shares_a_loop || matches!(request, Request::Equip(_)) {
                return None;
            }
            self.changed.insert(graph[node].title().to_owned());
        }
        let mut outcome = self.masker.outcome(&entry.outcome?);
        if let Outcome::Model(reply) = &mut outcome {
            reply.usage = Usage::NONE;
        }
        Some(outcome)
    }
}

impl Answerer for Reuse<'_> {
    fn answer(&mut self, asker: &Asker<'_>, request: &Request) -> Answer {
        if let Some(outcome) = self.recall(asker, request) {
            return Answer::Given(outcome);
        }
        let call = match request {
            Request::Http(request) => self.masker.message(&request.to_string()),
            Request::Tool(tool) => format!("tool `{}`", tool.name),
            _ => "a command".into(),
        };
        if request.has_side_effects() && !(self.consent)(&call) {
            let failure =
                Failure::fatal(format!("{call} has side effects, and a replay asks before it makes such a call"));
            return Answer::Halt(
                failure.hint("resume this run to make it, or replay with `--yes`").caused_by(Cause::SideEffect),
            );
        }
        Live.answer(asker, request)
    }
}
