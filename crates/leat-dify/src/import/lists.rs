//! A list of steps: their order, their `needs`, and the gates among them.

use std::collections::{BTreeMap, BTreeSet};

use leat_core::expr::Root;
use leat_core::graph::BlockId;
use leat_core::{Map, NodeId, Value, map};
use leat_yaml::pretty::COMMENT;

use super::routing::Level;
use super::{Importer, list};

/// Where a list stands.
#[derive(Clone, Copy)]
pub struct Place<'s> {
    pub block: BlockId,
    pub scope: &'s [Level],
    /// Nothing of the run comes after the list, or runs beside it.
    pub is_last: bool,
}

/// A node, with all that is nested under it.
#[derive(Default)]
struct Unit {
    /// The units of the list that have an edge to it.
    follows: BTreeSet<NodeId>,
    /// Those that it reads, which Dify would not wait for.
    reads: BTreeSet<NodeId>,
}

impl Importer<'_> {
    pub(super) fn list(&mut self, place: Place<'_>) -> Vec<Map> {
        let sure_outside = self.sure.len();
        let mut pending = self.units(place);
        let mut steps = Vec::<Map>::new();
        // For each unit, those before it that have steps, and then the last step of each of those.
        let mut earlier = BTreeMap::<NodeId, BTreeSet<NodeId>>::new();
        let mut last_ids = BTreeMap::<NodeId, Value>::new();
        while let Some((id, unit)) = take_next(&mut pending) {
            let mut before = BTreeSet::new();
            for source in &unit.follows {
                before.extend(earlier.get(source).into_iter().flatten());
                before.extend(last_ids.contains_key(source).then_some(*source));
            }
            let follows_all = before.len() == last_ids.len();
            let mut own = self.unit(id, Place { is_last: place.is_last && follows_all && pending.is_empty(), ..place });
            if !follows_all {
                let indirect: BTreeSet<_> = before.iter().flat_map(|it| &earlier[it]).copied().collect();
                let mut needs = list(before.difference(&indirect).map(|it| last_ids[it].clone()));
                for step in &mut own {
                    insert_after_id(step, "needs", std::mem::replace(&mut needs, list([step["id"].clone()])));
                }
            }
            last_ids.extend(own.last().map(|step| (id, step["id"].clone())));
            earlier.insert(id, before);
            steps.extend(own);
        }
        self.sure.truncate(sure_outside);
        steps
    }

    fn units(&self, Place { block, scope, .. }: Place<'_>) -> BTreeMap<NodeId, Unit> {
        let graph = self.graph;
        let unit_of = |node| self.routing.unit_in(scope, graph.ancestry(node).find(|it| graph[*it].block == block)?);
        let mut units = BTreeMap::<NodeId, Unit>::new();
        for (node, owner) in graph.node_ids().filter_map(|node| Some((node, unit_of(node)?))) {
            let unit = units.entry(owner).or_default();
            let other = |node| unit_of(node).filter(|it| *it != owner);
            unit.follows.extend(self.routing.routes[node.0].sources.iter().copied().filter_map(other));
            let step = |root| if let Root::Step(node) = root { other(node) } else { None };
            unit.reads.extend(graph[node].refs().into_iter().filter_map(|reference| step(reference.root)));
        }
        units
    }

    fn unit(&mut self, id: NodeId, place: Place<'_>) -> Vec<Map> {
        let scope = &self.routing.routes[id.0].scope;
        if scope.len() > place.scope.len() {
            return self.gate(id, Place { scope, ..place });
        }
        self.notes.reach(&self.graph[id].id);
        let comment = self.notes.take_due();
        let mut steps = self.steps_of(id, place);
        for step in &steps {
            self.result.origins.insert(leat_core::print::text(&step["id"]), self.graph[id].span);
        }
        self.is_written[id.0] = true;
        self.sure.push(id);
        steps.extend(self.fork(id, place));
        match (steps.first_mut(), comment) {
            (Some(first), Some(comment)) => add_comment(first, &comment),
            (None, Some(comment)) => self.notes.put_back(comment),
            (_, None) => {}
        }
        steps
    }

    fn gate(&mut self, id: NodeId, inside: Place<'_>) -> Vec<Map> {
        let when = self.guard(id);
        let steps = self.list(inside);
        self.only_if(when.into(), steps, |importer| map! { "id" => importer.ids.beside(id, "if") })
    }

    /// One step with an `if`, or a branch that begins with `head` around several.
    pub(super) fn only_if(
        &mut self,
        when: Value,
        mut steps: Vec<Map>,
        head: impl FnOnce(&mut Self) -> Map,
    ) -> Vec<Map> {
        match &mut steps[..] {
            [] => {}
            [only] if !only.contains_key("if") => insert_after_id(only, "if", when),
            _ => {
                let mut branch = head(self);
                branch.insert("branch".into(), map! { "when" => when, "then" => list(steps) }.into());
                return vec![branch];
            }
        }
        steps
    }
}

/// Takes the first unit whose sources and reads are all written, or else the first whose sources are.
fn take_next(pending: &mut BTreeMap<NodeId, Unit>) -> Option<(NodeId, Unit)> {
    let are_written = |units: &BTreeSet<NodeId>| !units.iter().any(|it| pending.contains_key(it));
    let mut ready = pending.iter().filter(|(_, unit)| are_written(&unit.follows));
    let (id, _) = ready.clone().find(|(_, unit)| are_written(&unit.reads)).or_else(|| ready.next())?;
    pending.remove_entry(&id.clone())
}

fn insert_after_id(step: &mut Map, key: &str, value: Value) {
    let index = step.keys().take_while(|key| matches!(&***key, "id" | "label" | "type" | "needs")).count();
    step.shift_insert(index, key.into(), value);
}

pub fn add_comment(step: &mut Map, comment: &str) {
    let own = step.get(COMMENT).and_then(Value::as_str).map(|own| format!("\n{own}")).unwrap_or_default();
    step.insert(COMMENT.into(), format!("{comment}{own}").into());
}
