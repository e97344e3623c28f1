//! Steps that need the outside world: the request that each makes, and what it makes of the outcome.

mod approval;
mod code;
mod http;
pub mod llm;
mod reading;
mod url;

use leat_core::agent::Agent;
use leat_core::effect::{AgentRequest, Failure, Filter, Outcome, Request, SearchRequest, ToolRequest};
use leat_core::expr::Expr;
use leat_core::step::{InlineAgent, Step};
use leat_core::{Map, Node, map};

use crate::frame::Call;
use crate::scope::Scope;

#[expect(clippy::large_enum_variant, reason = "it is returned, and never kept")]
pub enum Progress {
    Done(Map),
    /// The same attempt needs one more call.
    Again(Request, llm::AttemptState),
}

pub fn request(step: &Step, scope: &Scope<'_>) -> Result<Request, Failure> {
    Ok(match step {
        Step::Http(http) => Request::Http(http::request(http, scope)?),
        Step::Llm(llm) => Request::Model(llm::request(llm, scope)?),
        Step::Code(code) => Request::Code(code::request(code, scope)?),
        Step::Retrieve(retrieve) => Request::Search(SearchRequest {
            query: scope.text(&retrieve.query)?,
            bases: base_names(&retrieve.bases, scope)?,
            filter: Filter::of(&scope.bindings(&retrieve.filter)?),
            top_k: retrieve.top_k,
            score_threshold: retrieve.score_threshold,
            rerank: retrieve.rerank,
        }),
        Step::Tool(tool) => {
            let inputs = scope.bindings(&tool.inputs)?;
            let references = tool.inputs.iter().filter(|(_, expr)| !matches!(expr, Expr::Value(_)));
            let unset = references.map(|(name, _)| name.clone()).filter(|name| inputs[name].is_null()).collect();
            Request::Tool(ToolRequest { name: tool.name.clone(), inputs, unset })
        }
        Step::Agent(call) => Request::Agent(AgentRequest {
            agent: call.agent.clone(),
            inline: call.inline.as_ref().map(|inline| fill_in(inline, scope)).transpose()?,
            query: scope.text(&call.query)?,
            files: scope.files(&call.files)?,
            history: scope.recent_turns(call.memory).cloned().collect(),
            inputs: scope.bindings(&call.inputs)?,
            schema: call.schema.as_ref().map(|schema| schema.json.clone()),
        }),
        Step::Flow(call) => Request::Flow(leat_core::effect::FlowRequest {
            flow: call.flow.clone(),
            inputs: scope.bindings(&call.inputs)?,
            query: call.query.as_ref().map(|query| scope.text(query)).transpose()?,
        }),
        Step::Command(command) => Request::Command(leat_core::effect::CommandRequest {
            words: command.words.clone(),
            stdin: scope.text(&command.stdin)?,
            env: command.env.clone(),
            timeout_seconds: command.timeout_seconds,
            may_be_prose: command.may_be_prose,
        }),
        Step::Extract { file, .. } => Request::Extract(scope.files(file)?),
        Step::Approval(step) => Request::Approval(approval::request(step, scope)?),
        _ => unreachable!("the scheduler runs the steps that have no effect"),
    })
}

fn fill_in(inline: &InlineAgent, scope: &Scope<'_>) -> Result<Box<Agent>, Failure> {
    let mut agent = Box::new(inline.agent.clone());
    agent.settings.soul = scope.text(&inline.instruction)?;
    for (preset, fixed) in agent.tuning.iter_mut().flat_map(|tuning| &mut tuning.presets).zip(&inline.fixed) {
        preset.fixed = scope.bindings(fixed)?;
    }
    Ok(agent)
}

pub fn interpret(node: &Node, scope: &Scope<'_>, call: Call, outcome: Outcome) -> Result<Progress, Failure> {
    match (&node.step, call.request, outcome) {
        (Step::Http(http), Request::Http(request), Outcome::Http(response)) => {
            http::fields(http, &request, response).map(Progress::Done)
        }
        (Step::Llm(llm), Request::Model(request), Outcome::Model(reply)) => {
            llm::progress(llm, &node.routes, request, call.exchange, reply)
        }
        (Step::Code(code), _, Outcome::Code { result, .. }) => code::fields(code, result).map(Progress::Done),
        (Step::Retrieve(_), _, Outcome::Value(result)) => Ok(Progress::Done(map! { "result" => result })),
        (Step::Extract { file, .. }, _, Outcome::Value(texts)) => {
            let first = || texts.as_array().and_then(<[_]>::first).cloned().unwrap_or_default();
            Ok(Progress::Done(
                map! { "text" => if scope.eval(file)?.as_array().is_some() { texts.clone() } else { first() } },
            ))
        }
        _ => Err(Failure::wrong_outcome()),
    }
}

fn base_names(bases: &[Expr], scope: &Scope<'_>) -> Result<Vec<leat_core::Name>, Failure> {
    let mut names = Vec::new();
    for base in bases {
        let given = scope.eval(base)?;
        for name in given.as_array().unwrap_or(std::slice::from_ref(&given)) {
            let text = name.as_str().ok_or_else(|| {
                Failure::fatal(format!("`dataset_ids` holds {}, not the name of a base", name.kind()))
                    .hint("check the value that it refers to")
            })?;
            names.extend((!names.contains(&text.into())).then(|| text.into()));
        }
    }
    Ok(names)
}
