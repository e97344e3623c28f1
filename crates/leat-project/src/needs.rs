//! What a flow needs from whoever runs it.

use std::collections::BTreeSet;

use leat_core::agent::Agent;
use leat_core::expr::Root;
use leat_core::step::Step;
use leat_core::{Graph, Name, Node};

#[derive(Default)]
pub struct Needs {
    pub query: bool,
    /// The secrets and settings that it may read.
    pub values: BTreeSet<(Root, Name)>,
    pub approval: bool,
    /// The tools that it names, its inline agents' too.
    pub tools: BTreeSet<Name>,
    /// The agents that its steps name, by name or by file.
    pub agents: BTreeSet<Name>,
    /// The flows that its steps name, in the same way.
    pub flows: BTreeSet<Name>,
    pub skills: BTreeSet<Name>,
    /// It has skills or agents, which may bring tools that it does not name.
    pub other_tools: bool,
    /// How many earlier turns it may read.
    pub turns: usize,
    /// An agent reads those turns, and so has to know what unfinished ones did.
    pub unfinished_turns: bool,
}

impl Needs {
    pub fn of_agent(Agent { settings, .. }: &Agent) -> Needs {
        Needs {
            query: !settings.greets(),
            // The last turn says whether it asked the user something.
            turns: (settings.history_window as usize).max(1),
            unfinished_turns: true,
            approval: !settings.approve_tools.is_empty(),
            tools: settings.tools.iter().cloned().collect(),
            skills: settings.skills.iter().cloned().collect(),
            other_tools: !settings.skills.is_empty(),
            ..Needs::default()
        }
    }

    pub fn of(graph: &Graph) -> Needs {
        let mut needs = Needs::default();
        for node in &graph.nodes {
            match &node.step {
                Step::Approval(_) => needs.approval = true,
                Step::Llm(llm) => needs.turns = needs.turns.max(llm.memory),
                Step::Tool(tool) => drop(needs.tools.insert(tool.name.clone())),
                Step::Flow(call) => drop(needs.flows.insert(call.flow.clone())),
                Step::Agent(call) => {
                    match &call.inline {
                        Some(inline) => {
                            needs.tools.extend(inline.agent.settings.tools.iter().cloned());
                            needs.skills.extend(inline.agent.settings.skills.iter().cloned());
                        }
                        None => drop(needs.agents.insert(call.agent.clone())),
                    }
                    needs.other_tools = true;
                    needs.turns = needs.turns.max(call.memory);
                    needs.unfinished_turns |= call.memory > 0;
                }
                _ => {}
            }
        }
        for reference in graph.nodes.iter().flat_map(Node::refs) {
            match reference.root {
                Root::Sys => needs.query |= &*reference.field == "query",
                Root::Env | Root::Secrets => drop(needs.values.insert((reference.root, reference.field.clone()))),
                _ => {}
            }
        }
        needs
    }
}
