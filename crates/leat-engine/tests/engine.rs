//! Properties of the machine on random graphs, with outcomes in random order.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use leat_core::effect::{Failure, FailureKind, ModelReply, Outcome, Request, Role};
use leat_core::expr::{Comparison, Condition, Expr, Op, Part, Ref, Root, Template};
use leat_core::graph::{BlockId, MAIN, Port};
use leat_core::machine::{Action, Effect, Event, Finished, Machine, Segment, Start};
use leat_core::recovery::{OnError, Retry};
use leat_core::step::{Iterate, Llm, Loop, OnItemError, Step};
use leat_core::{Graph, Node, NodeId, Span, Value};
use leat_engine::Run;

fn read(node: NodeId, field: &str) -> Ref {
    Ref::new(Root::Step(node), field, Span::default())
}

/// Text that reads some of the nodes, all of which have settled by then.
fn text(graph: &Graph, rng: &mut Rng, nodes: &BTreeSet<NodeId>) -> Template {
    let field = |node: NodeId| if graph[node].step.body().is_some() { "output" } else { "text" };
    let reads = nodes
        .iter()
        .filter(|_| rng.bool())
        .flat_map(|node| [Part::Ref(read(*node, field(*node))), Part::Text("|".into())]);
    Template { parts: std::iter::once(Part::Text(">".into())).chain(reads).collect(), span: Span::default() }
}

/// Fills a block with a random acyclic graph, and gives its nodes.
fn fill(graph: &mut Graph, rng: &mut Rng, block: BlockId, outside: &BTreeSet<NodeId>, depth: u32) -> BTreeSet<NodeId> {
    let mut upstream: BTreeMap<NodeId, BTreeSet<NodeId>> = BTreeMap::new();
    for _ in 0..rng.usize(1..9) {
        let id = graph.add_node(block, Node { id: format!("n{}", graph.nodes.len()).into(), ..Node::default() });
        let mut visible = outside.clone();
        for (from, before) in upstream.iter().filter(|_| rng.u8(..3) == 0).collect::<Vec<_>>() {
            let port = match graph[*from].step {
                _ if rng.u8(..8) == 0 => Port::Wait,
                Step::Branch(_) => Port::Case(rng.usize(..2)),
                _ => Port::Next,
            };
            graph.connect(*from, port, id);
            visible.extend(before.iter().chain([from]));
        }
        graph[id].step = step(graph, rng, id, &visible, depth);
        graph[id].retry = Retry { max_retries: rng.u32(..3), up_to: FailureKind::Transient, ..Retry::default() };
        if rng.bool() && !matches!(graph[id].step, Step::Branch(_)) {
            graph[id].on_error = OnError::Continue(Vec::new());
        }
        upstream.insert(id, visible);
    }
    upstream.into_keys().collect()
}

fn step(graph: &mut Graph, rng: &mut Rng, id: NodeId, visible: &BTreeSet<NodeId>, depth: u32) -> Step {
    match rng.u8(..if depth < 2 { 8 } else { 6 }) {
        0 | 1 => {
            let left = Expr::Text(text(graph, rng, visible));
            let right = Expr::Value(rng.digit(10).to_string().into());
            Step::Branch(vec![Condition::Compare(Comparison {
                left,
                op: Op::Contains,
                right,
                item_key: None,
                span: Span::default(),
            })])
        }
        2..6 => Step::Llm(Box::new(Llm {
            messages: vec![(Role::User, leat_core::step::Prompt::Text(text(graph, rng, visible)))],
            ..Llm::default()
        })),
        kind => {
            let body = graph.add_block(id);
            let inner = fill(graph, rng, body, visible, depth + 1);
            let output = Expr::Text(text(graph, rng, &inner));
            if kind == 6 {
                return Step::Loop(Box::new(Loop { body, output, max: rng.usize(1..3), ..Loop::default() }));
            }
            let over = Expr::Value((0..rng.usize(..4)).map(Value::from).collect());
            let on_item_error = [OnItemError::Fail, OnItemError::Skip, OnItemError::Null][rng.usize(..3)];
            Step::Iterate(Box::new(Iterate {
                over,
                body,
                output,
                concurrency: rng.usize(1..4),
                on_item_error,
                ..Iterate::default()
            }))
        }
    }
}

