//! Agent files.

use leat_core::agent::{self, Agent, BaseChoice, Patch, Settings};
use leat_core::expr::{Expr, Ref, Root};
use leat_core::input::Input;
use leat_core::tool::{Catalog, Lookup, covers};
use leat_core::types::Fields;
use leat_core::{Code, Diagnostic, Graph, Limits, Map, Name, Span, Type, Value, map};
use leat_yaml::{Reader, Yaml};

use crate::Lowering;

pub struct AgentFile {
    pub agent: Agent,
    /// Only the settings that the file names.
    pub patch: Patch,
    pub graph: Graph,
}

pub fn is_agent(yaml: &Yaml) -> bool {
    yaml.get("kind").and_then(Yaml::spelling).is_some_and(|kind| &**kind == "agent")
}

pub fn read_agent(yaml: &Yaml, read: &Reader<'_>, limits: &Limits, catalog: &dyn Catalog) -> Option<AgentFile> {
    let mut keys = read.keys(yaml, "an agent")?;
    keys.required("kind");
    let name = keys.required("name").and_then(|it| {
        agent::name(&read.text(it)?).map_or_else(|fault| read.refuse(Code::BadName, it.span, fault, "rename it"), Some)
    });
    let mut prompts = Vec::new();
    let given = Settings::schemas().iter().filter_map(|(key, schema)| {
        let yaml = keys.optional(key)?;
        if !PROMPTS.contains(&&**key) || yaml.is_null() {
            return Some((key.clone(), setting(read, yaml, schema)?));
        }
        let (text, span) = crate::included::text(read, catalog, yaml)?;
        prompts.push((key.clone(), text.clone(), span));
        Some((key.clone(), text.into()))
    });
    let patch = Patch::new(given.collect()).unwrap_or_default();
    // `leat agent get --json` prints it, and that is a file too.
    keys.optional("revision");
    let mut agent = Agent { name: name.unwrap_or_default(), settings: patch.apply(&Settings::default()), tuning: None };
    let mut lowering = Lowering::new(read, limits, catalog);
    let plugins = lowering.add_plugins(&mut agent, yaml);
    if let Some(given) = yaml.get("plugins").filter(|_| plugins.iter().flatten().any(|(_, it)| !it.refs().is_empty())) {
        let hint = "write the values out, or describe the agent in a flow's `agent` step";
        read.refuse::<()>(Code::BadReference, given.span, "an agent file's `plugins` cannot hold references", hint);
    }
    for (preset, fixed) in agent.tuning.iter_mut().flat_map(|tuning| &mut tuning.presets).zip(plugins) {
        preset.fixed = fixed.into_iter().map(|(name, value)| (name, constant(value))).collect();
    }
    warn_of_unused_settings(yaml, read, &agent.settings);
    let place = |key: &str| yaml.entry(key).or(yaml.entry("name")).map(|entry| entry.key_span).unwrap_or_default();
    let mut tools = tools(yaml, read, catalog);
    tools.extend(agent.tuning.iter().flat_map(|it| &it.presets).map(|preset| (preset.tool.clone(), None)));
    check_approve_tools(yaml, read, catalog, &tools);
    let mut graph = agent.graph(tools, place);
    graph.inputs = yaml.get("inputs").filter(|it| !it.is_null()).map(|it| lowering.inputs(it)).unwrap_or_default();
    prompts
        .into_iter()
        .for_each(|(key, text, span)| add_prompt(&mut graph, key, &text, span, Lowering::new(read, limits, catalog)));
    Some(AgentFile { agent, patch, graph })
}

/// The value of an expression that reads nothing.
fn constant(expr: Expr) -> Value {
    match expr {
        Expr::Value(value) => value,
        Expr::Array(items) => items.into_iter().map(constant).collect(),
        Expr::Object(entries) => {
            let entries =
                entries.into_iter().map(|(key, it)| (key.as_literal().unwrap_or_default().into(), constant(it)));
            entries.collect::<Map>().into()
        }
        _ => Value::Null,
    }
}

