//! What a request carries of the conversation so far.

use leat_core::Value;
use leat_core::effect::{Message, Role, Turn};
use leat_core::fence::FORM;

use crate::guard;
use crate::turn::TurnContext;

impl TurnContext<'_> {
    /// The newest `max` user and assistant messages, with the results of their tool calls.
    pub fn history_messages(&self, max: usize) -> Vec<Message> {
        // What the guard refuses must not reach the model by way of the next turn.
        let turns = self
            .start
            .history
            .iter()
            .filter(|turn| !(self.settings.injection_guard && guard::tries_to_override(&turn.query)));
        let mut messages: Vec<_> = turns.flat_map(messages).collect();
        let counted = messages.iter().enumerate().rev().filter(|(_, message)| message.role != Role::Tool);
        let first = counted.take(max).last().map_or(messages.len(), |(index, _)| index);
        // Providers refuse a tool call that no message of the user's leads up to.
        let orphaned =
            messages[first..].iter().take_while(|it| it.role == Role::Tool || !it.tool_calls.is_empty()).count();
        messages.split_off(first + orphaned)
    }
}

fn messages(turn: &Turn) -> impl Iterator<Item = Message> {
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
