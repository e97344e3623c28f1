//! How a run ends: moderation of what it was asked and of what it says, and suggestions after its answer.

use leat_core::effect::Extras;
use leat_core::graph::MAIN;
use leat_core::machine::{Action, Finished, Segment};
use leat_core::{Map, Name, print};

use crate::Run;
use crate::frame::State;

impl Run {
    /// Starts the steps, unless the query or an input is barred.
    pub(crate) fn open(&mut self) {
        let moderation = &self.graph.moderation;
        let mut given = self.start.inputs.values().chain(self.start.sys.get("query"));
        match moderation.input_reply.clone().filter(|_| given.any(|value| moderation.bars(value))) {
            Some(reply) => self.finish_with_fixed_reply(reply),
            None => drop(self.open_frame(MAIN, None, 0, Map::new())),
        }
    }

    /// Every step has finished or been skipped, or one has ended the run.
    pub(crate) fn finish(&mut self) {
        let graph = self.graph.clone();
        let asked =
            graph.suggesting.as_ref().and_then(|it| self.frames.iter().find(|(_, frame)| frame.block == it.block));
        if let Some((_, frame)) = asked {
            let State::Done(fields) = &frame.slots[0].state else { return self.succeed_with(Extras::default()) };
            let suggestions = fields.get("suggestions").and_then(|list| list.as_array()).unwrap_or_default();
            let suggestions = Some(suggestions.iter().map(print::text).collect());
            return self.succeed_with(Extras { suggestions, ..Extras::default() });
        }
        if let Some(reply) = &graph.moderation.output_reply {
            let answer = self.answer.text();
            if graph.moderation.bars(&answer.as_str().into()) {
                return self.finish_with_fixed_reply(reply.clone());
            }
            self.actions.push_back(Action::Say(Segment::Text(answer.into())));
        }
        match &graph.suggesting {
            Some(suggesting) => drop(self.open_frame(suggesting.block, None, 0, Map::new())),
            None => self.succeed_with(Extras::default()),
        }
    }

    fn finish_with_fixed_reply(&mut self, reply: Name) {
        self.answer.replace(&reply);
        self.actions.push_back(Action::Say(Segment::Text(reply)));
        self.succeed_with(Extras::default());
    }

    fn succeed_with(&mut self, extras: Extras) {
        let finished = Finished {
            answer: self.answer.take_text(),
            outputs: std::mem::take(&mut self.outputs),
            conversation: self.start.conversation.clone(),
            extras,
            ..Finished::default()
        };
        self.actions.push_back(Action::Finish(self.deferred.take().map_or(Ok(finished), Err)));
    }
}