fn random_graph(rng: &mut Rng) -> Arc<Graph> {
    let mut graph = Graph::default();
    let start = graph.add_node(MAIN, Node::default());
    let nodes = fill(&mut graph, rng, MAIN, &BTreeSet::new(), 0);
    let answer = graph.add_node(MAIN, Node { step: Step::Answer(text(&graph, rng, &nodes)), ..Node::default() });
    graph.connect(start, Port::Next, answer);
    nodes.iter().for_each(|node| graph.connect(*node, Port::Wait, answer));
    Arc::new(graph)
}

/// The same for the same effect, whenever it is asked.
fn outcome(effect: &Effect) -> Outcome {
    let Request::Model(request) = &effect.request else { return Outcome::Elapsed };
    let key = effect.key.to_string();
    let bytes = key.bytes().chain(request.messages[0].text.bytes());
    match Rng::with_seed(bytes.fold(7, |seed: u64, byte| seed.wrapping_mul(31).wrapping_add(byte.into()))).u32(..1000) {
        0..150 => Outcome::Failed(Failure::new(FailureKind::Transient, "lost")),
        number => Outcome::Model(ModelReply { text: number.to_string().into(), ..ModelReply::default() }),
    }
}

/// `None` if the run fails.
fn run(graph: &Arc<Graph>, order: &mut Rng) -> Option<Finished> {
    let mut machine = Run::new(graph.clone(), Start::default());
    let mut waiting = Vec::new();
    let mut keys = BTreeSet::new();
    let mut said = String::new();
    let mut visits = BTreeSet::new();
    let mut running = BTreeSet::new();
    let mut retries = BTreeMap::new();
    loop {
        while let Some(action) = machine.next() {
            match action {
                Action::Start(effect) => {
                    assert!(keys.insert(effect.key.to_string()), "{} names two effects", effect.key);
                    waiting.push(effect);
                }
                Action::Cancel(id) => waiting.retain(|effect| effect.id != id),
                Action::Event(Event::Retrying { step, .. }) => *retries.entry(step).or_insert(0) += 1,
                Action::Event(Event::Ended { step, .. }) => assert!(running.remove(&step)),
                Action::Event(event @ (Event::Started { node, within, .. } | Event::Skipped { node, within })) => {
                    let attempt = within.and_then(|(container, _)| retries.get(&container).copied());
                    assert!(visits.insert((node, within, attempt)), "{node:?} was visited twice in one round");
                    running.extend(if let Event::Started { step, .. } = event { Some(step) } else { None });
                }
                Action::Say(Segment::Text(text)) => said.push_str(&text),
                Action::Say(Segment::Live(id)) => assert!(waiting.iter().any(|effect| effect.id == id)),
                Action::Finish(ending) => {
                    assert!(waiting.is_empty() && running.is_empty() && machine.next().is_none());
                    return ending.ok().inspect(|finished| assert_eq!(finished.answer, said));
                }
            }
        }
        assert!(!waiting.is_empty(), "the run is stuck");
        let effect = waiting.swap_remove(order.usize(..waiting.len()));
        machine.feed(effect.id, outcome(&effect));
    }
}

#[test]
fn every_run_ends_and_its_result_does_not_depend_on_the_order() {
    let mut succeeded = 0;
    for seed in 0..1000 {
        let mut rng = Rng::with_seed(seed);
        let graph = random_graph(&mut rng);
        let first = run(&graph, &mut rng);
        succeeded += usize::from(first.is_some());
        for _ in 0..4 {
            assert_eq!(run(&graph, &mut rng), first, "seed {seed}");
        }
    }
    assert!((500..1000).contains(&succeeded), "both endings must be tried, but {succeeded} runs succeeded");
}
