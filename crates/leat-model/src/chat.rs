//! One streamed call. Calls always stream, since the library trims the replies of those that do not.

use std::collections::HashMap;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::StreamExt;
use genai::adapter::AdapterKind;
use genai::chat::{
    CacheControl, ChatMessage, ChatOptions, ChatRequest, ChatRole, ChatStreamEvent, ContentPart, MessageContent,
    StopReason, StreamEnd, Tool, ToolChunk, ToolResponse,
};
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden, ServiceTarget};
use leat_core::effect::{Failure, FailureKind, Message, ModelReply, ModelRequest, Role, ToolCall, Usage};
use leat_core::file::File;
use leat_core::sieve::Sieve;
use leat_core::{Value, limits};
use serde_json::json;

use crate::options::options;
use crate::{Models, Target, errors};

/// Sent where no key is needed, since the library always sends one.
const NO_KEY: &str = "none";

type ReadFile<'a> = &'a (dyn Fn(&File) -> Result<Vec<u8>, Failure> + Sync);

impl Models {
    /// Gives each piece of text to `on_text` as it arrives, and then the whole reply.
    pub async fn chat(
        &self,
        request: &ModelRequest,
        read: ReadFile<'_>,
        mut on_text: impl FnMut(&str),
    ) -> Result<ModelReply, Failure> {
        let target = self.routes.resolve(request.model.as_ref())?;
        let mut sieve = Sieve::new(request.hidden);
        let on_text = |text: &str| if request.hidden.is_empty() { on_text(text) } else { on_text(&sieve.push(text)) };
        self.stream(&target, chat_request(&target, request, read)?, options(&target, request), on_text)
            .await
            .map_err(|failure| errors::name_the_model(&target, failure))
    }

    async fn stream(
        &self,
        target: &Target,
        chat: ChatRequest,
        options: ChatOptions,
        mut on_text: impl FnMut(&str),
    ) -> Result<ModelReply, Failure> {
        let fail = |error: genai::Error| errors::failure(target, &error);
        let (client, service) = self.connect(target).await?;

        let mut stream = client.exec_chat_stream(service, chat, Some(&options)).await.map_err(fail)?.stream;
        let (mut text, mut reasoning) = (String::new(), String::new());
        // Each chunk of a call holds all its arguments so far.
        let mut argument_bytes = HashMap::new();
        let patience = self.limits.model_timeout_seconds;
        loop {
            let event = tokio::time::timeout(Duration::from_secs(patience), stream.next()).await.map_err(|_| {
                Failure::new(FailureKind::Transient, format!("timed out after {patience} s of silence"))
                    .hint(limits::raise("model_timeout_seconds"))
            })?;
            match event.transpose().map_err(fail)? {
                Some(ChatStreamEvent::Chunk(chunk)) => {
                    on_text(&chunk.content);
                    text.push_str(&chunk.content);
                }
                Some(ChatStreamEvent::ReasoningChunk(chunk)) => reasoning.push_str(&chunk.content),
                Some(ChatStreamEvent::ToolCallChunk(ToolChunk { tool_call: call })) => {
                    let bytes =
                        call.fn_arguments.as_str().map_or_else(|| call.fn_arguments.to_string().len(), str::len);
                    argument_bytes.insert(call.call_id, bytes);
                }
                Some(ChatStreamEvent::End(end)) => return Ok(reply(text, reasoning, end)),
                Some(_) => {}
                None => return Err(Failure::new(FailureKind::Transient, "the reply ended before it was complete")),
            }
            if text.len() + reasoning.len() + argument_bytes.values().sum::<usize>() > self.limits.response_bytes {
                let message = format!("the reply is larger than {} bytes", self.limits.response_bytes);
                return Err(Failure::fatal(message).hint(limits::raise("response_bytes")));
            }
        }
    }

    pub(crate) async fn connect(&self, target: &Target) -> Result<(Client, ServiceTarget), Failure> {
        let fail = |error: genai::Error| errors::failure(target, &error);
        let http = self.net.client_for(target.base_url.as_deref().unwrap_or_default())?;
        let client = Client::builder().with_reqwest(http).build().map_err(fail)?;
        let model = ModelIden::new(target.protocol, &*target.name.model);
        let endpoint = match &target.base_url {
            Some(url) => Endpoint::from_owned(url.as_str()),
            None => client.resolve_service_target(model.clone()).await.map_err(fail)?.endpoint,
        };
        let auth = AuthData::from_single(target.key.as_deref().unwrap_or(NO_KEY));
        Ok((client, ServiceTarget { endpoint, auth, model }))
    }
}

