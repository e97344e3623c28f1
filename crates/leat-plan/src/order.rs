//! What follows from the dependencies.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::{Plan, Task};

/// Sorts tasks after their dependencies, and otherwise in the plan's order. Tasks that are in a cycle, or depend on
/// one, are left out.
pub fn sorted(tasks: &[Task]) -> Vec<usize> {
    let mut dependents = vec![Vec::new(); tasks.len()];
    for (position, task) in tasks.iter().enumerate() {
        for dependency in &task.depends_on {
            dependents[*dependency].push(position);
        }
    }
    let mut waiting: Vec<_> = tasks.iter().map(|task| task.depends_on.len()).collect();
    let mut ready = BinaryHeap::from_iter((0..tasks.len()).filter(|it| waiting[*it] == 0).map(Reverse));
    let mut order = Vec::new();
    while let Some(Reverse(position)) = ready.pop() {
        order.push(position);
        for dependent in &dependents[position] {
            waiting[*dependent] -= 1;
            ready.extend((waiting[*dependent] == 0).then_some(Reverse(*dependent)));
        }
    }
    order
}

/// A cycle: each task depends on the next, and the last on the first.
pub fn cycle(tasks: &[Task]) -> Option<Vec<usize>> {
    let mut stuck = vec![true; tasks.len()];
    sorted(tasks).into_iter().for_each(|position| stuck[position] = false);
    let mut path = indexmap::IndexSet::new();
    let mut next = stuck.iter().position(|stuck| *stuck)?;
    while path.insert(next) {
        next = *tasks[next].depends_on.iter().find(|it| stuck[**it])?;
    }
    Some(path.into_iter().skip_while(|position| *position != next).collect())
}

impl Plan {
    /// For each task, the length of the longest chain of dependencies before it.
    fn depths(&self) -> Vec<usize> {
        let mut depths = vec![0; self.tasks.len()];
        for position in sorted(&self.tasks) {
            depths[position] = self.tasks[position].depends_on.iter().map(|it| depths[*it] + 1).max().unwrap_or(0);
        }
        depths
    }

    /// A wave is every task whose dependencies lie in earlier waves. They describe a plan; a run does not wait for
    /// them.
    pub fn waves(&self) -> Vec<Vec<&Task>> {
        let depths = self.depths();
        let mut waves = vec![Vec::new(); depths.iter().max().map_or(0, |deepest| deepest + 1)];
        self.tasks.iter().zip(depths).for_each(|(task, depth)| waves[depth].push(task));
        waves
    }

    /// The longest chain of dependencies, by the number of its tasks.
    pub fn critical_path(&self) -> Vec<&Task> {
        let depths = self.depths();
        let deepest = |among: &mut dyn Iterator<Item = usize>| {
            among.min_by_key(|position| (Reverse(depths[*position]), *position))
        };
        let last = deepest(&mut (0..self.tasks.len()));
        let mut path: Vec<_> =
            std::iter::successors(last, |it| deepest(&mut self.tasks[*it].depends_on.iter().copied()))
                .map(|it| &self.tasks[it])
                .collect();
        path.reverse();
        path
    }
}
