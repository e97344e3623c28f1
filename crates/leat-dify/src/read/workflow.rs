//! The graph of a workflow or an advanced chat: which nodes run, in which container, and after which.

use std::collections::{HashMap, VecDeque};

use leat_core::effect::FailureKind;
use leat_core::expr::{Comparison, Condition, Expr, Op, Ref, Root};
use leat_core::graph::{BlockId, MAIN, Port};
use leat_core::recovery::{ErrorFields, OnError, Retry};
use leat_core::step::Step;
use leat_core::types::{Fields, fields};
use leat_core::{Code, Name, Node, NodeId, Type};

use super::references::NodeTarget;
use super::variables::type_named;
use super::{Data, Lowering, agent, conditions, http, logic, models, plugins, retrieval};

/// Reads one type of node. It may set the node's `fields` and `routes`; otherwise they are the step's own.
type ReadNode = fn(&mut Lowering<'_>, Data<'_>, NodeId) -> Step;

const TYPES: &[(&str, ReadNode)] = &[
    ("start", logic::entry),
    ("trigger-schedule", logic::entry),
    ("trigger-webhook", logic::entry),
    ("iteration-start", |_, _, _| Step::default()),
    ("loop-start", |_, _, _| Step::default()),
    ("loop-end", |_, _, _| Step::Break),
    ("end", |it, data, _| Step::Outputs(it.variables(data.get("outputs")))),
    ("answer", logic::answer),
    ("llm", models::llm),
    ("question-classifier", models::classifier),
    ("parameter-extractor", models::extractor),
    ("knowledge-retrieval", retrieval::read),
    ("knowledge-retrieval-v2", retrieval::read_v2),
    ("agent", agent::read),
    ("tool", plugins::read),
    ("http-request", http::read),
    ("code", logic::code),
    ("template-transform", logic::template),
    ("if-else", conditions::if_else),
    ("list-operator", conditions::list),
    ("iteration", logic::iteration),
    ("loop", logic::repeat),
    ("variable-aggregator", logic::aggregator),
    ("variable-assigner", logic::aggregator),
    ("assigner", logic::assigner),
    ("document-extractor", logic::document_extractor),
    ("human-input", logic::human_input),
];

/// A node as the file has it.
struct FileNode<'y> {
    id: Name,
    data: Data<'y>,
    container: Option<Name>,
    /// The position of each target, and the handle that leads to it.
    edges: Vec<(usize, &'y str)>,
    /// Whether it can be reached from the start. Such a node is lowered, unless it depends on a cycle.
    reached: bool,
    lowered: Option<NodeId>,
}

impl FileNode<'_> {
    fn kind(&self) -> &str {
        self.data.get("type").text()
    }

    fn title(&self) -> Name {
        self.data.get("title").filled().unwrap_or_else(|| self.id.clone())
    }

    fn is_entry(&self) -> bool {
        self.kind() == "start" || self.kind().starts_with("trigger-")
    }
}

