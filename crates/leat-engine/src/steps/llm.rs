//! The `llm` step.

use std::ops::Range;

use leat_core::effect::{Failure, FailureKind, History, Message, ModelReply, ModelRequest, Request, Role, Usage};
use leat_core::fence::{FenceFilter, REASONING};
use leat_core::step::{Llm, Prompt, Reading};
use leat_core::{Map, map, print, reply};

use super::{Progress, reading};
use crate::scope::Scope;

/// What one attempt remembers from call to call.
#[derive(Default)]
pub struct AttemptState {
    repairing: bool,
    usage: Usage,
}

pub fn request(llm: &Llm, scope: &Scope<'_>) -> Result<ModelRequest, Failure> {
    let mut messages = Vec::new();
    for (role, prompt) in &llm.messages {
        let text = match prompt {
            Prompt::Text(text) => scope.text(text)?,
            Prompt::Jinja(render) => {
                render.template.compiled.render(&scope.bindings(&render.variables)?.into())?.into()
            }
        };
        messages.extend(Some(Message::new(*role, text)).filter(|message| !message.text.is_empty()));
    }
    if matches!(llm.reading, Reading::Suggestions) {
        let query = scope.run.start.sys.get("query").map(print::text).unwrap_or_default();
        messages.push(Message::new(Role::User, format!("user: {query}\nassistant: {}", scope.run.answer.text())));
    }
    let files = scope.files(&llm.files)?;
    match messages.iter_mut().rfind(|message| message.role == Role::User) {
        Some(message) => message.files = files,
        None => messages.extend((!files.is_empty()).then(|| Message { files, ..Message::default() })),
    }
    if messages.is_empty() {
        return Err(Failure::fatal("the prompt is empty").hint("everything that it refers to is null or empty"));
    }
    let answered = scope.recent_turns(llm.memory).filter(|turn| turn.unfinished.is_none());
    let remembered = answered.flat_map(|turn| turn.messages());
    let remembered = remembered.map(|said| match &llm.speakers {
        Some(names) => {
            Message::new(said.role, format!("{}: {}", names[usize::from(said.role == Role::Assistant)], said.text))
        }
        None => said,
    });
    // The turns lead up to the last user message, after any instructions and examples.
    let at = messages.iter().rposition(|message| message.role == Role::User).unwrap_or(messages.len());
    let written = messages.len();
    messages.splice(at..at, remembered);
    let turns = at..at + messages.len() - written;
    let history = if llm.completion { join(&mut messages, turns) } else { History::Messages(turns) };
    let schema = llm.schema.as_ref().map(|schema| schema.json.clone());
    let hidden: &[_] = if llm.hides_reasoning { &[REASONING] } else { &[] };
    Ok(ModelRequest {
        model: llm.model.clone(),
        messages,
        params: llm.params.clone(),
        schema,
        history,
        hidden,
        ..ModelRequest::default()
    })
}

/// Joins the messages into one, and records where the earlier `turns` are in it.
fn join(messages: &mut Vec<Message>, turns: Range<usize>) -> History {
    let bytes = |messages: &[Message]| messages.iter().map(|message| message.text.len() + "\n".len()).sum::<usize>();
    let turn_bytes = messages[turns.clone()].chunk_by(|_, next| next.role != Role::User).map(bytes).collect();
    let start = bytes(&messages[..turns.start]);
    let text = messages.iter().map(|message| &*message.text).collect::<Vec<_>>().join("\n");
    let files = messages.iter().flat_map(|message| message.files.clone()).collect();
    *messages = vec![Message { files, ..Message::new(Role::User, text) }];
    History::Text { start, turn_bytes }
}

pub fn progress(
    llm: &Llm,
    routes: &[Map],
    mut request: ModelRequest,
    mut exchange: AttemptState,
    reply: ModelReply,
) -> Result<Progress, Failure> {
    exchange.usage += reply.usage;
    let (thought, result) = reply::split_reasoning(&reply.text);
    let (text, thought) = match &llm.reading {
        Reading::Class { .. } => return Ok(Progress::Done(reading::class(routes, result, exchange.usage))),
        Reading::Parameters { wanted, .. } => {
            return Ok(Progress::Done(reading::parameters(wanted, result, exchange.usage)));
        }
        Reading::Suggestions => return Ok(Progress::Done(reading::suggestions(result))),
        _ if llm.hides_reasoning => {
            let (text, thoughts) = FenceFilter::split(request.hidden, &reply.text);
            (text.into(), thoughts.iter().map(|(_, thought)| thought.trim()).collect::<Vec<_>>().join("\n"))
        }
        Reading::Chat => (reply.text.clone(), String::new()),
        Reading::Plain => (reply.text.clone(), thought),
    };
    let reasoning = if reply.reasoning.is_empty() { thought.into() } else { reply.reasoning.clone() };
    let [reasoning_name, data_name] = llm.reading.names();
    let mut fields = map! { "text" => text, reasoning_name => reasoning, "usage" => exchange.usage };
    fields.extend(reply.origin());
    let Some(schema) = &llm.schema else { return Ok(Progress::Done(fields)) };
    if reply.cut_off {
        let said = print::excerpt(result, 300);
        let message = format!("the reply was cut off at the token limit before it filled the schema; it was: {said}");
        return Err(Failure::new(FailureKind::Fault, message).hint("raise `max_tokens` in `completion_params`"));
    }
    match schema.read_reply(result) {
        Ok(data) => {
            fields.insert(data_name.into(), data);
            Ok(Progress::Done(fields))
        }
        Err(fault) if exchange.repairing => {
            let said = print::excerpt(result, 300);
            let failure =
                Failure::new(FailureKind::Fault, format!("the reply does not fit the schema: {fault}; it was: {said}"));
            Err(failure
                .hint("the model was asked twice; describe the fields in the prompt, or choose a stronger model"))
        }
        Err(fault) => {
            let repair = format!(include_str!("repair.txt"), fault = fault, schema = schema.json);
            request.messages.extend((!result.trim().is_empty()).then(|| Message::new(Role::Assistant, result)));
            request.messages.push(Message::new(Role::User, repair));
            Ok(Progress::Again(Request::Model(request), AttemptState { repairing: true, ..exchange }))
        }
    }
}
