//! What a request carries of the conversation so far.

use leat_core::Value;
use leat_core::effect::{Message, Role, Turn};
use leat_core::sieve::FORM;

use crate::guard;
use crate::turn::Script;

impl Script<'_> {
    /// The newest `most` user and assistant messages, with the results of their tool calls.
    pub fn remembered(&self, most: usize) -> Vec<Message> {
        // What the guard refuses must not reach the model by way of the next turn.
        let turns = self
            .start
            .history
            .iter()
            .filter(|turn| !(self.settings.injection_guard && guard::tries_to_override(&turn.query)));
        let mut messages: Vec<_> = turns.flat_map(messages).collect();
        let counted = messages.iter().enumerate().rev().filter(|(_, message)| message.role != Role::Tool);
        let first = counted.take(most).last().map_or(messages.len(), |(index, _)| index);
        // Providers refuse a tool call that no message of the user's leads up to.
        let stranded =
            messages[first..].iter().take_while(|it| it.role == Role::Tool || !it.tool_calls.is_empty()).count();
        messages.split_off(first + stranded)
    }
}

fn messages(turn: &Turn) -> impl Iterator<Item = Message> {
    let on_the_way = turn.tool_use.iter().filter(|message| message.role == Role::Assistant);
    let whole = turn.bare_answer();
    let mut answer =
        on_the_way.fold(&*whole, |rest, said| rest.strip_prefix(&*said.text).unwrap_or(rest).trim_start()).to_owned();
    answer.extend(turn.extras.form.iter().map(|form| format!("\n{}\n{}\n{}", FORM.0, Value::of(form), FORM.1)));
    let [query, answer] = [(Role::User, &*turn.query), (Role::Assistant, &answer)]
        .map(|(role, text)| (!text.is_empty()).then(|| Message::new(role, text)));
    query.into_iter().chain(turn.tool_use.iter().cloned()).chain(answer)
}
