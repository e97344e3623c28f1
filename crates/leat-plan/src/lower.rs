//! A plan as a graph. Each task is a container, so that it holds its files from its first step to its last.

use leat_core::agent::{Agent, Settings, Tuning};
use leat_core::expr::{Comparison, Condition, Expr, Op, Part, Ref, Root, Template};
use leat_core::graph::{BlockId, Kind, MAIN, Port};
use leat_core::recovery::OnError;
use leat_core::step::{AgentCall, Command, InlineAgent, Loop, Render, Step};
use leat_core::{Graph, Limits, Name, Node, NodeId, Span, map};

use crate::brief::brief;
use crate::{Plan, Task, order, verification};

/// The ids of the steps inside a task.
pub mod part {
    pub const WORK: &str = "work";
    pub const VERIFICATION: &str = "verification";
}

const TOOL_ROUNDS: u32 = 60;

/// How long each of a plan's own commands may take.
const CHECK_SECONDS: u64 = 300;

#[derive(Clone)]
pub enum Executor {
    /// With the names of its tools.
    Agent(Vec<Name>),
    Command(Vec<Name>),
}

/// Which of a plan's own commands are run.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Verify {
    #[default]
    Nothing,
    Tests,
    /// Its `verification` too.
    All,
}

/// Only the tasks that have an executor are in it. `executors` and `locks` are by task.
pub fn lower(
    plan: &Plan,
    name: Name,
    executors: &[Option<Executor>],
    locks: &[Vec<Name>],
    jobs: usize,
    verify: Verify,
) -> Graph {
    let mut graph = Graph { kind: Kind::Workflow, name, max_concurrent: Some(jobs), ..Graph::default() };
    let mut nodes: Vec<Option<NodeId>> = vec![None; plan.tasks.len()];
    for position in order::sorted(&plan.tasks) {
        let Some(executor) = &executors[position] else { continue };
        let task = &plan.tasks[position];
        let label = format!("{} {}", task.id, task.text("title"));
        let node = Node {
            id: task.id.clone(),
            label: Some(label.trim().into()),
            type_name: "task",
            on_error: OnError::Branch,
            needs_all: true,
            locks: locks[position].clone(),
            ..Node::default()
        };
        let id = graph.add_node(MAIN, node);
        let mut prompt = vec![Part::Text(brief(plan, task).into())];
        for (index, earlier) in task.depends_on.iter().enumerate() {
            let heading = if index == 0 { "\n## What earlier tasks reported\n" } else { "" };
            let before = &plan.tasks[*earlier];
            let outcome = nodes[*earlier]
                .map_or(Part::Text(before.text("result.summary")), |node| Part::Ref(field(node, "output")));
            prompt.extend([
                Part::Text(format!("{heading}\n{} ({}): ", before.id, before.text("title")).into()),
                outcome,
                Part::Text("\n".into()),
            ]);
            if let Some(from) = nodes[*earlier] {
                graph.connect(from, Port::Next, id);
            }
        }
        let body = graph.add_block(id);
        let work = steps(&mut graph, body, task, executor, Template { parts: prompt, span: Span::default() }, verify);
        graph[id].step =
            Step::Loop(Box::new(Loop { body, max: 1, output: Expr::Ref(field(work, "text")), ..Loop::default() }));
        nodes[position] = Some(id);
    }
    graph
}

fn field(node: NodeId, name: &str) -> Ref {
    Ref::new(Root::Step(node), name, Span::default())
}

/// Gives the step that does the work.
fn steps(
    graph: &mut Graph,
    body: BlockId,
    task: &Task,
    executor: &Executor,
    prompt: Template,
    verify: Verify,
) -> NodeId {
    let mut add = |id: &str, type_name, step, after: Option<(NodeId, Port)>| {
        let implicit = matches!(step, Step::Render(_) | Step::Branch(_) | Step::Fail(_));
        let node = graph.add_node(body, Node { id: id.into(), type_name, step, implicit, ..Node::default() });
        if let Some((from, port)) = after {
            graph.connect(from, port, node);
        }
        node
    };
    let command =
        |words, stdin| Command { words, stdin, env: map! { "LEAT_TASK_ID" => task.id.clone() }, ..Command::default() };
    let (work, mut last) = match executor {
        Executor::Command(words) => {
            let work = add(part::WORK, "command", Step::Command(Box::new(command(words.clone(), prompt))), None);
            (work, (work, Port::Next))
        }
        Executor::Agent(tools) => {
            let work = add(part::WORK, "agent", worker(tools, prompt), None);
            let fault = add("read reply", "template", judge(work), Some((work, Port::Next)));
            let left = Expr::Ref(field(fault, "output"));
            let right = Expr::Value(leat_core::Value::Null);
            let gave_up =
                Condition::Compare(Comparison { left, op: Op::NotEmpty, right, item_key: None, span: Span::default() });
            let judged = add("judge", "branch", Step::Branch(vec![gave_up]), Some((fault, Port::Next)));
            let reason = Template { parts: vec![Part::Ref(field(fault, "output"))], span: Span::default() };
            add("give up", "fail", Step::Fail(reason), Some((judged, Port::Case(0))));
            (work, (judged, Port::Case(1)))
        }
    };
    let tests = (1..)
        .zip(task.test_commands())
        .map(|(number, line)| (format!("test {number}"), line))
        .filter(|_| verify >= Verify::Tests);
    let verification = Some((part::VERIFICATION.to_owned(), task.text("convergence.verification")))
        .filter(|(_, line)| verify == Verify::All && !verification::checks_nothing(line));
    for (id, line) in tests.chain(verification).filter(|(_, line)| !line.trim().is_empty()) {
        let may_be_prose = id == part::VERIFICATION && !verification::is_surely_a_command(&line);
        let shell = command(vec!["/bin/sh".into(), "-c".into(), line], Template::default());
        let check = Command { timeout_seconds: Some(CHECK_SECONDS), may_be_prose, ..shell };
        last = (add(&id, "command", Step::Command(Box::new(check)), Some(last)), Port::Next);
    }
    work
}

fn judge(work: NodeId) -> Step {
    let template = leat_template::compile(include_str!("judge.jinja").into(), Span::default(), &Limits::default());
    Step::Render(Box::new(Render {
        reads: Default::default(),
        template,
        variables: vec![("reply".into(), Expr::Ref(field(work, "text")))],
    }))
}

fn worker(tools: &[Name], prompt: Template) -> Step {
    let settings = Settings {
        tools: tools.to_vec(),
        ask_forms: false,
        injection_guard: false,
        tool_rounds: Some(TOOL_ROUNDS),
        ..Settings::default()
    };
    let tuning = Tuning { answers_last: true, must_finish: true, ..Tuning::default() };
    let agent = Agent { name: "worker".into(), settings, tuning: Some(tuning) };
    let inline = InlineAgent { agent, instruction: Template::literal(include_str!("worker.txt")), fixed: Vec::new() };
    Step::Agent(Box::new(AgentCall {
        agent: "worker".into(),
        inline: Some(inline),
        query: prompt,
        ..AgentCall::default()
    }))
}
