//! Answers a run's effects from mocks, and notes how they were used.

use std::collections::BTreeMap;

use leat_core::effect::{Failure, FailureKind, HttpResponse, ModelReply, Outcome, Request};
use leat_core::step::{Reading, Step};
use leat_core::{Code, Diagnostic, Map, Name, Node, Span, Value, print};
use leat_lang::tests_file::{Mock, MockReply};
use leat_project::{Flow, Project};
use leat_runtime::drive::{Answer, Answerer, Asker};

/// Which calls are made for real when they have no mock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unmocked {
    /// Those that stay on this machine.
    Local,
    /// Also model calls, searches, and requests that only read.
    Reading,
    All,
}

pub struct Mocks<'a> {
    project: &'a Project,
    flow: &'a Flow,
    mocks: &'a [Mock],
    /// Where a missing mock is reported.
    span: Span,
    unmocked: Unmocked,
    /// How many calls each mock has answered, by its position.
    calls: BTreeMap<usize, usize>,
    /// Calls that the mocks could not answer. The run's course means nothing after one.
    pub faults: Vec<Diagnostic>,
}

impl<'a> Mocks<'a> {
    pub fn new(project: &'a Project, flow: &'a Flow, mocks: &'a [Mock], span: Span, unmocked: Unmocked) -> Mocks<'a> {
        Mocks { project, flow, mocks, span, unmocked, calls: BTreeMap::new(), faults: Vec::new() }
    }

    pub(crate) fn unused(&self) -> impl Iterator<Item = Diagnostic> {
        self.mocks.iter().enumerate().filter_map(|(index, mock)| {
            let title =
                mock.inner.iter().fold(self.flow.graph[mock.node].title().to_owned(), |path, name| path + "/" + name);
            let calls = self.calls.get(&index).copied().unwrap_or(0);
            let message = match calls {
                0 => format!("the mock for `{title}` was never used"),
                _ => format!("`{title}` has {} replies, and made {}", mock.replies.len(), print::count(calls, "call")),
            };
            (calls < mock.replies.len()).then(|| {
                Diagnostic::error(Code::StepFailed, mock.span, message)
                    .hint("the run took another path; if it should, remove what is left over")
            })
        })
    }

    fn allows(&self, request: &Request) -> bool {
        match (self.unmocked, request) {
            (Unmocked::All, _) => true,
            // Its code may reach the network.
            (Unmocked::Reading, Request::Tool(tool)) if &*tool.name == "code_interpreter" => false,
            (Unmocked::Reading, _) => !request.has_side_effects(),
            (Unmocked::Local, _) => is_local(self.project, request),
        }
    }

    fn fault(&mut self, span: Span, message: String, hint: String) -> Answer {
        let fault = Diagnostic::error(Code::StepFailed, span, message).hint(hint);
        self.faults.extend((!self.faults.contains(&fault)).then_some(fault));
        Answer::Wait
    }
}

impl Answerer for Mocks<'_> {
    fn answer(&mut self, asker: &Asker<'_>, request: &Request) -> Answer {
        let node = &asker.flow.graph[asker.node];
        let mocks = self.mocks;
        let is_offline = self.unmocked == Unmocked::Local;
        let steps: Vec<_> = asker.via.iter().map(|(flow, node)| &flow.graph[*node]).chain([node]).collect();
        let is_for_step = |mock: &Mock| {
            let is_named = |(name, step): (&Name, &&Node)| step.id == *name || step.title() == &**name;
            mock.node == asker.outermost()
                && mock.inner.len() == asker.via.len()
                && mock.inner.iter().zip(&steps[1..]).all(is_named)
        };
        let title = steps.iter().map(|step| step.title()).collect::<Vec<_>>().join("/");
        let (index, mock) = match (request, mocks.iter().enumerate().find(|(_, mock)| is_for_step(mock))) {
            (Request::Timer { .. }, mock) if mock.is_some() || is_offline => return Answer::Given(Outcome::Elapsed),
            (Request::Equip(_), _) if is_offline => return Answer::EquipOffline,
            (_, Some(mock)) => mock,
            (Request::Approval(_), None) => return Answer::Wait,
            (_, None) if self.allows(request) => return Answer::Perform,
            (_, None) => {
                let field = node.fields.iter().flatten().next().map_or("field", |(name, _)| name);
                let hint = format!("add `{title}: {{{field}: …}}` under `mocks`, or pass `--live`");
                let call = if is_offline { "an outside call" } else { "a call with side effects" };
                return self.fault(self.span, format!("step `{title}` makes {call}, and has no mock"), hint);
            }
        };
        let made = self.calls.entry(index).and_modify(|calls| *calls += 1).or_insert(1);
        match mock.replies.get(if mock.repeats { 0 } else { *made - 1 }) {
            // A `Fault` is retried only if the step has a `retry` of its own.
            Some(MockReply::Error(message)) => {
                Answer::Given(Outcome::Failed(Failure::new(FailureKind::Fault, &**message)))
            }
            Some(MockReply::Outputs(fields)) => match outcome(node, fields.clone()) {
                Ok(outcome) => Answer::Given(outcome),
                Err(fault) => self.fault(
                    mock.span,
                    format!("the mock for `{title}` {fault}"),
                    "a real call could not give this".into(),
                ),
            },
            None => {
                let message = format!("`{title}` made more calls than the {} that are mocked", mock.replies.len());
                self.fault(
                    mock.span,
                    message,
                    "add to the list, or give one reply, not in a list, for every call".into(),
                )
            }
        }
    }
}

