//! The tools that the model is offered, and its calls to them. Whatever goes wrong in a call is told to the model.

use leat_core::agent::part;
use leat_core::effect::{Failure, Message, ModelReply, Outcome, Request, Role, SkillRequest, ToolCall, ToolRequest};
use leat_core::file::File;
use leat_core::tool::{ToolSpec, is_remote, plain_names};
use leat_core::{Map, Name, Value, map, print};

use crate::executor::join_all;
use crate::prompt;
use crate::research::{Passages, SearchHit};
use crate::tool_result::ToolResult;
use crate::turn::{Fallible, TurnContext};

pub struct Toolbox<'a> {
    context: &'a TurnContext<'a>,
    /// The tools, under names that every provider accepts.
    pub offered: Vec<ToolSpec>,
    /// What each offered tool calls, in the same order.
    targets: Vec<Target>,
}

enum Target {
    /// With the inputs that the model does not choose.
    Tool(Name, Map),
    Skill,
    Search,
}

enum CallResult {
    Output(ToolOutput),
    Hits(Vec<SearchHit>),
}

/// What the model is told of one call.
struct ToolOutput {
    text: String,
    files: Vec<File>,
    /// Whether it satisfies `grounding_required`.
    is_grounding: bool,
}

impl ToolOutput {
    fn text(text: String, is_grounding: bool) -> ToolOutput {
        ToolOutput { text, files: Vec::new(), is_grounding }
    }
}

#[derive(Default)]
pub struct Results {
    pub messages: Vec<Message>,
    /// Whether any of them satisfies `grounding_required`.
    pub is_grounding: bool,
}

