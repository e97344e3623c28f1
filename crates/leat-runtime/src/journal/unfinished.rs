//! What an agent did in the turns that have no answer, read back from their runs.

use leat_core::agent::part;
use leat_core::effect::{CallFate, Outcome, ProposedCall, Turn, Unfinished};
use leat_core::{Status, print};
use leat_store::{Conversation, ConversationId, Db, Result, RunRow};

use crate::records::{StepRecord, StepStatus};
use crate::secrets::masked;

/// Puts those that wait, and those that called a tool, among the conversation's turns.
pub fn add_turns(db: &Db<'_>, id: ConversationId, conversation: &mut Conversation, is_agent: bool) -> Result<()> {
    let has_older = conversation.length > conversation.turns.len() as i64;
    let since = conversation.turns.first().filter(|_| has_older).map_or(i64::MIN, |(at, _)| *at);
    for run in db.unfinished_runs(id)? {
        let is_waiting = run.status == Status::Paused;
        if run.started_at < since && !is_waiting {
            continue;
        }
        let steps = StepRecord::all_in(&db.trace_of(run.key)?)?;
        let calls = if steps.is_empty() { calls_in_journal(db, &run)? } else { calls_in_trace(&steps, is_agent) };
        if calls.is_empty() && !is_waiting {
            continue;
        }
        let start = masked(&db.fields_of_start(run.key, &["sys"])?);
        let query = start.get("sys").and_then(|sys| sys.get("query")).map(print::text).unwrap_or_default();
        let turn = Turn { query, unfinished: Some(Unfinished { is_waiting, calls }), ..Turn::default() };
        let place = conversation.turns.partition_point(|(at, _)| *at <= run.started_at);
        conversation.turns.insert(place, (run.started_at, leat_core::Value::of(&turn)));
    }
    Ok(())
}

/// Those of the run's own agent, or of its `agent` steps.
fn calls_in_trace(steps: &[StepRecord], is_agent: bool) -> Vec<(ProposedCall, CallFate)> {
    let is_agents = |step: &&StepRecord| match step.parent.and_then(|parent| steps.get(parent)) {
        Some(parent) => !is_agent && parent.type_name == "agent" && !parent.called,
        None => is_agent,
    };
    steps.iter().filter(is_agents).filter_map(call_of).collect()
}

fn call_of(step: &StepRecord) -> Option<(ProposedCall, CallFate)> {
    if step.type_name == "approval" && step.status == StepStatus::Waiting {
        return Some((step.inputs.get("call")?.to_record().ok()?, CallFate::Waiting));
    }
    if step.type_name != "tool" || [part::SKILL, part::OTHER_TOOL].contains(&step.title()) {
        return None;
    }
    let fate = match (step.status, &step.error) {
        (StepStatus::Succeeded, _) => CallFate::Done(step.outputs.as_object().cloned().unwrap_or_default()),
        (StepStatus::Waiting, _) => CallFate::Waiting,
        (StepStatus::Failed | StepStatus::Recovered, Some(error)) => CallFate::Failed(error.clone()),
        _ => CallFate::Unknown,
    };
    Some((ProposedCall { tool: step.title().into(), arguments: step.inputs.clone() }, fate))
}

/// A run that crashed has no trace, but its journal has each call that a model asked for.
fn calls_in_journal(db: &Db<'_>, run: &RunRow) -> Result<Vec<(ProposedCall, CallFate)>> {
    let mut entries = db.journal(run.key)?;
    entries.sort_by_key(|entry| entry.position);
    let outcomes = entries.iter().filter_map(|entry| masked(entry.outcome.as_ref()?).to_record().ok());
    let asked =
        outcomes.flat_map(|outcome| if let Outcome::Model(reply) = outcome { reply.tool_calls } else { Vec::new() });
    Ok(asked.map(|call| (ProposedCall { tool: call.name, arguments: call.arguments }, CallFate::Unknown)).collect())
}
