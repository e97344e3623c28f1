//! The steps that hold others, and among them those that fork: `branch`, `switch` and `parallel`.

use std::collections::HashSet;

use leat_core::expr::{Comparison, Condition, Expr, Op, Ref, Root};
use leat_core::graph::Port;
use leat_core::recovery::OnError;
use leat_core::step::{Loop, Step};
use leat_core::types::{Fields, fields};
use leat_core::{Code, Diagnostic, Name, Node, NodeId, Type, map};
use leat_yaml::{Entry, Keys, Yaml};

use crate::Lowering;
use crate::steps::Cursor;

/// The fields that a join prefers, best first.
const MAIN_FIELDS: [&str; 5] = ["body", "result", "output", "text", "data"];

/// A step that holds other steps.
#[derive(Clone, Copy)]
pub enum Control {
    Branch,
    Switch,
    Parallel,
    Iterate,
    Loop,
}

impl Control {
    pub const ALL: [Control; 5] =
        [Control::Branch, Control::Switch, Control::Parallel, Control::Iterate, Control::Loop];

    /// The key that it is written with.
    pub fn key(self) -> &'static str {
        match self {
            Control::Branch => "branch",
            Control::Switch => "switch",
            Control::Parallel => "parallel",
            Control::Iterate => "iterate",
            Control::Loop => "loop",
        }
    }
}

/// One arm of a branch, or one lane of a parallel step.
#[derive(Clone, Copy, PartialEq)]
struct Arm {
    fork: NodeId,
    index: usize,
}

/// The arms and lanes that each node lies in, from the outside in.
#[derive(Default)]
pub struct Forks {
    current: Vec<Arm>,
    of_node: Vec<Vec<Arm>>,
}

impl Forks {
    pub fn place(&mut self, node: NodeId) {
        debug_assert_eq!(node.0, self.of_node.len());
        self.of_node.push(self.current.clone());
    }

    /// The fork that sends two nodes different ways, if one does.
    fn between(&self, a: NodeId, b: NodeId) -> Option<NodeId> {
        let (a, b) = self.of_node[a.0].iter().zip(&self.of_node[b.0]).find(|(a, b)| a != b)?;
        (a.fork == b.fork).then_some(a.fork)
    }
}

