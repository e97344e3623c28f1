//! What is checked before a run starts, so that a mistake costs nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use leat_core::agent::Agent;
use leat_core::diagnostic::{Severity, suggest};
use leat_core::effect::Failure;
use leat_core::expr::Root;
use leat_core::machine::Start;
use leat_core::recovery::OnError;
use leat_core::step::Step;
use leat_core::{Code, Diagnostic, Graph, Map, Name, Node, Span, Value, input, map};

use crate::catalog::may_be_a_flow;
use crate::{Checked, Flow, Problem, Project};

/// Names are keys of an index, which PostgreSQL keeps short.
const NAME_BYTES: usize = 1000;

/// What a caller gives for one run.
#[derive(Clone, Debug, Default)]
pub struct RunRequest {
    pub inputs: Map,
    pub query: Option<String>,
    pub user: Option<String>,
    /// The files that come with the query.
    pub files: Vec<Value>,
    /// The name of the conversation that the run is a turn of. It is made on first use.
    pub conversation: Option<String>,
    /// The earlier turns, from a caller that holds the conversation itself.
    pub history: Vec<leat_core::effect::Turn>,
    /// The app that a server runs it as. Each app has conversations of its own.
    pub served_as: Option<String>,
    /// By default, a new one.
    pub run_id: Option<String>,
    /// The id of the trigger that started it.
    pub trigger: Option<Name>,
    /// Names the row of a batch, so that the run can be found again.
    pub batch_row: Option<String>,
    /// Makes no outside call; whatever is missing is a placeholder.
    pub dry: bool,
}

impl RunRequest {
    pub(crate) fn id(&self) -> String {
        self.run_id.clone().unwrap_or_else(|| uuid::Uuid::now_v7().to_string())
    }
}

/// What a flow needs from whoever runs it, worked out once.
#[derive(Default)]
pub(crate) struct Needs {
    pub query: bool,
    /// The secrets and settings that it may read.
    pub values: BTreeSet<(Root, Name)>,
    pub approval: bool,
    /// It may call a published flow, itself or through an agent.
    pub flows: bool,
    /// How many earlier turns it may read.
    pub turns: usize,
}

impl Needs {
    pub fn of_agent(Agent { settings, .. }: &Agent) -> Needs {
        // The last turn says whether it asked the user something.
        let turns = (settings.history_window as usize).max(1);
        let flows = settings.tools.iter().any(|tool| may_be_a_flow(tool)) || !settings.skills.is_empty();
        Needs { query: !settings.greets(), turns, flows, ..Needs::default() }
    }

    pub fn of(graph: &Graph) -> Needs {
        let mut needs = Needs::default();
        for node in &graph.nodes {
            match &node.step {
                Step::Approval(_) => needs.approval = true,
                Step::Llm(llm) => needs.turns = needs.turns.max(llm.memory),
                Step::Tool(tool) => needs.flows |= may_be_a_flow(&tool.name),
                Step::Agent(call) => {
                    needs.flows = true;
                    needs.turns = needs.turns.max(call.memory);
                }
                _ => {}
            }
        }
        for reference in graph.nodes.iter().flat_map(Node::refs) {
            match reference.root {
                Root::Sys => needs.query |= &*reference.field == "query",
                Root::Env | Root::Secrets => drop(needs.values.insert((reference.root, reference.field.clone()))),
                _ => {}
            }
        }
        needs
    }
}

impl Project {
    /// Refuses a flow that names something unbound, or is sure to fail for want of a secret, a setting or a key.
    pub async fn preflight(&self, flow: &Flow) -> Result<(), Problem> {
        let unbound =
            flow.warnings.iter().filter(|it| it.code == Code::Unbound).cloned().chain(self.unbound(&flow.graph).await);
        let diagnostics: Vec<_> = unbound.map(|it| Diagnostic { severity: Severity::Error, ..it }).collect();
        if !diagnostics.is_empty() {
            return Err(Checked { source: flow.source.clone(), diagnostics }.into());
        }
        let start = self.blank_start(&flow.graph);
        for node in flow.graph.unavoidable().filter(|node| matches!(node.on_error, OnError::Fail)) {
            if let Some((span, failure)) = self.lack(node, &start) {
                return Err(Problem { invalid: true, error: Box::new(flow.error_at(node, span, failure)) });
            }
        }
        Ok(())
    }

    fn lack(&self, node: &Node, start: &Start) -> Option<(Span, Failure)> {
        for reference in node.refs() {
            match reference.root {
                Root::Secrets if !start.secrets.contains_key(&reference.field) => {}
                Root::Env if !start.env.contains_key(&reference.field) => {}
                _ => continue,
            }
            return Some((reference.span, reference.unset()));
        }
        match &node.step {
            Step::Llm(llm) => self.models.routes.resolve(llm.model.as_ref()).err().map(|it| (node.span, it)),
            Step::Agent(call) => self
                .models
                .routes
                .resolve(call.inline.as_ref()?.agent.settings.model().as_ref())
                .err()
                .map(|it| (node.span, it)),
            _ => None,
        }
    }