/// Whether a test may make this call without a mock: it stays on this machine, and needs no key or download.
fn is_local(project: &Project, request: &Request) -> bool {
    let by_keyword = |base: &Name| {
        project.settings.knowledge.get(&**base).is_some_and(|it| it.model.is_none() && !it.paths.is_empty())
    };
    match request {
        Request::Code(_) | Request::Extract(_) | Request::Skill(_) | Request::Agent(_) | Request::Flow(_) => true,
        Request::Search(search) => !search.rerank && search.bases.iter().all(by_keyword),
        Request::Tool(tool) => {
            matches!(&*tool.name, "calculator" | "datetime" | "json") || project.published_flow(&tool.name).is_some()
        }
        _ => false,
    }
}

/// Fills in the fields that follow from those given, as a real call would.
fn outcome(node: &Node, mut fields: Map) -> Result<Outcome, String> {
    let text = |fields: &Map, name: &str| fields.get(name).filter(|value| !value.is_null()).map(print::text);
    match &node.step {
        Step::Http(http) => {
            let status = fields.entry("status_code".into()).or_insert(200u16.into()).as_u64().unwrap_or(200) as u16;
            let body = text(&fields, "body")
                .or_else(|| fields.get("data").map(|data| data.to_string().into()))
                .unwrap_or_default();
            if http.check_status && !(200..300).contains(&status) {
                return Ok(Outcome::Http(HttpResponse { status, body, ..HttpResponse::default() }));
            }
            fields.entry("data".into()).or_insert_with(|| Value::from_json(&body).unwrap_or_default());
            fields.insert("body".into(), body.into());
        }
        Step::Llm(llm) => match (&llm.schema, fields.get(llm.reading.names()[1]).cloned(), text(&fields, "text")) {
            (None, _, _) if !node.routes.is_empty() && node.route_of(&fields).is_none() => {
                let names = node.routes.iter().filter_map(|class| class.get("class_name")).map(print::text);
                return Err(format!("needs a `class_name`: {}", print::list(names, "or")));
            }
            (None, _, _) if matches!(llm.reading, Reading::Parameters { .. }) => {
                fields.entry("__is_success".into()).or_insert(1u64.into());
            }
            (Some(schema), Some(data), _) => {
                schema.validate(&data).map_err(|fault| format!("does not fit the step's schema: {fault}"))?;
                fields.entry("text".into()).or_insert_with(|| data.to_string().into());
            }
            (Some(_), None, Some(text)) => return Ok(Outcome::Model(ModelReply { text, ..ModelReply::default() })),
            _ => {}
        },
        Step::Approval(approval) => {
            let action = text(&fields, "action").or_else(|| text(&fields, "__action_id")).unwrap_or_default();
            fields.insert("action".into(), action.clone().into());
            let timed_out = &*action == leat_core::step::Approval::TIMEOUT && approval.timeout_seconds.is_some();
            if !timed_out && !approval.actions.contains(&action) {
                return Err(format!("needs an `action`: {}", print::list(&approval.actions, "or")));
            }
            if !timed_out {
                fields.extend(leat_core::input::bind(&approval.fields, &fields, "has no fitting value: field")?);
            }
        }
        _ => {}
    }
    Ok(Outcome::Outputs(fields))
}
