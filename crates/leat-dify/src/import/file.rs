//! The top level of the flow.

use leat_core::check::key_in;
use leat_core::expr::Root;
use leat_core::graph::{Kind, MAIN};
use leat_core::input::Input;
use leat_core::recovery::Retry;
use leat_core::step::Step;
use leat_core::trigger::{Trigger, TriggerKind, Webhook};
use leat_core::{Map, Name, Node, Type, Value, map, print};
use leat_yaml::pretty::COMMENT;

use super::lists::Place;
use super::steps::type_name;
use super::values::filled;
use super::{Importer, flag, list, one_or_list, without_empty};

impl Importer<'_> {
    pub(super) fn flow_file(&mut self) -> Map {
        let graph = self.graph;
        let mut steps = self.list(Place { block: MAIN, scope: &[], is_last: true });
        let ending = self.ending(&mut steps);
        let is_read = |input: &&Input| {
            &*input.name != Webhook::RAW_INPUT
                || graph.nodes.iter().flat_map(Node::refs).any(|it| it.field == input.name && it.span != input.span)
        };
        let would_retry = |node: &Node| {
            matches!(node.step, Step::Llm(_) | Step::Http(_) | Step::Tool(_)) && node.retry == Retry::default()
        };
        let moderation = &graph.moderation;
        let moderates =
            !moderation.keywords.is_empty() && (moderation.input_reply.is_some() || moderation.output_reply.is_some());
        let moderation = map! {
            "keywords" => list(moderation.keywords.iter().cloned()),
            "input_reply" => moderation.input_reply.clone(),
            "output_reply" => moderation.output_reply.clone(),
        };
        let tries_once = graph.nodes.iter().any(would_retry);
        let about_retries = tries_once
            .then(|| "With `retry: false` a call is tried once, as in Dify. Without it, leat retries.".into());
        let comments: Vec<String> = self.notes.take_rest().into_iter().chain(about_retries).collect();
        let mut file = without_empty(map! {
            COMMENT => (!comments.is_empty()).then(|| comments.join("\n")),
            "kind" => if graph.kind == Kind::Workflow { "workflow" } else { "chatflow" },
            "name" => graph.name.clone(),
            "description" => graph.description.clone(),
            "retry" => tries_once.then_some(false),
            "greeting" => graph.opening.statement.clone(),
            "menu_items" => list(graph.opening.questions.iter().cloned()),
            "auto_suggest" => flag(graph.suggesting.is_some()),
            "suggest_prompt" => graph.suggesting.as_ref().and_then(|it| it.prompt.clone()),
            "moderation" => moderates.then(|| without_empty(moderation)),
            "triggers" => one_or_list(graph.triggers.iter().map(trigger).collect()),
            "settings" => self.settings(),
            "inputs" => declarations(graph.inputs.iter().filter(is_read)),
            "conversation" => declarations(&graph.conversation),
            "steps" => list(steps),
        });
        file.extend(ending);
        file
    }

    /// The flow's own `answer` or `outputs`: its last step, if that only gives them.
    fn ending(&mut self, steps: &mut Vec<Map>) -> Map {
        let is_workflow = self.graph.kind == Kind::Workflow;
        let kind = if is_workflow { "end" } else { "answer" };
        let own_key = if is_workflow { "outputs" } else { "text" };
        let key = if is_workflow { "outputs" } else { "answer" };
        let only_gives = |step: &mut Map| {
            step.get("type") == Some(&kind.into())
                && step.keys().all(|it| ["id", "label", "type", own_key, COMMENT].contains(&&**it))
        };
        let last = steps.pop_if(only_gives);
        if let Some(comment) = last.as_ref().and_then(|step| step.get(COMMENT)) {
            self.notes.put_back(print::text(comment).to_string());
        }
        if is_workflow && steps.is_empty() {
            steps.push(map! { "id" => self.ids.fresh("nothing"), "type" => "set", "values" => Map::new() });
        }
        let gives = |id: leat_core::NodeId| match &self.graph[id].step {
            Step::Outputs(outputs) => !outputs.is_empty() && self.is_written[id.0],
            step => matches!(step, Step::Answer(_)) && self.is_written[id.0],
        };
        match last {
            Some(step) => map! { key => step[own_key].clone() },
            None if self.graph.node_ids().any(gives) => Map::new(),
            None if is_workflow => map! { key => Map::new() },
            None => map! { key => filled(String::new()) },
        }
    }

    /// Those that the flow reads. One that looks like a key is left for the environment to give.
    fn settings(&mut self) -> Map {
        let graph = self.graph;
        let read: Vec<_> =
            graph.nodes.iter().flat_map(Node::refs).filter(|it| it.root == Root::Env).map(|it| &it.field).collect();
        let mut settings = Map::new();
        for Input { name, default, .. } in graph.env.iter().filter(|it| read.contains(&&it.name)) {
            if default.as_str().is_some_and(|text| key_in(name, text).is_some()) {
                self.result.wants.variables.insert(format!("LEAT_ENV_{name}"));
            } else {
                settings.insert(name.clone(), default.clone());
            }
        }
        settings
    }

    /// What `sys.trigger` is in a flow, for the entry with this id.
    pub(super) fn trigger_name(&self, entry: &str) -> Name {
        let triggers = &self.graph.triggers;
        let Some(index) = triggers.iter().position(|it| *it.id == *entry) else { return "start".into() };
        let kind = kind_of(&triggers[index]);
        match triggers[..index].iter().filter(|it| kind_of(it) == kind).count() {
            0 => kind.into(),
            earlier => format!("{kind}-{}", earlier + 1).into(),
        }
    }
}

fn kind_of(trigger: &Trigger) -> &'static str {
    if matches!(trigger.kind, TriggerKind::Schedule(_)) { "schedule" } else { "webhook" }
}

fn trigger(trigger: &Trigger) -> Value {
    let names = |pairs: &[(Name, Name)]| {
        pairs.iter().map(|(input, name)| (input.clone(), name.clone().into())).collect::<Map>()
    };
    let response = |(status, body): &(u16, Name)| {
        without_empty(map! { "status" => *status, "body" => Some(body.clone()).filter(|body| !body.is_empty()) })
    };
    match &trigger.kind {
        TriggerKind::Schedule(it) => {
            without_empty(map! { "schedule" => it.cron.clone(), "timezone" => it.timezone.clone() })
        }
        TriggerKind::Webhook(it) => map! {
            "webhook" => without_empty(map! {
                "headers" => names(&it.headers),
                "params" => names(&it.params),
                "response" => it.response.as_ref().map(response),
            }),
        },
    }
    .into()
}

pub fn declarations<'i>(inputs: impl IntoIterator<Item = &'i Input>) -> Map {
    inputs.into_iter().map(|input| (input.name.clone(), declaration(input).into())).collect()
}

fn declaration(input: &Input) -> Map {
    let options: Vec<_> = input.options.iter().filter(|it| !it.is_empty()).cloned().collect();
    let is_select = input.ty == Type::String && !options.is_empty();
    let has_default = !input.default.is_null();
    let mut keys = without_empty(map! {
        "type" => if is_select { "select".into() } else { type_name(&input.ty) },
        "options" => list(options),
        "label" => input.label.clone().filter(|label| *label != input.name),
        "description" => input.description.clone(),
        "multiline" => flag(input.multiline),
        "hidden" => flag(input.hidden),
        "max_length" => input.max_length,
        "required" => (input.required == has_default).then_some(input.required),
    });
    keys.extend(has_default.then(|| ("default".into(), input.default.clone())));
    keys
}
