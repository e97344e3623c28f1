//! What is drawn of a graph.

use leat_core::agent::part;
use leat_core::expr::{Condition, Expr, Part};
use leat_core::graph::{BlockId, MAIN, Port};
use leat_core::step::Step;
use leat_core::{Graph, Node, print};

use crate::{Diagram, Family, Link, Shape};

impl Diagram {
    pub fn of_graph(graph: &Graph) -> Diagram {
        block(graph, MAIN)
    }

    /// An agent's graph has no edges, so they are drawn in the order of a turn, with its tools beside the model.
    pub fn of_agent(graph: &Graph) -> Diagram {
        let parts =
            graph.nodes.iter().filter(|node| (!node.implicit || &*node.id == part::ANSWER) && &*node.id != part::GREET);
        let (tools, turn): (Vec<_>, Vec<_>) = parts.partition(|node| matches!(node.step, Step::Tool(_)));
        let model = turn.iter().position(|node| &*node.id == part::MODEL).unwrap_or_default();
        let in_turn = (1..turn.len()).map(|to| Link { from: to - 1, to, ..Link::default() });
        let calls = (0..tools.len()).map(|tool| Link { from: model, to: turn.len() + tool, dashed: true, label: None });
        Diagram {
            links: in_turn.chain(calls).collect(),
            shapes: turn.iter().chain(&tools).map(|node| shape(graph, node)).collect(),
        }
    }
}

fn block(graph: &Graph, id: BlockId) -> Diagram {
    let is_drawn = |node: &&Node| !(node.implicit && node.type_name.ends_with("start") && graph[id].nodes.len() > 1);
    let nodes: Vec<_> = graph[id].nodes.iter().map(|node| &graph[*node]).filter(is_drawn).collect();
    let mut links = Vec::new();
    for (from, node) in nodes.iter().enumerate() {
        for edge in node.edges.iter().filter(|_| !node.ends_run) {
            let Ok(to) = nodes.binary_search_by_key(&graph[edge.to].slot, |it| it.slot) else { continue };
            links.push(Link {
                from,
                to,
                label: label(graph, node, edge.port),
                dashed: matches!(edge.port, Port::Fail | Port::Wait),
            });
        }
    }
    Diagram { shapes: nodes.into_iter().map(|node| shape(graph, node)).collect(), links }
}

fn shape(graph: &Graph, node: &Node) -> Shape {
    let (family, detail) = match &node.step {
        Step::Branch(cases) if node.type_name == "switch" => {
            (Family::Choice, cases.iter().flat_map(Condition::comparisons).next().map(|it| value(graph, &it.left)))
        }
        Step::Flow(call) => (Family::Outside, Some(call.flow.to_string())),
        Step::Branch(cases) => {
            (Family::Choice, cases.first().filter(|_| cases.len() == 1).map(|case| condition(graph, case)))
        }
        Step::Llm(llm) => (Family::Model, llm.model.as_ref().map(|name| name.model.to_string())),
        Step::Agent(_) => (Family::Model, None),
        Step::Http(http) => (Family::Outside, Some(http.method.name().into())),
        Step::Tool(tool) => (Family::Outside, Some(tool.name.to_string()).filter(|name| *name != *node.id)),
        Step::Retrieve(_) => (Family::Outside, None),
        Step::Approval(_) => (Family::Person, None),
        Step::Iterate(iterate) => (Family::Choice, Some(format!("over {}", value(graph, &iterate.over)))),
        Step::Loop(repeat) => {
            (Family::Choice, repeat.until.as_ref().map(|until| format!("until {}", condition(graph, until))))
        }
        _ if matches!(node.type_name, "start" | "end" | "answer" | "outputs")
            || node.type_name.starts_with("trigger") =>
        {
            (Family::Terminal, None)
        }
        _ => (Family::Data, None),
    };
    let note = [Some(node.type_name.to_owned()).filter(|name| name != node.title()), detail]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" · ");
    let inside = node.step.body().map(|body| block(graph, body));
    Shape { id: node.id.clone(), title: node.title().into(), note, family, inside, ..Shape::default() }
}

fn label(graph: &Graph, node: &Node, port: Port) -> Option<String> {
    Some(match (port, &node.step) {
        (Port::Next | Port::Wait, _) => return None,
        (Port::Fail, _) => "on error".into(),
        (Port::Case(case), Step::Branch(cases)) if node.type_name == "switch" => match cases.get(case) {
            Some(Condition::Compare(it)) => value(graph, &it.right),
            _ => "default".into(),
        },
        (Port::Case(case), Step::Branch(cases)) if cases.len() == 1 => if case == 0 { "yes" } else { "no" }.into(),
        (Port::Case(case), Step::Branch(cases)) => cases.get(case).map_or("else".into(), |case| condition(graph, case)),
        (Port::Case(case), _) => node
            .routes
            .get(case)
            .and_then(|route| route.first())
            .map_or("timeout".into(), |(_, name)| print::text(name).to_string()),
    })
}

fn condition(graph: &Graph, whole: &Condition) -> String {
    let joined =
        |parts: &[Condition], word| parts.iter().map(|part| condition(graph, part)).collect::<Vec<_>>().join(word);
    match whole {
        Condition::All(parts) => joined(parts, " and "),
        Condition::Any(parts) => joined(parts, " or "),
        Condition::Holds(it) => value(graph, it),
        Condition::Compare(it) => {
            let right = if it.op.is_unary() { String::new() } else { value(graph, &it.right) };
            format!("{} {} {right}", value(graph, &it.left), it.op.name()).trim_end().into()
        }
    }
}

/// A reference goes by its last part, since there is little room.
fn value(graph: &Graph, expr: &Expr) -> String {
    let short = |reference| graph.spell(reference).rsplit('.').next().unwrap_or_default().to_owned();
    match expr {
        Expr::Ref(reference) => short(reference),
        Expr::Formula(formula) => formula.spelling().to_owned(),
        Expr::Value(value) => print::text(value).to_string(),
        Expr::Text(text) => text
            .parts
            .iter()
            .map(|part| match part {
                Part::Text(text) => text.to_string(),
                Part::Ref(it) => short(it),
                Part::Formula(formula) => formula.spelling().to_owned(),
            })
            .collect(),
        _ => "…".into(),
    }
}
