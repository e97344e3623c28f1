//! The stored agents, and one's settings and revisions.

use axum::extract::{Path, State};
use leat_core::agent::Settings;
use leat_core::print;
use leat_runtime::agents::{AgentChange, Agents};
use serde_json::{Value, json};

use super::diff;
use super::render::{Page, page};
use crate::Shared;

/// A setting that is in none of these goes in the last.
const GROUPS: [(&str, &str); 5] = [
    ("Identity", "soul task model published"),
    ("Tools and knowledge", "tools skills knowledge_bases on_demand_context deep_research public_sources"),
    ("Guards", "grounding_required no_match_reply injection_guard guard_escalation ambiguity_check"),
    (
        "Conversation",
        "greeting auto_greeting menu_items ask_forms auto_suggest suggest_prompt proactive_cta cta_prompt",
    ),
    ("Requests", ""),
];

pub async fn list(State(server): State<Shared>) -> Page {
    page("agents", json!({ "agents": Agents::of(&server.runtime()).list().await? }))
}

fn as_lines(value: &leat_core::Value) -> String {
    value.as_array().map_or_else(
        || print::text(value).to_string(),
        |items| items.iter().map(print::text).collect::<Vec<_>>().join("\n"),
    )
}

fn differences(revision: &AgentChange) -> Value {
    let of_setting = |(key, new): (&leat_core::Name, &leat_core::Value)| json!({ "key": key, "lines": diff::of_all_lines(&as_lines(&revision.before[key]), &as_lines(new)) });
    json!({
        "number": revision.revision,
        "at": revision.at_ms,
        "cause": revision.cause,
        "changes": revision.changes.iter().map(of_setting).collect::<Value>(),
    })
}

pub async fn show(State(server): State<Shared>, Path(name): Path<String>) -> Page {
    let runtime = server.runtime();
    let stored = Agents::of(&runtime).get(&name).await?;
    let history = Agents::of(&runtime).history(&name).await?;
    let values = leat_core::Value::of(&stored.agent.settings);
    let field = |(key, schema): (&leat_core::Name, &leat_core::Value)| {
        let control = match (schema.get("type").and_then(leat_core::Value::as_str), &**key) {
            (Some("boolean"), _) => "checkbox",
            (Some("integer"), _) => "number",
            (Some("array"), _) => "lines",
            (_, "model") => "text-input",
            _ => "paragraph",
        };
        json!({
            "name": key,
            "label": key,
            "about": schema.get("description"),
            "control": control,
            "value": values.get(key).map(as_lines),
        })
    };
    let group_of =
        |key: &str| GROUPS.iter().position(|(_, keys)| keys.split(' ').any(|it| it == key)).unwrap_or(GROUPS.len() - 1);
    // A map is edited in the file, or through the API.
    let is_map = |schema: &leat_core::Value| schema.get("type").is_some_and(|it| *it == "object".into());
    let group = |(index, (title, _)): (usize, &(&str, &str))| {
        json!({
            "title": title,
            "fields": Settings::schemas().iter().filter(|(key, schema)| group_of(key) == index && !is_map(schema)).map(field).collect::<Value>(),
        })
    };
    page(
        "agent",
        json!({
            "agent": stored,
            "groups": GROUPS.iter().enumerate().map(group).collect::<Value>(),
            "revisions": history.iter().take(50).map(differences).collect::<Value>(),
        }),
    )
}
