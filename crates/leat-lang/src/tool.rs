//! The `tool` and `extract-text` steps.

use leat_core::diagnostic::suggest;
use leat_core::expr::{Expr, Root};
use leat_core::recovery::Retry;
use leat_core::schema::Schema;
use leat_core::step::{Step, Tool};
use leat_core::tool::{Lookup, ToolSpec};
use leat_core::{Code, Diagnostic, Name, Node, NodeId, Span, Type, Value, print};
use leat_yaml::{Entry, Keys, Yaml};

use crate::Lowering;

pub fn read(lowering: &mut Lowering<'_>, keys: &mut Keys<'_, '_>, node: &mut Node) -> Step {
    let read = lowering.read;
    let named = keys.required("toolType").and_then(|it| Some((read.filled(it)?, it.span)));
    let spec = named.as_ref().and_then(|(name, span)| lowering.look_up(name, *span));
    let name = named.map(|(name, _)| name).unwrap_or_default();
    if lowering.retries_as_usual(keys) {
        node.retry = Retry::of_tool(&name);
    }
    let given = keys.entry("inputs");
    let entries = given.map_or(&[][..], |it| read.entries(&it.value));
    let inputs: Vec<_> = entries.iter().map(|entry| (entry.key.clone(), lowering.expr(&entry.value))).collect();
    if let Some(spec) = &spec {
        lowering.check_tool_inputs(spec, entries, &inputs, given.map_or(node.span, |it| it.key_span));
    }
    keys.optional("customOutputs");
    let fields = spec.and_then(|spec| spec.fields);
    if fields.is_none() {
        node.fields = None;
    }
    Step::Tool(Box::new(Tool { name, inputs, fields: fields.unwrap_or_default(), custom: Vec::new() }))
}

pub fn read_extract(lowering: &mut Lowering<'_>, keys: &mut Keys<'_, '_>, _: &mut Node) -> Step {
    let file = keys.required("file").map(|it| lowering.files(it)).unwrap_or_default();
    let text = match lowering.graph.type_of(&file) {
        Type::Array(_) => Type::array(Type::String),
        Type::File => Type::String,
        _ => Type::Any,
    };
    Step::Extract { file, text }
}

impl Lowering<'_> {
    /// A reference to a file or to a list of them, or a list of such references.
    pub(crate) fn files(&mut self, yaml: &Yaml) -> Expr {
        let files = self.expr(yaml);
        let each = if let Expr::Array(each) = &files { &each[..] } else { std::slice::from_ref(&files) };
        let is_file = |ty: &Type| matches!(ty, Type::File | Type::Any | Type::Object(_));
        if let Some(ty) = each
            .iter()
            .map(|it| self.graph.type_of(it))
            .find(|ty| !is_file(&if let Type::Array(_) = ty { ty.item() } else { ty.clone() }))
        {
            let error =
                Diagnostic::error(Code::WrongType, yaml.span, format!("expected a file, found {}", ty.described()));
            self.read
                .report(error.hint("refer to an input of type `file`, to `sys.files`, or to an `http` step's `files`"));
        }
        files
    }

    /// `None` for a tool that is unknown, or that only its server knows.
    fn look_up(&self, name: &str, span: Span) -> Option<ToolSpec> {
        match self.catalog.tool(name) {
            Lookup::Known(spec) => Some(spec),
            Lookup::Remote => None,
            Lookup::Unknown { message, hint } => self.read.refuse(Code::UnknownTool, span, message, hint),
        }
    }

    /// Checks the names, and whatever is literal. The rest is checked before the call.
    fn check_tool_inputs(&self, spec: &ToolSpec, entries: &[Entry], inputs: &[(Name, Expr)], span: Span) {
        let Some(properties) = spec.properties() else { return };
        let tool = &spec.name;
        for (entry, (name, value)) in entries.iter().zip(inputs) {
            let literal =
                value.refs().is_empty().then(|| self.read.value(&entry.value)).flatten().filter(|it| !it.is_null());
            let fault = |schema: &Value| {
                Schema::compile(schema.clone()).ok()?.validate(&spec.coerce(name, literal.as_ref()?)).err()
            };
            self.read.report(match properties.get(name) {
                None => {
                    Diagnostic::error(Code::UnknownKey, entry.key_span, format!("tool `{tool}` has no input `{name}`"))
                        .hint(suggest(name, properties.keys().map(|key| &**key), "its inputs"))
                }
                Some(schema) if let Some(fault) = fault(schema) => {
                    let about = schema.get("description").map(print::text).unwrap_or_else(|| schema.to_string().into());
                    Diagnostic::error(
                        Code::BadValue,
                        entry.value.span,
                        format!("tool `{tool}` cannot take this `{name}`: {fault}"),
                    )
                    .hint(&*about)
                }
                _ => continue,
            });
        }
        let required =
            spec.schema.get("required").and_then(Value::as_array).unwrap_or_default().iter().filter_map(Value::as_str);
        let missing: Vec<_> = required.filter(|name| !inputs.iter().any(|(given, _)| &**given == *name)).collect();
        if !missing.is_empty() && inputs.iter().all(|(name, _)| properties.contains_key(name)) {
            let error = Diagnostic::error(
                Code::MissingKey,
                span,
                format!("tool `{tool}` needs {}", print::list(missing, "and")),
            );
            self.read.report(error.hint("add it under `inputs`"));
        }
    }

    /// Read once the step has its name, since these may refer to the step itself.
    pub(crate) fn custom_outputs(&mut self, id: NodeId, yaml: &Yaml) {
        let read = self.read;
        for mut keys in read.list(yaml, 0).iter().filter_map(|it| read.keys(it, "a custom output")) {
            let name = keys.required("name").and_then(|it| read.filled(it));
            let value = keys.required("value").map(|it| self.expr(it));
            let (Some(name), Some(value)) = (name, value) else { continue };
            let ty = if value.refs().iter().any(|it| it.root == Root::Unknown) {
                Type::Any
            } else {
                self.graph.type_of(&value)
            };
            let Node { step: Step::Tool(tool), fields, .. } = &mut self.graph[id] else { return };
            fields.as_mut().map(|fields| fields.insert(name.clone(), ty));
            tool.custom.push((name, value));
        }
    }
}