/// The settings that may be in a file, and may read `inputs`.
pub(crate) const PROMPTS: [&str; 2] = ["soul", "task"];

/// A prompt that reads `inputs` is a template, and each name that it reads is an input of the agent's. Any other is
/// plain text, braces and all.
fn add_prompt(graph: &mut Graph, key: Name, text: &str, span: Span, mut lowering: Lowering<'_>) {
    if !leat_template::reads::paths(text).iter().any(|path| path.name == "inputs" && !path.keys.is_empty()) {
        return;
    }
    let template = lowering.parse_template(Some(text), span);
    lowering.report_unknown_names();
    for Ref { root, field, span, .. } in template.refs() {
        match root {
            Root::Inputs if !graph.inputs.iter().any(|input| input.name == *field) => graph.inputs.push(Input {
                name: field.clone(),
                span: *span,
                ty: Type::Any,
                required: false,
                ..Input::default()
            }),
            Root::Inputs | Root::Unknown => {}
            _ => {
                let hint = "give the value under `inputs` of the step that asks the agent";
                lowering.read.refuse::<()>(
                    Code::BadReference,
                    *span,
                    "an agent's prompts can read only `inputs`",
                    hint,
                );
            }
        }
    }
    graph.prompts.push((key, template));
}

pub(crate) fn setting(read: &Reader<'_>, yaml: &Yaml, schema: &Value) -> Option<Value> {
    let bound = |key| schema.get(key).and_then(Value::as_u64).unwrap_or(0);
    Some(match schema.get("type").and_then(Value::as_str) {
        _ if yaml.is_null() => Value::Null,
        Some("object") => read
            .entries(yaml)
            .iter()
            .filter_map(|it| Some((it.key.clone(), read.value(&it.value)?)))
            .collect::<Map>()
            .into(),
        Some("boolean") => read.boolean(yaml)?.into(),
        Some("integer") => read.integer(yaml, bound("minimum")..=bound("maximum"))?.into(),
        Some("array") if schema.get("items").is_some_and(|items| items.get("properties").is_some()) => {
            read.list(yaml, 0).iter().filter_map(|item| base(read, item)).collect()
        }
        Some("array") => read.list(yaml, 0).iter().filter_map(|item| read.text(item)).map(Value::from).collect(),
        _ => read.text(yaml)?.into(),
    })
}

/// A base's name, or its `name` and `filter`.
fn base(read: &Reader<'_>, yaml: &Yaml) -> Option<Value> {
    if yaml.entries().is_empty() {
        return read.text(yaml).map(Value::from);
    }
    let mut keys = read.keys(yaml, "a base")?;
    let name = keys.required("name").and_then(|it| read.text(it));
    let Some(filter) = keys.optional("filter") else { return name.map(Value::from) };
    let value = |yaml: &Yaml| match read.text(yaml)? {
        text if text.contains("{{") && !BaseChoice::is_user(&text) => read.refuse(
            Code::BadValue,
            yaml.span,
            "an agent's filter cannot read this",
            "write a value, or `{{ sys.user }}`",
        ),
        text => Some(Value::from(text)),
    };
    let values = |yaml: &Yaml| match yaml.spelling() {
        Some(_) => value(yaml).unwrap_or_default(),
        None => read.list(yaml, 1).iter().filter_map(value).collect(),
    };
    let filter: Map = read.entries(filter).iter().map(|it| (it.key.clone(), values(&it.value))).collect();
    Some(map! { "name" => name?, "filter" => filter }.into())
}

