//! The nodes that call a model once, and the one that searches.

use leat_core::effect::{ModelName, Role};
use leat_core::expr::{Expr, Part, Ref, Root, Template, View};
use leat_core::graph::AppMode;
use leat_core::input::Input;
use leat_core::schema::Schema;
use leat_core::step::{Llm, Prompt, Reading, Retrieve, Step};
use leat_core::{Code, Map, Name, NodeId, Span, Value, map};

use super::{Data, Lowering};

/// How many turns a memory with no window holds.
pub const WHOLE_MEMORY: usize = 500;

pub type Special<'a> = &'a dyn Fn(&str) -> Option<Vec<Part>>;

pub fn query(span: Span) -> Part {
    Part::Ref(Ref::new(Root::Sys, "query", span))
}

pub fn llm(lowering: &mut Lowering<'_>, data: Data<'_>, id: NodeId) -> Step {
    let mut llm = lowering.model_call(data);
    let context = data.get("context").enabled().and_then(|it| lowering.selector(it.get("variable_selector")));
    let context = Vec::from_iter(context.map(|it| Part::Ref(Ref { view: View::Passages, ..it })));
    let special = |inside: &str| (inside == "#context#").then(|| context.clone());
    let prompts = data.get("prompt_template");
    let memory = data.get("memory");
    let jinja = |it: Data<'_>| {
        Box::new(lowering.render(it.get("jinja2_text"), data.get("prompt_config").get("jinja2_variables")))
    };
    let is_jinja = |it: Data<'_>| it.get("edition_type").text() == "jinja2";
    if prompts.is_list() {
        let text = |text: Data<'_>| lowering.template_of(text.text(), text.span, &special);
        let prompt =
            |it: Data<'_>| if is_jinja(it) { Prompt::Jinja(jinja(it)) } else { Prompt::Text(text(it.get("text"))) };
        llm.messages = prompts.items().map(|it| (role(it), prompt(it))).collect();
        if memory.exists() && lowering.is_chat() {
            let asked = memory.get("query_prompt_template");
            let asked = if asked.filled().is_some() {
                text(asked)
            } else {
                Template { parts: vec![query(memory.span)], span: memory.span }
            };
            llm.messages.push((Role::User, Prompt::Text(asked)));
        }
    } else if is_jinja(prompts) {
        llm.messages = vec![(Role::User, Prompt::Jinja(jinja(prompts)))];
    } else {
        lowering.completion(&mut llm, prompts.get("text"), memory.get("role_prefix"), &special);
    }
    lowering.attach_files_in_prompts(&mut llm);
    if llm.messages.iter().all(|(_, prompt)| matches!(prompt, Prompt::Text(text) if text.parts.is_empty()))
        && llm.files.refs().is_empty()
    {
        lowering.warn(Code::BadValue, lowering.graph[id].span, "this node has no prompt", "it will fail when it runs");
    }
    let schema = data.get("structured_output").get("schema");
    if data.get("structured_output_enabled").or(data.get("structured_output_switch_on")).is_on()
        && schema.entries().next().is_some()
    {
        let unusable = |fault| {
            lowering.warn(
                Code::BadSchema,
                schema.span,
                format!("this is not a JSON Schema: {fault}"),
                "any object is accepted",
            )
        };
        llm.schema = Schema::compile(lowering.value(schema))
            .map_err(unusable)
            .or_else(|()| Schema::compile(map! { "type" => "object" }.into()))
            .ok();
    }
    llm.reading = Reading::Chat { separated: data.get("reasoning_format").text() == "separated" };
    Step::Llm(Box::new(llm))
}

pub fn classifier(lowering: &mut Lowering<'_>, data: Data<'_>, id: NodeId) -> Step {
    let class = |(number, it): (usize, Data<'_>)| {
        let label = it.get("label").filled().unwrap_or_else(|| format!("CLASS {number}").into());
        map! { "class_name" => it.get("name").name(), "class_id" => it.get("id").name(), "class_label" => label }
    };
    lowering.graph[id].routes = (1..).zip(data.get("classes").items()).map(class).collect();
    let mut parts = vec![Part::Text(include_str!("prompts/classify.txt").into())];
    for class in data.get("classes").items() {
        parts.push(Part::Text(format!("\n- id {}: ", Value::from(class.get("id").name())).into()));
        parts.extend(lowering.template(class.get("name")).parts);
    }
    let llm = lowering.judging_call(data, parts, data.get("query_variable_selector"));
    Step::Llm(Box::new(Llm { reading: Reading::Class, ..llm }))
}

pub fn extractor(lowering: &mut Lowering<'_>, data: Data<'_>, _: NodeId) -> Step {
    let wanted: Vec<Input> =
        data.get("parameters").items().map(|it| lowering.input(it.get("name"), it.get("type").text(), it)).collect();
    let properties: Map = wanted.iter().map(|it| (it.name.clone(), it.json_schema())).collect();
    let required: Value = wanted.iter().filter(|it| it.required).map(|it| it.name.clone().into()).collect();
    let schema = Value::from(map! { "type" => "object", "properties" => properties, "required" => required });
    let parts = vec![Part::Text(format!("{}{schema}", include_str!("prompts/extract.txt")).into())];
    let llm = lowering.judging_call(data, parts, data.get("query"));
    Step::Llm(Box::new(Llm { reading: Reading::Parameters(wanted), ..llm }))
}

