//! Turns the machines' events into a record for each step.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use leat_core::agent::part;
use leat_core::effect::{Failure, Outcome, Request};
use leat_core::machine::{End, Event, StepId};
use leat_core::step::Step;
use leat_core::{Graph, NodeId, Status, Value, map};

use super::abridge::{Budgets, Side};
use super::{Observer, Update};
use crate::records::{CallKind, FailedAttempt, StepRecord, StepStatus};
use crate::secrets::Masker;

/// Where one machine's steps are in the trace.
pub struct Steps {
    graph: Arc<Graph>,
    /// The position of the step that called the machine.
    caller: Option<usize>,
    /// By [`StepId`].
    positions: Vec<usize>,
    nodes: Vec<NodeId>,
}

impl Steps {
    pub fn new(graph: Arc<Graph>, caller: Option<usize>) -> Steps {
        Steps { graph, caller, positions: Vec::new(), nodes: Vec::new() }
    }

    pub fn position(&self, step: StepId) -> Option<usize> {
        self.positions.get(step.0).copied()
    }
}

pub struct Trace {
    masker: Arc<Masker>,
    began: Instant,
    /// When a resumed run first started, and how long before `began` that was.
    resumed: Option<(i64, f64)>,
    /// While the journal is being replayed, time is that of its last outcome.
    replaying_ms: Option<f64>,
    budgets: Budgets,
    /// By position: the reply to a step's newest call, in case the step fails on it.
    replies: HashMap<usize, Value>,
    pub records: Vec<StepRecord>,
}

impl Trace {
    pub fn new(masker: Arc<Masker>, first_started_at: Option<i64>) -> Trace {
        let resumed = first_started_at.map(|at| (at, (leat_store::now() - at) as f64));
        let replaying_ms = resumed.map(|_| 0.0);
        Trace {
            masker,
            began: Instant::now(),
            resumed,
            replaying_ms,
            budgets: Budgets::default(),
            replies: HashMap::new(),
            records: Vec::new(),
        }
    }

    pub fn replay_at(&mut self, at: Option<i64>) {
        self.replaying_ms = at.zip(self.resumed).map(|(at, (started_at, _))| (at - started_at) as f64);
    }

    pub fn event(&mut self, steps: &mut Steps, event: Event, observer: &mut dyn Observer) {
        let live = || self.began.elapsed().as_micros() as f64 / 1000.0 + self.resumed.map_or(0.0, |(_, before)| before);
        let now = self.replaying_ms.unwrap_or_else(live);
        let position = match event {
            Event::Started { node, within, .. } => {
                steps.positions.push(self.records.len());
                steps.nodes.push(node);
                self.open(steps, node, within, StepRecord { attempts: 1, started_ms: now, ..StepRecord::default() })
            }
            Event::Skipped { node, within } => self.open(
                steps,
                node,
                within,
                StepRecord { status: StepStatus::Skipped, started_ms: now, ..StepRecord::default() },
            ),
            Event::Retrying { step, failure, .. } => {
                self.note_failure(steps, step, &failure, now);
                let record = &mut self.records[steps.positions[step.0]];
                record.attempts += 1;
                record.error = Some(self.masker.message(&failure.message));
                steps.positions[step.0]
            }
            Event::Ended { step, inputs, end } => self.close(steps, step, inputs, end, now),
        };
        observer.observe(Update::Step(position, &self.records[position]));
    }

    fn open(&mut self, steps: &Steps, node: NodeId, within: Option<(StepId, usize)>, record: StepRecord) -> usize {
        let node = &steps.graph[node];
        self.records.push(StepRecord {
            node: node.id.clone(),
            label: node.label.clone(),
            type_name: node.type_name.into(),
            parent: within.map(|(step, _)| steps.positions[step.0]).or(steps.caller),
            called: steps.caller.is_some(),
            round: within.map(|(_, round)| round),
            outside: node.step.has_effect(),
            ..record
        });
        self.records.len() - 1
    }

