//! Who answers a replay's effects: the first run's journal, and after that the world, once someone agrees.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use leat_core::effect::{Cause, EffectKey, Failure, Outcome, Request, Usage};
use leat_core::{Graph, Name, NodeId};
use leat_project::Flow;
use leat_store::{Entry, EntryKey};

use crate::drive::{Answer, Answerer, Asker, Live};
use crate::journal::request_hash;
use crate::secrets::Masker;

/// Is told of a call with side effects, and says whether it may be made.
pub type Consent<'a> = &'a mut (dyn FnMut(&str) -> bool + Send);

/// Makes calls for real, but halts at one with side effects that nobody agrees to.
pub struct Asking<'a> {
    pub consent: Consent<'a>,
    /// If not, it halts at an approval too.
    pub asks_people: bool,
    pub masker: Arc<Masker>,
}

impl Answerer for Asking<'_> {
    fn answer(&mut self, asker: &Asker<'_>, request: &Request) -> Answer {
        let halt = |failure: Failure| Answer::Halt(failure.caused_by(Cause::SideEffect));
        let call = match request {
            Request::Approval(_) if !self.asks_people => {
                return halt(
                    Failure::fatal("it waits for a person, and a trial asks nobody").hint("resume this run to ask"),
                );
            }
            _ if !request.has_side_effects() => return Live.answer(asker, request),
            Request::Http(request) => self.masker.message(&request.to_string()),
            Request::Tool(tool) => format!("tool `{}`", tool.name),
            _ => "a command".into(),
        };
        if (self.consent)(&call) {
            return Answer::Perform;
        }
        let failure = Failure::fatal(format!("{call} has side effects, and a replay asks before it makes such a call"));
        halt(failure.hint("resume this run to make it, or replay with `--yes`"))
    }
}

pub struct Reuse<'a> {
    /// The step to begin with, after the steps that it is called through.
    from: Vec<Name>,
    /// For each of those, what follows it in its own graph.
    following: HashMap<usize, HashSet<NodeId>>,
    /// The step has been come to. An agent's steps have no edges, so only this tells which of them follow.
    has_begun: bool,
    earlier: HashMap<EffectKey, Entry>,
    /// The steps whose results were reused although they would now make another request.
    changed: BTreeSet<String>,
    otherwise: Asking<'a>,
}

enum Place {
    Before,
    /// In a loop with the step, where it may read what the step gave in the round before.
    BeforeInItsRound,
    AtOrAfter,
}

impl<'a> Reuse<'a> {
    pub fn new(from: Vec<Name>, entries: Vec<Entry>, otherwise: Asking<'a>) -> Reuse<'a> {
        let by_effect = |entry: Entry| match entry.key.clone() {
            EntryKey::Outcome(effect) => Some((effect, entry)),
            _ => None,
        };
        let earlier = entries.into_iter().filter_map(by_effect).collect();
        Reuse { from, following: HashMap::new(), has_begun: false, earlier, changed: BTreeSet::new(), otherwise }
    }

    pub fn changed(self) -> BTreeSet<String> {
        self.changed
    }

    /// Goes inwards through the asker's callers for as long as they are the step's too.
    fn place_of(&mut self, asker: &Asker<'_>) -> Place {
        let callers = asker.via.iter().map(|(flow, node)| (&**flow, *node));
        let mut is_in_loop = false;
        for (depth, (flow, node)) in callers.chain([(asker.flow, asker.node)]).enumerate() {
            let Flow { graph, agent, .. } = flow;
            let Some(from) = graph.node_ids().find(|it| graph[*it].id == self.from[depth]) else {
                return Place::AtOrAfter;
            };
            is_in_loop |= graph.ancestry(node).skip(1).any(|outer| graph.ancestry(from).any(|it| it == outer));
            if node == from && depth + 1 < self.from.len() {
                continue;
            }
            self.has_begun |= node == from;
            let following = self.following.entry(depth).or_insert_with(|| following(graph, from));
            if following.contains(&node) || (self.has_begun && agent.is_some()) {
                return Place::AtOrAfter;
            }
            break;
        }
        if is_in_loop { Place::BeforeInItsRound } else { Place::Before }
    }

    fn recall(&mut self, asker: &Asker<'_>, request: &Request) -> Option<Outcome> {
        let place = self.place_of(asker);
        let masker = &self.otherwise.masker;
        let entry = self.earlier.remove(asker.key)?;
        let is_same = entry.request_hash == request_hash(masker, request) || matches!(request, Request::Timer { .. });
        match (place, request) {
            (Place::AtOrAfter, _) => return None,
            _ if is_same => {}
            // An agent's tools are today's.
            (Place::BeforeInItsRound, _) | (_, Request::Equip(_)) => return None,
            (Place::Before, _) => drop(self.changed.insert(asker.flow.graph[asker.node].title().to_owned())),
        }
        let mut outcome = masker.outcome(&entry.outcome?);
        if let Outcome::Model(reply) = &mut outcome {
            reply.usage = Usage::NONE;
        }
        Some(outcome)
    }
}

impl Answerer for Reuse<'_> {
    fn answer(&mut self, asker: &Asker<'_>, request: &Request) -> Answer {
        self.recall(asker, request).map_or_else(|| self.otherwise.answer(asker, request), Answer::Given)
    }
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
