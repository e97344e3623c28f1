//! The steps that need nothing from outside: `set`, `answer`, `output`, `end`, `fail` and `break`.

use leat_core::graph::Kind;
use leat_core::step::Step;
use leat_core::{Code, Node, NodeId};
use leat_yaml::Keys;

use crate::Lowering;

pub fn read_set(lowering: &mut Lowering<'_>, keys: &mut Keys<'_, '_>, _: &mut Node) -> Step {
    let values = keys.required("values").map(|it| lowering.values(it, "a value")).unwrap_or_default();
    values.iter().for_each(|(_, value)| lowering.forbid_secrets(value));
    Step::Values(values)
}

pub fn read_answer(lowering: &mut Lowering<'_>, keys: &mut Keys<'_, '_>, node: &mut Node) -> Step {
    if lowering.graph.kind == Kind::Workflow {
        let hint = "use `kind: chatflow`, or give the text in `outputs`";
        lowering.read.refuse::<()>(Code::ConflictingKeys, node.span, "a workflow has no answer", hint);
    }
    Step::Answer(keys.required("text").map(|it| lowering.prompt(it)).unwrap_or_default())
}

pub fn read_end(lowering: &mut Lowering<'_>, keys: &mut Keys<'_, '_>, node: &mut Node) -> Step {
    node.ends_run = true;
    lowering.result(keys, false)
}

pub fn read_fail(lowering: &mut Lowering<'_>, keys: &mut Keys<'_, '_>, _: &mut Node) -> Step {
    Step::Fail(keys.required("message").map(|it| lowering.filled_template(it)).unwrap_or_default())
}

/// Unlike `end`, it lets the run go on.
pub fn read_output(lowering: &mut Lowering<'_>, keys: &mut Keys<'_, '_>, _: &mut Node) -> Step {
    let entries = keys.required("outputs").map_or(&[][..], |it| lowering.read.entries(it));
    Step::Outputs(entries.iter().map(|entry| (entry.key.clone(), lowering.expr(&entry.value))).collect())
}

pub fn read_break(_: &mut Lowering<'_>, _: &mut Keys<'_, '_>, _: &mut Node) -> Step {
    Step::Break
}

impl Lowering<'_> {
    pub(crate) fn check_break(&self, id: NodeId) {
        let container = self.graph.ancestry(id).nth(1).map(|it| &self.graph[it]);
        if matches!(self.graph[id].step, Step::Break) && container.is_none_or(|it| it.type_name != "loop") {
            let hint = "put it among the steps of a `loop`, with no `iterate`, `retry` or `on_error` in between";
            self.read.refuse::<()>(Code::ConflictingKeys, self.graph[id].span, "this `break` has no loop to end", hint);
        }
    }
}
