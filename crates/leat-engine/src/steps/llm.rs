//! The `llm` step.

use leat_core::effect::{Failure, FailureKind, Message, ModelReply, ModelRequest, Request, Role, Usage};
use leat_core::schema::Schema;
use leat_core::step::Llm;
use leat_core::{Value, map, print, reply};

use super::Progress;
use crate::scope::Scope;

/// What one attempt remembers from call to call.
#[derive(Default)]
pub struct Exchange {
    repairing: bool,
    usage: Usage,
}

pub fn request(llm: &Llm, scope: &Scope<'_>) -> Result<ModelRequest, Failure> {
    let mut messages = Vec::new();
    for (role, text) in &llm.messages {
        messages.extend(Some(Message::new(*role, scope.text(text)?)).filter(|message| !message.text.is_empty()));
    }
    let files = scope.files(&llm.files)?;
    match messages.iter_mut().rfind(|message| message.role == Role::User) {
        Some(message) => message.files = files,
        None => messages.extend((!files.is_empty()).then(|| Message { files, ..Message::default() })),
    }
    if messages.is_empty() {
        return Err(Failure::fatal("the prompt is empty").hint("everything that it refers to is null or empty"));
    }
    let remembered = scope.recent_turns(llm.memory).iter().flat_map(|turn| turn.messages());
    // The turns lead up to the last user message, after any instructions and examples.
    let at = messages.iter().rposition(|message| message.role == Role::User).unwrap_or(messages.len());
    messages.splice(at..at, remembered);
    if llm.completion {
        let texts: Vec<_> = messages.iter().map(|message| &*message.text).collect();
        let files = messages.iter().flat_map(|message| message.files.clone()).collect();
        messages = vec![Message { files, ..Message::new(Role::User, texts.join("\n")) }];
    }
    let schema = llm.schema.as_ref().map(|schema| schema.json.clone());
    Ok(ModelRequest {
        model: llm.model.clone(),
        messages,
        params: llm.params.clone(),
        schema,
        ..ModelRequest::default()
    })
}

pub fn progress(
    llm: &Llm,
    mut request: ModelRequest,
    mut exchange: Exchange,
    reply: ModelReply,
) -> Result<Progress, Failure> {
    exchange.usage += reply.usage;
    let (thought, result) = reply::split_reasoning(&reply.text);
    let reasoning = if reply.reasoning.is_empty() { thought.into() } else { reply.reasoning.clone() };
    let mut fields = map! { "text" => reply.text.clone(), "reasoning" => reasoning, "usage" => exchange.usage };
    let Some(schema) = &llm.schema else { return Ok(Progress::Done(fields)) };
    match structured(result, schema) {
        Ok(data) => {
            fields.insert("data".into(), data);
            Ok(Progress::Done(fields))
        }
        Err(fault) if exchange.repairing => {
            let said = print::excerpt(result, 300);
            let failure =
                Failure::new(FailureKind::Fault, format!("the reply does not fit the schema: {fault}; it was: {said}"));
            Err(failure.hint(if reply.cut_off {
                "the reply was cut off; raise `max_tokens` in `completion_params`"
            } else {
                "the model was asked twice; describe the fields in the prompt, or choose a stronger model"
            }))
        }
        Err(fault) => {
            let repair = format!(include_str!("repair.txt"), fault = fault, schema = schema.json);
            request.messages.extend((!result.trim().is_empty()).then(|| Message::new(Role::Assistant, result)));
            request.messages.push(Message::new(Role::User, repair));
            Ok(Progress::Again(Request::Model(request), Exchange { repairing: true, ..exchange }))
        }
    }
}

fn structured(text: &str, schema: &Schema) -> Result<Value, String> {
    let wants = schema.json.get("type").and_then(Value::as_str);
    let data = reply::find_json(text, if wants == Some("array") { '[' } else { '{' }).ok_or("it holds no JSON")?;
    schema.validate(&data).map(|()| data)
}