pub fn retrieval(lowering: &mut Lowering<'_>, data: Data<'_>, _: NodeId) -> Step {
    let filtering = data.get("metadata_filtering_mode");
    if matches!(filtering.text(), "manual" | "automatic") {
        lowering.warn(
            Code::Unsupported,
            filtering.span,
            "documents are not filtered by metadata",
            "put them in bases of their own",
        );
    }
    let query = lowering.selected_text(data.get("query_variable_selector"));
    lowering.search(query, data.get("dataset_ids").items(), data.get("multiple_retrieval_config"))
}

pub fn role(message: Data<'_>) -> Role {
    Role::SPELLINGS.iter().find(|(name, _)| *name == message.get("role").text()).map_or(Role::User, |(_, role)| *role)
}

impl Lowering<'_> {
    pub(super) fn is_chat(&self) -> bool {
        !matches!(self.graph.dify_mode, Some(AppMode::Workflow | AppMode::Completion))
    }

    pub(super) fn model_name(&self, model: Data<'_>) -> Option<ModelName> {
        let provider = model.get("provider").filled()?;
        let chosen = provider.ends_with("bedrock").then(|| super::bedrock::model_id(model)).flatten();
        Some(ModelName { provider, model: chosen.or_else(|| model.get("name").or(model.get("model")).filled())? })
    }

    pub(super) fn turns_remembered(&self, memory: Data<'_>) -> usize {
        let size = memory.get("window").enabled().and_then(|window| window.get("size").count());
        if memory.exists() && self.is_chat() { size.map_or(WHOLE_MEMORY, |size| size as usize) } else { 0 }
    }

    /// The model, its memory and what it is shown.
    fn model_call(&self, data: Data<'_>) -> Llm {
        let shown = |vision: Data<'_>| {
            let files = self.selector(vision.get("configs").get("variable_selector")).unwrap_or(Ref::new(
                Root::Sys,
                "files",
                vision.span,
            ));
            Expr::Ref(Ref { view: View::Viewable, ..files })
        };
        Llm {
            model: self.model_name(data.get("model")),
            params: self.params(data.get("model")),
            memory: self.turns_remembered(data.get("memory")),
            files: Expr::Array(data.get("vision").enabled().map(shown).into_iter().collect()),
            ..Llm::default()
        }
    }

    /// Our instruction and then the author's, about the text that `selector` gives.
    fn judging_call(&self, data: Data<'_>, mut parts: Vec<Part>, selector: Data<'_>) -> Llm {
        let instruction = self.template(data.get("instruction"));
        parts.extend(
            (!instruction.parts.is_empty()).then(|| Part::Text("\n\n".into())).into_iter().chain(instruction.parts),
        );
        let messages =
            [(Role::System, Template { parts, span: data.span }), (Role::User, self.selected_text(selector))];
        Llm { messages: messages.map(|(role, text)| (role, Prompt::Text(text))).into(), ..self.model_call(data) }
    }

    /// One text, in which `{{#histories#}}` stands for the earlier turns.
    pub(super) fn completion(&self, llm: &mut Llm, text: Data<'_>, prefixes: Data<'_>, special: Special<'_>) {
        let halves =
            text.text().split_once("{{#histories#}}").map(|(before, after)| (before.trim_end(), after.trim_start()));
        let (before, after) = halves.unwrap_or(("", text.text()));
        let prompt = |text_part| Prompt::Text(self.template_of(text_part, text.span, special));
        llm.messages = vec![(Role::System, prompt(before)), (Role::User, prompt(after))];
        let speaker = |role: &str, usual: &str| {
            prefixes.get(role).or(prefixes.get(&format!("{role}_prefix"))).filled().unwrap_or_else(|| usual.into())
        };
        llm.completion = true;
        llm.speakers = Some([speaker("user", "Human"), speaker("assistant", "Assistant")]);
    }

    /// A file that a prompt names is shown to the model, not described to it.
    fn attach_files_in_prompts(&self, llm: &mut Llm) {
        let (Expr::Array(files), holds_files) =
            (&mut llm.files, |it: &Ref| self.graph.type_of(&Expr::Ref(it.clone())).holds_files())
        else {
            return;
        };
        for (_, prompt) in &mut llm.messages {
            let Prompt::Text(Template { parts, .. }) = prompt else { continue };
            for part in
                parts.extract_if(.., |part| matches!(part, Part::Ref(it) if it.view == View::Plain && holds_files(it)))
            {
                let Part::Ref(named) = part else { continue };
                if !files.iter().flat_map(Expr::refs).any(|it| (it.root, &it.field) == (named.root, &named.field)) {
                    files.push(Expr::Ref(Ref { view: View::Viewable, ..named }));
                }
            }
        }
    }

    pub(super) fn bases<'y>(&self, ids: impl Iterator<Item = Data<'y>>) -> Vec<Name> {
        ids.map(|id| self.bindings.dataset(id.text())).collect()
    }

    /// Only Dify can call the reranker that an app names, so results are reranked only if the project has its own.
    pub(super) fn search<'y>(&self, query: Template, ids: impl Iterator<Item = Data<'y>>, config: Data<'_>) -> Step {
        let threshold_is_off =
            config.get("score_threshold_enabled").exists() && !config.get("score_threshold_enabled").is_on();
        Step::Retrieve(Box::new(Retrieve {
            query,
            bases: self.bases(ids).into_iter().map(|name| Expr::Value(name.into())).collect(),
            filter: Vec::new(),
            top_k: config.get("top_k").count().unwrap_or(4).max(1) as usize,
            score_threshold: config.get("score_threshold").number().filter(|_| !threshold_is_off),
            rerank: config.get("reranking_enable").is_on() && self.bindings.has_reranker(),
        }))
    }
}
