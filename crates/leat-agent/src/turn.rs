//! The course of a turn.

use std::sync::Arc;

use leat_core::agent::{Agent, Equipment, Settings, Tuning, part};
use leat_core::effect::{
    EquipRequest, Escalation, Extras, Failure, Form, History, Message, ModelReply, ModelRequest, Outcome, Refusal,
    Request, Role, ToolCall,
};
use leat_core::fence::{FORM, Fence, FenceFilter, NO_ANSWER, REASONING};
use leat_core::file::File;
use leat_core::machine::{Fault, Finished, Start};
use leat_core::schema::Schema;
use leat_core::{Map, Value, limits, map, print};

use crate::executor::Executor;
use crate::research::Passages;
use crate::tools::Toolbox;
use crate::{approval, guard, prompt};

pub type Fallible<T> = Result<T, Box<Fault>>;

/// What stays the same throughout a turn.
pub struct TurnContext<'a> {
    pub settings: &'a Settings,
    pub tuning: Tuning,
    pub start: &'a Start,
    pub executor: &'a Executor,
    pub query: Arc<str>,
    pub equipment: Equipment,
}

pub async fn run(agent: &Agent, start: &Start, executor: &Executor) -> Fallible<Finished> {
    let query = start.sys.get("query").map(print::text).unwrap_or_default();
    let mut context = TurnContext {
        settings: &agent.settings,
        tuning: agent.tuning.clone().unwrap_or_default(),
        start,
        executor,
        query,
        equipment: Equipment::default(),
    };
    let finished = context.reply().await?;
    if let Some(escalation) = &finished.extras.escalation {
        executor.begin(part::ESCALATION, 0).succeed(map! { "reason" => Value::of(&escalation.reason) });
    }
    let record = map! { "answer" => finished.answer.as_str(), "sources" => Value::of(&finished.extras.sources) };
    executor.begin(part::ANSWER, 0).succeed(record);
    Ok(finished)
}

