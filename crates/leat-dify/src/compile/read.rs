//! Where the app finds what a reference reads.

use leat_core::expr::{Expr, Key, Ref, Root};
use leat_core::graph::Kind;
use leat_core::recovery::OnError;
use leat_core::step::{Approval, CodeForm, Step};
use leat_core::{Name, NodeId, Type, map};

use super::prepare::{commas, quoted};
use super::steps::{BODY_RESULT, SET_VALUES, default_value};
use super::{Compiler, list};

/// A node, a field, and keys into the field.
pub type Selector = Vec<Name>;

pub enum Reading {
    /// A Dify selector. Unless `sure`, its value may be missing. Code, templates and outputs read a missing value as
    /// null; text and conditions do not.
    Direct { selector: Selector, sure: bool },
    /// An expression for the step's Python node.
    Python(String),
}

impl Reading {
    fn null() -> Reading {
        Reading::Python("None".into())
    }

    fn of(node: &str, field: &str, sure: bool) -> Reading {
        Reading::Direct { selector: vec![node.into(), field.into()], sure }
    }
}

impl Compiler<'_> {
    /// A selector for a place that takes a missing value for null. `name` is for a value that must be worked out.
    pub(super) fn selector(&mut self, name: &str, expr: &Expr) -> Selector {
        self.select(name, expr, false)
    }

    /// A selector that always finds something, if only null.
    pub(super) fn sure_selector(&mut self, name: &str, expr: &Expr) -> Selector {
        self.select(name, expr, true)
    }

    fn select(&mut self, name: &str, expr: &Expr, must_find: bool) -> Selector {
        let ty = self.type_of(expr);
        if let Expr::Ref(reference) = expr
            && let Reading::Direct { selector, sure } = self.read(reference)
        {
            if sure || !must_find {
                return selector;
            }
            if !matches!(ty, Type::String | Type::Number | Type::Boolean) {
                return self.or_null(selector, reference, &ty);
            }
        }
        let python = self.python(expr);
        self.prepared(name, python, &ty)
    }

    /// An aggregator passes on any list or object, where code could return only some.
    fn or_null(&mut self, selector: Selector, reference: &Ref, ty: &Type) -> Selector {
        let null = self.prepared("nothing", "None".into(), &Type::object());
        let id = self.new_id(&self.id(), "value");
        let title = format!("{} or null", self.graph.spell(reference));
        let data = map! { "variables" => list([selector, null].map(list)), "output_type" => ty.to_string() };
        self.add(id.clone(), "variable-aggregator", &title, data);
        vec![id, "output".into()]
    }

    /// The flow's type, unless a fallback can bring another.
    pub(super) fn type_of(&self, expr: &Expr) -> Type {
        let ty = self.graph.type_of(expr);
        if let Expr::Ref(Ref { root: Root::Step(node), field, .. }) = expr
            && let OnError::Continue(fallback) = &self.graph[*node].on_error
            && fallback
                .iter()
                .any(|(name, value)| name == field && default_value(&self.graph[*node], name, value).is_none())
        {
            return Type::Any;
        }
        ty
    }

    pub(super) fn python_ref(&mut self, reference: &Ref) -> String {
        if reference.root == Root::Secrets {
            let message = format!("secret `{}` would have to pass through a code node here", reference.field);
            self.refuse(reference.span, message, "give it a header, a query parameter or a JSON value of its own");
        }
        self.refuse_files(&Expr::Ref(reference.clone()));
        let reading = self.read(reference);
        self.as_python(reading)
    }

    /// For the places that would see a file's description, which has other keys in Dify.
    pub(super) fn refuse_files(&mut self, expr: &Expr) {
        for reference in expr.refs() {
            if self.graph.type_of(&Expr::Ref(reference.clone())).holds_files() {
                let message = format!("Dify cannot use the files of `{}` in this way", self.graph.spell(reference));
                let hint = "name a file input where a step takes files, or read one key of it, such as `name`";
                self.refuse(reference.span, message, hint);
            }
        }
    }

    fn as_python(&mut self, reading: Reading) -> String {
        match reading {
            Reading::Direct { selector, .. } => self.parameter(selector),
            Reading::Python(python) => python,
        }
    }

    pub(super) fn read(&mut self, reference: &Ref) -> Reading {
        let Ref { root, field, path, span, .. } = reference;
        let whole = self.graph.field_type(reference).unwrap_or_default();
        let key_is_leats = |key: &Key| matches!(key, Key::Name(name) if matches!(&**name, "hash" | "url"));
        if whole.holds_files() && path.first().is_some_and(|key| whole != Type::File || key_is_leats(key)) {
            let hint = "of a single file, it has `name`, `extension`, `mime_type`, `type` and `size`";
            self.refuse(*span, format!("Dify has nothing like `{}`", self.graph.spell(reference)), hint);
        }
        let reading = match root {
            Root::Step(node) => self.step_field(*node, reference),
            Root::Inputs => {
                let is_given = |input: &leat_core::input::Input| input.required || !input.default.is_null();
                Reading::of("start", field, self.graph.inputs.iter().any(|it| it.name == *field && is_given(it)))
            }
            Root::Sys => self.system(reference),
            Root::Env | Root::Secrets => {
                if self.environment.entry(field.clone()).or_insert_with(|| reference.clone()).root != *root {
                    let message = format!("`secrets.{field}` and `env.{field}` would be one variable in Dify");
                    self.refuse(*span, message, "rename one of them");
                }
                Reading::of("env", field, true)
            }
            Root::Conversation => match self.null_flags.get(field).cloned().filter(|_| path.is_empty()) {
                Some(flag) => {
                    let [flag, value] = [flag, field.clone()].map(|it| self.parameter(vec!["conversation".into(), it]));
                    Reading::Python(format!("(None if {flag} else {value})"))
                }
                None => Reading::of("conversation", field, true),
            },
            _ => Reading::null(),
        };
        let is_sure = matches!(reading, Reading::Direct { sure: true, .. });
        match self.follow(reading, path) {
            Reading::Direct { selector, .. } if is_sure && self.is_promised(reference) => {
                Reading::Direct { selector, sure: true }
            }
            reading => reading,
        }
    }

    /// Whether a model's schema requires every key on the path.
    fn is_promised(&self, Ref { root, field, path, .. }: &Ref) -> bool {
        let Root::Step(node) = root else { return false };
        let Step::Llm(llm) = &self.graph[*node].step else { return false };
        let Some(schema) = llm.schema.as_ref().filter(|_| &**field == "data") else { return false };
        let mut keys = path.iter();
        let last = keys.try_fold(&schema.json, |schema, key| {
            let Key::Name(name) = key else { return None };
            let is_required = schema.get("required")?.as_array()?.contains(&name.clone().into());
            schema.get("properties")?.get(name).filter(|_| is_required && Type::of_schema(schema) != Type::Any)
        });
        last.is_some()
    }

    fn follow(&mut self, mut reading: Reading, mut path: &[Key]) -> Reading {
        while let (Reading::Direct { selector, sure }, [Key::Name(name), rest @ ..]) = (&mut reading, path) {
            selector.push(name.clone());
            *sure = false;
            path = rest;
        }
        if path.is_empty() {
            return reading;
        }
        let keys = path.iter().map(|key| match key {
            Key::Name(name) => quoted(name),
            Key::Index(index) => index.to_string(),
        });
        Reading::Python(format!("at({}, {})", self.as_python(reading), commas(keys)))
    }

    fn system(&mut self, Ref { field, span, .. }: &Ref) -> Reading {
        match &**field {
            "query" | "conversation_id" | "turn" if self.graph.kind == Kind::Workflow => self.refuse(
                *span,
                format!("a workflow has no `sys.{field}` in Dify"),
                "use an input, or `kind: chatflow`",
            ),
            "idempotency_key" => {
                let hint = "build one from `sys.run_id`, with the round's `index` if the step is in a loop";
                self.refuse(*span, "Dify has no `sys.idempotency_key`", hint)
            }
            "app" | "trigger" => self.refuse(*span, format!("Dify has no `sys.{field}`"), "write the value out"),
            "turn" => return Reading::of("sys", "dialogue_count", true),
            "user" => return Reading::of("sys", "user_id", true),
            "run_id" => return Reading::of("sys", "workflow_run_id", true),
            _ => {}
        }
        Reading::of("sys", field, true)
    }

    /// Whether references are now being read from inside this container.
    fn is_inside(&self, container: NodeId) -> bool {
        self.graph[self.block].container.is_some_and(|own| self.graph.ancestry(own).any(|it| it == container))
    }

    fn step_field(&mut self, id: NodeId, reference: &Ref) -> Reading {
        let graph = self.graph;
        let field = &reference.field;
        let node = &graph[id];
        let name = self.ids[id.0].clone();
        if let Some(ended) = graph.ancestry(id).skip(1).filter(|it| !self.is_inside(*it)).last() {
            // Only a loop leaves its last round's fields behind.
            let Some(variable) = self.kept.get(&(ended, id, field.clone())).cloned() else { return Reading::null() };
            let kept = self.parsed(&self.ids[ended.0].clone(), &variable);
            return self.unless_failed(ended, "None", kept);
        }
        if self.is_inside(id) {
            return match (&node.step, &**field) {
                (Step::Iterate(_), "item") | (_, "index") => Reading::of(&name, field, true),
                (Step::Loop(_), "previous") => self.parsed(&name, "output"),
                _ => Reading::null(),
            };
        }
        let has_run = self.arms[id.0].is_subset(&self.arms[self.current.0]);
        let OnError::Continue(fallback) = &node.on_error else { return self.own_field(id, reference, has_run) };
        let has_own_error = matches!(&node.step, Step::Code(_)) && node.step.fields().contains_key("error");
        if &**field == "error" && !has_own_error {
            return Reading::of(&name, "error_message", false);
        }
        let value = fallback.iter().find(|(name, _)| name == field).map(|(_, value)| value);
        if value.is_some_and(|value| default_value(node, field, value).is_some()) {
            return self.own_field(id, reference, has_run);
        }
        let instead = match value {
            _ if &**field == "error" => self.parameter(vec![name, "error_message".into()]),
            Some(value) => self.python(value),
            None => "None".into(),
        };
        match self.own_field(id, reference, false) {
            // A node that fails leaves no fields.
            direct @ Reading::Direct { .. } if instead == "None" => direct,
            reading => self.unless_failed(id, &instead, reading),
        }
    }

    fn unless_failed(&mut self, id: NodeId, instead: &str, reading: Reading) -> Reading {
        if matches!(self.graph[id].on_error, OnError::Fail) {
            return reading;
        }
        let error = self.parameter(vec![self.ids[id.0].clone(), "error_message".into()]);
        Reading::Python(format!("({} if {error} is None else {instead})", self.as_python(reading)))
    }

    /// A field of a step that has ended well, or was skipped.
    fn own_field(&mut self, id: NodeId, reference: &Ref, sure: bool) -> Reading {
        let graph = self.graph;
        let name = self.ids[id.0].clone();
        let field = &*reference.field;
        match (&graph[id].step, field) {
            (Step::Values(_), _) if graph[id].type_name == "set" => {
                Reading::Direct { selector: vec![name, SET_VALUES.into(), "value".into(), field.into()], sure }
            }
            (Step::Values(values), _) => match values.iter().find(|(name, _)| **name == *field) {
                Some((_, Expr::Ref(lane))) => self.read(lane),
                _ => Reading::null(),
            },
            (Step::Http(_), "data") => self.parsed(&name, "body"),
            (Step::Code(code), _) if matches!(code.form, CodeForm::Body { .. }) => self.parsed(&name, BODY_RESULT),
            (Step::Llm(_), "data") => Reading::of(&name, "structured_output", sure),
            (Step::Llm(_), "usage") if reference.path.is_empty() => {
                let usage = self.parameter(vec![name, field.into()]);
                let names = commas(leat_core::effect::Usage::FIELDS.into_iter().map(quoted));
                Reading::Python(format!("only({usage}, {names})"))
            }
            (Step::Llm(_), "model") => {
                let message = "Dify does not say which model answered";
                self.refuse(reference.span, message, "write the model's name in its place");
                Reading::null()
            }
            (Step::Llm(_), "reasoning") => {
                let message = "Dify gives a model's reasoning only by taking it out of `text`";
                self.refuse(reference.span, message, "cut it from `text` in a code step");
                Reading::null()
            }
            (Step::Approval(approval), "action") if approval.timeout_seconds.is_some() => {
                let action = self.parameter(vec![name, "__action_id".into()]);
                let actions = commas(approval.actions.iter().map(|it| quoted(it)));
                let timeout = quoted(Approval::TIMEOUT);
                let skipped = if sure { "" } else { "None, " };
                Reading::Python(format!("({action} if {action} in [{skipped}{actions}] else {timeout})"))
            }
            (Step::Approval(_), "action") => Reading::of(&name, "__action_id", sure),
            (Step::Approval(_), _) => Reading::of(&name, field, false),
            (Step::Loop(_), "output") => self.parsed(&name, "output"),
            (Step::Loop(_), _) | (Step::Iterate(_), "item" | "index") => Reading::null(),
            _ => Reading::of(&name, field, sure),
        }
    }

    /// A field that holds JSON text, parsed.
    fn parsed(&mut self, node: &str, field: &str) -> Reading {
        Reading::Python(format!("parsed({})", self.parameter(vec![node.into(), field.into()])))
    }
}
