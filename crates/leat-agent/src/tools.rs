//! The tools that the model is offered, and its calls to them. Whatever goes wrong in a call is told to the model.

use leat_core::agent::part;
use leat_core::effect::{Failure, Message, ModelReply, Outcome, Request, Role, SkillRequest, ToolCall, ToolRequest};
use leat_core::file::File;
use leat_core::tool::{ToolSpec, is_remote, plain_names};
use leat_core::{Map, Name, Value, map, print};

use crate::prompt;
use crate::research::{Found, Passages};
use crate::stage::together;
use crate::tool_result::ToolResult;
use crate::turn::{Fallible, Script};

pub struct Toolbox<'a> {
    script: &'a Script<'a>,
    /// Under names that every provider takes.
    pub offered: Vec<ToolSpec>,
    /// What each of those stands for.
    targets: Vec<Target>,
}

enum Target {
    /// With the inputs that the model does not choose.
    Tool(Name, Map),
    Skill,
    Search,
}

enum Called {
    Told(Told),
    Found(Vec<Found>),
}

/// What the model is told of one call.
struct Told {
    text: String,
    files: Vec<File>,
    /// An answer may rest on it.
    grounds: bool,
}

impl Told {
    fn text(text: String, grounds: bool) -> Told {
        Told { text, files: Vec::new(), grounds }
    }
}

#[derive(Default)]
pub struct Results {
    pub messages: Vec<Message>,
    /// An answer may rest on one of them.
    pub grounds: bool,
}

impl<'a> Toolbox<'a> {
    pub fn new(script: &'a Script<'a>) -> Toolbox<'a> {
        let equipment = &script.equipment;
        let searches = script.settings.on_demand_context && !equipment.bases.is_empty();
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
            let preset = script.tuning.presets.iter().find(|it| it.tool == spec.name).cloned().unwrap_or_default();
            (
                preset.spec.unwrap_or_else(|| spec.clone()).without(&preset.fixed),
                Target::Tool(spec.name.clone(), preset.fixed),
            )
        });
        let (mut offered, targets): (Vec<_>, _) = own.into_iter().flatten().chain(others).unzip();
        let names = plain_names(offered.iter().map(|spec| &*spec.name));
        offered.iter_mut().zip(names).for_each(|(spec, name)| spec.name = name);
        Toolbox { script, offered, targets }
    }

    pub async fn call_all(&self, round: usize, reply: &ModelReply, passages: &mut Passages) -> Fallible<Results> {
        let mut calls = Vec::new();
        for (index, call) in reply.tool_calls.iter().enumerate() {
            calls.push(self.call(call, format!("{round}.{index}"), self.admit(call, index, reply.cut_off)));
        }
        let mut results = Results::default();
        for (called, call) in together(calls).await.into_iter().zip(&reply.tool_calls) {
            let Told { text, files, grounds } = match called? {
                Called::Told(told) => told,
                Called::Found(found) => match passages.add(found, self.script) {
                    Some(text) => Told::text(text, true),
                    None => Told::text(prompt::NOTHING_FOUND.into(), false),
                },
            };
            results.grounds |= grounds;
            results.messages.push(Message { call_id: Some(call.id.clone()), files, ..Message::new(Role::Tool, text) });
        }
        Ok(results)
    }

    /// A test's mock may name a tool as the agent's file does.
    fn position(&self, name: &str) -> Option<usize> {
        let by_own_name = || self.targets.iter().position(|it| matches!(it, Target::Tool(own, _) if &**own == name));
        self.offered.iter().position(|spec| &*spec.name == name).or_else(by_own_name)
    }

    /// What the call is for and its inputs, or why it may not run.
    fn admit(&self, call: &ToolCall, index: usize, cut_off: bool) -> Result<(&Target, Map), String> {
        let Some(position) = self.position(&call.name) else {
            let names = print::list(self.offered.iter().map(|spec| &spec.name), "and");
            return Err(format!(
                "there is no tool `{}`; the tools are: {}",
                call.name,
                if names.is_empty() { "none" } else { &names }
            ));
        };
        let most = self.script.start.limits.tool_calls;
        let inputs = match &call.arguments {
            _ if cut_off => Err("the reply was cut off at the output limit; try again with shorter arguments".into()),
            _ if index >= most => Err(format!("at most {most} tools can be called at once")),
            Value::Object(arguments) => match &self.targets[position] {
                Target::Tool(name, _) if is_remote(name) => self.offered[position].accept_with_nulls(arguments),
                _ => self.offered[position].accept(arguments),
            },
            _ => Err("the arguments are not a JSON object".into()),
        };
        inputs.map(|inputs| (&self.targets[position], inputs)).map_err(|fault| format!("the call was not run: {fault}"))
    }

    async fn call(&self, call: &ToolCall, place: String, admitted: Result<(&Target, Map), String>) -> Fallible<Called> {
        let (script, stage) = (self.script, self.script.stage);
        let text = |inputs: &Map, name: &str| inputs.get(name).map(print::text).filter(|text| !text.is_empty());
        let (mut step, request) = match admitted {
            Ok((Target::Search, inputs)) => {
                return script.research(&text(&inputs, "query").unwrap_or_default(), &place).await.map(Called::Found);
            }
            Ok((Target::Skill, inputs)) => {
                let request =
                    SkillRequest { name: text(&inputs, "name").unwrap_or_default(), file: text(&inputs, "file") };
                (stage.begin(part::SKILL, place), Request::Skill(request))
            }
            Ok((Target::Tool(name, fixed), mut inputs)) => {
                inputs.extend(fixed.clone());
                (stage.begin_tool(name, &place), Request::Tool(ToolRequest::new(name.clone(), inputs)))
            }
            Err(fault) => {
                let asked = map! { "name" => call.name.clone(), "arguments" => call.arguments.clone() };
                stage.begin(part::OTHER_TOOL, place).recover(asked.into(), Failure::fatal(&fault));
                return Ok(Called::Told(Told::text(format!("Error: {fault}"), false)));
            }
        };
        let outputs = match step.call(request.clone(), false).await {
            Ok(Outcome::Outputs(outputs)) => outputs,
            other => {
                let failure = other.err().unwrap_or_else(Failure::misdelivered);
                let told = format!("Error: {}", prompt::as_data(script.settings, &self.bounded(&failure.message)));
                step.recover(Value::Null, failure);
                return Ok(Called::Told(Told::text(told, false)));
            }
        };
        step.succeed(outputs.clone());
        Ok(Called::Told(match request {
            // The owner wrote a skill, so it is not fenced. Only its files are material; the rest says how to answer.
            Request::Skill(skill) => {
                Told::text(self.bounded(&text(&outputs, "text").unwrap_or_default()), skill.file.is_some())
            }
            _ => {
                let found_nothing = outputs.get("results").and_then(Value::as_array).is_some_and(<[_]>::is_empty);
                let is_search = matches!(&request, Request::Tool(tool) if &*tool.name == "web_search");
                let result = ToolResult::of(outputs);
                let text = prompt::as_data(script.settings, &self.bounded(&result.text));
                Told { text, files: result.files, grounds: !(is_search && found_nothing) }
            }
        }))
    }

    fn bounded(&self, text: &str) -> String {
        match text.char_indices().nth(self.script.start.limits.tool_result_chars) {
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
