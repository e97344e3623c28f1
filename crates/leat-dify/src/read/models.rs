//! The nodes that call a model once.

use leat_core::effect::{ModelName, Role};
use leat_core::expr::{Expr, Part, Ref, Root, Template, View};
use leat_core::graph::AppMode;
use leat_core::schema::Schema;
use leat_core::step::{Llm, Prompt, Reading, Step};
use leat_core::{Code, NodeId, Span, map};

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
    llm.reading = Reading::Chat;
    llm.hides_reasoning = data.get("reasoning_format").text() == "separated";
    Step::Llm(Box::new(llm))
}

pub fn classifier(lowering: &mut Lowering<'_>, data: Data<'_>, id: NodeId) -> Step {
    let class = |(number, it): (usize, Data<'_>)| {
        let label = it.get("label").filled().unwrap_or_else(|| format!("CLASS {number}").into());
        map! { "class_name" => it.get("name").name(), "class_id" => it.get("id").name(), "class_label" => label }
    };
    lowering.graph[id].routes = (1..).zip(data.get("classes").items()).map(class).collect();
    let classes =
        data.get("classes").items().map(|it| (it.get("id").name(), lowering.template(it.get("name")))).collect();
    let text = lowering.selected_text(data.get("query_variable_selector"));
    Step::Llm(Box::new(lowering.model_call(data).classifying(
        classes,
        lowering.template(data.get("instruction")),
        text,
    )))
}

pub fn extractor(lowering: &mut Lowering<'_>, data: Data<'_>, _: NodeId) -> Step {
    let wanted =
        data.get("parameters").items().map(|it| lowering.input(it.get("name"), it.get("type").text(), it)).collect();
    let text = lowering.selected_text(data.get("query"));
    Step::Llm(Box::new(lowering.model_call(data).extracting(wanted, lowering.template(data.get("instruction")), text)))
}

pub fn role(message: Data<'_>) -> Role {
    Role::SPELLINGS.iter().find(|(name, _)| *name == message.get("role").text()).map_or(Role::User, |(_, role)| *role)
}

impl Lowering<'_> {
    pub(super) fn is_chat(&self) -> bool {
        !matches!(self.graph.dify_mode, Some(AppMode::Workflow | AppMode::Completion))
    }

    pub(super) fn model_name(&self, model: Data<'_>) -> Option<ModelName> {
        let provider = model.get("provider").or(model.get("model_provider")).filled()?;
        let chosen = provider.ends_with("bedrock").then(|| super::bedrock::model_id(model)).flatten();
        Some(ModelName { provider, model: chosen.or_else(|| model.get("name").or(model.get("model")).filled())? })
    }

    pub(super) fn turns_remembered(&self, memory: Data<'_>) -> usize {
        let size = memory.get("window").enabled().and_then(|window| window.get("size").count());
        if memory.exists() && self.is_chat() { size.map_or(WHOLE_MEMORY, |size| size as usize) } else { 0 }
    }

    /// The model in an environment variable, which takes the place of the node's own.
    fn selected_model(&self, selector: Data<'_>) -> Option<Data<'_>> {
        let ["env", name] = selector.items().map(Data::text).collect::<Vec<_>>()[..] else { return None };
        let mut variables = self.file.get("workflow").get("environment_variables").items();
        let variable = variables.find(|it| it.get("name").text() == name && it.get("value_type").text() == "llm");
        if variable.is_none() {
            let message = format!("no environment variable `{name}` holds a model");
            self.error(Code::UnknownName, selector.span, message, "choose the model again in Dify's editor");
        }
        variable.map(|it| it.get("value"))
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
        let model = self.selected_model(data.get("model_selector")).unwrap_or(data.get("model"));
        let tuned = if model.get("completion_params").exists() { model } else { data.get("model") };
        Llm {
            model: self.model_name(model),
            params: self.params_for(model, tuned.get("completion_params")),
            memory: self.turns_remembered(data.get("memory")),
            files: Expr::Array(data.get("vision").enabled().map(shown).into_iter().collect()),
            ..Llm::default()
        }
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
        let Expr::Array(files) = &mut llm.files else { return };
        let holds_files = |it: &Ref| self.graph.type_of(&Expr::Ref(it.clone())).holds_files();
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
}
