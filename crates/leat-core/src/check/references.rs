//! Does a reference name a field that exists, and can it find anything there?

use crate::diagnostic::{Code, Diagnostic, suggest};
use crate::expr::{Key, Ref, Root};
use crate::graph::{Graph, NodeId, sys_fields};
use crate::step::{Iterate, Step};
use crate::types::Type;
use crate::value::Name;

pub fn check(graph: &Graph, reader: NodeId, reference: &Ref) -> Option<Diagnostic> {
    match graph.field_type(reference) {
        None => Some(unknown_field(graph, reference)),
        Some(ty) => check_rounds(graph, reader, reference).or_else(|| check_path(graph, reference, ty)),
    }
}

/// Whether it reads the `data` of a model's step that has none.
pub fn needs_schema(graph: &Graph, reference: &Ref) -> bool {
    let reads_a_model = matches!(reference.root, Root::Step(node) if matches!(graph[node].step, Step::Llm(_)));
    reads_a_model && &*reference.field == "data" && graph.field_type(reference).is_none()
}

fn unknown_field(graph: &Graph, reference: &Ref) -> Diagnostic {
    let field = &reference.field;
    let (message, known, intro): (_, Vec<Name>, _) = match reference.root {
        Root::Step(node) => {
            let node = &graph[node];
            let known = node.fields.iter().flatten().map(|(name, _)| name.clone()).collect();
            (format!("step `{}` has no field `{field}`", node.title()), known, "its fields")
        }
        root @ (Root::Inputs | Root::Conversation) => {
            let what = if root == Root::Inputs { "input" } else { "conversation variable" };
            let known = graph.declared(root).iter().map(|it| it.name.clone()).collect();
            (format!("there is no {what} `{field}`"), known, "the declared ones")
        }
        _ => (format!("`sys` has no field `{field}`"), sys_fields().into_keys().collect(), "its fields"),
    };
    let hint = match reference.root {
        _ if needs_schema(graph, reference) => "give the step a `schema` to get `data`, or read its `text`".to_owned(),
        Root::Step(node) if known.is_empty() || matches!(graph[node].step, Step::Branch(_)) => {
            "it only steers the flow; read the steps that it leads to".to_owned()
        }
        _ => suggest(field, known.iter().map(|name| &**name), intro),
    };
    Diagnostic::error(Code::UnknownField, reference.span, message).hint(hint)
}

/// A container's `output` exists only after it, and its other fields and inner steps only within a round.
fn check_rounds(graph: &Graph, reader: NodeId, reference: &Ref) -> Option<Diagnostic> {
    let Root::Step(target) = reference.root else { return None };
    let within = |container: NodeId| graph.ancestry(reader).any(|node| node == container);
    let warn = |message: String| Diagnostic::warning(Code::InsideLoop, reference.span, message);
    let is_loop = |node: NodeId| graph[node].step.body().is_some() && !graph[node].implicit;
    let is_variable =
        matches!(&graph[target].step, Step::Loop(it) if it.variables.iter().any(|(name, _)| *name == reference.field));
    if is_loop(target) && !is_variable {
        let title = graph[target].title();
        let field = &*reference.field;
        if field == "output" && within(target) {
            let message = format!("`{title}.output` is null until `{title}` has finished");
            return Some(warn(message).hint("in a `loop`, `previous` holds the last round's output"));
        }
        if matches!(field, "item" | "index" | "previous") && !within(target) {
            let message = format!("`{title}.{field}` exists only inside `{title}`, so it is null here");
            return Some(warn(message).hint(format!("read `{title}.output`")));
        }
    }
    let finished = graph.ancestry(target).skip(1).filter(|node| is_loop(*node) && !within(*node)).last()?;
    let inner = graph[target].title();
    let outer = graph[finished].title();
    let message = format!("`{inner}` is inside `{outer}`, which has finished by now");
    Some(warn(message).hint(format!("make it the `output` of `{outer}`, and read `{outer}.output`")))
}

fn check_path(graph: &Graph, reference: &Ref, mut ty: Type) -> Option<Diagnostic> {
    for (depth, key) in reference.path.iter().enumerate() {
        let owner = || graph.spell(&Ref { path: reference.path[..depth].to_vec(), ..reference.clone() });
        let warn = |message: String| Diagnostic::warning(Code::AlwaysNull, reference.span, message);
        ty = ty.opened();
        ty = match (&ty, key) {
            (Type::Any, _) => return None,
            (Type::Array(_), Key::Index(_)) => ty.item(),
            (Type::Object(fields), Key::Name(_)) if fields.is_empty() => return None,
            (Type::Object(fields), Key::Name(name)) => match fields.get(name) {
                Some(ty) => ty.clone(),
                None => {
                    let hint = suggest(name, fields.keys().map(|key| &**key), "its keys");
                    return Some(warn(format!("`{}` declares no key `{name}`", owner())).hint(hint));
                }
            },
            _ => {
                let hint = match ty {
                    _ if matches!(key, Key::Name(name) if ["length", "size", "count"].contains(&&**name)) => {
                        "write `| length`"
                    }
                    Type::Array(_) => "pick an item first, as in `[0]`",
                    Type::Object(_) => "read one of its keys by name",
                    _ if &*reference.field == "body" => "`data` holds the parsed JSON of the body",
                    _ => "to take it apart, use a filter or a method, such as `.split()`",
                };
                let message = format!("`{}` is {}, so `{key}` finds nothing", owner(), ty.described());
                return Some(warn(message).hint(hint));
            }
        };
    }
    None
}

pub fn check_is_list(graph: &Graph, iterate: &Iterate) -> Option<Diagnostic> {
    let ty = graph.type_of(&iterate.over);
    (!matches!(ty, Type::Any | Type::Array(_))).then(|| {
        Diagnostic::warning(Code::NotAList, iterate.over_span, format!("this is {}, not a list", ty.described()))
            .hint("the step will fail unless it is null; use a field that holds a list, or make one in a code step")
    })
}