impl TurnContext<'_> {
    async fn reply(&mut self) -> Fallible<Finished> {
        let settings = self.settings;
        if self.query.trim().is_empty() && self.files().is_empty() {
            let extras = Extras { menu_items: settings.menu_items.clone(), ..Extras::default() };
            return Ok(self.fixed_reply(&self.greeting().await, extras));
        }
        if settings.injection_guard && guard::tries_to_override(&self.query) {
            self.executor.begin(part::GUARD, 0).succeed(map! { "refused" => true });
            return Ok(self.refuse(Refusal::Injection));
        }
        if let Some(question) = self.clarifying_question().await {
            return Ok(self.fixed_reply(&question, Extras { clarifying: true, ..Extras::default() }));
        }
        self.equipment = self.equip().await?;
        let mut finished = self.answer().await?;
        if settings.auto_suggest && finished.extras.refusal.is_none() {
            finished.extras.suggestions = Some(self.suggestions(&finished.answer).await);
        }
        Ok(finished)
    }

    fn files(&self) -> Vec<File> {
        self.start.sys.get("files").and_then(File::all_in).unwrap_or_default()
    }

    fn fixed_reply(&self, text: &str, extras: Extras) -> Finished {
        self.executor.say(text);
        Finished { answer: text.into(), extras, ..Finished::default() }
    }

    fn refuse(&self, reason: Refusal) -> Finished {
        let text = match reason {
            Refusal::Injection => prompt::REFUSAL,
            Refusal::NoMatch => self.settings.no_match_reply.as_deref().unwrap_or(prompt::NO_MATCH),
        };
        let escalation = self.settings.guard_escalation.then_some(Escalation { reason });
        self.fixed_reply(text, Extras { refusal: Some(reason), escalation, ..Extras::default() })
    }

    async fn equip(&self) -> Fallible<Equipment> {
        let Settings { tools, skills, .. } = self.settings.clone();
        let bases = self.settings.base_names();
        if tools.is_empty() && skills.is_empty() && bases.is_empty() {
            return Ok(Equipment::default());
        }
        let mut step = self.executor.begin(part::EQUIP, 0);
        match step.call(Request::Equip(EquipRequest { tools, skills, bases }), false).await {
            Ok(Outcome::Value(equipment)) if let Ok(equipment) = equipment.to_record() => {
                if let Err(failure) = approval::check_names(self.settings, &equipment) {
                    return Err(step.fail(failure));
                }
                step.succeed(Map::new());
                Ok(equipment)
            }
            other => Err(step.fail(other.err().unwrap_or_else(Failure::wrong_outcome))),
        }
    }

    /// A request with the settings that every call of the turn has.
    pub fn request(&self, messages: Vec<Message>) -> ModelRequest {
        let mut params = self.settings.completion_params.clone();
        params.extend(self.settings.max_output_tokens.map(|max| ("max_tokens".into(), max.into())));
        ModelRequest { model: self.settings.model(), messages, params, ..ModelRequest::default() }
    }

    /// Calls the model and its tools in turn, until the model has no more calls to make.
    async fn answer(&self) -> Fallible<Finished> {
        let settings = self.settings;
        let toolbox = Toolbox::new(self);
        let mut passages = Passages::default();
        let up_front = if settings.on_demand_context { Vec::new() } else { self.search_for_query().await? };
        let material = passages.add(up_front, self);
        let mut grounded = !settings.grounding_required || material.is_some();
        if !grounded && toolbox.offered.is_empty() {
            return Ok(self.refuse(Refusal::NoMatch));
        }
        let mut messages = Vec::from_iter(prompt::system(self));
        let opening = messages.len();
        messages.extend(self.history_messages(settings.history_window as usize));
        let history = History::Messages(opening..messages.len());
        let query =
            material.map_or(self.query.clone(), |material| prompt::with_material(&material, &self.query).into());
        messages.push(Message { files: self.files(), ..Message::new(Role::User, query) });

        let first_new = messages.len();
        let mut answer = String::new();
        for round in 0.. {
            // Some providers call no tool once they are given a schema.
            let schema =
                self.start.schema.clone().filter(|_| toolbox.offered.is_empty() && !settings.grounding_required);
            let request = ModelRequest { history: history.clone(), schema, ..self.request(messages.clone()) };
            let response = self.call_model(round, request, &toolbox, grounded).await?;
            if response.reply.tool_calls.is_empty() {
                if !grounded || response.declines {
                    break;
                }
                if let Some(schema) = &self.start.schema {
                    let (answer, data) =
                        self.fit_schema(schema, round, messages.clone(), &response.text, &toolbox).await?;
                    let extras = Extras { sources: passages.citations(), ..Extras::default() };
                    let tool_use = messages.split_off(first_new);
                    return Ok(Finished {
                        answer,
                        extras,
                        tool_use,
                        outputs: map! { "data" => data },
                        ..Finished::default()
                    });
                }
                answer.push_str(&response.text);
                answer.truncate(answer.trim_end().len());
                let extras = Extras { sources: passages.citations(), form: response.form, ..Extras::default() };
                return Ok(Finished { answer, extras, tool_use: messages.split_off(first_new), ..Finished::default() });
            }
            // Text that comes with tool calls is part of the answer, since it may have been shown already.
            if grounded && !response.text.is_empty() && !self.tuning.answers_last {
                self.executor.say("\n\n");
                answer.extend([&response.text, "\n\n"]);
            }
            let results = toolbox.call_all(round, &response.reply, &mut passages).await?;
            grounded |= results.is_grounding;
            messages.push(Message {
                tool_calls: response.reply.tool_calls.into_iter().map(ToolCall::well_formed).collect(),
                thought: response.reply.thought,
                ..Message::new(Role::Assistant, response.text)
            });
            messages.extend(results.messages);
        }
        Ok(self.refuse(Refusal::NoMatch))
    }

    /// The answer as text and as data. One that does not fit is sent back once.
    async fn fit_schema(
        &self,
        schema: &Value,
        round: usize,
        mut messages: Vec<Message>,
        said: &str,
        toolbox: &Toolbox<'_>,
    ) -> Fallible<(String, Value)> {
        let read = |text: &str| Schema::compile(schema.clone())?.read_reply(text);
        let fault = match read(said) {
            Ok(data) => return Ok((said.to_owned(), data)),
            Err(fault) => fault,
        };
        messages.extend((!said.is_empty()).then(|| Message::new(Role::Assistant, said)));
        messages.push(Message::new(Role::User, format!("That does not fit: {fault}. {}\n{schema}", prompt::FORMAT)));
        let request = ModelRequest { schema: Some(schema.clone()), tools_forbidden: true, ..self.request(messages) };
        let said = self.call_model(round + 1, request, toolbox, false).await?.text;
        match read(&said) {
            Ok(data) => Ok((said, data)),
            Err(fault) => {
                let message =
                    format!("the answer does not fit the schema: {fault}; it was: {}", print::excerpt(&said, 300));
                Err(self
                    .executor
                    .begin(part::ANSWER, 0)
                    .fail(Failure::new(leat_core::effect::FailureKind::Fault, message)))
            }
        }
    }

    /// One call of the model. Its text is part of the answer if it is `shown`.
    async fn call_model(
        &self,
        round: usize,
        request: ModelRequest,
        toolbox: &Toolbox<'_>,
        shown: bool,
    ) -> Fallible<RoundReply> {
        let settings = self.settings;
        let max_rounds = self.settings.tool_rounds.map_or(self.start.limits.tool_rounds, |rounds| rounds as usize);
        let hidden: &[Fence] = match (settings.ask_forms, settings.grounding_required) {
            (true, true) => &[REASONING, FORM, NO_ANSWER],
            (true, false) => &[REASONING, FORM],
            (false, true) => &[REASONING, NO_ANSWER],
            (false, false) => &[REASONING],
        };
        let mut request = ModelRequest {
            reasoning: settings.reasoning,
            stable_opening: true,
            hidden,
            tools: toolbox.offered.clone(),
            ..request
        };
        if round >= max_rounds {
            request.messages.push(Message::new(Role::User, prompt::LAST_ROUND));
            request.tools_forbidden = true;
        } else if !toolbox.offered.is_empty() {
            request.params.extend(settings.tool_call_max_tokens.map(|max| ("max_tokens".into(), max.into())));
        }
        let mut step = self.executor.begin(part::MODEL, round);
        if round >= max_rounds && self.tuning.must_finish {
            let failure = Failure::fatal(format!("the agent had not finished after {max_rounds} rounds of tools"));
            return Err(step.fail(failure.hint("split its task into smaller ones")));
        }
        let mut reply = match step.call(Request::Model(request), shown).await {
            Ok(Outcome::Model(reply)) => reply,
            Ok(Outcome::Outputs(fields)) => mocked_reply(round, &fields),
            Ok(Outcome::Placeholder) => ModelReply { text: "<model.text>".into(), ..ModelReply::default() },
            other => return Err(step.fail(other.err().unwrap_or_else(Failure::wrong_outcome))),
        };
        let (text, form) = split_form(&reply.text, hidden);
        if round >= max_rounds && !std::mem::take(&mut reply.tool_calls).is_empty() && text.is_empty() {
            let failure = Failure::fatal(format!("the model still calls tools after {max_rounds} rounds"));
            return Err(step.fail(failure.hint(limits::raise("tool_rounds"))));
        }
        let declines = settings.grounding_required
            && form.is_none()
            && reply.text.contains(NO_ANSWER.0)
            && !text.replace(NO_ANSWER.0, "").contains(char::is_alphanumeric);
        if shown && !declines {
            self.executor.say(&text);
        }
        let mut fields = map! { "text" => reply.text.clone(), "tool_calls" => Value::of(&reply.tool_calls) };
        fields.extend(reply.origin());
        step.succeed(fields);
        Ok(RoundReply { text, form, declines, reply })
    }
}

