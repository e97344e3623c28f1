//! The one form that every file format lowers to.
//!
//! A node runs once, when each incoming edge is taken or skipped and one was taken; otherwise it is skipped too.
//! A node with no such edges runs when its block starts.

use std::ops::{Index, IndexMut};

use crate::chat::{Moderation, Opening, Suggesting};
use crate::effect::Failure;
use crate::expr::{Bindings, Expr, Key, Ref, Root, Template};
use crate::input::Input;
use crate::recovery::{ErrorFields, OnError, Retry};
use crate::source::Span;
use crate::step::{Approval, Reading, Step};
use crate::trigger::Trigger;
use crate::types::{self, Fields, Type};
use crate::value::{Map, Name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub usize);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BlockId(pub usize);

/// The block that a run starts with.
pub const MAIN: BlockId = BlockId(0);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// Ends in an answer.
    #[default]
    Chatflow,
    /// Ends in named outputs.
    Workflow,
}

/// The kinds of app that Dify has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AppMode {
    Workflow,
    AdvancedChat,
    Chat,
    Completion,
    AgentChat,
}

impl AppMode {
    pub const ALL: [AppMode; 5] =
        [AppMode::Workflow, AppMode::AdvancedChat, AppMode::Chat, AppMode::Completion, AppMode::AgentChat];

    pub fn name(self) -> &'static str {
        match self {
            AppMode::Workflow => "workflow",
            AppMode::AdvancedChat => "advanced-chat",
            AppMode::Chat => "chat",
            AppMode::Completion => "completion",
            AppMode::AgentChat => "agent-chat",
        }
    }
}

#[derive(Debug)]
pub struct Graph {
    pub kind: Kind,
    pub name: Name,
    pub description: Option<Name>,
    pub published_as_tool: bool,
    pub inputs: Vec<Input>,
    /// The variables that last from turn to turn.
    pub conversation: Vec<Input>,
    /// The `env` values and secrets that the file itself declares, with the values that it gives them.
    pub env: Vec<Input>,
    pub secrets: Vec<Input>,
    /// What fields of `sys` read as when the caller gives none.
    pub sys_defaults: Bindings,
    /// Of an agent: the settings that read its inputs.
    pub prompts: Vec<(Name, Template)>,
    pub triggers: Vec<Trigger>,
    pub opening: Opening,
    pub moderation: Moderation,
    pub suggesting: Option<Suggesting>,
    /// How many nodes of the main block may run at once. When this is set, nodes' locks apply, and a failed node fails
    /// the run only after the other nodes have finished.
    pub max_concurrent: Option<usize>,
    /// The mode of the Dify app that it was read from. The engine never asks for it.
    pub dify_mode: Option<AppMode>,
    pub nodes: Vec<Node>,
    pub blocks: Vec<Block>,
}

/// Nodes that run together: the top level, or one round of a container.
#[derive(Debug, Default)]
pub struct Block {
    pub container: Option<NodeId>,
    /// Each comes after the nodes that have an edge to it.
    pub nodes: Vec<NodeId>,
}

#[derive(Debug, Default)]
pub struct Node {
    pub id: Name,
    pub label: Option<Name>,
    /// The type, as the file calls it.
    pub type_name: &'static str,
    pub span: Span,
    pub step: Step,
    /// What later nodes may read; `None` if that cannot be known.
    pub fields: Option<Fields>,
    pub retry: Retry,
    pub on_error: OnError,
    pub error_fields: ErrorFields,
    /// It is skipped unless every incoming edge is taken.
    pub needs_all: bool,
    /// The run ends with it, as a success, and whatever else is running is cancelled.
    pub ends_run: bool,
    /// It does not run beside another node that has one of these.
    pub locks: Vec<Name>,
    /// The fields that go with each of its cases. A branch gives those of the case that it takes. Any other node takes
    /// the first case that shares a value with its fields, unless its edges lead on whatever the case.
    pub routes: Vec<Map>,
    /// Added by the reader to carry the file's meaning; not a step that the author wrote.
    pub implicit: bool,
    pub block: BlockId,
    /// The position in its block.
    pub slot: usize,
    pub edges: Vec<Edge>,
    pub incoming: Vec<NodeId>,
}

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub port: Port,
    pub to: NodeId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Port {
    /// Taken when the node finishes.
    Next,
    /// Taken when a branch chooses this case. The one past the last is "else".
    Case(usize),
    /// Taken when the node fails, if it has [`OnError::Branch`].
    Fail,
    /// Never taken: the target only waits until the node has finished or been skipped.
    Wait,
}

