//! A request, made to fit its target. What is left for a protocol is to word it.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use leat_core::effect::{Failure, History, Message, ModelRequest, Role};
use leat_core::file::File;
use leat_core::tool::ToolSpec;
use leat_core::{Name, Value};

use crate::adjust::{Adjustment, Extra};
use crate::protocols::{Protocol, responses};
use crate::providers::{ReasoningBack, SchemaSupport};
use crate::routes::Target;
use crate::{Json, JsonMap, thought};

pub type ReadFile<'a> = &'a (dyn Fn(&File) -> Result<Vec<u8>, Failure> + Sync);

const TOKEN_LIMITS: [&str; 2] = ["max_tokens", "max_completion_tokens"];

pub struct Call<'a> {
    pub model: String,
    pub protocol: Protocol,
    pub may_use_responses: bool,
    /// A message keeps its `thought` only if that is to be sent. A tool's message has no files.
    pub messages: Vec<Message>,
    /// Under the names that Chat Completions has for them.
    pub params: JsonMap,
    /// Only if it goes in a field of the request.
    pub schema: Option<Json>,
    pub tools: &'a [ToolSpec],
    pub tools_forbidden: bool,
    pub thinks_by_budget: bool,
    pub reasoning_back: ReasoningBack,
    pub has_tool_files: bool,
    /// What the author asked for and does not get.
    pub warnings: Vec<String>,
    default_max_tokens: Option<u64>,
    /// The most tokens that the model has said it can write.
    token_limit: u64,
    omitted: Vec<Extra>,
    /// In base64, by hash.
    files: HashMap<Name, String>,
}