fn chat_request(target: &Target, request: &ModelRequest, read: ReadFile<'_>) -> Result<ChatRequest, Failure> {
    let mut chat =
        ChatRequest::new(request.messages.iter().map(|it| message(it, target, read)).collect::<Result<_, _>>()?);
    // These keep system text apart from the messages, and refuse a request that has none of those.
    if matches!(target.protocol, AdapterKind::Anthropic | AdapterKind::Gemini | AdapterKind::Vertex)
        && chat.messages.iter().all(|it| it.role == ChatRole::System)
        && let Some(last) = chat.messages.last_mut()
    {
        last.role = ChatRole::User;
    }
    // The others cache without being asked.
    if request.stable_opening && target.protocol == AdapterKind::Anthropic && chat.messages[0].role == ChatRole::System
    {
        chat.messages[0] = chat.messages[0].clone().with_options(CacheControl::Ephemeral);
    }
    let tools = request
        .tools
        .iter()
        .map(|it| Tool::new(it.name.to_string()).with_description(&*it.description).with_schema(it.schema.to_json()));
    chat.tools = (!request.tools.is_empty()).then(|| tools.collect());
    Ok(match &request.schema {
        Some(schema) if !target.json_schema => chat.with_system(format!(include_str!("schema.txt"), schema = schema)),
        _ => chat,
    })
}

fn message(message: &Message, target: &Target, read: ReadFile<'_>) -> Result<ChatMessage, Failure> {
    if let Some(id) = &message.call_id {
        return Ok(ToolResponse::new(&**id, &*message.text).into());
    }
    let mut parts = thought_parts(&message.thought);
    // Gemini's signature goes with the part after it, which has to be the call.
    let at = if target.protocol == AdapterKind::Gemini { 0 } else { parts.len() };
    parts.splice(at..at, (!message.text.is_empty()).then(|| ContentPart::from_text(&*message.text)));
    parts.extend(message.tool_calls.iter().map(|call| {
        let (call_id, fn_name, fn_arguments) = (call.id.to_string(), call.name.to_string(), call.arguments.to_json());
        ContentPart::ToolCall(genai::chat::ToolCall { call_id, fn_name, fn_arguments, thought_signatures: None })
    }));
    for file in &message.files {
        if !file.is_viewable() {
            let message = format!("`{}` is {}, and a model takes only images and PDFs", file.name, file.mime_type);
            return Err(Failure::fatal(message).hint("put its text in the prompt, with an `extract-text` step"));
        }
        parts.push(ContentPart::from_binary_base64(
            &*file.mime_type,
            BASE64_STANDARD.encode(read(file)?),
            Some(file.name.to_string()),
        ));
    }
    let content = MessageContent::from_parts(parts);
    Ok(match message.role {
        Role::System => ChatMessage::system(content),
        Role::User | Role::Tool => ChatMessage::user(content),
        Role::Assistant => ChatMessage::assistant(content),
    })
}

fn thought_parts(thought: &Value) -> Vec<ContentPart> {
    let mut parts = thought.to_json();
    // The library cannot read back the model's name that it writes beside a redacted block.
    for part in parts.as_array_mut().into_iter().flatten() {
        if let Some(model) = part.pointer_mut("/Custom/model_iden") {
            model.take();
        }
    }
    serde_json::from_value(parts).unwrap_or_default()
}

fn reply(text: String, reasoning: String, end: StreamEnd) -> ModelReply {
    let usage = end.captured_usage.unwrap_or_default();
    let count = |tokens: Option<i32>| tokens.and_then(|tokens| u64::try_from(tokens).ok());
    let [prompt_tokens, completion_tokens] =
        [usage.prompt_tokens, usage.completion_tokens].map(|it| count(it).unwrap_or(0));
    let total_tokens = count(usage.total_tokens).unwrap_or(prompt_tokens + completion_tokens);
    let (mut tool_calls, mut thought) = (Vec::new(), Vec::new());
    for part in end.captured_content.map(MessageContent::into_parts).unwrap_or_default() {
        match part {
            ContentPart::ToolCall(call) => {
                let arguments =
                    if call.fn_arguments.is_null() || call.fn_arguments == "" { json!({}) } else { call.fn_arguments };
                let id = if call.call_id.is_empty() { format!("call_{}", tool_calls.len()) } else { call.call_id };
                tool_calls.push(ToolCall { id: id.into(), name: call.fn_name.into(), arguments: arguments.into() });
            }
            ContentPart::Text(_) => {}
            other => thought.push(other),
        }
    }
    thought.extend(
        (thought.is_empty() && !reasoning.is_empty()).then(|| ContentPart::ReasoningContent(reasoning.clone())),
    );
    ModelReply {
        thought: if tool_calls.is_empty() || thought.is_empty() { Value::Null } else { Value::of(&thought) },
        tool_calls,
        text: text.into(),
        reasoning: reasoning.into(),
        usage: Usage { prompt_tokens, completion_tokens, total_tokens },
        cut_off: matches!(end.captured_stop_reason, Some(StopReason::MaxTokens(_))),
    }
}