impl<'a> Toolbox<'a> {
    pub fn new(context: &'a TurnContext<'a>) -> Toolbox<'a> {
        let equipment = &context.equipment;
        let searches = context.settings.on_demand_context && !equipment.bases.is_empty();
        let skills: Value = equipment.skills.iter().map(|skill| skill.name.clone().into()).collect();
        let text = || map! { "type" => "string" };
        let skill_inputs = map! { "name" => map! { "type" => "string", "enum" => skills }, "file" => text() };
        let own = [
            (!equipment.skills.is_empty())
                .then(|| (own_tool(part::SKILL, prompt::LOAD_SKILL, skill_inputs), Target::Skill)),
            searches.then(|| {
                (own_tool("search_knowledge", prompt::SEARCH_TOOL, map! { "query" => text() }), Target::Search)
            }),
        ];
        let others = equipment.tools.iter().map(|spec| {
            let preset = context.tuning.presets.iter().find(|it| it.tool == spec.name).cloned().unwrap_or_default();
            (
                preset.spec.unwrap_or_else(|| spec.clone()).without(&preset.fixed),
                Target::Tool(spec.name.clone(), preset.fixed),
            )
        });
        let (mut offered, targets): (Vec<_>, _) = own.into_iter().flatten().chain(others).unzip();
        let names = plain_names(offered.iter().map(|spec| &*spec.name));
        offered.iter_mut().zip(names).for_each(|(spec, name)| spec.name = name);
        Toolbox { context, offered, targets }
    }

    pub async fn call_all(&self, round: usize, reply: &ModelReply, passages: &mut Passages) -> Fallible<Results> {
        let mut calls = Vec::new();
        for (index, call) in reply.tool_calls.iter().enumerate() {
            calls.push(self.call(call, format!("{round}.{index}"), self.validate(call, index, reply.cut_off)));
        }
        let mut results = Results::default();
        for (called, call) in join_all(calls).await.into_iter().zip(&reply.tool_calls) {
            let ToolOutput { text, files, is_grounding } = match called? {
                CallResult::Output(output) => output,
                CallResult::Hits(found) => match passages.add(found, self.context) {
                    Some(text) => ToolOutput::text(text, true),
                    None => ToolOutput::text(prompt::NOTHING_FOUND.into(), false),
                },
            };
            results.is_grounding |= is_grounding;
            results.messages.push(Message { call_id: Some(call.id.clone()), files, ..Message::new(Role::Tool, text) });
        }
        Ok(results)
    }

    /// A test's mock may name a tool as the agent's file does.
    fn position(&self, name: &str) -> Option<usize> {
        let by_own_name = || self.targets.iter().position(|it| matches!(it, Target::Tool(own, _) if &**own == name));
        self.offered.iter().position(|spec| &*spec.name == name).or_else(by_own_name)
    }

    /// Validates a call. Gives its target and inputs, or the reason why it may not run.
    fn validate(&self, call: &ToolCall, index: usize, cut_off: bool) -> Result<(&Target, Map), String> {
        let Some(position) = self.position(&call.name) else {
            let names = print::list(self.offered.iter().map(|spec| &spec.name), "and");
            return Err(format!(
                "there is no tool `{}`; the tools are: {}",
                call.name,
                if names.is_empty() { "none" } else { &names }
            ));
        };
        let max = self.context.start.limits.tool_calls;
        let inputs = match &call.arguments {
            _ if cut_off => Err("the reply was cut off at the output limit; try again with shorter arguments".into()),
            _ if index >= max => Err(format!("at most {max} tools can be called at once")),
            Value::Object(arguments) => match &self.targets[position] {
                Target::Tool(name, _) if is_remote(name) => self.offered[position].accept_with_nulls(arguments),
                _ => self.offered[position].accept(arguments),
            },
            _ => Err("the arguments are not a JSON object".into()),
        };
        inputs.map(|inputs| (&self.targets[position], inputs)).map_err(|fault| format!("the call was not run: {fault}"))
    }

    async fn call(
        &self,
        call: &ToolCall,
        place: String,
        validated: Result<(&Target, Map), String>,
    ) -> Fallible<CallResult> {
        let context = self.context;
        let executor = self.context.executor;
        let text = |inputs: &Map, name: &str| inputs.get(name).map(print::text).filter(|text| !text.is_empty());
        let (mut step, request) = match validated {
            Ok((Target::Search, inputs)) => {
                return context
                    .research(&text(&inputs, "query").unwrap_or_default(), &place)
                    .await
                    .map(CallResult::Hits);
            }
            Ok((Target::Skill, inputs)) => {
                let request =
                    SkillRequest { name: text(&inputs, "name").unwrap_or_default(), file: text(&inputs, "file") };
                (executor.begin(part::SKILL, place), Request::Skill(request))
            }
            Ok((Target::Tool(name, fixed), mut inputs)) => {
                inputs.extend(fixed.clone());
                if !context.is_approved(name, &inputs, &place).await? {
                    return Ok(CallResult::Output(ToolOutput::text(prompt::REJECTED.into(), true)));
                }
                (executor.begin_tool(name, &place), Request::Tool(ToolRequest::new(name.clone(), inputs)))
            }
            Err(fault) => {
                let asked = map! { "name" => call.name.clone(), "arguments" => call.arguments.clone() };
                executor.begin(part::OTHER_TOOL, place).recover(asked.into(), Failure::fatal(&fault));
                return Ok(CallResult::Output(ToolOutput::text(format!("Error: {fault}"), false)));
            }
        };
        let outputs = match step.call(request.clone(), false).await {
            Ok(Outcome::Outputs(outputs)) => outputs,
            other => {
                let failure = other.err().unwrap_or_else(Failure::wrong_outcome);
                let message = format!("Error: {}", context.as_result(&failure.message));
                step.recover(Value::Null, failure);
                return Ok(CallResult::Output(ToolOutput::text(message, false)));
            }
        };
        step.succeed(outputs.clone());
        Ok(CallResult::Output(match request {
            // A skill is trusted text, so it is not fenced. Its files can ground an answer; its instructions cannot.
            Request::Skill(skill) => {
                ToolOutput::text(context.truncated(&text(&outputs, "text").unwrap_or_default()), skill.file.is_some())
            }
            _ => {
                let found_nothing = outputs.get("results").and_then(Value::as_array).is_some_and(<[_]>::is_empty);
                let is_search = matches!(&request, Request::Tool(tool) if &*tool.name == "web_search");
                let result = ToolResult::of(outputs);
                let text = context.as_result(&result.text);
                ToolOutput { text, files: result.files, is_grounding: !(is_search && found_nothing) }
            }
        }))
    }
}

impl TurnContext<'_> {
    /// What a tool gave, as the model is shown it.
    pub fn as_result(&self, text: &str) -> String {
        prompt::as_data(self.settings, &self.truncated(text))
    }

    fn truncated(&self, text: &str) -> String {
        match text.char_indices().nth(self.start.limits.tool_result_chars) {
            Some((end, _)) => format!("{}\n[cut: {} more characters]", &text[..end], text[end..].chars().count()),
            None => text.to_owned(),
        }
    }
}

/// The first input is the one that is required.
fn own_tool(name: &str, description: &str, inputs: Map) -> ToolSpec {
    let required: Value = inputs.keys().take(1).cloned().map(Value::from).collect();
    let schema = map! { "type" => "object", "properties" => inputs, "required" => required };
    ToolSpec { name: name.into(), description: description.into(), schema: schema.into(), fields: None }
}