impl Lowering<'_> {
    /// Gives the step's own node, and the node that holds its result.
    pub(crate) fn control(
        &mut self,
        control: Control,
        yaml: &Yaml,
        mut node: Node,
        cursor: &mut Cursor,
    ) -> (NodeId, NodeId) {
        let is_fork = matches!(control, Control::Branch | Control::Switch | Control::Parallel);
        node.fields = is_fork.then(Fields::new);
        let Some(mut keys) = self.read.keys(yaml, format!("`{}`", control.key())) else {
            let id = self.append(cursor, node);
            self.publish(id);
            return (id, id);
        };
        // A fork's steps lie beside it in the graph, so to catch their failures it gets a container of its own.
        let guarded = is_fork && (node.retry.max_retries > 0 || !matches!(node.on_error, OnError::Fail));
        if guarded {
            let fork = Node { id: node.id.clone(), type_name: control.key(), span: node.span, ..Node::default() };
            let guard = self.append(cursor, Node { implicit: true, ..node });
            self.publish(guard);
            let body = self.graph.add_block(guard);
            self.graph[guard].step = Step::Loop(Box::new(Loop { body, max: 1, ..Loop::default() }));
            return (guard, self.lower_control(control, &mut keys, fork, &mut Cursor::at_start_of(body)).1);
        }
        self.lower_control(control, &mut keys, node, cursor)
    }

    fn lower_control(
        &mut self,
        control: Control,
        keys: &mut Keys<'_, '_>,
        node: Node,
        cursor: &mut Cursor,
    ) -> (NodeId, NodeId) {
        let id = self.append(cursor, node);
        match control {
            Control::Branch => self.branch(keys, id, cursor),
            Control::Switch => self.switch(keys, id, cursor),
            Control::Parallel => return (id, self.parallel(keys, id, cursor)),
            Control::Iterate => self.iterate(keys, id),
            Control::Loop => self.repeat(keys, id),
        }
        (id, id)
    }

    /// Lowers one arm or lane, which must have so many steps, and adds its end to `cursor`.
    fn arm(&mut self, arm: Arm, port: Port, steps: Option<(&Yaml, usize)>, cursor: &mut Cursor) -> Option<NodeId> {
        let mut inner = Cursor { block: cursor.block, tails: vec![(arm.fork, port)] };
        self.forks.current.push(arm);
        let last = steps.and_then(|(steps, least)| self.steps(steps, least, &mut inner));
        self.forks.current.pop();
        cursor.tails.extend(inner.tails);
        last
    }

    fn branch(&mut self, keys: &mut Keys<'_, '_>, fork: NodeId, cursor: &mut Cursor) {
        let read = self.read;
        let mut cases = vec![(keys.required("when"), keys.required("then"))];
        for mut elif in keys
            .optional("elif")
            .map_or(&[][..], |it| read.list(it, 1))
            .iter()
            .filter_map(|it| read.keys(it, "an `elif`"))
        {
            cases.push((elif.required("when"), elif.required("then")));
        }
        let otherwise = keys.optional("else");
        let never = || Condition::Any(Vec::new());
        let conditions = cases.iter().map(|(when, _)| when.and_then(|it| self.condition(it)).unwrap_or_else(never));
        self.graph[fork].step = Step::Branch(conditions.collect());
        let elifs = (1..cases.len()).map(|number| format!("elif {number}").into());
        self.name_cases(fork, ["then".into()].into_iter().chain(elifs).chain(["else".into()]));
        cursor.tails.clear();
        // An arm may be empty where it only keeps the later ones from being taken.
        let least = usize::from(cases.len() == 1 && otherwise.is_none());
        for (index, steps) in cases.into_iter().map(|(_, steps)| steps).chain([otherwise]).enumerate() {
            self.arm(Arm { fork, index }, Port::Case(index), steps.map(|it| (it, least)), cursor);
        }
    }

    /// Publishes the fork, with the field `case`.
    fn name_cases(&mut self, fork: NodeId, names: impl Iterator<Item = Name>) {
        self.graph[fork].routes = names.map(|name| map! { "case" => name }).collect();
        self.graph[fork].fields = Some(fields([("case", Type::String)]));
        self.publish(fork);
    }

    /// A fork whose `case` nothing reads need not work it out.
    pub(crate) fn forget_unread_cases(&mut self) {
        let read: HashSet<_> = self.graph.nodes.iter().flat_map(Node::refs).map(|it| it.root).collect();
        for id in self.graph.node_ids().filter(|id| !read.contains(&Root::Step(*id))) {
            if matches!(self.graph[id].step, Step::Branch(_)) {
                self.graph[id].routes.clear();
                self.graph[id].fields = Some(Fields::new());
            }
        }
    }

    fn switch(&mut self, keys: &mut Keys<'_, '_>, fork: NodeId, cursor: &mut Cursor) {
        let value = keys.required("value").map(|it| self.varying(it, "value")).unwrap_or_default();
        let cases = keys.required("cases").map_or(&[][..], |it| self.read.entries(it));
        let matches = |case: &Entry| {
            let right = Expr::Value(case.key.clone().into());
            Condition::Compare(Comparison {
                left: value.clone(),
                op: Op::Same,
                right,
                item_key: None,
                span: case.key_span,
            })
        };
        self.graph[fork].step = Step::Branch(cases.iter().map(matches).collect());
        self.name_cases(fork, cases.iter().map(|case| case.key.clone()).chain(["default".into()]));
        cursor.tails.clear();
        let arms = cases.iter().map(|case| Some(&case.value)).chain([keys.optional("default")]);
        for (index, steps) in arms.enumerate() {
            self.arm(Arm { fork, index }, Port::Case(index), steps.map(|it| (it, 0)), cursor);
        }
    }

    fn parallel(&mut self, keys: &mut Keys<'_, '_>, fork: NodeId, cursor: &mut Cursor) -> NodeId {
        self.publish(fork);
        cursor.tails.clear();
        let lanes = keys.required("branches").map_or(&[][..], |it| self.read.list(it, 2)).iter().enumerate();
        let ends: Vec<_> = lanes
            .filter_map(|(index, lane)| self.arm(Arm { fork, index }, Port::Next, Some((lane, 1)), cursor))
            .collect();
        let Some((id, span)) = keys.optional("join").and_then(|it| Some((self.claim_id(it)?, it.span))) else {
            return fork;
        };
        let result = |end: &NodeId| {
            let is_fork = matches!(self.graph[*end].step, Step::Branch(_));
            let field = self.graph[*end].fields.as_ref().filter(|_| !is_fork).and_then(main_field);
            let value = field.map(|field| Expr::Ref(Ref::new(Root::Step(*end), field, span))).unwrap_or_default();
            (self.graph[*end].id.clone(), value)
        };
        let values: Vec<_> = ends.iter().map(result).collect();
        let fields = Some(values.iter().map(|(name, value)| (name.clone(), self.graph.type_of(value))).collect());
        let join = self.append(
            cursor,
            Node { id, span, type_name: "join", step: Step::Values(values), fields, ..Node::default() },
        );
        self.publish(join);
        join
    }

    /// Warns of a step that reads another arm or lane, and makes a lane wait for what it reads.
    pub(crate) fn check_reads_across_forks(&mut self) {
        for reader in self.graph.node_ids() {
            let reads: Vec<_> = self.graph[reader].refs().into_iter().map(|it| (it.root, it.span)).collect();
            for (root, span) in reads {
                let Root::Step(target) = root else { continue };
                let Some(fork) = self.forks.between(reader, target) else { continue };
                let name = self.graph[target].title();
                let fork_name = self.graph[fork].title();
                if matches!(self.graph[fork].step, Step::Branch(_)) {
                    let message = format!("`{name}` is in another arm of `{fork_name}`, so it is always null here");
                    self.read
                        .report(Diagnostic::warning(Code::AlwaysNull, span, message).hint("move it above the branch"));
                    continue;
                }
                let message = format!("`{name}` is in another lane of `{fork_name}`, so this step waits for it");
                let hint = "put both steps in one lane, or move this one after the parallel step";
                self.read.report(Diagnostic::warning(Code::CrossLane, span, message).hint(hint));
                let beside_fork =
                    |node| self.graph.ancestry(node).find(|it| self.graph[*it].block == self.graph[fork].block);
                if let (Some(from), Some(to)) = (beside_fork(target), beside_fork(reader)) {
                    self.graph.connect(from, Port::Wait, to);
                }
            }
        }
    }
}

fn main_field(fields: &Fields) -> Option<Name> {
    let preferred = MAIN_FIELDS.into_iter().find(|name| fields.contains_key(*name)).map(Name::from);
    preferred.or_else(|| fields.keys().min_by_key(|name| (&***name == "error", *name)).cloned())
}
