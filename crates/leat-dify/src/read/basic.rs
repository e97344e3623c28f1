//! Chat, completion and agent apps, which have settings in place of a graph.

use leat_core::effect::Role;
use leat_core::expr::{Expr, Part, Ref, Root, Template, View};
use leat_core::graph::{MAIN, Port};
use leat_core::step::{Llm, Prompt, Reading, Retrieve, Step};
use leat_core::{Code, Node, NodeId, Span};

use super::models::{Special, WHOLE_MEMORY, query, role};
use super::{AppMode, Data, Lowering};

impl Lowering<'_> {
    pub(super) fn basic_app(&mut self, mode: AppMode, config: Data<'_>) {
        for (kind, field) in config.get("user_input_form").items().flat_map(Data::entries) {
            if &*kind == "external_data_tool" {
                self.warn(
                    Code::Unsupported,
                    field.span,
                    "an external data tool is not called",
                    "give its value as an input",
                );
            }
            let input = self.input(field.get("variable"), &kind, field);
            self.graph
                .inputs
                .push(leat_core::input::Input { required: input.required && &*kind != "external_data_tool", ..input });
        }
        let span = config.get("model").get("name").span;
        let agent_mode = config.get("agent_mode");
        let listed = config
            .get("dataset_configs")
            .get("datasets")
            .get("datasets")
            .items()
            .chain(agent_mode.get("tools").items());
        let datasets: Vec<_> = listed.filter_map(|it| it.get("dataset").enabled()).map(|it| it.get("id")).collect();
        let asked = match config.get("dataset_query_variable").filled().filter(|_| !self.is_chat()) {
            Some(input) => Part::Ref(Ref::new(Root::Inputs, input, span)),
            None => query(span),
        };
        let asked = Template { parts: vec![asked], span };
        let names: Vec<_> = self.graph.inputs.iter().map(|input| input.name.clone()).collect();
        let input = |inside: &str| {
            let name = names.iter().find(|name| ***name == *inside)?;
            Some(vec![Part::Ref(Ref::new(Root::Inputs, name.clone(), span))])
        };
        let filter =
            if datasets.is_empty() { Vec::new() } else { self.metadata_filter(config.get("dataset_configs"), &input) };
        let search = (mode != AppMode::AgentChat && !datasets.is_empty()).then(|| {
            let search = self.search(asked.clone(), datasets.iter().copied(), config.get("dataset_configs"));
            let step = Step::Retrieve(Box::new(Retrieve { filter: filter.clone(), ..search }));
            self.append("retrieval", "knowledge-retrieval", span, step)
        });
        let context = Vec::from_iter(
            search.map(|it| Part::Ref(Ref { view: View::Passages, ..Ref::new(Root::Step(it), "result", span) })),
        );
        let special = |inside: &str| match inside {
            "#context#" => Some(context.clone()),
            "#query#" => Some(vec![query(span)]),
            _ => input(inside),
        };
        let type_name = if mode == AppMode::AgentChat { "agent" } else { "llm" };
        let id = self.append(type_name, type_name, span, Step::default());
        let step = if mode == AppMode::AgentChat {
            let instruction =
                self.template_of(config.get("pre_prompt").text(), config.get("pre_prompt").span, &special);
            let mut inline = self.inline_agent(
                config.get("model"),
                agent_mode.get("tools"),
                agent_mode.get("max_iteration").count(),
                instruction,
            );
            inline.agent.settings.knowledge_bases =
                self.base_choices(datasets.iter().copied(), filter, config.get("dataset_configs").span);
            inline.agent.settings.on_demand_context = !datasets.is_empty();
            self.agent_step(inline, asked, WHOLE_MEMORY, id)
        } else {
            Step::Llm(Box::new(self.basic_call(config, &context, &special)))
        };
        self.answer_with(id, step);
    }

    /// Gives the node its step, whose text is then the app's answer.
    pub(super) fn answer_with(&mut self, id: NodeId, step: Step) {
        let span = self.graph[id].span;
        self.graph[id].fields = Some(step.fields());
        self.graph[id].step = step;
        let answer = Template { parts: vec![Part::Ref(Ref::new(Root::Step(id), "text", span))], span };
        let end = self.append("answer", "answer", span, Step::Answer(answer));
        self.graph[end].implicit = true;
    }

    fn basic_call(&self, config: Data<'_>, context: &[Part], special: Special<'_>) -> Llm {
        let model = config.get("model");
        let is_chat = self.is_chat();
        let mut llm = Llm {
            model: self.model_name(model),
            params: self.params(model),
            memory: if is_chat { WHOLE_MEMORY } else { 0 },
            files: Expr::Ref(Ref { view: View::Viewable, ..Ref::new(Root::Sys, "files", model.span) }),
            reading: Reading::Chat,
            ..Llm::default()
        };
        let text = |text: Data<'_>| self.template_of(text.text(), text.span, special);
        let messages = config.get("chat_prompt_config").get("prompt");
        let completion = config.get("completion_prompt_config");
        match (config.get("prompt_type").text(), model.get("mode").text()) {
            ("advanced", "completion") => {
                self.completion(
                    &mut llm,
                    completion.get("prompt").get("text"),
                    completion.get("conversation_histories_role"),
                    special,
                );
                return llm;
            }
            ("advanced", _) => {
                llm.messages = messages.items().map(|it| (role(it), Prompt::Text(text(it.get("text"))))).collect()
            }
            _ => {
                let mut prompt = text(config.get("pre_prompt"));
                if !context.is_empty() {
                    let before = Part::Text(concat!(include_str!("prompts/context.txt"), "<context>\n").into());
                    prompt.parts.splice(..0, [&[before], context, &[Part::Text("\n</context>\n\n".into())]].concat());
                }
                llm.messages.push((if is_chat { Role::System } else { Role::User }, Prompt::Text(prompt)));
            }
        }
        llm.messages.extend(
            is_chat.then(|| (Role::User, Prompt::Text(Template { parts: vec![query(model.span)], span: model.span }))),
        );
        llm
    }

    pub(super) fn append(&mut self, id: &str, type_name: &'static str, span: Span, step: Step) -> NodeId {
        let last = self.graph.node_ids().last();
        let node = self.graph.add_node(
            MAIN,
            Node { id: id.into(), type_name, span, fields: Some(step.fields()), step, ..Node::default() },
        );
        if let Some(last) = last {
            self.graph.connect(last, Port::Next, node);
        }
        node
    }
}
