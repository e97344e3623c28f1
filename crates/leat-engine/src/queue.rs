//! Nodes that are ready to run, and wait for a lock or for their turn.

use std::collections::BTreeSet;

use leat_core::graph::MAIN;
use leat_core::{Name, NodeId};

use crate::Run;
use crate::frame::Place;

#[derive(Default)]
pub struct Queue {
    /// The first in the graph goes first.
    waiting: BTreeSet<NodeId>,
    held: BTreeSet<Name>,
    running: usize,
}

impl Run {
    /// Says whether it is one that has to queue.
    pub(crate) fn enqueue(&mut self, node: NodeId) -> bool {
        self.graph.max_concurrent.is_some() && self.graph[node].block == MAIN && self.queue.waiting.insert(node)
    }

    pub(crate) fn dequeue(&mut self) -> Option<Place> {
        let Queue { waiting, held, running } = &mut self.queue;
        if *running >= self.graph.max_concurrent? || !self.frames.contains(0) {
            return None;
        }
        let node = *waiting.iter().find(|node| !self.graph[**node].locks.iter().any(|lock| held.contains(lock)))?;
        waiting.remove(&node);
        held.extend(self.graph[node].locks.iter().cloned());
        *running += 1;
        Some(Place { frame: 0, node })
    }

    /// For a node that ran and has ended.
    pub(crate) fn release(&mut self, node: NodeId) {
        if self.graph.max_concurrent.is_some() && self.graph[node].block == MAIN {
            self.queue.running -= 1;
            self.queue.held.retain(|lock| !self.graph[node].locks.contains(lock));
        }
    }
}