    fn close(&mut self, steps: &Steps, step: StepId, inputs: Value, end: End, now: f64) -> usize {
        let (status, fields, failure) = match end {
            End::Succeeded(fields) => (StepStatus::Succeeded, Some(fields), None),
            End::Recovered(fields, failure) => (StepStatus::Recovered, Some(fields), Some(failure)),
            End::Excused(failure) => (StepStatus::Recovered, None, Some(failure)),
            End::Failed(failure) => (StepStatus::Failed, None, Some(failure)),
            End::Cancelled => (StepStatus::Cancelled, None, None),
        };
        let position = steps.positions[step.0];
        let has_more_to_show = self.replies.contains_key(&position) || self.records[position].attempts > 1;
        failure.iter().filter(|_| has_more_to_show).for_each(|failure| self.note_failure(steps, step, failure, now));
        self.replies.remove(&position);
        let inputs = self.shown(steps, step, Side::Inputs, &inputs);
        let outputs = fields.map(Value::Object).unwrap_or_default();
        // What came from outside is the job's own size, and a test that is made from the run needs all of it.
        let kind = &steps.graph[steps.nodes[step.0]].step;
        let outputs = if kind.has_effect() && !matches!(kind, Step::Code(_)) {
            self.masker.value(&outputs)
        } else {
            self.shown(steps, step, Side::Outputs, &outputs)
        };
        let record = &mut self.records[steps.positions[step.0]];
        if !inputs.is_null() {
            record.inputs = inputs;
        }
        record.status = status;
        record.outputs = outputs;
        record.error = failure.map(|failure| self.masker.message(&failure.message));
        record.elapsed_ms = ((now - record.started_ms) * 1000.0).round() / 1000.0;
        steps.positions[step.0]
    }

    fn note_failure(&mut self, steps: &Steps, step: StepId, failure: &Failure, now: f64) {
        let position = steps.positions[step.0];
        let reply = self.replies.remove(&position).unwrap_or_default();
        let reply = self.shown(steps, step, Side::Outputs, &reply);
        let attempt = FailedAttempt { error: self.masker.message(&failure.message), ended_ms: now, reply };
        self.records[position].failed_attempts.push(attempt);
    }

    /// Notes a step's first request. Later ones are repeats or repairs of it.
    pub fn request(&mut self, steps: &Steps, step: StepId, request: &Request) {
        let position = steps.positions[step.0];
        if self.records[position].inputs.is_null() && !matches!(request, Request::Timer { .. }) {
            self.records[position].inputs = self.shown(steps, step, Side::Inputs, &request.shown());
            let record = &mut self.records[position];
            record.call = CallKind::of(request);
            match request {
                Request::Approval(approval) => record.by_user = approval.by.has_user(),
                // An agent's step for any tool of `server/*` would not say which.
                Request::Tool(tool)
                    if steps.graph[steps.nodes[step.0]].implicit
                        && record.label.is_none()
                        && &*record.node == part::OTHER_TOOL =>
                {
                    record.label = Some(tool.name.clone())
                }
                _ => {}
            }
        }
    }

    fn shown(&mut self, steps: &Steps, step: StepId, side: Side, value: &Value) -> Value {
        let account = (Arc::as_ptr(&steps.graph).addr(), steps.nodes[step.0], side);
        let abridged = self.budgets.abridge(account, value, &|cut| self.masker.message(cut));
        self.masker.value(abridged.as_ref().unwrap_or(value))
    }

    pub fn outcome(&mut self, steps: &Steps, step: StepId, outcome: &Outcome) {
        let position = steps.positions[step.0];
        let record = &mut self.records[position];
        match outcome {
            Outcome::Http(reply) if !(200..300).contains(&reply.status) => {
                let reply = map! { "status_code" => reply.status, "headers" => reply.headers.clone(), "body" => reply.body.clone() };
                self.replies.insert(position, reply.into());
            }
            Outcome::Model(reply) => *record.usage.get_or_insert_default() += reply.usage,
            Outcome::Code { log, .. } | Outcome::Failed(Failure { log, .. }) => {
                record.log = log.as_ref().map(|log| self.masker.message(log));
            }
            _ => {}
        }
    }

    /// Steps that have not ended are waiting, or were cut short, as the run is.
    pub fn finish(mut self, run: Status) -> Vec<StepRecord> {
        for record in self.records.iter_mut().filter(|record| record.status == StepStatus::Running) {
            record.status = match run {
                Status::Running => StepStatus::Running,
                Status::Paused => StepStatus::Waiting,
                _ => StepStatus::Cancelled,
            };
        }
        self.records
    }
}
