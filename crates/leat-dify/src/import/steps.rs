//! Which steps each node becomes, and the keys that all of them share.

use leat_core::effect::Language;
use leat_core::expr::{Bindings, Expr, Key, Root};
use leat_core::graph::Kind;
use leat_core::recovery::{OnError, Retry};
use leat_core::step::{Approval, Code, CodeForm, List, Retrieve, Step, Tool};
use leat_core::{Map, NodeId, Type, Value, map};

use super::lists::Place;
use super::terms::Term;
use super::values::filled;
use super::{Importer, flag, ids, list, one_or_list, without_empty};
use crate::write::is_identifier;

/// The flow language's pause between attempts.
const USUAL_INTERVAL_MS: u64 = 100;

/// Built-in tools, each with the field that holds what the plugin gives as `text`.
const TEXT_FIELDS: [(&str, &str); 2] = [("datetime", "formatted"), ("url_reader", "content")];

impl Importer<'_> {
    /// Without the fork that holds its arms.
    pub(super) fn steps_of(&mut self, id: NodeId, place: Place<'_>) -> Vec<Map> {
        let node = &self.graph[id];
        self.current = id;
        let mut before = Vec::new();
        let mut after = Vec::new();
        let own = match &node.step {
            Step::Llm(llm) => self.model_call(llm, &mut before),
            Step::Agent(call) => self.agent_step(call),
            Step::Http(http) => self.http(http),
            Step::Code(code) => self.code(code),
            Step::Render(render) if self.inlines_text(render) => return Vec::new(),
            Step::Render(render) => self.render("", render),
            Step::Retrieve(retrieve) => self.retrieve(retrieve),
            Step::Tool(tool) => self.tool(tool),
            Step::Extract { file, .. } => map! { "type" => "extract-text", "file" => self.string(file) },
            Step::Approval(approval) => self.approval(approval, &mut after),
            Step::List(picked) => self.pick(picked),
            Step::Iterate(iterate) => map! { "iterate" => self.iterate(iterate) },
            Step::Loop(repeat) => map! { "loop" => self.repeat(repeat) },
            Step::Assign(assignments) => return self.assign(assignments),
            Step::Values(values) if self.readers[id.0].is_empty() || self.inlines_choice(values) => return Vec::new(),
            Step::Values(values) => map! { "type" => "set", "values" => self.values(values) },
            Step::Answer(text) => map! { "type" => "answer", "text" => self.prompt("", text) },
            Step::Outputs(outputs) if outputs.is_empty() => return Vec::new(),
            Step::Outputs(outputs) => {
                let are_plain = outputs.iter().all(|(name, _)| is_identifier(name) && name.len() <= 30);
                let ends = place.is_last && are_plain && self.graph.kind == Kind::Workflow;
                map! { "type" => if ends { "end" } else { "output" }, "outputs" => self.strings(outputs) }
            }
            Step::Break
                if self.graph.ancestry(id).nth(1).is_some_and(|it| matches!(self.graph[it].step, Step::Loop(_))) =>
            {
                map! { "type" => "break" }
            }
            Step::Break | Step::Branch(_) => return Vec::new(),
            Step::Flow(_) | Step::Fail(_) | Step::Command(_) => unreachable!("an app has no such node"),
        };
        self.current = id;
        let step = self.head(id).into_iter().chain(own).chain(self.recovery(id)).collect();
        before.into_iter().chain([step]).chain(after).collect()
    }

    pub(super) fn head(&self, id: NodeId) -> Map {
        without_empty(map! { "id" => self.ids.get(id), "label" => ids::label(&self.graph[id]) })
    }

    /// The flow says `retry: false`, so a step that says nothing is tried once.
    fn recovery(&mut self, id: NodeId) -> Map {
        let node = &self.graph[id];
        let Retry { max_retries, interval_ms, .. } = node.retry;
        let checks_status = matches!(&node.step, Step::Http(http) if http.check_status);
        let retry = match max_retries {
            0 => checks_status.then(|| 0u64.into()),
            _ if interval_ms == USUAL_INTERVAL_MS => Some(max_retries.into()),
            _ => Some(Value::from(map! { "max_retries" => max_retries, "interval" => interval_ms })),
        };
        let mut fallback = Map::new();
        if let OnError::Continue(values) = &node.on_error {
            let own = node.step.fields();
            for (name, value) in values.iter().filter(|(name, _)| node.fields.is_none() || own.contains_key(name)) {
                fallback.insert(self.renamed_field(id, name).into(), self.value(value));
            }
        }
        let on_error = (!matches!(node.on_error, OnError::Fail)).then_some("continue");
        without_empty(map! { "retry" => retry, "on_error" => on_error, "fallback" => fallback })
    }

    fn code(&mut self, code: &Code) -> Map {
        let CodeForm::Main { variables, outputs } = &code.form else { unreachable!("an app's code has a `main`") };
        let mut secrets = Map::new();
        let mut others = Map::new();
        for (name, value) in variables {
            let text = self.string(value);
            match value {
                Expr::Ref(it) if it.root == Root::Secrets => secrets.insert(name.clone(), it.field.clone().into()),
                _ => others.insert(name.clone(), text),
            };
        }
        let (language, extension) =
            if code.language == Language::Python { ("python3", "py") } else { ("javascript", "js") };
        let gives_numbers = outputs.values().any(|ty| *ty == Type::Number || ty.item() == Type::Number);
        let outputs: Map =
            outputs.iter().map(|(name, ty)| (name.clone(), map! { "type" => type_name(ty) }.into())).collect();
        let mut step = without_empty(map! {
            "type" => "code",
            "language" => language,
            "variables" => others,
            "secrets" => secrets,
            "code" => self.long_text("code", "", extension, code.text.trim_start_matches('\n').trim_end().to_owned() + "\n"),
        });
        step.insert("outputs".into(), outputs.into());
        step.extend(without_empty(map! { "booleans_as_numbers" => flag(gives_numbers) }));
        step
    }

    fn retrieve(&mut self, retrieve: &Retrieve) -> Map {
        self.result.wants.bases.extend(retrieve.named_bases());
        let mut step = map! {
            "type" => "knowledge-retrieval",
            "query" => filled(self.text(&retrieve.query)),
            "dataset_ids" => list(retrieve.named_bases()),
        };
        let filter = retrieve.filter.iter().map(|(name, value)| (name.clone(), self.value(value)));
        step.extend(without_empty(map! {
            "filter" => filter.collect::<Map>(),
            "top_k" => Some(retrieve.top_k).filter(|it| *it != 4),
            "score_threshold" => retrieve.score_threshold,
            "reranking_enable" => flag(retrieve.rerank),
        }));
        step
    }

    fn tool(&mut self, tool: &Tool) -> Map {
        let id = self.current;
        let mut read =
            self.readers[id.0].iter().flat_map(|it| self.graph[*it].refs()).filter(|it| it.root == Root::Step(id));
        let is_plain = read.all(|it| &*it.field == "text") && matches!(self.graph[id].on_error, OnError::Fail);
        let built_in = crate::read::substitute_call(&tool.name, &tool.inputs)
            .filter(|_| self.bindings.plugin(&tool.name).is_none());
        if let Some(call) = built_in.as_ref().filter(|_| is_plain)
            && let Some((_, field)) = TEXT_FIELDS.iter().find(|(name, _)| **name == *call.tool)
            && call.inputs.iter().any(|(name, _)| &*call.tool != "url_reader" || &**name == "url")
        {
            self.terms.insert(
                (id, "text".into()),
                Term::Path(self.ids.get(id).to_string(), vec![Key::Name((*field).into())]),
            );
            return without_empty(
                map! { "type" => "tool", "toolType" => call.tool.clone(), "inputs" => self.values(&call.inputs) },
            );
        }
        without_empty(
            map! { "type" => "plugin", "plugin" => tool.name.clone(), "inputs" => self.plugin_inputs(&tool.name, &tool.inputs) },
        )
    }

    /// Without those that the built-in tool which stands in for the plugin has no use for.
    pub(super) fn plugin_inputs(&mut self, plugin: &str, inputs: &Bindings) -> Map {
        let is_bound = self.bindings.plugin(plugin).is_some();
        let taken = |inputs: &Bindings| {
            crate::read::substitute_call(plugin, inputs).filter(|_| !is_bound).map(|it| it.inputs.len())
        };
        let usual = taken(&Vec::new()).filter(|_| taken(inputs).is_some());
        if usual.is_none() && !is_bound {
            self.result.wants.plugins.insert(plugin.into());
        }
        let used = inputs.iter().filter(|input| usual.is_none() || taken(&vec![(*input).clone()]) != usual);
        used.map(|(name, value)| (name.clone(), self.value_without_keys(name, value))).collect()
    }

    fn approval(&mut self, approval: &Approval, after: &mut Vec<Map>) -> Map {
        let id = self.current;
        let is_usual = approval.actions.iter().map(|it| &**it).eq([Approval::APPROVE, Approval::REJECT]);
        let step = without_empty(map! {
            "type" => "approval",
            "prompt" => self.prompt("", &approval.prompt),
            "actions" => match approval.titles.is_empty() {
                true => (!is_usual).then(|| list(approval.actions.iter().cloned())),
                false => Some(Map::from_iter(approval.actions.iter().map(|it| (it.clone(), approval.title_of(it)))).into()),
            },
            "fields" => super::file::declarations(&approval.fields),
            "timeout" => approval.timeout_seconds,
            "by" => (!approval.by.is_default()).then(|| one_or_list(approval.by.names().iter().cloned().map(Value::from).collect())),
        });
        self.is_written[id.0] = true;
        let readers = self.readers[id.0].iter().flat_map(|it| self.graph[*it].refs());
        let read: Vec<_> = readers.filter(|it| it.root == Root::Step(id)).map(|it| &it.field).collect();
        for (field, text) in
            approval.custom.iter().filter(|(field, it)| matches!(it, Expr::Text(_)) && read.contains(&field))
        {
            let form = self.ids.beside(id, "form");
            self.terms.insert((id, field.clone()), Term::Path(form.to_string(), vec![Key::Name("text".into())]));
            after.push(map! { "id" => form, "type" => "set", "values" => map! { "text" => self.value(text) } });
        }
        step
    }

    fn pick(&mut self, List { over, filters, nth, order, limit }: &List) -> Map {
        let filters = filters.iter().map(|filter| {
            let key = Some(filter.key.clone()).filter(|key| !key.is_empty());
            let mut map = without_empty(map! { "key" => key, "op" => filter.op.name() });
            map.extend((!filter.op.is_unary()).then(|| ("right".into(), self.value(&filter.right))));
            map
        });
        let filters = list(filters);
        let nth = nth.as_ref().map(|nth| self.text(nth)).map(|nth| nth.parse::<u64>().map_or(nth.into(), Value::from));
        without_empty(map! {
            "type" => "list",
            "over" => self.string(over),
            "where" => filters,
            "nth" => nth,
            "sort_by" => order.as_ref().map(|(key, _)| key.clone()).filter(|key| !key.is_empty()),
            "order" => order.as_ref().map(|(_, is_descending)| if *is_descending { "desc" } else { "asc" }),
            "limit" => *limit,
        })
    }
}

pub fn type_name(ty: &Type) -> String {
    if *ty == Type::array(Type::Any) { "array[any]".into() } else { ty.to_string() }
}