impl Lowering<'_> {
    pub(super) fn workflow(&mut self, workflow: Data<'_>) {
        self.declare_variables(workflow);
        let Some(graph) = self.needs(workflow, "graph").map(Data::new) else { return };
        let mut nodes = self.file_nodes(graph);
        let mut entries: Vec<_> =
            (0..nodes.len()).filter(|it| nodes[*it].is_entry() && nodes[*it].container.is_none()).collect();
        if entries.is_empty() {
            return self.error(Code::MissingKey, graph.span, "the graph has no start node", "add one in Dify's editor");
        }
        entries.sort_by_key(|it| nodes[*it].kind() != "start");
        for entry in entries.iter().map(|it| &nodes[*it]) {
            self.title = entry.title();
            self.declare_entry(entry.id.clone(), entry.data, entries.len() == 1);
        }
        let entry_branch = (entries.len() > 1).then(|| self.add_entry_branch(entries.iter().map(|it| &nodes[*it].id)));
        let mut order = Vec::new();
        self.place(&mut nodes, MAIN, entries.clone(), &mut order);
        for (case, entry) in entries.iter().enumerate() {
            if let (Some(entry_branch), Some(entry)) = (entry_branch, nodes[*entry].lowered) {
                self.graph.connect(entry_branch, Port::Case(case), entry);
            }
        }
        for node in &nodes {
            let named = node.lowered.map_or(NodeTarget::Unreachable(node.title()), |id| {
                if node.is_entry() { NodeTarget::Entry } else { NodeTarget::Node(id) }
            });
            self.names.insert(node.id.clone(), named);
        }
        self.warn_of_the_unreachable(&nodes);
        for (position, id) in order {
            self.node(&nodes[position], id);
            self.edges(&nodes, position, id);
        }
    }

    fn file_nodes<'y>(&self, graph: Data<'y>) -> Vec<FileNode<'y>> {
        let mut nodes = Vec::new();
        let mut positions = HashMap::new();
        let is_note = |node: &Data<'_>| {
            node.get("type").text() == "custom-note" || node.get("data").get("type").text().is_empty()
        };
        for node in graph.get("nodes").items().filter(|node| !is_note(node)) {
            let id = node.get("id");
            let data = node.get("data");
            if positions.contains_key(id.text()) {
                self.error(
                    Code::DuplicateName,
                    id.span,
                    format!("two nodes have the id `{}`", id.text()),
                    "give one another",
                );
                continue;
            }
            positions.insert(id.text(), nodes.len());
            let marked = |flag, key| data.get(flag).is_on().then(|| data.get(key).filled()).flatten();
            let container = node
                .get("parentId")
                .filled()
                .or_else(|| marked("isInIteration", "iteration_id"))
                .or_else(|| marked("isInLoop", "loop_id"));
            nodes.push(FileNode { id: id.name(), data, container, edges: Vec::new(), reached: false, lowered: None });
        }
        // The editor leaves edges behind when their nodes are deleted.
        for edge in graph.get("edges").items() {
            let [from, to] = ["source", "target"].map(|end| positions.get(edge.get(end).text()).copied());
            let Some((from, to)) = from.zip(to).filter(|(from, to)| nodes[*from].container == nodes[*to].container)
            else {
                continue;
            };
            nodes[from].edges.push((to, edge.get("sourceHandle").text()));
        }
        nodes
    }

    /// Leads to the trigger that started the run, or else to the first entry.
    fn add_entry_branch<'n>(&mut self, ids: impl Iterator<Item = &'n Name>) -> NodeId {
        let trigger = || Expr::Ref(Ref::new(Root::Sys, "trigger", Default::default()));
        let is = |op, id: &Name| {
            Condition::Compare(Comparison {
                left: trigger(),
                op,
                right: Expr::Value(id.clone().into()),
                item_key: None,
                span: Default::default(),
            })
        };
        let cases = ids.map(|id| Condition::Any(vec![is(Op::Is, id), is(Op::Null, id)])).collect();
        let entry_branch = Node {
            id: "trigger".into(),
            type_name: "branch",
            step: Step::Branch(cases),
            implicit: true,
            ..Node::default()
        };
        self.graph.add_node(MAIN, entry_branch)
    }

    /// Adds the nodes that `roots` lead to, each after all that lead to it, and a container's own right after it.
    fn place(
        &mut self,
        nodes: &mut [FileNode<'_>],
        block: BlockId,
        roots: Vec<usize>,
        order: &mut Vec<(usize, NodeId)>,
    ) {
        let mut incoming: HashMap<usize, usize> = roots.iter().map(|root| (*root, 0)).collect();
        let mut unvisited = roots.clone();
        while let Some(position) = unvisited.pop() {
            nodes[position].reached = true;
            for (target, _) in &nodes[position].edges {
                unvisited.extend((!incoming.contains_key(target)).then_some(*target));
                *incoming.entry(*target).or_default() += 1;
            }
        }
        let mut ready: VecDeque<_> = roots.into_iter().filter(|root| incoming[root] == 0).collect();
        while let Some(position) = ready.pop_front() {
            let node = &nodes[position];
            let label = node.data.get("title").filled();
            let span = node.data.get("title").span;
            let id = self.graph.add_node(
                block,
                Node { id: node.id.clone(), label, span, implicit: node.kind().ends_with("-start"), ..Node::default() },
            );
            order.push((position, id));
            for (target, _) in &node.edges {
                incoming.entry(*target).and_modify(|waiting| *waiting -= 1);
                ready.extend((incoming[target] == 0).then_some(*target));
            }
            nodes[position].lowered = Some(id);
            if matches!(nodes[position].kind(), "iteration" | "loop") {
                self.place_body(nodes, position, id, order);
            }
        }
        if let Some(stuck) =
            incoming.into_iter().filter(|(_, waiting)| *waiting > 0).map(|(position, _)| position).min()
        {
            let node = &nodes[stuck];
            let hint = "remove the edge that leads back; to repeat steps, use a loop node";
            self.error(
                Code::Cycle,
                node.data.get("title").span,
                format!("`{}` waits on edges that go round in a circle", node.title()),
                hint,
            );
        }
    }

    fn place_body(
        &mut self,
        nodes: &mut [FileNode<'_>],
        container: usize,
        id: NodeId,
        order: &mut Vec<(usize, NodeId)>,
    ) {
        if self.graph.ancestry(id).count() > self.limits.nesting / 4 {
            return self.error(
                Code::Limit,
                self.graph[id].span,
                "containers nest too deep here",
                leat_core::limits::raise("nesting"),
            );
        }
        let body = self.graph.add_block(id);
        let first = nodes[container].data.get("start_node_id").text();
        let inside: Vec<_> =
            (0..nodes.len()).filter(|it| nodes[*it].container.as_ref() == Some(&nodes[container].id)).collect();
        let starts = |it: &&usize| nodes[**it].kind().ends_with("-start") && !nodes[**it].edges.is_empty();
        let named = inside
            .iter()
            .find(starts)
            .or_else(|| inside.iter().find(|it| *nodes[**it].id == *first && !nodes[**it].kind().ends_with("-start")));
        let marked = || inside.iter().find(|it| nodes[**it].data.get("isIterationStart").is_on());
        match named.or_else(marked).or_else(|| inside.iter().find(|it| *nodes[**it].id == *first)).copied() {
            Some(root) => self.place(nodes, body, vec![root], order),
            None => drop(
                self.graph
                    .add_node(body, Node { id: first.into(), type_name: "start", implicit: true, ..Node::default() }),
            ),
        }
    }

    fn warn_of_the_unreachable(&self, nodes: &[FileNode<'_>]) {
        let is_inside_another = |node: &FileNode<'_>| {
            node.container.iter().any(|id| matches!(self.names.get(id), Some(NodeTarget::Unreachable(_))))
        };
        for node in
            nodes.iter().filter(|node| !node.reached && !node.kind().ends_with("-start") && !is_inside_another(node))
        {
            let message = format!("no edge leads from the start to `{}`", node.title());
            self.warn(
                Code::Unreachable,
                node.data.get("title").span,
                message,
                "it never runs; connect it or remove it",
            );
        }
    }

    fn node(&mut self, file_node: &FileNode<'_>, id: NodeId) {
        let data = file_node.data;
        self.title = file_node.title();
        let Some((type_name, read)) = TYPES.iter().find(|(name, _)| *name == file_node.kind()) else {
            let message =
                format!("`{}` is a node of type `{}`, which leat cannot run", file_node.title(), file_node.kind());
            let hint = match file_node.kind() {
                "trigger-plugin" => {
                    "in Dify's editor, put a webhook trigger in its place; the service can then call `leat serve`"
                        .into()
                }
                kind => leat_core::diagnostic::suggest(kind, TYPES.iter().map(|(name, _)| *name), "the types"),
            };
            return self.error(Code::Unsupported, data.get("type").span, message, hint);
        };
        self.check_version(file_node);
        self.graph[id].type_name = type_name.strip_suffix("-v2").unwrap_or(type_name);
        self.graph[id].fields = Some(Fields::new());
        self.recovery(data, id);
        let step = read(self, data, id);
        let node = &mut self.graph[id];
        let recovers = !matches!(node.on_error, OnError::Fail);
        if let Some(known) = &mut node.fields {
            known.extend(step.fields());
            known.extend(
                fields([("error_message", Type::String), ("error_type", Type::String)])
                    .into_iter()
                    .filter(|_| recovers),
            );
        }
        node.step = step;
    }

    /// A later version of a node may mean something else by the same keys.
    fn check_version(&self, node: &FileNode<'_>) {
        let version = node.data.get("version");
        let has_a_second = matches!(node.kind(), "assigner" | "agent" | "tool" | "knowledge-retrieval-v2");
        if !(matches!(version.text(), "" | "1") || (has_a_second && version.text() == "2")) {
            let message = format!("leat does not know version {} of the node type `{}`", version.text(), node.kind());
            self.error(Code::Unsupported, version.span, message, "use a later leat, or export from an earlier Dify");
        }
    }

    fn recovery(&mut self, data: Data<'_>, id: NodeId) {
        let default = |it: Data<'_>| {
            (it.get("key").name(), Expr::Value(self.constant(&type_named(it.get("type").text()), it.get("value"))))
        };
        let on_error = match data.get("error_strategy").text() {
            "fail-branch" => OnError::Branch,
            "default-value" => OnError::Continue(data.get("default_value").items().map(default).collect()),
            _ => OnError::Fail,
        };
        let node = &mut self.graph[id];
        let retry = data.get("retry_config");
        let usual = match node.type_name {
            "http-request" => "HttpRequestNodeError",
            "code" => "CodeExecutionError",
            "tool" => "ToolInvokeError",
            _ => "InvokeError",
        };
        node.on_error = on_error;
        node.error_fields = ErrorFields::Typed { usual, for_status: "HTTPResponseCodeError" };
        if retry.get("retry_enabled").or(retry.get("enabled")).is_on() {
            let [max_retries, interval_ms] =
                ["max_retries", "retry_interval"].map(|key| retry.get(key).count().unwrap_or(0));
            node.retry = Retry {
                max_retries: max_retries.min(100) as u32,
                interval_ms,
                backoff: false,
                up_to: FailureKind::Fault,
            };
        }
    }

    fn edges(&mut self, nodes: &[FileNode<'_>], position: usize, from: NodeId) {
        let node = &nodes[position];
        let cases = case_handles(nodes[position].data);
        for (target, handle) in &node.edges {
            let port = match cases.iter().position(|case| case == handle) {
                Some(case) => Port::Case(case),
                None if *handle == "fail-branch" => Port::Fail,
                None if cases.is_empty() => Port::Next,
                // The case that it left from has been deleted.
                None => Port::Wait,
            };
            if let Some(to) = nodes[*target].lowered {
                self.graph.connect(from, port, to);
            }
        }
    }
}

/// The handles of a node that branches, in the order of its ports.
fn case_handles(data: Data<'_>) -> Vec<&str> {
    let ids = |list, key| data.get(list).items().map(move |it| it.get(key).or(it.get("id")).text());
    match data.get("type").text() {
        "if-else" if data.get("cases").exists() => ids("cases", "case_id").chain(["false"]).collect(),
        "if-else" => vec!["true", "false"],
        "question-classifier" => ids("classes", "id").collect(),
        "agent" => super::packaged_agent::routes(data).map(|route| route.get("id").text()).collect(),
        "human-input" => ids("user_actions", "id").chain(["__timeout"]).collect(),
        _ => Vec::new(),
    }
}
