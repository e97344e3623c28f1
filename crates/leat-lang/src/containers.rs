//! `iterate` and `loop`.

use leat_core::expr::{Expr, Ref, Root};
use leat_core::step::{Iterate, Loop, OnItemError, Step};
use leat_core::types::{Fields, fields};
use leat_core::{Code, Diagnostic, NodeId, Type};
use leat_yaml::{Keys, Yaml};

use crate::Lowering;
use crate::steps::Cursor;

const DEFAULT_MAX_ROUNDS: u64 = 100;

impl Lowering<'_> {
    pub(crate) fn iterate(&mut self, keys: &mut Keys<'_, '_>, id: NodeId) {
        let read = self.read;
        let over = keys.required("over").map(|it| self.filled_template(it)).unwrap_or_default();
        let over_span = over.span;
        let over = if over.parts.is_empty() { Expr::default() } else { over.into() };
        let concurrency =
            keys.optional("concurrency").and_then(|it| read.integer(it, 1..=10_000)).unwrap_or(1) as usize;
        let choices = [("fail", OnItemError::Fail), ("skip", OnItemError::Skip), ("null", OnItemError::Null)];
        let on_item_error = keys
            .optional("on_item_error")
            .and_then(|it| read.choice(it, "`on_item_error`", &choices))
            .unwrap_or_default();

        let item = self.graph.type_of(&over).item();
        let known = fields([("output", Type::array(Type::Any)), ("item", item), ("index", Type::Number)]);
        let body = self.body(keys, id, known);
        let output = keys.required("output").map(|it| self.round_output(it, id)).unwrap_or_default();
        // Lists are joined, so a list of lists comes out as one.
        let keeps_lists = keys.optional("flatten").and_then(|it| read.boolean(it)) == Some(false);
        let collected = match self.graph.type_of(&output) {
            list @ Type::Array(_) if !keeps_lists => list,
            item => Type::array(item),
        };
        let step =
            Step::Iterate(Box::new(Iterate { over, over_span, body, output, concurrency, on_item_error, keeps_lists }));
        self.finish_container(id, step, collected);
    }

    pub(crate) fn repeat(&mut self, keys: &mut Keys<'_, '_>, id: NodeId) {
        let variables = keys.optional("variables").map(|it| self.values(it, "a variable")).unwrap_or_default();
        let mut known = fields([("output", Type::Any), ("index", Type::Number), ("previous", Type::Any)]);
        known.extend(variables.iter().map(|(name, value)| (name.clone(), self.graph.type_of(value))));
        let has_own_output = variables.iter().any(|(name, _)| &**name == "output");
        // Its steps may assign to these.
        self.graph[id].step = Step::Loop(Box::new(Loop { variables: variables.clone(), ..Loop::default() }));
        let body = self.body(keys, id, known);
        let until = keys.optional("until");
        let max = if until.is_some() { keys.optional("max") } else { keys.required("max") };
        let max = max.and_then(|it| self.read.integer(it, 1..=1_000_000)).unwrap_or(DEFAULT_MAX_ROUNDS) as usize;
        let until = until.and_then(|it| self.condition(it));
        let output = keys.optional("output").map(|it| self.round_output(it, id)).unwrap_or_default();
        if !variables.is_empty() {
            keys.forbid("output", "a loop with `variables` gives those", "assign the value to one of them");
        }
        let last = if has_own_output { Type::Any } else { self.graph.type_of(&output) };
        let mut repeat = Loop { body, until, unless: None, variables, max, output };
        if keys.optional("test_first").and_then(|it| self.read.boolean(it)) == Some(true) {
            repeat.test_first(&self.graph);
        }
        self.finish_container(id, Step::Loop(Box::new(repeat)), last);
    }

    fn body(&mut self, keys: &mut Keys<'_, '_>, container: NodeId, fields: Fields) -> leat_core::graph::BlockId {
        self.graph[container].fields = Some(fields);
        self.publish(container);
        let body = self.graph.add_block(container);
        if let Some(steps) = keys.required("steps") {
            self.steps(steps, 1, &mut Cursor::at_start_of(body));
        }
        body
    }

    fn finish_container(&mut self, id: NodeId, step: Step, output: Type) {
        let node = &mut self.graph[id];
        node.step = step;
        node.fields.get_or_insert_default().insert("output".into(), output);
    }

    fn round_output(&mut self, yaml: &Yaml, container: NodeId) -> Expr {
        let output = self.filled_template(yaml);
        // Nodes are numbered in the file's order, so those from the container on are its own.
        let from_round =
            |it: &Ref| it.root == Root::Unknown || matches!(it.root, Root::Step(node) if node >= container);
        if !output.refs().any(from_round) {
            let error = Diagnostic::error(Code::BadValue, yaml.span, "`output` reads nothing from the round");
            self.read.report(error.hint("refer to a field of one of the inner `steps`"));
        }
        output.into()
    }
}