    /// What makes two batches the same: the flow, the settings that it reads, and the model.
    pub fn fingerprint(&self, flow: &Flow) -> String {
        let env: Vec<_> = flow
            .needs
            .values
            .iter()
            .filter(|(root, _)| *root == Root::Env)
            .map(|(_, name)| self.env.get(name))
            .collect();
        leat_core::print::sha256(format!("{env:?} {:?} {}", self.models.routes.forced, flow.source.text))
    }

    pub fn check_request(&self, flow: &Flow, request: &RunRequest) -> Result<(), Problem> {
        self.start(flow, request, "").map(drop)
    }

    pub(crate) fn start(&self, flow: &Flow, request: &RunRequest, run_id: &str) -> Result<Start, Problem> {
        let (mut request, mut start) =
            (request.clone(), Start { conversation: defaults(&flow.graph), ..self.blank_start(&flow.graph) });
        // A completion app's text is an input, usually of this name.
        if let Some(query) = request.query.as_deref().filter(|_| flow.graph.dify_mode == Some("completion")) {
            request.inputs.entry("query".into()).or_insert_with(|| query.into());
        }
        if request.dry {
            start.dry = true;
            stand_in_for_the_missing(flow, &mut request, &mut start);
        }
        start.inputs = input::bind(&flow.graph.inputs, &request.inputs, "input").map_err(|faults| {
            let slip = unknown_inputs(&flow.graph, &request.inputs).next();
            let hint = slip.unwrap_or_else(|| "give inputs with `-i name=value`, or as JSON with `--inputs`".into());
            Problem::invalid(self.masker().message(&faults)).hint(hint)
        })?;
        if flow.needs.query && request.query.is_none() {
            let reason = if flow.agent.is_some() { "the agent has no greeting" } else { "the flow reads `sys.query`" };
            return Err(Problem::invalid(format!("{reason}, and no query was given")).hint("pass `--query TEXT`"));
        }
        if [&request.user, &request.conversation].into_iter().flatten().any(|name| name.len() > NAME_BYTES) {
            let message = format!("the name of a user or a conversation may have {NAME_BYTES} bytes at most");
            return Err(Problem::invalid(message).hint("use a hash of it"));
        }
        let turn = request.history.len() as u64 + 1;
        start.history = request.history.split_off(request.history.len().saturating_sub(flow.needs.turns));
        start.sys = map! {
            "query" => request.query,
            "user" => request.user,
            "conversation_id" => request.conversation,
            "run_id" => run_id,
            "files" => request.files,
        };
        start.sys.extend(map! {
            "app" => flow.graph.name.clone(),
            "timestamp" => leat_store::now() / 1000,
            "turn" => turn,
            "trigger" => request.trigger,
        });
        Ok(start)
    }
}

/// A warning for each given input that the flow does not declare.
pub(crate) fn unknown_inputs(graph: &Graph, given: &Map) -> impl Iterator<Item = String> {
    let declared = || graph.inputs.iter().map(|input| &*input.name);
    let unknown = given.keys().filter(move |name| !declared().any(|it| it == &***name));
    unknown.map(move |name| format!("the flow has no input `{name}`; {}", suggest(name, declared(), "its inputs")))
}

fn stand_in_for_the_missing(flow: &Flow, request: &mut RunRequest, start: &mut Start) {
    // A real run may have more than these hold now, so what fails on one is excused.
    start.stand_ins.extend(flow.graph.conversation.iter().map(|variable| (Root::Conversation, variable.name.clone())));
    start.stand_ins.extend(["files", "user", "conversation_id"].map(|name| (Root::Sys, name.into())));
    for input in flow.graph.inputs.iter().filter(|input| input.default.is_empty()) {
        if request.inputs.get(&input.name).is_none_or(Value::is_null) {
            if input.must_be_given() {
                request.inputs.insert(input.name.clone(), input.placeholder());
            }
            start.stand_ins.insert((Root::Inputs, input.name.clone()));
        }
    }
    if request.query.is_none() {
        request.query = Some("<sys.query>".into());
        start.stand_ins.insert((Root::Sys, "query".into()));
    }
    stand_in_for_settings(flow, start);
}

/// The conversation's variables before its first turn.
pub(crate) fn defaults(graph: &Graph) -> Map {
    graph.conversation.iter().map(|variable| (variable.name.clone(), variable.default.clone())).collect()
}

pub(crate) fn stand_in_for_settings(flow: &Flow, start: &mut Start) {
    for (root, name) in &flow.needs.values {
        let (values, namespace) =
            if *root == Root::Env { (&mut start.env, "env") } else { (&mut start.secrets, "secrets") };
        if !values.contains_key(name) {
            Arc::make_mut(values).insert(name.clone(), format!("<{namespace}.{name}>").into());
            start.stand_ins.insert((*root, name.clone()));
        }
    }
}