/// The fields of `sys`.
pub fn sys_fields() -> Fields {
    types::fields([
        ("query", Type::String),
        ("files", Type::array(Type::File)),
        ("user", Type::String),
        ("conversation_id", Type::String),
        ("run_id", Type::String),
        ("idempotency_key", Type::String),
        ("app", Type::String),
        ("timestamp", Type::Number),
        ("turn", Type::Number),
        ("trigger", Type::String),
    ])
}

impl Default for Graph {
    fn default() -> Graph {
        Graph {
            kind: Kind::default(),
            name: Name::default(),
            description: None,
            published_as_tool: false,
            inputs: Vec::new(),
            conversation: Vec::new(),
            env: Vec::new(),
            secrets: Vec::new(),
            sys_defaults: Vec::new(),
            prompts: Vec::new(),
            triggers: Vec::new(),
            opening: Opening::default(),
            moderation: Moderation::default(),
            suggesting: None,
            max_concurrent: None,
            dify_mode: None,
            nodes: Vec::new(),
            blocks: vec![Block::default()],
        }
    }
}

impl Graph {
    pub fn add_block(&mut self, container: NodeId) -> BlockId {
        self.blocks.push(Block { container: Some(container), nodes: Vec::new() });
        BlockId(self.blocks.len() - 1)
    }

    pub fn add_node(&mut self, block: BlockId, node: Node) -> NodeId {
        let id = NodeId(self.nodes.len());
        let members = &mut self.blocks[block.0].nodes;
        self.nodes.push(Node { block, slot: members.len(), ..node });
        members.push(id);
        id
    }

    /// Joins two nodes of one block. `from` must have been added before `to`.
    pub fn connect(&mut self, from: NodeId, port: Port, to: NodeId) {
        debug_assert!(self[from].block == self[to].block && self[from].slot < self[to].slot);
        self[from].edges.push(Edge { port, to });
        self[to].incoming.push(from);
    }

    pub fn node_ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.nodes.len()).map(NodeId)
    }

    /// The node itself, then each container around it, from the inside out.
    pub fn ancestry(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(node), |node| self[self[*node].block].container)
    }

    /// The nodes that every successful run reaches.
    pub fn unavoidable(&self) -> impl Iterator<Item = &Node> {
        let mut reached = vec![false; self.nodes.len()];
        self[MAIN].nodes.iter().filter_map(move |id| {
            let node = &self[*id];
            let runs = reached[id.0] || node.incoming.is_empty();
            for edge in node.edges.iter().filter(|edge| runs && node.always_takes(edge)) {
                reached[edge.to.0] = true;
            }
            runs.then_some(node)
        })
    }

    /// What a run may give as its outputs.
    pub fn output_fields(&self) -> Fields {
        let mut fields = Fields::new();
        for node in &self.nodes {
            let Step::Outputs(outputs) = &node.step else { continue };
            for (name, value) in outputs {
                let ty = self.type_of(value);
                fields
                    .entry(name.clone())
                    .and_modify(|known| {
                        if *known != ty {
                            *known = Type::Any
                        }
                    })
                    .or_insert(ty);
            }
        }
        fields
    }

    /// The declarations of `inputs` or of `conversation`.
    pub fn declared(&self, root: Root) -> &[Input] {
        if root == Root::Conversation { &self.conversation } else { &self.inputs }
    }

    /// The type of a reference's field, before its path is followed.
    pub fn field_type(&self, reference: &Ref) -> Option<Type> {
        match reference.root {
            Root::Step(_) if &*reference.field == Ref::ALL_FIELDS => Some(Type::object()),
            Root::Step(node) => match &self[node].fields {
                Some(fields) => fields.get(&reference.field).cloned(),
                None => Some(Type::Any),
            },
            Root::Inputs | Root::Conversation => {
                self.declared(reference.root).iter().find(|it| it.name == reference.field).map(|it| it.ty.clone())
            }
            Root::Sys => sys_fields().get(&reference.field).cloned(),
            Root::Secrets => Some(Type::String),
            Root::Env | Root::Unknown => Some(Type::Any),
        }
    }

    pub fn type_of(&self, expr: &Expr) -> Type {
        match expr {
            Expr::Value(value) => Type::of(value),
            Expr::Ref(reference) => {
                reference.path.iter().fold(self.field_type(reference).unwrap_or_default(), |ty, key| {
                    match (ty.opened(), key) {
                        (Type::Object(fields), Key::Name(name)) => fields.get(name).cloned().unwrap_or_default(),
                        (ty, Key::Index(_)) => ty.item(),
                        _ => Type::Any,
                    }
                })
            }
            Expr::Formula(formula) => formula.ty.clone(),
            Expr::First(_) => Type::Any,
            Expr::Text(_) => Type::String,
            Expr::Array(_) => Type::array(Type::Any),
            Expr::Object(_) => Type::object(),
        }
    }

    /// The only values that a reference can have, where its input or its schema lists them.
    pub fn choices(&self, reference: &Ref) -> Option<Vec<Name>> {
        let options = |inputs: &[Input]| {
            let input = inputs.iter().find(|input| input.name == reference.field && reference.path.is_empty())?;
            Some(input.options.clone()).filter(|options| !options.is_empty())
        };
        let node = match reference.root {
            Root::Inputs => return options(&self.inputs),
            Root::Step(node) if matches!(self[node].on_error, OnError::Fail) => &self[node],
            _ => return None,
        };
        match (&node.step, &*reference.field) {
            (Step::Approval(approval), "action") => {
                let timeout = approval.timeout_seconds.map(|_| Approval::TIMEOUT.into());
                Some(approval.actions.iter().cloned().chain(timeout).collect())
            }
            (Step::Approval(approval), _) => options(&approval.fields),
            (_, field) if !node.routes.is_empty() && reference.path.is_empty() => {
                node.routes.iter().map(|route| route.get(field)?.as_str().map(Name::from)).collect()
            }
            (step, "data") => {
                let schema = reference.path.iter().try_fold(&step.schema()?.json, |schema, key| match key {
                    Key::Name(name) => schema.get("properties")?.get(name),
                    Key::Index(_) => schema.get("items"),
                })?;
                schema.get("enum")?.as_array()?.iter().map(|value| value.as_str().map(Name::from)).collect()
            }
            _ => None,
        }
    }

    /// A reference as a person would write it: `fetch.data.items[0]`.
    pub fn spell(&self, reference: &Ref) -> String {
        let root = match reference.root {
            Root::Step(node) => self[node].title(),
            Root::Inputs => "inputs",
            Root::Sys => "sys",
            Root::Env => "env",
            Root::Secrets => "secrets",
            Root::Conversation => "conversation",
            Root::Unknown => "?",
        };
        let path: String = reference.path.iter().map(Key::to_string).collect();
        format!("{root}.{}{path}", reference.field)
    }
}

