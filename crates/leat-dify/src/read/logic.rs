//! The nodes that need no model and no network.

use leat_core::effect::Language;
use leat_core::expr::{Bindings, Expr, Part, Ref, Root, Template, View};
use leat_core::graph::BlockId;
use leat_core::roles::Roles;
use leat_core::step::{self, Approval, Assignment, Change, CodeForm, Iterate, Loop, OnItemError, Render, Step};
use leat_core::types::fields;
use leat_core::{Name, NodeId, Type, map};

use super::variables::type_named;
use super::{Data, Lowering};

/// Its fields are only for the record, since references to it read the inputs themselves.
pub fn entry(lowering: &mut Lowering<'_>, _: Data<'_>, _: NodeId) -> Step {
    let inputs = lowering.graph.inputs.iter();
    Step::Values(
        inputs.map(|it| (it.name.clone(), Expr::Ref(Ref::new(Root::Inputs, it.name.clone(), it.span)))).collect(),
    )
}

pub fn answer(lowering: &mut Lowering<'_>, data: Data<'_>, _: NodeId) -> Step {
    Step::Answer(lowering.template(data.get("answer")))
}

pub fn code(lowering: &mut Lowering<'_>, data: Data<'_>, _: NodeId) -> Step {
    let outputs = data.get("outputs").entries().map(|(name, it)| (name, type_named(it.get("type").text()))).collect();
    Step::Code(Box::new(step::Code {
        language: if data.get("code_language").text() == "javascript" {
            Language::JavaScript
        } else {
            Language::Python
        },
        text: data.get("code").name(),
        text_span: data.get("code").span,
        form: CodeForm::Main { variables: lowering.arguments(data.get("variables")), outputs },
        booleans_are_numbers: true,
        ..step::Code::default()
    }))
}

pub fn template(lowering: &mut Lowering<'_>, data: Data<'_>, _: NodeId) -> Step {
    Step::Render(Box::new(lowering.render(data.get("template"), data.get("variables"))))
}

pub fn aggregator(lowering: &mut Lowering<'_>, data: Data<'_>, id: NodeId) -> Step {
    let first =
        |group: Data<'_>| Expr::First(group.get("variables").items().filter_map(|it| lowering.selector(it)).collect());
    let advanced = data.get("advanced_settings");
    let grouped = |group: Data<'_>| {
        (group.get("group_name").name(), Expr::Object(vec![(Template::literal("output"), first(group))]))
    };
    let values: Vec<_> = match advanced.get("group_enabled").is_on() {
        true => advanced.get("groups").items().map(grouped).collect(),
        false => vec![("output".into(), first(data))],
    };
    lowering.graph[id].fields = Some(values.iter().map(|(name, _)| (name.clone(), Type::Any)).collect());
    Step::Values(values)
}

pub fn assigner(lowering: &mut Lowering<'_>, data: Data<'_>, _: NodeId) -> Step {
    let changes = [
        ("over-write", Change::Replace),
        ("set", Change::Set),
        ("clear", Change::Clear),
        ("append", Change::Append),
        ("extend", Change::Append),
        ("+=", Change::Arithmetic('+')),
        ("-=", Change::Arithmetic('-')),
        ("*=", Change::Arithmetic('*')),
        ("/=", Change::Arithmetic('/')),
        ("remove-first", Change::RemoveFirst),
        ("remove-last", Change::RemoveLast),
    ];
    let assignment = |target: Data<'_>, operation: Data<'_>, value: &dyn Fn() -> Expr| {
        let target = lowering.selector(target)?;
        if operation.is_blank() {
            lowering.warn_of_blank(operation.span, "operation for this variable", "the variable stays as it is");
            return None;
        }
        let change =
            operation.yaml.map_or(Some(Change::Replace), |it| lowering.read.choice(it, "operation", &changes))?;
        let takes_one = !matches!(change, Change::Clear | Change::RemoveFirst | Change::RemoveLast);
        Some(Assignment { target, change, value: if takes_one { value() } else { Expr::default() } })
    };
    let item = |item: Data<'_>| {
        let value = || match item.get("input_type").text() {
            "constant" => Expr::Value(lowering.value(item.get("value"))),
            _ => lowering.selected(item.get("value")),
        };
        assignment(item.get("variable_selector"), item.get("operation"), &value)
    };
    let only = || {
        assignment(data.get("assigned_variable_selector"), data.get("write_mode"), &|| {
            lowering.selected(data.get("input_variable_selector"))
        })
    };
    Step::Assign(if data.get("items").exists() {
        data.get("items").items().filter_map(item).collect()
    } else {
        Vec::from_iter(only())
    })
}

pub fn document_extractor(lowering: &mut Lowering<'_>, data: Data<'_>, _: NodeId) -> Step {
    let file = lowering.selected(data.get("variable_selector"));
    let is_list = match lowering.graph.type_of(&file) {
        Type::Any => data.get("is_array_file").is_on(),
        known => matches!(known, Type::Array(_)),
    };
    Step::Extract { file, text: if is_list { Type::array(Type::String) } else { Type::String } }
}

