//! Compiles a flow to a Dify app.
//!
//! Each step becomes one node with the step's id. Where Dify would read a value differently from the flow, a Python
//! node before the step computes it. Anything that neither can express is an error.

mod app;
mod assign;
mod canvas;
mod condition;
mod containers;
mod formula;
mod http;
mod layout;
mod llm;
mod prepare;
mod read;
mod steps;
mod text;
mod unsupported;

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::IndexMap;
use leat_core::effect::ModelName;
use leat_core::expr::Ref;
use leat_core::graph::{BlockId, MAIN, Port};
use leat_core::{Code, Diagnostic, Graph, Map, Name, NodeId, Span, Value};

use self::canvas::{Canvas, Tail};
use self::prepare::Preparation;
use crate::write::{list, unused};

/// `graph` must come from a flow. `model` is for the steps that name none.
pub fn compile(graph: &Graph, model: Option<&ModelName>) -> Result<Value, Vec<Diagnostic>> {
    let mut compiler = Compiler {
        graph,
        model,
        canvas: Canvas::default(),
        tails: Vec::new(),
        current: NodeId(0),
        block: MAIN,
        arms: arms(graph),
        ids: Vec::new(),
        taken: ["start", "end", "sys", "env", "conversation"].map(Name::from).into(),
        preparation: Preparation::default(),
        environment: IndexMap::new(),
        null_flags: assign::null_flags(graph),
        kept: HashMap::new(),
        refusals: Vec::new(),
    };
    compiler.refuse_unsupported();
    if !compiler.refusals.is_empty() {
        return Err(compiler.refusals);
    }
    compiler.name_nodes();
    compiler.start();
    compiler.walk(MAIN);
    let app = compiler.app();
    let mut refusals = compiler.refusals;
    refusals.sort_by_key(|refusal| refusal.span.start);
    if refusals.is_empty() { Ok(app) } else { Err(refusals) }
}

/// The arms that must be chosen for a node to run: a branch, and one of its cases.
type Arms = BTreeSet<(NodeId, usize)>;

struct Compiler<'a> {
    graph: &'a Graph,
    model: Option<&'a ModelName>,
    canvas: Canvas,
    /// The handles that lead to the next node.
    tails: Vec<Tail>,
    /// The step being compiled.
    current: NodeId,
    /// Where references are read from. For what a container reads at the end of a round, that is its body.
    block: BlockId,
    arms: Vec<Arms>,
    /// Each step's id in the app.
    ids: Vec<Name>,
    taken: HashSet<Name>,
    preparation: Preparation,
    /// The first use of each secret and setting.
    environment: IndexMap<Name, Ref>,
    /// For each conversation variable that can be null, the name of the variable that says whether it is.
    null_flags: HashMap<Name, Name>,
    /// The loop variable that carries an inner step's field out of a loop, by loop, step and field.
    kept: HashMap<(NodeId, NodeId, Name), Name>,
    refusals: Vec<Diagnostic>,
}