/// The agent's own tools and its skills', with their outputs.
pub(crate) fn tools(yaml: &Yaml, read: &Reader<'_>, catalog: &dyn Catalog) -> Vec<(Name, Option<Fields>)> {
    let listed = |key| {
        yaml.get(key).map_or(&[][..], Yaml::items).iter().filter_map(|it| Some((it.spelling()?.clone(), it.span)))
    };
    let mut named: Vec<_> = listed("tools").collect();
    for (name, span) in listed("skills") {
        match catalog.skill(&name) {
            Ok((skill, warnings)) => {
                named.extend(skill.tools.into_iter().map(|tool| (tool, span)));
                let warning = |text| Diagnostic::warning(Code::BadSkill, span, format!("in skill `{name}`, {text}"));
                warnings.into_iter().for_each(|text| read.report(warning(text).hint("it is passed over")));
            }
            Err(failure) => read
                .report(Diagnostic { hint: failure.hint, ..Diagnostic::error(Code::BadSkill, span, failure.message) }),
        }
    }
    let mut tools = Vec::<(Name, _)>::new();
    for (name, span) in named {
        match catalog.tool(&name) {
            _ if tools.iter().any(|(known, _)| *known == name) => {}
            Lookup::Known(spec) => tools.push((name, spec.fields)),
            Lookup::Remote => tools.push((name, None)),
            Lookup::Unknown { message, hint } => {
                read.report(Diagnostic::error(Code::UnknownTool, span, message).hint(hint))
            }
        }
    }
    tools
}

/// Checks that each entry of `approve_tools` names a tool. A misspelt one would let that tool run without approval.
pub(crate) fn check_approve_tools(
    yaml: &Yaml,
    read: &Reader<'_>,
    catalog: &dyn Catalog,
    tools: &[(Name, Option<Fields>)],
) {
    let own_name = |name: &str| if let Lookup::Known(spec) = catalog.tool(name) { Some(spec.name) } else { None };
    for entry in yaml.get("approve_tools").map_or(&[][..], Yaml::items) {
        let Some(name) = entry.spelling() else { continue };
        if tools.iter().any(|(tool, _)| covers(tool, name) || covers(name, tool)) {
            continue;
        }
        let is_same = |tool: &&Name| own_name(tool).is_some_and(|own| Some(own) == own_name(name));
        let same_server =
            |tool: &&Name| tool.split_once('/').is_some_and(|(server, _)| covers(&format!("{server}/*"), name));
        let listed = || tools.iter().map(|(tool, _)| tool);
        let message = format!("`{name}` is not among the agent's tools");
        read.report(match (catalog.tool(name), listed().find(is_same)) {
            (Lookup::Unknown { message, hint }, _) => {
                Diagnostic::error(Code::UnknownTool, entry.span, message).hint(hint)
            }
            (_, Some(tool)) => Diagnostic::error(Code::UnknownTool, entry.span, message)
                .hint(format!("write `{tool}`, as under `tools`")),
            _ => {
                let nearest = leat_core::diagnostic::nearest(name, listed().filter(same_server).map(|tool| &**tool));
                let hint =
                    nearest.map_or("add it to `tools`, or remove it here".into(), |it| format!("did you mean `{it}`?"));
                Diagnostic::warning(Code::Unused, entry.span, message).hint(hint)
            }
        });
    }
}

fn warn_of_unused_settings(yaml: &Yaml, read: &Reader<'_>, settings: &Settings) {
    let no_bases = settings.knowledge_bases.is_empty();
    let has_nothing = no_bases && settings.tools.is_empty() && settings.skills.is_empty();
    let unused = [
        (
            "grounding_required",
            settings.grounding_required && has_nothing,
            "refuses every question without `knowledge_bases` or `tools`",
        ),
        ("deep_research", settings.deep_research && no_bases, "does nothing without `knowledge_bases`"),
        ("on_demand_context", settings.on_demand_context && no_bases, "does nothing without `knowledge_bases`"),
    ];
    for (key, _, fault) in unused.into_iter().filter(|(_, is_unused, _)| *is_unused) {
        let span = yaml.entry(key).map(|entry| entry.key_span).unwrap_or_default();
        read.report(
            Diagnostic::warning(Code::Unused, span, format!("`{key}` {fault}")).hint("add one, or remove the setting"),
        );
    }
}

/// The file that [`read_agent`] reads as this agent.
pub fn write_agent(agent: &Agent) -> Map {
    map! { "kind" => "agent" }.into_iter().chain(Value::of(agent).as_object().cloned().unwrap_or_default()).collect()
}