pub fn iteration(lowering: &mut Lowering<'_>, data: Data<'_>, id: NodeId) -> Step {
    let selector = data.get("iterator_selector");
    let output = lowering.selected(data.get("output_selector"));
    let over = lowering.selected(selector);
    let item = lowering.graph.type_of(&over).item();
    lowering.graph[id].fields =
        Some(fields([("output", Type::array(Type::Any)), ("item", item), ("index", Type::Number)]));
    let at_once = data.get("parallel_nums").count().unwrap_or(10).max(1) as usize;
    Step::Iterate(Box::new(Iterate {
        over,
        over_span: selector.span,
        body: lowering.body_of(id),
        output,
        concurrency: if data.get("is_parallel").is_on() { at_once } else { 1 },
        on_item_error: match data.get("error_handle_mode").text() {
            "continue-on-error" => OnItemError::Null,
            "remove-abnormal-output" => OnItemError::Skip,
            _ => OnItemError::Fail,
        },
        keeps_lists: data.get("flatten_output").is_off(),
    }))
}

pub fn repeat(lowering: &mut Lowering<'_>, data: Data<'_>, id: NodeId) -> Step {
    let declared = || {
        data.get("loop_variables").items().map(|it| (it.get("label").name(), type_named(it.get("var_type").text()), it))
    };
    let initial = |(name, ty, it): (Name, Type, Data<'_>)| match it.get("value_type").text() {
        "variable" => (name, lowering.selected(it.get("value"))),
        _ => (
            name,
            Expr::Value(
                Some(lowering.constant(&ty, it.get("value"))).filter(|it| !it.is_null()).unwrap_or_else(|| ty.blank()),
            ),
        ),
    };
    let variables = declared().map(initial).collect();
    lowering.graph[id].fields = Some(declared().map(|(name, ty, _)| (name, ty)).collect());
    let until = lowering.conditions(data.get("break_conditions"), data.get("logical_operator"));
    let max = data.get("loop_count").count().unwrap_or(10).max(1) as usize;
    let mut repeat = Loop { body: lowering.body_of(id), until, variables, max, ..Loop::default() };
    repeat.test_first(&lowering.graph);
    Step::Loop(Box::new(repeat))
}

pub fn human_input(lowering: &mut Lowering<'_>, data: Data<'_>, id: NodeId) -> Step {
    let field = |it: Data<'_>| lowering.input(it.get("output_variable_name"), it.get("type").text(), it);
    let form: Vec<_> = data.get("inputs").items().map(field).collect();
    let actions: Vec<Name> = data.get("user_actions").items().map(|it| it.get("id").name()).collect();
    let titled =
        data.get("user_actions").items().filter_map(|it| Some((it.get("id").name(), it.get("title").filled()?)));
    let titles = titled.filter(|(id, title)| id != title).map(|(id, title)| (id, title.into())).collect();
    let content = data.get("form_content");
    let own = |name: &str| Ref::new(Root::Step(id), name, data.span);
    let with_answers = |answer: &dyn Fn(&str) -> Vec<Part>| {
        lowering.template_of(content.text(), content.span, &|inside| {
            Some(answer(inside.strip_prefix("#$output.")?.strip_suffix('#')?))
        })
    };
    let prompt = with_answers(&|_| Vec::new());
    let rendered = with_answers(&|name| vec![Part::Ref(own(name))]);
    let hours = if data.get("timeout_unit").text() == "day" { 24 } else { 1 };
    let timeout_seconds =
        data.get("timeout").count().filter(|it| *it > 0).map(|count| count.min(100_000) * hours * 3600);
    let node = &mut lowering.graph[id];
    node.routes = actions.iter().map(|action| map! { "action" => action.clone() }).collect();
    node.fields = Some(fields([("__action_id", Type::String), ("__rendered_content", Type::String)]));
    let custom =
        vec![("__action_id".into(), Expr::Ref(own("action"))), ("__rendered_content".into(), Expr::Text(rendered))];
    // A form in the web app is the user's. One that is sent in any other way goes to staff.
    let deliveries = data.get("delivery_methods").items().filter(|it| !it.get("enabled").is_off());
    let role = |delivery: Data<'_>| if delivery.get("type").text() == "webapp" { Roles::USER } else { Roles::STAFF };
    let by = deliveries.map(|it| role(it).into()).collect();
    Step::Approval(Box::new(Approval {
        prompt,
        actions,
        titles,
        fields: form,
        timeout_seconds,
        custom,
        by,
        waiting: None,
    }))
}

impl Lowering<'_> {
    pub(super) fn render(&self, text: Data<'_>, variables: Data<'_>) -> Render {
        Render {
            reads: Default::default(),
            template: leat_template::compile(text.name(), text.span, self.limits),
            variables: self.arguments(variables),
        }
    }

    /// The variables of code or of a template.
    fn arguments(&self, list: Data<'_>) -> Bindings {
        let argument = |(name, value)| match value {
            Expr::Ref(it) => (name, Expr::Ref(Ref { view: View::Uploads, ..it })),
            other => (name, other),
        };
        self.variables(list).into_iter().map(argument).collect()
    }

    fn body_of(&self, container: NodeId) -> BlockId {
        BlockId(self.graph.blocks.iter().position(|block| block.container == Some(container)).unwrap_or_default())
    }
}
