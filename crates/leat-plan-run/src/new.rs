//! Having a model write a plan.

use std::path::Path;
use std::sync::Arc;

use leat_core::agent::{Agent, Settings, Tuning};
use leat_core::effect::Turn;
use leat_core::{Map, Source, Value, map, print};
use leat_plan::{PLAN_FILE, Plan, json, task_file};
use leat_project::{Flow, Problem};
use leat_runtime::watch::Observer;
use leat_runtime::{RunRequest, Runs, Runtime, checks};
use leat_tools::Workspace;
use tokio_util::sync::CancellationToken;

use crate::run::with_workspace;
use crate::{pretty, save, timestamp, unwritable};

const REPAIRS: usize = 3;
const TOOL_ROUNDS: u32 = 30;

/// Nothing is saved unless it fits the schema.
pub async fn new_plan(
    runtime: &Runtime,
    goal: &str,
    folder: &Path,
    observer: &mut dyn Observer,
    stop: &CancellationToken,
) -> Result<Plan, Problem> {
    if [PLAN_FILE, ".task"].iter().any(|name| folder.join(name).exists()) {
        return Err(Problem::invalid(format!("{} holds a plan already", folder.display()))
            .hint("name another folder with `--out`"));
    }
    leat_runtime::services::try_writing(folder).map_err(|error| {
        Problem::invalid(format!("a plan cannot be saved in {}: {error}", folder.display()))
            .hint("name another folder with `--out`")
    })?;
    let settings = Settings {
        soul: include_str!("planner.txt").into(),
        tools: Workspace::tool_names(false),
        ask_forms: false,
        injection_guard: false,
        tool_rounds: Some(TOOL_ROUNDS),
        ..Settings::default()
    };
    let agent =
        Agent { name: "planner".into(), settings, tuning: Some(Tuning { answers_last: true, ..Tuning::default() }) };
    let graph =
        agent.graph(agent.settings.tools.iter().map(|tool| (tool.clone(), None)).collect(), |_| Default::default());
    let flow = Arc::new(Flow::generated(Arc::new(Source::new("the planner", "")), graph, Some(agent)));
    checks::preflight(runtime, &flow).await?;
    let runs = Runs::new(with_workspace(runtime, None)?);
    let mut query = goal.to_owned();
    let mut history = Vec::new();
    let mut faults = Vec::new();
    for _ in 0..=REPAIRS {
        let request = RunRequest { query: Some(query.clone()), history: history.clone(), ..RunRequest::default() };
        let answer = runs
            .run(&flow, request, observer, stop)
            .await
            .into_outputs()?
            .get("answer")
            .map(print::text)
            .unwrap_or_default();
        faults = match plan_in_reply(&answer) {
            Ok(plan) => return save(&plan, folder).map(|()| plan).map_err(unwritable(folder)),
            Err(faults) => faults,
        };
        history.push(Turn { query: query.into(), answer, ..Turn::default() });
        query = format!(
            "That plan cannot be used:\n- {}\nReply again with the whole plan, mended, as JSON alone.",
            faults.join("\n- ")
        );
    }
    let message = format!(
        "the model wrote no valid plan in {} tries, so none was saved; the last time: {}",
        REPAIRS + 1,
        faults.join("; ")
    );
    Err(Problem::failed(message).hint("make the goal smaller, or choose a stronger model with `--model`"))
}

/// The object in a reply that holds the tasks, and its text. Failing that, what is wrong with the longest thing that
/// began like one, so that a task inside a broken plan does not pass for the plan.
fn find_plan(answer: &str) -> Result<(Value, &str), String> {
    let mut at = 0;
    let mut longest = Err("the reply holds no JSON object".to_owned());
    let mut longest_length = 0;
    while let Some(start) = answer[at..].find('{').map(|offset| at + offset) {
        let rest = &answer[start..];
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        let (length, found) = match stream.next() {
            Some(Ok(value)) => (stream.byte_offset(), Ok((value, &rest[..stream.byte_offset()]))),
            Some(Err(error)) => {
                let before: usize = rest.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
                let length = rest.ceil_char_boundary((before + error.column().saturating_sub(1)).max(1));
                let near = &rest[rest.floor_char_boundary(length.saturating_sub(40))..length];
                (length, Err(format!("the reply is not valid JSON: {error} of the object, after `{}`", near.trim())))
            }
            None => break,
        };
        match &found {
            Ok((value, _)) if value.get("tasks").or(value.get("plan")).is_some() => return found,
            // An error outweighs the whole parts of the broken object that follow it.
            Ok(_) if longest.is_err() && longest_length > 1 => {}
            _ if length > longest_length => {
                longest = found;
                longest_length = length;
            }
            _ => {}
        }
        at = start + length;
    }
    longest
}

/// The plan in a reply, with what follows from its tasks filled in; or its faults.
fn plan_in_reply(answer: &str) -> Result<Plan, Vec<String>> {
    let (written, text) = find_plan(answer).map_err(|fault| vec![fault])?;
    let repeated = json::repeated_keys(text)
        .into_iter()
        .filter(|it| leat_plan::drives_execution(it.strip_prefix("/plan").unwrap_or(it)));
    let repeated: Vec<_> = repeated.map(|pointer| format!("the key at {pointer} is written twice")).collect();
    if !repeated.is_empty() {
        return Err(repeated);
    }
    let mut draft: Map =
        written.get("plan").iter().chain([&&written]).filter_map(|it| it.as_object()).flat_map(Map::clone).collect();
    draft.retain(|key, _| !matches!(&**key, "plan" | "task_ids"));
    let not_begun = |task: &Value| {
        task.as_object().map_or(task.clone(), |it| {
            Map::from_iter(it.clone().into_iter().filter(|(key, _)| !matches!(&**key, "status" | "result"))).into()
        })
    };
    let tasks = draft.get("tasks").and_then(Value::as_array).unwrap_or_default().iter().map(not_begun).collect();

    let plan_type = if draft.contains_key("fix_context") { "fix" } else { "feature" };
    draft.extend([
        ("tasks".into(), tasks),
        (
            "_metadata".into(),
            map! { "timestamp" => timestamp(), "source" => "direct-planning", "plan_type" => plan_type }.into(),
        ),
    ]);
    let (overview, tasks) = leat_plan::split(&draft.into());
    let open = |name: &str| {
        let task =
            tasks.iter().find(|task| task.get("id").and_then(Value::as_str).is_some_and(|id| task_file(id) == name));
        Ok(Source::new(name, pretty(task.unwrap_or(&Value::Null))))
    };
    let (plan, findings) = leat_plan::read(Source::new(PLAN_FILE, pretty(&overview)), open, &[], true);
    let errors = findings.iter().flat_map(|(source, found)| {
        found.iter().filter(|it| it.is_error()).map(move |it| format!("in {}: {}", source.name, it.message))
    });
    plan.ok_or_else(|| errors.take(20).collect())
}
