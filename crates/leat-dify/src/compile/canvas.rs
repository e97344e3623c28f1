//! The nodes and edges of the app, with the keys that Dify's editor draws them by.

use indexmap::IndexMap;
use leat_core::{Map, Name, Value, map};

use super::layout::{self, Rectangle};

/// The editor draws what is inside a container above the container.
const INNER_LAYER: u32 = 1002;

/// A handle that an edge can leave from.
#[derive(Clone, PartialEq)]
pub struct Tail {
    pub node: Name,
    pub handle: Name,
}

impl Tail {
    pub fn after(node: Name) -> Tail {
        Tail { node, handle: "source".into() }
    }
}

pub struct CanvasNode {
    pub kind: &'static str,
    pub data: Map,
    pub parent: Option<usize>,
    /// The earlier cards that lead here, with their handles.
    pub sources: Vec<(usize, Name)>,
}

#[derive(Default)]
pub struct Canvas {
    cards: IndexMap<Name, CanvasNode>,
    /// The container that new cards go in.
    parent: Option<usize>,
}

impl Canvas {
    pub fn add(&mut self, id: Name, kind: &'static str, title: &str, data: Map, tails: &[Tail]) {
        let mut sources = Vec::new();
        for tail in tails {
            let source = self.cards.get_index_of(&tail.node).map(|index| (index, tail.handle.clone()));
            sources.extend(source.filter(|source| !sources.contains(source)));
        }
        let data = map! { "type" => kind, "title" => title, "desc" => "" }.into_iter().chain(data).collect();
        self.cards.insert(id, CanvasNode { kind, data, parent: self.parent, sources });
    }

    /// Puts the cards that follow inside the last one.
    pub fn enter(&mut self) {
        self.parent = self.cards.len().checked_sub(1);
    }

    /// Closes the container, with the keys that are known only after its body.
    pub fn leave(&mut self, data: Map) {
        if let Some(container) = self.parent.map(|index| &mut self.cards[index]) {
            container.data.extend(data);
            self.parent = container.parent;
        }
    }

    pub fn graph(&self) -> Map {
        let cards: Vec<_> = self.cards.values().collect();
        let places = layout::arrange(&cards);
        let nodes: Value = (0..cards.len()).map(|index| self.node(index, &places).into()).collect();
        let edges = cards.iter().enumerate().flat_map(|(to, card)| {
            card.sources.iter().map(move |(from, handle)| Value::from(self.edge(*from, handle, to)))
        });
        let viewport = map! { "x" => 0u32, "y" => 0u32, "zoom" => 0.7 };
        map! { "nodes" => nodes, "edges" => edges.collect::<Value>(), "viewport" => viewport }
    }

    fn id(&self, index: usize) -> Name {
        self.cards.get_index(index).map(|(id, _)| id.clone()).unwrap_or_default()
    }

    /// The keys that say which container a card, or an edge to it, is in.
    fn membership(&self, card: &CanvasNode) -> Map {
        let kind = card.parent.map(|parent| self.cards[parent].kind);
        let mut keys = map! { "isInIteration" => kind == Some("iteration"), "isInLoop" => kind == Some("loop") };
        keys.extend(card.parent.zip(kind).map(|(parent, kind)| (format!("{kind}_id").into(), self.id(parent).into())));
        keys
    }

    fn node(&self, index: usize, places: &[Rectangle]) -> Map {
        let card = &self.cards[index];
        let Rectangle { x, y, width, height } = places[index];
        let around = || std::iter::successors(Some(index), |it| self.cards[*it].parent).map(|it| places[it]);
        let absolute =
            map! { "x" => around().map(|it| it.x).sum::<usize>(), "y" => around().map(|it| it.y).sum::<usize>() };
        let mut data = card.data.clone();
        let mut node = map! {
            "id" => self.id(index),
            "type" => if card.is_entry() { format!("custom-{}", card.kind) } else { "custom".into() },
            "data" => Value::Null,
            "position" => map! { "x" => x, "y" => y },
            "positionAbsolute" => absolute,
            "width" => width,
            "height" => height,
            "sourcePosition" => "right",
            "targetPosition" => "left",
        };
        if card.is_container() {
            data.extend(map! { "width" => width, "height" => height });
            node.insert("zIndex".into(), 1u32.into());
        }
        if let Some(parent) = card.parent {
            data.extend(self.membership(card));
            node.extend(map! { "parentId" => self.id(parent), "zIndex" => INNER_LAYER });
        }
        if card.is_entry() {
            node.extend(map! { "draggable" => false, "selectable" => false });
        }
        node.insert("data".into(), data.into());
        node
    }

    fn edge(&self, from: usize, handle: &str, to: usize) -> Map {
        let source = self.id(from);
        let target = self.id(to);
        let mut data = map! { "sourceType" => self.cards[from].kind, "targetType" => self.cards[to].kind };
        data.extend(self.membership(&self.cards[to]));
        map! {
            "id" => format!("{source}-{handle}-{target}-target"),
            "type" => "custom",
            "source" => source,
            "sourceHandle" => handle,
            "target" => target,
            "targetHandle" => "target",
            "data" => data,
            "zIndex" => if self.cards[to].parent.is_some() { INNER_LAYER } else { 0 },
        }
    }
}

impl CanvasNode {
    pub fn is_container(&self) -> bool {
        matches!(self.kind, "iteration" | "loop")
    }

    /// The small mark that a container's body begins at.
    pub fn is_entry(&self) -> bool {
        matches!(self.kind, "iteration-start" | "loop-start")
    }
}
