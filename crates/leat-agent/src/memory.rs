//! What a request carries of the conversation so far.

use leat_core::effect::{CallFate, Message, Role, ToolCall, Turn, Unfinished};
use leat_core::fence::FORM;
use leat_core::tool::plain_names;
use leat_core::{Name, Value};

use crate::tool_result::ToolResult;
use crate::turn::TurnContext;
use crate::{guard, prompt};

impl TurnContext<'_> {
    /// The newest `max` user and assistant messages, with the results of their tool calls. A turn that still waits is
    /// there however old it is.
    pub fn history_messages(&self, max: usize) -> Vec<Message> {
        let mut messages = Vec::new();
        for (number, turn) in self.start.history.iter().enumerate() {
            // What the guard refuses must not reach the model by way of the next turn.
            if self.settings.injection_guard && guard::tries_to_override(&turn.query) {
                continue;
            }
            let of_turn = match &turn.unfinished {
                Some(unfinished) => self.unfinished_messages(number, turn, unfinished),
                None => answered_messages(turn).collect(),
            };
            messages.extend(of_turn.into_iter().map(|message| (message, turn.is_waiting())));
        }
        let counted = messages.iter().enumerate().rev().filter(|(_, (message, _))| message.role != Role::Tool);
        let first = counted.take(max).last().map_or(messages.len(), |(index, _)| index);
        // Providers refuse a tool call that no message of the user's leads up to.
        let orphaned =
            messages[first..].iter().take_while(|(it, _)| it.role == Role::Tool || !it.tool_calls.is_empty()).count();
        let kept = messages.into_iter().enumerate().filter(|(index, (_, waits))| *waits || *index >= first + orphaned);
        kept.map(|(_, (message, _))| message).collect()
    }

    fn unfinished_messages(&self, number: usize, turn: &Turn, unfinished: &Unfinished) -> Vec<Message> {
        let mut tool_calls = Vec::new();
        let mut results = Vec::new();
        for (index, (call, fate)) in unfinished.calls.iter().enumerate() {
            let id = Name::from(format!("earlier_{number}_{index}"));
            let name = plain_names([&*call.tool]).into_iter().next().unwrap_or_default();
            tool_calls.push(ToolCall { id: id.clone(), name, arguments: call.arguments.clone() }.well_formed());
            let text = match fate {
                CallFate::Done(outputs) => self.as_result(&ToolResult::of(outputs.clone()).text),
                CallFate::Failed(error) => format!("Error: {}", self.as_result(error)),
                CallFate::Waiting => prompt::CALL_WAITING.into(),
                CallFate::Unknown => prompt::CALL_UNKNOWN.into(),
            };
            results.push(Message { call_id: Some(id), ..Message::new(Role::Tool, text) });
        }
        let query = if turn.query.is_empty() { "[no text]".into() } else { turn.query.clone() };
        let calls = (!tool_calls.is_empty()).then(|| Message { tool_calls, ..Message::new(Role::Assistant, "") });
        let ending = if unfinished.is_waiting { prompt::TURN_WAITING } else { prompt::TURN_FAILED };
        let messages = [Message::new(Role::User, query)].into_iter().chain(calls).chain(results);
        messages.chain([Message::new(Role::Assistant, ending)]).collect()
    }
}

fn answered_messages(turn: &Turn) -> impl Iterator<Item = Message> {
    let between_calls = turn.tool_use.iter().filter(|message| message.role == Role::Assistant);
    let whole = turn.bare_answer();
    let mut answer = between_calls
        .fold(&*whole, |rest, message| rest.strip_prefix(&*message.text).unwrap_or(rest).trim_start())
        .to_owned();
    answer.extend(turn.extras.form.iter().map(|form| format!("\n{}\n{}\n{}", FORM.0, Value::of(form), FORM.1)));
    let [query, answer] = [(Role::User, &*turn.query), (Role::Assistant, &answer)]
        .map(|(role, text)| (!text.is_empty()).then(|| Message::new(role, text)));
    query.into_iter().chain(turn.tool_use.iter().cloned()).chain(answer)
}
