//! The `assign` step. Dify's variables are never null, so one that can be holds a blank, and has a flag beside it.

use std::collections::HashMap;

use leat_core::expr::{Expr, Ref, Root};
use leat_core::step::{Assignment, Change, Step};
use leat_core::{Graph, Map, Name, Type, Value, map};

use super::prepare::{literal, quoted};
use super::read::Selector;
use super::{Compiler, list, unused};

impl Compiler<'_> {
    pub(super) fn assign(&mut self, assignments: &[Assignment]) {
        let graph = self.graph;
        if graph.ancestry(self.current).any(|it| matches!(graph[it].step, Step::Iterate(_))) {
            let hint = "assign the iteration's `output` after it";
            self.refuse_step("Dify forgets what a round of an iteration assigns", hint);
        }
        let mut id = self.id();
        let mut items = Vec::new();
        let mut written = Vec::new();
        for assignment in assignments {
            // Values are worked out before the node, so one that reads an earlier write needs a node of its own.
            let mut reads = assignment.value.refs().into_iter().chain([&assignment.target]);
            if reads.any(|it| it.root == Root::Conversation && written.contains(&&it.field)) {
                let next = self.new_id(&self.id(), "more");
                let data = assigner(std::mem::take(&mut items));
                self.add(std::mem::replace(&mut id, next), "assigner", graph[self.current].title(), data);
                written.clear();
            }
            items.extend(self.writes(assignment));
            written.push(&assignment.target.field);
        }
        self.add(id, "assigner", graph[self.current].title(), assigner(items));
    }

    fn writes(&mut self, Assignment { target, change, value, .. }: &Assignment) -> Vec<Map> {
        let variable = |name: &Name| vec!["conversation".into(), name.clone()];
        let name = &target.field;
        let ty = self.graph.field_type(target).unwrap_or_default();
        let given = self.type_of(value);
        let never_null = is_never_null(self.graph, value);
        let sets = *change == Change::Set;
        let wanted = if sets { ty.clone() } else { ty.item() };
        let (operation, source) = if never_null && given == wanted && given != Type::Any {
            (if sets { "over-write" } else { "append" }, self.sure_selector(name, value))
        } else {
            let new = self.python(value);
            let (operation, python) = match &ty {
                _ if sets => (
                    "over-write",
                    format!("otherwise(accepted({new}, {}), {})", quoted(&ty.to_string()), literal(&blank(&ty))),
                ),
                Type::String => ("over-write", format!("{} + text({new})", self.parameter(variable(name)))),
                _ => ("extend", format!("additions({new}, {})", quoted(&ty.item().to_string()))),
            };
            (operation, self.prepared(name, python, &ty))
        };
        let mut writes = vec![by_variable(variable(name), operation, source)];
        if let Some(flag) = self.null_flags.get(name).cloned() {
            writes.push(if never_null {
                by_constant(variable(&flag), "set", false.into())
            } else {
                let still = if sets { String::new() } else { format!("{} and ", self.parameter(variable(&flag))) };
                let python = format!("{still}{} is None", self.python(value));
                by_variable(variable(&flag), "over-write", self.prepared(&flag, python, &Type::Boolean))
            });
        }
        writes
    }
}

/// The flag of each conversation variable that starts as null or can be set to it.
pub fn null_flags(graph: &Graph) -> HashMap<Name, Name> {
    let assignments =
        || graph.nodes.iter().flat_map(|node| if let Step::Assign(all) = &node.step { &all[..] } else { &[] });
    let is_cleared = |name: &Name| {
        assignments().any(|it| it.target.field == *name && it.change == Change::Set && !is_never_null(graph, &it.value))
    };
    let nullable = graph.conversation.iter().filter(|it| it.default.is_null() || is_cleared(&it.name));
    let is_declared = |name: &str| graph.conversation.iter().any(|it| *it.name == *name);
    nullable.map(|it| (it.name.clone(), unused(&format!("{}_is_null", it.name), is_declared))).collect()
}

fn is_never_null(graph: &Graph, value: &Expr) -> bool {
    match value {
        Expr::Value(value) => !value.is_null(),
        Expr::Ref(Ref { root: Root::Sys, field, path, .. }) => path.is_empty() && &**field == "query",
        Expr::Ref(Ref { root: Root::Inputs, field, path, .. }) => {
            path.is_empty() && graph.inputs.iter().any(|it| it.name == *field && (it.required || !it.default.is_null()))
        }
        Expr::Ref(_) => false,
        _ => true,
    }
}

/// What a variable of this type holds in place of null.
pub fn blank(ty: &Type) -> Value {
    match ty {
        Type::Any | Type::File => "".into(),
        _ => ty.blank(),
    }
}

pub fn assigner(items: Vec<Map>) -> Map {
    map! { "version" => "2", "items" => list(items) }
}

pub fn by_variable(target: Selector, operation: &str, source: Selector) -> Map {
    map! {
        "variable_selector" => list(target),
        "operation" => operation,
        "input_type" => "variable",
        "value" => list(source),
    }
}

pub fn by_constant(target: Selector, operation: &str, value: Value) -> Map {
    map! { "variable_selector" => list(target), "operation" => operation, "input_type" => "constant", "value" => value }
}
