//! Steps' ids, made from the nodes' titles.

use std::collections::HashSet;

use leat_core::step::{Reading, Step};
use leat_core::{Graph, Name, Node, NodeId};

use crate::write::unused;

/// The flow language's own names, and the words that an expression would take for Jinja's.
const RESERVED: &str = "start end answer outputs inputs secrets sys env conversation auto_suggest \
    and or not in is if else true false none null yes no on off y n loop self range dict namespace cycler joiner debug";

const LONGEST: usize = 36;

pub struct Ids {
    of_nodes: Vec<Name>,
    taken: HashSet<Name>,
}

impl Ids {
    pub fn of(graph: &Graph) -> Ids {
        let mut ids = Ids { of_nodes: Vec::new(), taken: RESERVED.split(' ').map(Name::from).collect() };
        for node in &graph.nodes {
            let from_title = Some(words(node.title())).filter(|it| !RESERVED.split(' ').any(|word| word == it));
            let id = ids.fresh(from_title.as_deref().filter(|it| !it.is_empty()).unwrap_or(what_it_does(node)));
            ids.of_nodes.push(id);
        }
        ids
    }

    pub fn get(&self, node: NodeId) -> Name {
        self.of_nodes[node.0].clone()
    }

    /// The name itself, or else the first of `name_2`, `name_3`… that is free.
    pub fn fresh(&mut self, name: &str) -> Name {
        let id = unused(name, |id| self.taken.contains(id));
        self.taken.insert(id.clone());
        id
    }

    /// For a step that goes with a node's own.
    pub fn beside(&mut self, node: NodeId, role: &str) -> Name {
        self.fresh(&format!("{}_{role}", self.get(node)))
    }
}

/// The title, where the id does not say the same.
pub fn label(node: &Node) -> Option<Name> {
    node.label.clone().filter(|title| !title.is_ascii() || title.len() > LONGEST)
}

/// The title's words in ASCII letters, from the first that begins with a letter.
fn words(title: &str) -> String {
    let is_latin = |c: char| c.is_alphanumeric() && c < '\u{250}';
    let words = title.split(|c| !is_latin(c)).filter(|word| word.is_ascii() && !word.is_empty());
    let mut id = String::new();
    for word in words.skip_while(|word| word.starts_with(|c: char| c.is_ascii_digit())) {
        if id.len() + word.len() >= LONGEST {
            break;
        }
        id.extend([if id.is_empty() { "" } else { "_" }, &word.to_lowercase()]);
    }
    id
}

fn what_it_does(node: &Node) -> &str {
    match &node.step {
        Step::Llm(llm) if matches!(llm.reading, Reading::Class { .. }) => "classify",
        Step::Llm(llm) if matches!(llm.reading, Reading::Parameters { .. }) => "extract",
        Step::Llm(_) => "llm",
        Step::Http(_) => "request",
        Step::Code(_) => "code",
        Step::Retrieve(_) => "search",
        Step::Tool(_) => "tool",
        Step::Agent(_) | Step::Flow(_) | Step::Command(_) => "agent",
        Step::Extract { .. } => "read",
        Step::Approval(_) => "ask",
        Step::Render(_) => "template",
        Step::Assign(_) => "remember",
        Step::Branch(_) => "check",
        Step::Iterate(_) => "each",
        Step::Loop(_) => "repeat",
        Step::Break | Step::Fail(_) => "stop",
        Step::List(_) => "pick",
        Step::Values(_) if node.type_name.starts_with("variable-") => "merged",
        Step::Values(_) => "entry",
        Step::Answer(_) => "reply",
        Step::Outputs(_) => "finish",
    }
}