impl Node {
    /// What people call it.
    pub fn title(&self) -> &str {
        self.label.as_deref().unwrap_or(&self.id)
    }

    pub fn refs(&self) -> Vec<&Ref> {
        let mut refs = Vec::new();
        self.step.collect_refs(&mut refs);
        if let OnError::Continue(fallback) = &self.on_error {
            fallback.iter().for_each(|(_, expr)| expr.collect_refs(&mut refs));
        }
        refs
    }

    /// Whether the edge is taken whenever this node runs and the run goes on.
    pub fn always_takes(&self, edge: &Edge) -> bool {
        edge.port == Port::Next && !self.ends_run && !matches!(self.on_error, OnError::Branch)
    }

    /// The port that it leaves by when it succeeds with these fields.
    pub fn port_for(&self, fields: &Map) -> Port {
        if self.routes.is_empty() || self.edges.iter().any(|edge| edge.port == Port::Next) {
            return Port::Next;
        }
        Port::Case(self.route_of(fields).unwrap_or(self.routes.len()))
    }

    pub fn route_of(&self, fields: &Map) -> Option<usize> {
        self.routes.iter().position(|route| route.iter().any(|(name, value)| fields.get(name) == Some(value)))
    }

    /// Stand-ins for its fields, in a dry run.
    pub fn placeholders(&self) -> Map {
        let mut outputs = self.fields.as_ref().map(|it| types::placeholders(it, self.title())).unwrap_or_default();
        // Flows branch on these fields, so a dry run gives them the values of a success.
        match &self.step {
            Step::Http(_) => drop(outputs.insert("status_code".into(), 200u16.into())),
            Step::Approval(approval) => drop(outputs.insert("action".into(), approval.actions.first().cloned().into())),
            Step::Llm(llm) if matches!(llm.reading, Reading::Parameters { .. }) => {
                outputs.extend(crate::map! { "__is_success" => 1u64, "__reason" => "" })
            }
            _ => {}
        }
        outputs.extend(self.routes.first().cloned().unwrap_or_default());
        if !matches!(self.on_error, OnError::Fail) {
            self.error_fields.of(&Failure::default()).keys().for_each(|name| drop(outputs.shift_remove(name)));
        }
        outputs
    }
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}

impl IndexMut<NodeId> for Graph {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.0]
    }
}

impl Index<BlockId> for Graph {
    type Output = Block;

    fn index(&self, id: BlockId) -> &Block {
        &self.blocks[id.0]
    }
}