impl Compiler<'_> {
    fn name_nodes(&mut self) {
        let graph = self.graph;
        // The ids that the author wrote are claimed first, so that none of them changes.
        self.taken.extend(graph.nodes.iter().map(|node| node.id.clone()));
        for node in &graph.nodes {
            let is_guard = node.implicit && node.step.body().is_some();
            let id = match node.id.strip_suffix(".if") {
                Some(gated) => self.new_id(gated, "if"),
                None if is_guard => self.new_id(&node.id, "guard"),
                None => node.id.clone(),
            };
            self.ids.push(id);
        }
    }

    /// An id for a node that no step stands for. Dify's references take 50 characters of it.
    fn new_id(&mut self, owner: &str, role: &str) -> Name {
        let owner: String = owner.chars().take(32).collect();
        let id = unused(&format!("{owner}_{role}"), |id| self.taken.contains(id));
        self.taken.insert(id.clone());
        id
    }

    /// Compiles a block's steps after the present tails, and leaves the block's loose ends as the tails.
    fn walk(&mut self, block: BlockId) {
        let graph = self.graph;
        let first = std::mem::take(&mut self.tails);
        let mut waiting: HashMap<NodeId, Vec<Tail>> = HashMap::new();
        let mut ends = Vec::new();
        for &id in &graph[block].nodes {
            self.current = id;
            self.block = block;
            self.tails = waiting.remove(&id).unwrap_or_else(|| first.clone());
            // What follows an `end` gets no edge from it, and must not start with the block.
            let is_unreachable = self.tails.is_empty() && !graph[id].incoming.is_empty();
            for edge in graph[id].edges.iter().filter(|_| graph[id].ends_run || is_unreachable) {
                waiting.entry(edge.to).or_default();
            }
            if is_unreachable {
                continue;
            }
            for (port, tails) in self.step(&graph[id]) {
                let mut onward = graph[id].edges.iter().filter(|edge| edge.port == port).peekable();
                if onward.peek().is_none() {
                    ends.extend(tails.iter().cloned());
                }
                let waiters = graph[id].edges.iter().filter(|edge| edge.port == Port::Wait);
                for edge in onward.chain(waiters) {
                    waiting.entry(edge.to).or_default().extend(tails.iter().cloned());
                }
            }
            // Any edge that is taken starts a node in Dify, even one in an arm that was not chosen.
            for edge in graph[id].edges.iter().filter(|edge| edge.port == Port::Wait) {
                if !self.arms[edge.to.0].is_subset(&self.arms[id.0]) {
                    let message =
                        format!("Dify cannot make a step in a branch wait for `{}` in another lane", graph[id].title());
                    self.refuse(graph[edge.to].span, message, "move the branch after the parallel step");
                }
            }
        }
        self.tails = ends;
    }

    /// Adds a node after the present tails, with the Python node that it needs before it.
    fn add(&mut self, id: Name, kind: &'static str, title: &str, data: Map) {
        self.add_preparation();
        self.canvas.add(id.clone(), kind, title, data, &self.tails);
        self.tails = vec![Tail::after(id)];
    }

    /// Adds the node that stands for the current step.
    fn add_step(&mut self, kind: &'static str, data: Map) {
        let graph = self.graph;
        self.add(self.id(), kind, graph[self.current].title(), data);
    }

    fn id(&self) -> Name {
        self.ids[self.current.0].clone()
    }

    fn refuse(&mut self, span: Span, message: impl Into<String>, hint: &str) {
        let refusal = Diagnostic::error(Code::NotInDify, span, message).hint(hint);
        if !self.refusals.contains(&refusal) {
            self.refusals.push(refusal);
        }
    }

    fn refuse_step(&mut self, message: impl Into<String>, hint: &str) {
        self.refuse(self.graph[self.current].span, message, hint);
    }
}

fn arms(graph: &Graph) -> Vec<Arms> {
    let mut reached: Vec<Option<Arms>> = vec![None; graph.nodes.len()];
    let mut all: Vec<Arms> = Vec::new();
    for id in graph.node_ids() {
        let around = || graph[graph[id].block].container.map(|container| all[container.0].clone());
        let own = reached[id.0].take().or_else(around).unwrap_or_default();
        for edge in graph[id].edges.iter().filter(|edge| edge.port != Port::Wait && !graph[id].ends_run) {
            let mut through = own.clone();
            if let Port::Case(case) = edge.port {
                through.insert((id, case));
            }
            let known = &mut reached[edge.to.0];
            *known = Some(known.as_ref().map_or_else(|| through.clone(), |known| known & &through));
        }
        all.push(own);
    }
    all
}

fn no_items() -> Value {
    Vec::new().into()
}

/// A UUID that is the same every time, so that a compiled file can be kept in git.
fn stable_uuid(seed: &str) -> String {
    let hex = leat_core::print::sha256(seed);
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[12..15], &hex[15..18], &hex[18..30])
}
