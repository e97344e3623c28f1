//! Model calls beside the main one: greeting, clarifying, splitting a query and suggesting.
//! None of them can fail a turn.

use leat_core::agent::part;
use leat_core::effect::{Failure, Message, ModelRequest, Outcome, Request, Role};
use leat_core::reply::{find_json, split_reasoning};
use leat_core::{Name, Type, Value, map};

use crate::prompt;
use crate::turn::TurnContext;

const MAX_SUGGESTIONS: usize = 4;
const MAX_QUERIES: usize = 5;

impl TurnContext<'_> {
    pub async fn greeting(&self) -> Name {
        let fixed = self.settings.greeting.clone().unwrap_or_default();
        if !self.settings.auto_greeting || !self.start.history.is_empty() {
            return fixed;
        }
        let messages = prompt::identity(self.settings).into_iter().chain([Message::new(Role::User, prompt::GREET)]);
        let written = self.side_call(part::GREET, "0", self.request(messages.collect()), "text").await;
        lines(written, 1).pop().unwrap_or(fixed)
    }

    pub async fn clarifying_question(&self) -> Option<Name> {
        if !self.settings.ambiguity_check || self.start.history.last().is_some_and(|turn| turn.extras.clarifying) {
            return None;
        }
        let request = self.transcript_request(prompt::CLARIFY, &self.query, None);
        lines(self.json_side_call(part::CLARIFY, "0", request, ("question", Type::String)).await, 1).pop()
    }

    /// The search queries for a question. If the model gives none, the question itself is the query.
    pub async fn queries(&self, question: &str, place: &str) -> Vec<Name> {
        let request = self.transcript_request(prompt::SPLIT, question, None);
        let queries = self.json_side_call(part::SPLIT, place, request, ("queries", Type::array(Type::String))).await;
        Some(lines(queries, MAX_QUERIES)).filter(|it| !it.is_empty()).unwrap_or_else(|| vec![question.into()])
    }

    pub async fn suggestions(&self, answer: &str) -> Vec<Name> {
        let instruction = self.settings.suggest_prompt.as_deref().unwrap_or(prompt::SUGGEST);
        let instruction = format!("{instruction}\n{}", prompt::SUGGEST_FORMAT);
        let request = self.transcript_request(&instruction, &self.query, Some(answer));
        let field = ("suggestions", Type::array(Type::String));
        lines(self.json_side_call(part::SUGGEST, "0", request, field).await, MAX_SUGGESTIONS)
    }

    /// The conversation goes as a transcript, so that the model judges it and does not carry it on.
    fn transcript_request(&self, instruction: &str, query: &str, answer: Option<&str>) -> ModelRequest {
        let mut messages = self.history_messages((self.settings.history_window as usize).min(6));
        messages.retain(|message| message.role != Role::Tool && message.tool_calls.is_empty());
        messages.push(Message::new(Role::User, query));
        messages.extend(answer.map(|answer| Message::new(Role::Assistant, answer)));
        let transcript: Vec<_> = messages.iter().map(|it| format!("{}: {}", it.role.name(), it.text)).collect();
        let system = prompt::paragraphs([&*self.settings.soul, &self.settings.task, instruction]);
        self.request(vec![Message::new(Role::System, system), Message::new(Role::User, transcript.join("\n"))])
    }

    async fn json_side_call(&self, part: &str, place: &str, request: ModelRequest, (field, ty): (&str, Type)) -> Value {
        let properties = map! { field => ty.json_schema() };
        let schema = map! { "type" => "object", "properties" => properties, "required" => vec![field.into()] };
        self.side_call(part, place, ModelRequest { schema: Some(schema.into()), ..request }, field).await
    }

    /// The one field that the call gives. Null if it fails, and in a dry run.
    async fn side_call(&self, part: &str, place: &str, request: ModelRequest, field: &str) -> Value {
        let mut step = self.executor.begin(part, place);
        let in_json = request.schema.is_some();
        let value = step.call(Request::Model(request), false).await.and_then(|outcome| match outcome {
            Outcome::Model(reply) if in_json => {
                let text = split_reasoning(&reply.text).1;
                let json =
                    find_json(text, '{').and_then(|json| json.get(field).cloned()).or_else(|| find_json(text, '['));
                json.ok_or_else(|| Failure::fatal(format!("the reply holds no `{field}`")))
            }
            Outcome::Model(reply) => Ok(split_reasoning(&reply.text).1.into()),
            Outcome::Outputs(fields) => Ok(fields.get(field).cloned().unwrap_or_default()),
            _ => Ok(Value::Null),
        });
        match &value {
            Ok(value) => step.succeed(map! { field => value.clone() }),
            Err(failure) => step.recover(Value::Null, failure.clone()),
        }
        value.unwrap_or_default()
    }
}

/// The first few different texts that are not blank, of a list or of one text.
fn lines(value: Value, max: usize) -> Vec<Name> {
    let mut lines = Vec::<Name>::new();
    for line in value.as_array().unwrap_or(std::slice::from_ref(&value)).iter().filter_map(Value::as_str).map(str::trim)
    {
        if lines.len() < max && !line.is_empty() && !lines.iter().any(|it| &**it == line) {
            lines.push(line.into());
        }
    }
    lines
}
