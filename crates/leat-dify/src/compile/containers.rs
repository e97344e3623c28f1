//! `iterate` and `loop`.

use indexmap::IndexMap;
use leat_core::expr::{Expr, Ref, Root};
use leat_core::graph::BlockId;
use leat_core::step::{Iterate, Loop, OnItemError, Step};
use leat_core::{Map, Name, NodeId, Type, Value, map};

use super::assign::{assigner, by_constant, by_variable};
use super::canvas::Tail;
use super::condition::is_true;
use super::{Compiler, list, stable_uuid, unused};

impl Compiler<'_> {
    pub(super) fn iterate(&mut self, iterate: &Iterate, shared: Map) {
        let on_item_error = match iterate.on_item_error {
            OnItemError::Fail => "terminated",
            OnItemError::Skip => "remove-abnormal-output",
            OnItemError::Null => "continue-on-error",
        };
        let over = self.sure_selector("items", &iterate.over);
        let data = map! {
            "iterator_selector" => list(over),
            "iterator_input_type" => list_type(self.type_of(&iterate.over)),
            "is_parallel" => iterate.concurrency > 1,
            "parallel_nums" => iterate.concurrency,
            "error_handle_mode" => on_item_error,
            "flatten_output" => true,
        };
        self.open("iteration", "iteration-start", data.into_iter().chain(shared).collect(), iterate.body);
        let output = self.selector("output", &iterate.output);
        self.close(
            map! { "output_selector" => list(output), "output_type" => list_type(self.type_of(&iterate.output)) },
        );
    }

    /// What outlasts a round is in loop variables. They cannot be null or change type, so they hold JSON text.
    pub(super) fn repeat(&mut self, repeat: &Loop, shared: Map) {
        let container = self.current;
        let id = self.id();
        let mut carried = self.read_after(container);
        if !matches!(repeat.output, Expr::Value(Value::Null)) || self.is_read(container, &["output", "previous"]) {
            carried.insert("output".into(), repeat.output.clone());
        }
        let data =
            map! { "loop_count" => repeat.max, "logical_operator" => "and", "error_handle_mode" => "terminated" };
        self.open("loop", "loop-start", data.into_iter().chain(shared).collect(), repeat.body);

        let own = |name: &str| vec![id.clone(), Name::from(name)];
        let declared = |name: &str, kind: &str, value: Value| {
            map! {
                "id" => stable_uuid(&format!("{id}/{name}")),
                "label" => name,
                "var_type" => kind,
                "value_type" => "constant",
                "value" => value,
            }
        };
        let mut variables = Vec::new();
        let mut writes = Vec::new();
        let mut breaks = Vec::new();
        for (name, value) in &carried {
            let python = format!("dumps({})", self.python(value));
            variables.push(declared(name, "string", "null".into()));
            writes.push(by_variable(own(name), "over-write", self.prepared(name, python, &Type::String)));
        }
        // Dify tests a loop's conditions before the first round too, so they read only a flag that a round sets.
        if let Some(until) = &repeat.until {
            let python = self.python_condition(until);
            variables.push(declared("done", "boolean", false.into()));
            writes.push(by_variable(own("done"), "over-write", self.prepared("done", python, &Type::Boolean)));
            breaks.push(is_true(&id, own("done")));
        }
        if self.is_read(container, &["index"]) {
            variables.push(declared("index", "number", 0u32.into()));
            writes.push(by_constant(own("index"), "+=", 1u32.into()));
        }
        if !writes.is_empty() {
            let next = self.new_id(&id, "next");
            let title = format!("End a round of {}", self.graph[container].title());
            self.add(next, "assigner", &title, assigner(writes));
        }
        self.close(map! { "loop_variables" => list(variables), "break_conditions" => list(breaks) });
    }

    /// Adds the container and its body. What follows is added at the end of a round, until `close`.
    fn open(&mut self, kind: &'static str, entry_kind: &'static str, mut data: Map, body: BlockId) {
        let container = self.current;
        let entry = self.new_id(&self.id(), "start");
        data.insert("start_node_id".into(), entry.clone().into());
        self.add_step(kind, data);
        self.canvas.enter();
        self.tails.clear();
        self.add(entry, entry_kind, "", Map::new());
        self.walk(body);
        self.current = container;
        self.block = body;
    }

    fn close(&mut self, data: Map) {
        self.add_preparation();
        self.canvas.leave(data);
        self.tails = vec![Tail::after(self.id())];
    }

    fn is_read(&self, container: NodeId, fields: &[&str]) -> bool {
        let mut references = self.graph.nodes.iter().flat_map(|node| node.refs());
        references.any(|it| it.root == Root::Step(container) && fields.contains(&&*it.field))
    }

    /// The inner steps' fields that are read after the loop, by the names of the variables that will carry them.
    fn read_after(&mut self, container: NodeId) -> IndexMap<Name, Expr> {
        let graph = self.graph;
        let outside = graph.node_ids().filter(|reader| graph.ancestry(*reader).all(|it| it != container));
        let mut carried = IndexMap::new();
        for reference in outside.flat_map(|reader| graph[reader].refs()) {
            let Root::Step(inner) = reference.root else { continue };
            let mut around = graph.ancestry(inner).skip(1).take_while(|it| matches!(graph[*it].step, Step::Loop(_)));
            let key = (container, inner, reference.field.clone());
            if around.any(|it| it == container) && !self.kept.contains_key(&key) {
                let name = unused(&self.short_name(reference), |name| carried.contains_key(name));
                carried
                    .insert(name.clone(), Expr::Ref(Ref::new(reference.root, reference.field.clone(), reference.span)));
                self.kept.insert(key, name);
            }
        }
        carried
    }
}

/// The editor's name for a list of these, or for this list.
fn list_type(ty: Type) -> String {
    if matches!(ty, Type::Array(_)) { ty } else { Type::array(ty) }.to_string()
}
