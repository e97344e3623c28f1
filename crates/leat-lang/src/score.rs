//! An eval's score: an expression, or a question for the judge, with every name in it checked.

use leat_core::agent::part;
use leat_core::diagnostic::suggest;
use leat_core::effect::Usage;
use leat_core::expr::Key;
use leat_core::graph::Kind;
use leat_core::jinja::Jinja;
use leat_core::types::{Fields, fields};
use leat_core::{Code, Graph, Limits, Name, Span, Type};
use leat_template::reads::{self, Origin, Path};
use leat_template::{Dialect, compile_as};
use leat_yaml::{Entry, Reader};

use crate::formula::{hint_for_syntax, report_unknown_filters_and_tests};

pub struct Score {
    pub name: Name,
    pub span: Span,
    pub kind: ScoreKind,
    /// The expression, or the text of the question.
    pub jinja: Jinja,
    pub columns: Vec<Column>,
    pub is_pass_or_fail: bool,
    /// The lowest mean that passes.
    pub required: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScoreKind {
    Expression,
    Judge,
}

/// One read of `row.NAME`.
pub struct Column {
    pub name: Name,
    pub span: Span,
    /// A table's cells are all text. This is what the expression takes one for, as when it divides it.
    pub ty: Type,
}

pub(crate) fn read(entry: &Entry, read: &Reader<'_>, graph: &Graph, limits: &Limits) -> Option<Score> {
    let (kind, yaml) = match entry.value.spelling() {
        Some(_) => (ScoreKind::Expression, &entry.value),
        None => (ScoreKind::Judge, read.keys(&entry.value, "a judge's score")?.required("judge")?),
    };
    let text = read.filled(yaml)?;
    let bare = text.trim().strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}")).unwrap_or(&text);
    let jinja = match kind {
        ScoreKind::Expression => compile_as(Dialect::Score, format!("{{{{ {bare} }}}}").into(), yaml.span, limits),
        ScoreKind::Judge => compile_as(Dialect::References, text.clone(), yaml.span, limits),
    };
    if let Some(error) = jinja.compiled.syntax_error() {
        let message = format!("score `{}` does not parse: {}", entry.key, error.message);
        return read.refuse(Code::JinjaSyntax, yaml.span, message, hint_for_syntax(bare));
    }
    report_unknown_filters_and_tests(&jinja, read);

    let variables = variables(graph);
    let free = jinja.compiled.free_names();
    let paths = reads::paths(&jinja.text);
    let mut locator = read.source.locator(yaml.span);
    let mut columns = Vec::new();
    let mut first_type = None;
    for path in paths.iter().filter(|path| path.origin == Origin::Outside && free.contains(path.name)) {
        let span = locator.next(&jinja.text[path.start..path.end()]);
        first_type.get_or_insert(type_of(path, &variables, span, read).unwrap_or_default());
        if let ("row", [(Key::Name(name), _), rest @ ..]) = (path.name, &path.keys[..]) {
            let ty = match rest {
                [] if kind == ScoreKind::Expression => type_by_use(path, &jinja.text),
                [] => Type::Any,
                [(Key::Name(_), _), ..] => Type::object(),
                [(Key::Index(_), _), ..] => Type::array(Type::Any),
            };
            columns.push(Column { name: name.clone(), span, ty });
        }
        if path.name == "ran" {
            check_step_name(&jinja.text[..path.start], graph, yaml.span, read);
        }
    }
    let gives = if kind == ScoreKind::Judge {
        Type::Boolean
    } else {
        reads::type_of(&jinja.text, first_type.unwrap_or_default())
    };
    if gives == Type::String || (paths.is_empty() && kind == ScoreKind::Expression && gives == Type::Any) {
        let hint = "compare it, as in `row.expected in answer`, or ask the judge: `{judge: \"Is it …?\"}`";
        return read.refuse(
            Code::WrongType,
            yaml.span,
            format!("score `{}` is neither a test nor a number", entry.key),
            hint,
        );
    }
    let is_pass_or_fail = gives == Type::Boolean;
    Some(Score { name: entry.key.clone(), span: entry.key_span, kind, jinja, columns, is_pass_or_fail, required: None })
}

