//! The agents that a file keeps under `agent_packages`, for agent nodes of version 2 and apps of `mode: agent`.

use leat_core::agent::BaseChoice;
use leat_core::expr::{Expr, Key, Part, Ref, Root, Template};
use leat_core::schema::Schema;
use leat_core::step::{InlineAgent, Step};
use leat_core::{Code, Map, Name, NodeId, Type, Value, map};

use super::models::{WHOLE_MEMORY, query};
use super::variables::type_named;
use super::{Data, Lowering};

/// The output that says which route the agent chose.
const ROUTE: &str = "switch";

pub fn read(lowering: &mut Lowering<'_>, data: Data<'_>, id: NodeId) -> Step {
    let soul = lowering.soul(data.get("agent_binding").get("package_ref"));
    let inline = lowering.packaged_agent(soul);
    let job = data.get("agent_job");
    lowering.refuse_any(job.get("human_contacts"), "ask a person");
    let asked = lowering.job(job);
    let mut step = lowering.agent_step(inline, asked, 0, id);
    let mut outputs = object_schema(job.get("declared_outputs"));
    let routes = Vec::from_iter(routes(data));
    if !routes.is_empty() {
        let meaning = |route: &Data<'_>| format!("{}: {}", route.get("id").text(), route.get("name").text());
        let about = routes.iter().map(meaning).collect::<Vec<_>>().join("\n");
        let ids: Value = routes.iter().map(|route| route.get("id").name().into()).collect();
        outputs
            .properties
            .insert(ROUTE.into(), map! { "type" => "string", "enum" => ids, "description" => about }.into());
        outputs.required.push(ROUTE.into());
        lowering.graph[id].routes = routes.iter().map(|route| map! { ROUTE => route.get("id").name() }).collect();
    }
    let mut fields = leat_core::types::fields([("files", Type::array(Type::File)), ("json", Type::object())]);
    if let Step::Agent(call) = &mut step
        && !outputs.properties.is_empty()
    {
        let own =
            |name: &Name| Ref { path: vec![Key::Name(name.clone())], ..Ref::new(Root::Step(id), "data", job.span) };
        call.custom = outputs.properties.keys().map(|name| (name.clone(), Expr::Ref(own(name)))).collect();
        fields.extend(outputs.properties.iter().map(|(name, schema)| (name.clone(), Type::of_schema(schema))));
        call.schema = Schema::compile(outputs.into_value()).ok();
    }
    for output in job.get("declared_outputs").items().filter(|it| it.get("type").text() == "file") {
        lowering.error(Code::Unsupported, output.span, "leat's agents cannot give a file", "have it give text");
    }
    lowering.graph[id].fields = Some(fields);
    step
}