impl<'a> Call<'a> {
    pub fn new(
        target: &Target,
        request: &'a ModelRequest,
        adjustments: &[Adjustment],
        read: ReadFile<'_>,
    ) -> Result<Call<'a>, Failure> {
        let quirks = target.quirks;
        let mut call = Call {
            model: target.model_id.clone(),
            protocol: target.protocol,
            may_use_responses: !target.protocol_is_fixed,
            messages: Vec::new(),
            params: params(request),
            schema: None,
            tools: &request.tools,
            tools_forbidden: request.tools_forbidden,
            thinks_by_budget: false,
            reasoning_back: quirks.reasoning_back,
            has_tool_files: false,
            warnings: Vec::new(),
            default_max_tokens: quirks.default_max_tokens.or(target.protocol.default_max_tokens()),
            token_limit: u64::MAX,
            omitted: Vec::from_iter((!request.stable_opening).then_some(Extra::CacheMark)),
            files: HashMap::new(),
        };
        quirks.renames.iter().for_each(|(from, to)| call.rename(from, to));
        adjustments.iter().for_each(|adjustment| call.adjust(adjustment, target));
        if call.protocol == Protocol::Responses {
            call.fit_responses(target, adjustments.contains(&Adjustment::UseResponses));
        }
        if call.protocol != Protocol::ChatCompletions {
            call.rename("max_completion_tokens", "max_tokens");
        }
        call.add_messages(target, request);
        if let Some(schema) = &request.schema {
            let refused = adjustments.contains(&Adjustment::SchemaInPrompt);
            call.add_schema(schema, if refused { SchemaSupport::Prompt } else { quirks.schema });
        }
        call.read_files(read)?;
        Ok(call)
    }

    fn adjust(&mut self, adjustment: &Adjustment, target: &Target) {
        match adjustment {
            Adjustment::LeaveOut(name) => self.leave_out(name, target),
            Adjustment::Rename(from, to) => self.rename(from, to),
            Adjustment::LimitTokens(most) => self.limit_tokens(*most, &format!("writes at most {most} tokens"), target),
            Adjustment::FitReply(room) => self.limit_tokens(*room, "has too little of its context left", target),
            Adjustment::ThinkByBudget => self.thinks_by_budget = true,
            Adjustment::SchemaInPrompt => {}
            Adjustment::SendReasoningBack(when) => self.reasoning_back = *when,
            Adjustment::UseResponses => self.protocol = Protocol::Responses,
            Adjustment::Omit(extra) => {
                if *extra == Extra::ToolFiles {
                    self.warnings.push(format!("`{}` does not take the files that a tool gave", target.name));
                }
                self.omitted.push(*extra);
            }
        }
    }

    fn limit_tokens(&mut self, most: u64, reason: &str, target: &Target) {
        if self.written_max_tokens().is_some_and(|written| written > most) {
            self.warnings.push(format!("`{}` {reason}, so `max_tokens` was lowered", target.name));
        }
        self.token_limit = most;
    }

    fn leave_out(&mut self, name: &str, target: &Target) {
        if self.params.shift_remove(name).is_some() {
            self.warnings.push(format!("`{}` does not take `{name}`, so it was left out", target.name));
        }
    }

    fn rename(&mut self, from: &str, to: &str) {
        if let Some(value) = self.params.shift_remove(from) {
            self.params.insert(to.to_owned(), value);
        }
    }

    /// A parameter that only Chat Completions has keeps the call there, unless it has to go to Responses.
    fn fit_responses(&mut self, target: &Target, required: bool) {
        self.params.retain(|name, value| !responses::changes_nothing(name, value));
        let lacking = self.params.iter().filter(|(name, value)| !responses::takes(name, value));
        let lacking: Vec<_> = lacking.map(|(name, _)| name.clone()).collect();
        if target.protocol_is_fixed || required {
            lacking
                .iter()
                .filter(|name| !TOKEN_LIMITS.contains(&name.as_str()))
                .for_each(|it| self.leave_out(it, target));
        } else if !lacking.is_empty() {
            self.protocol = Protocol::ChatCompletions;
        }
    }

    fn add_messages(&mut self, target: &Target, request: &ModelRequest) {
        let this_turn = if let History::Messages(earlier) = &request.history { earlier.end } else { 0 };
        let mut tool_files = Vec::new();
        for (index, message) in request.messages.iter().enumerate() {
            let mut message = message.clone();
            let keeps_thought = match self.reasoning_back {
                ReasoningBack::Never => false,
                ReasoningBack::WithinTurn => index >= this_turn,
                ReasoningBack::Always => true,
            };
            if !keeps_thought {
                message.thought = Value::Null;
            }
            if message.role == Role::Tool {
                tool_files.extend(message.files.drain(..).filter(|file| self.protocol.takes(file)));
            }
            self.push(message, target);
            // Most protocols have no place for a file in a tool's message, so the user hands them over.
            if request.messages.get(index + 1).is_none_or(|next| next.role != Role::Tool) {
                let files = std::mem::take(&mut tool_files);
                if !files.is_empty() && self.sends(Extra::ToolFiles) {
                    self.has_tool_files = true;
                    self.push(Message { files, ..Message::new(Role::User, "The tools gave these files.") }, target);
                }
            }
        }
        if self.protocol.has_system_field() {
            self.fit_to_system_field();
        }
    }

    fn push(&mut self, message: Message, target: &Target) {
        let follows_tool = self.messages.last().is_some_and(|last| last.role == Role::Tool);
        if follows_tool && message.role == Role::User && !target.quirks.user_after_tool {
            self.messages.push(Message::new(Role::Assistant, "I have the results."));
        }
        self.messages.push(message);
    }

    /// These protocols refuse a request that has only system text, and a tool call where no tool is declared.
    fn fit_to_system_field(&mut self) {
        if self.messages.iter().all(|message| message.role == Role::System)
            && let Some(last) = self.messages.last_mut()
        {
            last.role = Role::User;
        }
        if self.tools.is_empty() {
            self.messages.retain(|message| message.role != Role::Tool && message.tool_calls.is_empty());
        }
    }

    fn add_schema(&mut self, schema: &Value, support: SchemaSupport) {
        if support != SchemaSupport::Prompt {
            self.schema = self.protocol.fit_schema(schema.to_json());
        }
        if self.schema.is_none() || support == SchemaSupport::Both {
            let instruction = format!(include_str!("schema.txt"), schema = schema);
            // Some chat templates take one system message, and only at the start.
            match self.messages.first_mut().filter(|first| first.role == Role::System) {
                Some(system) => system.text = format!("{instruction}\n\n{}", system.text).into(),
                None => self.messages.insert(0, Message::new(Role::System, instruction)),
            }
        }
    }

    fn read_files(&mut self, read: ReadFile<'_>) -> Result<(), Failure> {
        for file in self.messages.iter().flat_map(|message| &message.files) {
            if !self.protocol.takes(file) {
                let taken = if file.is_viewable() {
                    "this model takes only images"
                } else {
                    "a model takes only images and PDFs"
                };
                let message = format!("`{}` is {}, and {taken}", file.name, file.mime_type);
                return Err(Failure::fatal(message).hint("put its text in the prompt, with an `extract-text` step"));
            }
            self.files.insert(file.hash.clone(), BASE64_STANDARD.encode(read(file)?));
        }
        Ok(())
    }

    pub fn base64(&self, file: &File) -> &str {
        &self.files[&file.hash]
    }

    pub fn data_url(&self, file: &File) -> String {
        format!("data:{};base64,{}", file.mime_type, self.base64(file))
    }

    pub fn sends(&self, extra: Extra) -> bool {
        !self.omitted.contains(&extra)
    }

    /// What came with a message's tool calls and has to go back with them, in this protocol's form.
    pub fn thought(&self, message: &Message) -> Option<Json> {
        thought::recall(message, self.protocol)
    }

    /// The tools to declare where a protocol has no sure way to forbid them.
    pub fn callable_tools(&self) -> &[ToolSpec] {
        if self.tools_forbidden { &[] } else { self.tools }
    }

    /// The system messages as one text, if there are any.
    pub fn system_text(&self) -> Option<String> {
        let system = self.messages.iter().filter(|message| message.role == Role::System);
        Some(system.map(|message| &*message.text).collect::<Vec<_>>().join("\n\n")).filter(|it| !it.trim().is_empty())
    }

    /// `None` also where reasoning is turned off.
    pub fn effort(&self) -> Option<&str> {
        self.params.get("reasoning_effort")?.as_str().filter(|effort| *effort != "none")
    }

    /// The effort as a number of tokens.
    pub fn thinking_budget(&self) -> u64 {
        match self.effort() {
            None => 0,
            Some("minimal" | "low") => 2000,
            Some("medium") => 8000,
            Some(_) => 24_000,
        }
    }

    fn written_max_tokens(&self) -> Option<u64> {
        TOKEN_LIMITS.iter().find_map(|name| self.params.get(*name)?.as_u64())
    }

    /// The output limit to send. Anthropic counts reasoning against it, so there it is raised by as much.
    pub fn max_tokens(&self) -> Option<u64> {
        let reasoning = if self.protocol.counts_thinking_as_output() { self.thinking_budget() } else { 0 };
        let written = self.written_max_tokens().map(|most| most.saturating_add(reasoning));
        written.or(self.default_max_tokens).map(|most| most.min(self.token_limit))
    }
}