/// What a score can read. Where a step has the name of one of the others, it is only under `steps`.
pub fn variables(graph: &Graph) -> Fields {
    let mut steps = Fields::new();
    for node in graph.nodes.iter().filter(|node| !node.implicit) {
        let ty = node.fields.clone().map_or(Type::Any, |fields| Type::Object(fields.into()));
        steps.extend([(node.id.clone(), ty.clone()), (node.title().into(), ty)]);
    }
    let mut all = steps.clone();
    all.extend(match graph.kind {
        Kind::Chatflow => fields([("answer", Type::String), ("answers", Type::array(Type::String))]),
        Kind::Workflow => fields([("outputs", Type::Object(graph.output_fields().into()))]),
    });
    all.extend(fields([
        ("row", Type::object()),
        ("steps", Type::Object(steps.into())),
        ("ran", Type::array(Type::String)),
        ("usage", Type::record(Usage::FIELDS.map(|name| (name, Type::Number)))),
    ]));
    all
}

/// Reports a name or a key that does not exist.
fn type_of(path: &Path<'_>, variables: &Fields, span: Span, read: &Reader<'_>) -> Option<Type> {
    let Some(mut ty) = variables.get(path.name).cloned() else {
        let hint = match path.name {
            "answer" | "answers" => "a workflow has `outputs`".into(),
            "outputs" => "a chatflow or an agent has an `answer`".into(),
            "inputs" | "sys" | "query" => "what a run was given is in `row`, as in `row.query`".into(),
            name => suggest(name, variables.keys().map(|name| &**name), "it can read"),
        };
        return read.refuse(Code::UnknownName, span, format!("a score has no `{}` to read", path.name), hint);
    };
    let mut owner = path.name;
    for (key, _) in &path.keys {
        ty = match (&ty, key) {
            (Type::Object(fields), Key::Name(name)) if !fields.is_empty() => {
                let Some(field) = fields.get(name) else {
                    let hint = suggest(name, fields.keys().map(|name| &**name), "it has");
                    return read.refuse(Code::UnknownField, span, format!("`{owner}` has no `{name}`"), hint);
                };
                owner = name;
                field.clone()
            }
            (Type::Array(_), Key::Index(_)) => ty.item(),
            _ => return None,
        };
    }
    Some(ty)
}

/// A misspelled name in `'refund' not in ran` would always pass. `before` is the text up to `ran`.
fn check_step_name(before: &str, graph: &Graph, score: Span, read: &Reader<'_>) -> Option<()> {
    let quoted = before.trim_end().strip_suffix("in")?.trim_end().trim_end_matches("not").trim_end();
    let name = quoted.strip_suffix(['\'', '"'])?.rsplit(['\'', '"']).next()?;
    let names = || graph.nodes.iter().flat_map(|node| [&*node.id, node.title()]);
    // An agent may call tools that only their server or a skill names.
    let may_be_a_tool =
        graph.nodes.iter().any(|node| node.implicit && &*node.id == part::OTHER_TOOL) && name.contains('/');
    if may_be_a_tool || names().any(|it| it == name) {
        return None;
    }
    let before_name = &quoted[..quoted.len() - name.len() - 1];
    read.refuse(
        Code::UnknownName,
        read.source.locator(score).next_after(before_name, name),
        format!("there is no step or tool `{name}`"),
        suggest(name, names(), "there are"),
    )
}

/// Infers a column's type from the operators beside its path. `==` tells nothing, since at run time it converts a text
/// to the type of the other operand.
fn type_by_use(path: &Path<'_>, text: &str) -> Type {
    let before = text[..path.start].trim_end();
    let after = text[path.end()..].trim_start();
    let is_beside = |words: &[&str]| words.iter().any(|it| before.ends_with(it) || after.starts_with(it));
    let is_argument = before.ends_with(['(', ',']) && after.starts_with([')', ',']);
    if after.starts_with(['|', '.', '(']) || is_argument {
        Type::Any
    } else if is_beside(&["<", ">", "<=", ">=", "-", "*", "/"]) {
        Type::Number
    } else if before.ends_with(" in") {
        Type::array(Type::Any)
    } else if after.starts_with("in ") || after.starts_with("not in ") || is_beside(&["==", "!=", "~", "+"]) {
        Type::Any
    } else {
        Type::Boolean
    }
}