pub fn routes(node: Data<'_>) -> impl Iterator<Item = Data<'_>> {
    node.get("agent_job").get("output_routes").enabled().into_iter().flat_map(|it| it.get("routes").items())
}

struct ObjectSchema {
    properties: Map,
    required: Vec<Value>,
}

impl ObjectSchema {
    fn into_value(self) -> Value {
        map! { "type" => "object", "properties" => self.properties, "required" => self.required }.into()
    }
}

fn object_schema(declared: Data<'_>) -> ObjectSchema {
    let is_required = |it: &Data<'_>| !it.get("required").is_off();
    ObjectSchema {
        properties: declared.items().map(|it| (it.get("name").name(), schema_of(it))).collect(),
        required: declared.items().filter(is_required).map(|it| it.get("name").name().into()).collect(),
    }
}

fn schema_of(output: Data<'_>) -> Value {
    let schema = match output.get("type").text() {
        "object" => object_schema(output.get("children")).into_value(),
        "array" => map! { "type" => "array", "items" => schema_of(output.get("array_item")) }.into(),
        other => type_named(other).json_schema().into(),
    };
    schema.with(output.get("description").filled().map(|it| map! { "description" => it }).unwrap_or_default())
}

/// A prompt in which each mention, such as `[§tool:id:label§]`, is the label or else the id.
fn without_mentions(prompt: &str) -> String {
    let mut text = String::new();
    let mut rest = prompt;
    while let Some((before, (mention, after))) = rest.split_once("[§").and_then(|(a, b)| Some((a, b.split_once("§]")?)))
    {
        text.extend([before, mention.splitn(3, ':').last().unwrap_or_default()]);
        rest = after;
    }
    text + rest
}

impl<'a> Lowering<'a> {
    pub(super) fn packaged_agent_app(&mut self, agent: Data<'_>) {
        let soul = self.soul(agent.get("package_ref"));
        let variables = soul.get("app_variables").items();
        self.graph.inputs = variables.map(|it| self.input(it.get("name"), it.get("type").text(), it)).collect();
        let id = self.append("agent", "agent", agent.span, Step::default());
        let asked = Template { parts: vec![query(agent.span)], span: agent.span };
        let step = self.agent_step(self.packaged_agent(soul), asked, WHOLE_MEMORY, id);
        self.answer_with(id, step);
        self.features(soul.get("app_features"));
    }

    fn soul(&self, reference: Data<'_>) -> Data<'a> {
        let package = self.file.get("agent_packages").get(reference.text());
        if !package.exists() {
            let message = format!("the file has no agent `{}` under `agent_packages`", reference.text());
            self.error(Code::UnknownAgent, reference.span, message, "export the app from Dify again");
        }
        package.get("soul")
    }

    fn packaged_agent(&self, soul: Data<'_>) -> InlineAgent {
        self.refuse_any(soul.get("tools").get("cli_tools"), "run a command-line tool");
        self.refuse_any(soul.get("config_skills"), "load a skill from a package");
        self.refuse_any(soul.get("config_files"), "open a file of a package");
        self.refuse_any(soul.get("human").get("contacts"), "ask a person");
        let tools = soul.get("tools").get("dify_tools");
        for all in tools.items().filter(|it| is_on(*it) && it.get("tool_name").filled().is_none()) {
            let hint = "name each tool that the agent needs";
            self.error(Code::Unsupported, all.span, "leat cannot tell which tools this plugin has", hint);
        }
        let prompt = soul.get("prompt").get("system_prompt");
        let variable = |name: &str| {
            let input = self.graph.inputs.iter().find(|input| *input.name == *name)?;
            Some(vec![Part::Ref(Ref::new(Root::Inputs, input.name.clone(), prompt.span))])
        };
        let instruction = self.template_of(&without_mentions(prompt.text()), prompt.span, &variable);
        let mut inline = self.inline_agent(soul.get("model"), tools, None, instruction);
        let knowledge = soul.get("knowledge");
        let mut bases: Vec<BaseChoice> = Vec::new();
        for set in knowledge.get("sets").items() {
            let filtering = set.get("metadata_filtering");
            let filter = self.filter_by(filtering.get("mode"), filtering.get("conditions"), &|_| None);
            let ids = set.get("datasets").items().map(|it| it.get("id"));
            bases.extend(self.base_choices(ids, filter, filtering.span));
        }
        let spaces = knowledge.get("spaces").items().map(|it| it.get("control_space_id"));
        bases.extend(self.base_choices(spaces, Vec::new(), knowledge.span));
        inline.agent.settings.on_demand_context = !bases.is_empty();
        inline.agent.settings.knowledge_bases = bases;
        inline
    }

    /// The task with its values filled in, and in a chat what the user asked.
    fn job(&self, job: Data<'_>) -> Template {
        let prompt = job.get("workflow_prompt");
        let mut asked = self.template_of(&without_mentions(prompt.text()), prompt.span, &|_| None);
        let mut add = |label: String, value: Part| {
            let gap = if asked.parts.is_empty() { "" } else { "\n\n" };
            asked.parts.extend([Part::Text(format!("{gap}{label}: ").into()), value]);
        };
        for output in job.get("previous_node_output_refs").items().filter(|_| prompt.filled().is_none()) {
            self.selector(output.get("selector")).into_iter().for_each(|it| add(it.field.to_string(), Part::Ref(it)));
        }
        if self.is_chat() {
            add("The user's message".into(), query(job.span));
        }
        if asked.parts.is_empty() { Template::literal("Do your job.") } else { asked }
    }

    fn refuse_any(&self, list: Data<'_>, what: &str) {
        if let Some(first) = list.items().find(|it| is_on(*it)) {
            let hint =
                "remove it in Dify's editor; after `leat import`, give the agent one of leat's own tools or skills";
            self.error(
                Code::Unsupported,
                first.span,
                format!("this agent would {what}, which leat cannot do for it"),
                hint,
            );
        }
    }
}

fn is_on(item: Data<'_>) -> bool {
    !item.get("enabled").is_off()
}
