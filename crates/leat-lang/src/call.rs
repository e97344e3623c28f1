//! The `flow` step.

use leat_core::diagnostic::suggest;
use leat_core::expr::Root;
use leat_core::graph::Kind;
use leat_core::step::{FlowCall, Step};
use leat_core::{Code, Diagnostic, Graph, Node, print};
use leat_yaml::{Entry, Keys, Yaml};

use crate::Lowering;

pub fn read(lowering: &mut Lowering<'_>, keys: &mut Keys<'_, '_>, node: &mut Node) -> Step {
    let read = lowering.read;
    let named = keys.required("flow").and_then(|it| Some((read.filled(it)?, it.span)));
    let callee = named.as_ref().and_then(|(name, span)| {
        lowering.catalog.flow(read.source, name).unwrap_or_else(|failure| {
            read.report(Diagnostic {
                hint: failure.hint,
                ..Diagnostic::error(Code::UnknownName, *span, failure.message)
            });
            None
        })
    });
    let call = FlowCall {
        flow: named.map(|(name, _)| name).unwrap_or_default(),
        inputs: keys.optional("inputs").map(|it| lowering.values(it, "an input")).unwrap_or_default(),
        query: keys.optional("query").map(|it| lowering.prompt(it)),
        callee,
    };
    // The flow could put one into an expression, where masking would not hold.
    call.inputs.iter().for_each(|(_, value)| lowering.forbid_secrets(value));
    match &call.callee {
        Some(callee) => lowering.check_call(&call, callee, keys.yaml, node),
        None => node.fields = None,
    }
    Step::Flow(Box::new(call))
}

impl Lowering<'_> {
    fn check_call(&self, call: &FlowCall, callee: &Graph, step: &Yaml, node: &Node) {
        let name = &callee.name;
        let entries = step.get("inputs").map_or(&[][..], Yaml::entries);
        let mut has_unknown_input = false;
        for (Entry { key, key_span, value }, (_, given)) in entries.iter().zip(&call.inputs) {
            let Some(input) = callee.inputs.iter().find(|input| input.name == *key) else {
                let hint = suggest(key, callee.inputs.iter().map(|input| &*input.name), "its inputs");
                self.read.refuse::<()>(
                    Code::UnknownKey,
                    *key_span,
                    format!("flow `{name}` has no input `{key}`"),
                    hint,
                );
                has_unknown_input = true;
                continue;
            };
            if let leat_core::expr::Expr::Value(given) = given
                && let Err(fault) = leat_core::input::bind(
                    std::slice::from_ref(input),
                    &leat_core::map! { key.clone() => given.clone() },
                    "input",
                )
            {
                self.read.refuse::<()>(Code::BadValue, value.span, fault, format!("see `inputs` of flow `{name}`"));
            }
        }
        let is_missing =
            |input: &&leat_core::input::Input| input.must_be_given() && !entries.iter().any(|it| it.key == input.name);
        let missing: Vec<_> = callee.inputs.iter().filter(is_missing).map(|input| &input.name).collect();
        if !missing.is_empty() && !has_unknown_input {
            let message = format!("flow `{name}` needs {}", print::list(missing, "and"));
            self.read.refuse::<()>(Code::MissingKey, node.span, message, "add it under `inputs`");
        }
        let reads_query =
            callee.nodes.iter().flat_map(Node::refs).any(|it| it.root == Root::Sys && &*it.field == "query");
        if reads_query && call.query.is_none() && callee.kind == Kind::Chatflow {
            let message = format!("flow `{name}` needs a `query`");
            self.read.refuse::<()>(Code::MissingKey, node.span, message, "add `query: \"{{ sys.query }}\"`");
        }
    }
}