/// The model's reply in one round, with its visible text and its form.
struct RoundReply {
    text: String,
    form: Option<Form>,
    /// It says that what it was given does not answer.
    declines: bool,
    reply: ModelReply,
}

/// Separates a reply into its text and its form. A block that is not a valid form
/// stays in the text, since the user has to see what was asked.
fn split_form(reply: &str, hidden: &'static [Fence]) -> (String, Option<Form>) {
    let (mut text, caught) = FenceFilter::split(hidden, leat_core::reply::after_unopened_reasoning(reply));
    let mut form = None;
    for (_, block) in caught.iter().filter(|(fence, _)| *fence == FORM) {
        let questions = |json| serde_json::from_str(json).map(|questions| Form { questions });
        match serde_json::from_str(block).or_else(|_| questions(block)) {
            Ok(read @ Form { .. }) if form.is_none() && !read.questions.is_empty() => form = Some(read),
            _ => text.extend([if text.is_empty() { "" } else { "\n\n" }, block.trim()]),
        }
    }
    (text, form)
}

fn mocked_reply(round: usize, fields: &Map) -> ModelReply {
    let calls = fields.get("tool_calls").and_then(Value::as_array).unwrap_or_default().iter().enumerate();
    let call = |(index, call): (usize, &Value)| ToolCall {
        id: format!("call_{round}_{index}").into(),
        name: call.get("name").map(print::text).unwrap_or_default(),
        arguments: call.get("arguments").cloned().unwrap_or_else(|| Map::new().into()),
    };
    let text = fields.get("text").map(print::text).unwrap_or_default();
    ModelReply { text, tool_calls: calls.map(call).collect(), ..ModelReply::default() }
}