fn params(request: &ModelRequest) -> JsonMap {
    let mut params = JsonMap::new();
    for (name, value) in &request.params {
        let value = match (&**name, value) {
            (_, Value::Null) | ("stream" | "model" | "messages", _) => continue,
            ("stop", Value::String(_)) => serde_json::json!([value]),
            ("stop", Value::Array(stops)) if stops.is_empty() => continue,
            ("response_format", Value::String(_)) => serde_json::json!({ "type": value }),
            _ => value.to_json(),
        };
        params.insert(name.to_string(), value);
    }
    if request.reasoning {
        params.entry("reasoning_effort").or_insert("medium".into());
    }
    params
}

#[cfg(test)]
mod tests {
    use leat_core::effect::ModelName;
    use leat_core::map;

    use super::*;
    use crate::Routes;

    #[test]
    fn at_openais_own_address_a_parameter_that_responses_lacks_keeps_a_call_on_chat_completions() {
        let target = Routes::default().locate(ModelName::parse("openai/m").as_ref()).unwrap();
        for (params, protocol) in [
            (map! { "temperature" => 1_u64, "max_tokens" => 99_u64, "presence_penalty" => 0_u64 }, Protocol::Responses),
            (map! { "stop" => "END" }, Protocol::ChatCompletions),
            (map! { "seed" => 1_u64 }, Protocol::ChatCompletions),
            (map! { "max_tokens" => 5_u64 }, Protocol::ChatCompletions),
        ] {
            let request = ModelRequest { params, ..ModelRequest::default() };
            let call = Call::new(&target, &request, &[], &|_| Ok(Vec::new())).unwrap();
            assert_eq!(call.protocol, protocol, "{:?}", request.params);
            assert_eq!(call.warnings, [""; 0]);
        }
    }
}
