//! Announces the answer in order, as early as is safe.
//!
//! An answer node runs only after the steps that it reads. To stream a model's text while it arrives, the answer node
//! that is sure to run next is opened early, and its parts are announced as each becomes known.

use std::sync::Arc;

use leat_core::effect::Failure;
use leat_core::expr::{Part, Ref, Root, Template};
use leat_core::machine::{Action, EffectId, Segment};
use leat_core::step::Step;
use leat_core::{Graph, NodeId, print};

use crate::Run;
use crate::frame::{FrameId, Place, Running, State, Work};
use crate::scope::Visible;

pub struct Answer {
    /// By block: its answer nodes, and the containers that hold some.
    answer_nodes: Vec<Vec<NodeId>>,
    text: String,
    open: Option<OpenAnswer>,
    /// Answers that ran while another one was open.
    queued: Vec<Arc<str>>,
}

/// An answer node that is being streamed before it runs.
#[derive(Clone, Copy)]
struct OpenAnswer {
    place: Place,
    /// How many of its parts have been said.
    said: usize,
    /// The effect that was last announced for the next part.
    live: Option<EffectId>,
}

/// What can be said of one part now.
enum Readiness {
    Known,
    Streaming(EffectId),
    NotYet,
}

impl Answer {
    pub fn new(graph: &Graph) -> Answer {
        let mut answer_nodes = vec![Vec::new(); graph.blocks.len()];
        let answers = graph.node_ids().filter(|node| matches!(graph[*node].step, Step::Answer(_)));
        answers.flat_map(|node| graph.ancestry(node)).for_each(|node| answer_nodes[graph[node].block.0].push(node));
        for nodes in &mut answer_nodes {
            nodes.sort_by_key(|node| graph[*node].slot);
            nodes.dedup();
        }
        Answer { answer_nodes, text: String::new(), open: None, queued: Vec::new() }
    }

    pub fn text(&self) -> String {
        self.queued.iter().fold(self.text.clone(), |text, queued| text + queued)
    }

    pub fn replace(&mut self, text: &str) {
        self.queued.clear();
        self.text = text.into();
    }

    pub fn take_text(&mut self) -> String {
        self.text.extend(self.queued.drain(..).map(|text| text.to_string()));
        std::mem::take(&mut self.text)
    }

    pub fn abandon(&mut self, frame: FrameId) {
        self.open = self.open.filter(|open| open.place.frame != frame);
    }
}

impl Run {
    /// Runs an answer node, and gives its whole text.
    pub(crate) fn run_answer(&mut self, place: Place, template: &Template) -> Result<Arc<str>, Failure> {
        let whole = self.scope(place).join(&template.parts, print::answer)?;
        match self.answer.open {
            Some(open) if open.place != place => self.answer.queued.push(whole.clone()),
            Some(open) => {
                self.say_parts(place, &template.parts[open.said..], open.live.is_some())?;
                self.answer.open = None;
                self.say_queued();
            }
            None => {
                self.say_queued();
                self.say(whole.clone());
            }
        }
        Ok(whole)
    }

    /// Announces the parts of the next answer that are already known. Called when no node can run.
    pub(crate) fn stream_ahead(&mut self) {
        if self.withholds_answer() {
            return;
        }
        let Some(open) = self
            .answer
            .open
            .or_else(|| self.next_answer_node(0).map(|place| OpenAnswer { place, said: 0, live: None }))
        else {
            return;
        };
        let graph = self.graph.clone();
        let Step::Answer(template) = &graph[open.place.node].step else { return };
        let rest = &template.parts[open.said..];
        let known = rest.iter().take_while(|part| matches!(self.readiness(open.place, part), Readiness::Known)).count();
        let live = match rest.get(known).map(|part| self.readiness(open.place, part)) {
            Some(Readiness::Streaming(effect)) => Some(effect),
            _ => None,
        };
        // Fixed text waits until there is more to follow it, so that a run which fails early has said nothing.
        let count = if live.is_some() { known } else { known.min(open.live.is_some().into()) };
        if count == 0 && (live.is_none() || live == open.live) {
            return;
        }
        if self.say_parts(open.place, &rest[..count], open.live.is_some()).is_ok() {
            self.answer.open = Some(OpenAnswer { said: open.said + count, live, ..open });
            self.actions.extend(live.map(|effect| Action::Say(Segment::Live(effect))));
        }
    }

    /// The answer node that is sure to be the next to run in this frame, if one is.
    fn next_answer_node(&self, frame: FrameId) -> Option<Place> {
        let places =
            self.answer.answer_nodes[self.frames.get(frame)?.block.0].iter().map(|node| Place { frame, node: *node });
        for place in places {
            let slot = self.slot(place);
            return match &slot.state {
                State::Done(_) | State::Skipped => continue,
                State::Running(Running { work: Work::Rounds(rounds), .. }) if rounds.open.len() == 1 => {
                    self.next_answer_node(*rounds.open.first()?)
                }
                State::Pending if slot.reached && matches!(self.graph[place.node].step, Step::Answer(_)) => Some(place),
                _ => None,
            };
        }
        None
    }

    fn readiness(&self, answer_node: Place, part: &Part) -> Readiness {
        let is_known = |reference| matches!(self.readiness_of(answer_node, reference), Readiness::Known);
        match part {
            Part::Ref(reference) => self.readiness_of(answer_node, reference),
            _ if part.refs().all(is_known) => Readiness::Known,
            _ => Readiness::NotYet,
        }
    }

    fn readiness_of(&self, answer_node: Place, reference: &Ref) -> Readiness {
        let node = match reference.root {
            // Any step before the answer may still change these.
            Root::Step(node) if matches!(&self.graph[node].step, Step::Loop(it) if !it.variables.is_empty()) => {
                return Readiness::NotYet;
            }
            Root::Step(node) => node,
            Root::Conversation => return Readiness::NotYet,
            _ => return Readiness::Known,
        };
        // A step inside a loop is out of sight until the loop has finished.
        let unsettled = self.graph.ancestry(node).find_map(|node| match self.scope(answer_node).see(node) {
            Visible::Fields(_) => Some(None),
            Visible::Nothing => None,
            Visible::Unsettled(place) => Some(Some(place)),
        });
        let Some(place) = unsettled.flatten() else { return Readiness::Known };
        match (&self.slot(place).state, &self.graph[place.node].step) {
            (State::Running(Running { work: Work::Call(call), .. }), step)
                if step.streams() && &*reference.field == "text" && reference.path.is_empty() =>
            {
                Readiness::Streaming(call.effect)
            }
            _ => Readiness::NotYet,
        }
    }

    /// If the first part was live, its final text is a segment by itself.
    fn say_parts(&mut self, place: Place, parts: &[Part], first_was_live: bool) -> Result<(), Failure> {
        let (first, others) = parts.split_at(parts.len().min(first_was_live.into()));
        let join =
            |parts: &[Part]| (!parts.is_empty()).then(|| self.scope(place).join(parts, print::answer)).transpose();
        [join(first)?, join(others)?].into_iter().flatten().for_each(|text| self.say(text));
        Ok(())
    }

    fn say_queued(&mut self) {
        std::mem::take(&mut self.answer.queued).into_iter().for_each(|text| self.say(text));
    }

    fn say(&mut self, text: Arc<str>) {
        self.answer.text.push_str(&text);
        if !self.withholds_answer() {
            self.actions.push_back(Action::Say(Segment::Text(text)));
        }
    }

    /// An answer that is moderated goes out whole, at the end.
    fn withholds_answer(&self) -> bool {
        self.graph.moderation.output_reply.is_some()
    }
}
