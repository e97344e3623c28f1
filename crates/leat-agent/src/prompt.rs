//! Puts prompts together from the files in `prompts/`.

use std::sync::Arc;

use leat_core::agent::{Agent, Settings};
use leat_core::effect::{Failure, Message, Role};
use leat_core::expr::Part;
use leat_core::formula::Piece;
use leat_core::{Graph, Map, map, print};

use crate::turn::TurnContext;

macro_rules! prompts {
    ($($name:ident = $file:literal),* $(,)?) => {
        $(pub const $name: &str = include_str!(concat!("prompts/", $file, ".txt")).trim_ascii_end();)*
    };
}

prompts! {
    CALL_UNKNOWN = "call-unknown",
    CALL_WAITING = "call-waiting",
    CITE = "cite",
    CLARIFY = "clarify",
    CTA = "cta",
    FORMAT = "format",
    FORMS = "forms",
    GREET = "greet",
    GROUNDING = "grounding",
    GUARD = "guard",
    LAST_ROUND = "last-round",
    LOAD_SKILL = "load-skill",
    MATERIAL = "material",
    NO_MATCH = "no-match",
    NOTHING_FOUND = "nothing-found",
    REFUSAL = "refusal",
    REJECTED = "rejected",
    SEARCH_TOOL = "search-tool",
    SKILLS = "skills",
    SPLIT = "split",
    SUGGEST = "suggest",
    SUGGEST_FORMAT = "suggest-format",
    TURN_FAILED = "turn-failed",
    TURN_WAITING = "turn-waiting",
}

pub fn paragraphs<'a>(all: impl IntoIterator<Item = &'a str>) -> String {
    all.into_iter().filter(|it| !it.trim().is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn system_message<'a>(all: impl IntoIterator<Item = &'a str>) -> Option<Message> {
    Some(Message::new(Role::System, paragraphs(all))).filter(|message| !message.text.is_empty())
}

pub fn identity(settings: &Settings) -> Option<Message> {
    system_message([&*settings.soul, &settings.task])
}

/// Nothing in it changes from turn to turn, so providers can cache it. Passages go with the user's message.
pub fn system(TurnContext { settings, equipment, start, .. }: &TurnContext<'_>) -> Option<Message> {
    let listed: String = equipment.skills.iter().map(|it| format!("\n- {}: {}", it.name, it.description)).collect();
    let skills = format!("{SKILLS}{listed}");
    let format = start.schema.as_ref().map(|schema| format!("{FORMAT}\n{schema}")).unwrap_or_default();
    let parts = [
        (true, &*settings.soul),
        (true, &settings.task),
        (!equipment.skills.is_empty(), &skills),
        (!equipment.bases.is_empty(), CITE),
        (settings.grounding_required, GROUNDING),
        (settings.injection_guard && !(equipment.bases.is_empty() && equipment.tools.is_empty()), GUARD),
        (settings.ask_forms && start.schema.is_none(), FORMS),
        (start.schema.is_some(), &format),
        (settings.proactive_cta, settings.cta_prompt.as_deref().unwrap_or(CTA)),
    ];
    system_message(parts.into_iter().filter_map(|(wanted, text)| wanted.then_some(text)))
}

pub fn with_material(material: &str, query: &str) -> String {
    let (before, after) = MATERIAL.split_once("{material}").unwrap_or_default();
    format!("{before}{material}{after}\n{query}")
}

/// If `injection_guard` is on, wraps untrusted text in tags that mark it as data. The text cannot close those tags.
pub fn as_data(settings: &Settings, text: &str) -> String {
    if !settings.injection_guard {
        return text.to_owned();
    }
    let mut pieces = text.split('<');
    let mut fenced = format!("<data>\n{}", pieces.next().unwrap_or_default());
    for piece in pieces {
        let tag = piece.trim_start_matches(|c: char| !c.is_alphanumeric()).get(..4);
        fenced.extend([if tag.is_some_and(|tag| tag.eq_ignore_ascii_case("data")) { "&lt;" } else { "<" }, piece]);
    }
    fenced + "\n</data>"
}

/// The agent, with its inputs filled into the prompts that read them.
pub fn with_inputs(mut agent: Arc<Agent>, graph: &Graph, inputs: &Map) -> Result<Arc<Agent>, Failure> {
    for (key, template) in &graph.prompts {
        let context = Arc::new(map! { "inputs" => inputs.clone() });
        let mut text = String::new();
        for part in &template.parts {
            let pieces = match part {
                Part::Text(text) => vec![Piece::Text(text.clone())],
                Part::Ref(it) => {
                    vec![Piece::Value(inputs.get(&it.field).and_then(|field| it.follow(field)).cloned().into())]
                }
                Part::Formula(formula) => formula.jinja.compiled.pieces(&context)?,
            };
            text.extend(pieces.iter().map(|piece| match piece {
                Piece::Text(text) => text.to_string(),
                Piece::Value(value) => print::text(value).to_string(),
            }));
        }
        let settings = &mut Arc::make_mut(&mut agent).settings;
        let prompt = if &**key == "soul" { &mut settings.soul } else { &mut settings.task };
        *prompt = text.into();
    }
    Ok(agent)
}
