//! `*.test.yaml`: cases, their mocks, and what they expect.

use leat_core::Node;
use leat_core::diagnostic::suggest;
use leat_core::effect::Turn;
use leat_core::step::Step;
use leat_core::{Code, Graph, Map, Name, NodeId, Span, Status, Value};
use leat_yaml::{Data, Entry, Reader, Yaml};
use regex::Regex;

#[derive(Default)]
pub struct Case {
    pub name: Name,
    pub span: Span,
    pub inputs: Map,
    pub query: Option<Name>,
    pub user: Option<Name>,
    pub env: Map,
    /// The conversation's variables and turns before this one.
    pub conversation: Map,
    pub history: Vec<Turn>,
    pub mocks: Vec<Mock>,
    pub expect: Vec<(Expectation, Span)>,
}

pub struct Mock {
    pub node: NodeId,
    /// For a step inside what `node` calls: the names of the steps from there to it.
    pub inner: Vec<Name>,
    pub span: Span,
    pub replies: Vec<MockReply>,
    /// It was not a list, so its one reply serves every call.
    pub repeats: bool,
}

pub enum MockReply {
    Outputs(Map),
    Error(Name),
}

pub enum Expectation {
    Status(Status),
    Answer(Matcher),
    Error(Matcher),
    /// One output, or all of them as an object.
    Output(Option<Name>, Matcher),
    Variable(Name, Matcher),
    Ran(NodeId),
    Skipped(NodeId),
    /// One of the step's calls matches.
    AnyCall(NodeId, Matcher),
    /// Its calls match these, one for one.
    Calls(NodeId, Vec<Matcher>),
}

pub enum Matcher {
    Equals(Value),
    Contains(Value),
    Lacks(Value),
    Matches(Regex),
    All(Vec<Matcher>),
}

const MATCHERS: [&str; 4] = ["contains", "not_contains", "matches", "equals"];

/// Reads a test file. `load` is given the path of the flow and where it is written, and says itself why it fails.
pub fn read<G: AsRef<Graph>>(
    yaml: &Yaml,
    read: &Reader<'_>,
    load: impl FnOnce(&str, Span) -> Option<G>,
) -> Option<(G, Vec<Case>)> {
    let mut keys = read.keys(yaml, "a test file")?;
    let flow = keys.required("flow");
    let cases = keys.required("cases");
    let flow = flow.and_then(|it| load(&read.filled(it)?, it.span))?;
    let reader = CaseReader { read, graph: flow.as_ref() };
    let cases = read.list(cases?, 1).iter().filter_map(|case| reader.case(case)).collect();
    Some((flow, cases))
}

/// Reads the value of `mocks`.
pub(crate) fn mocks(yaml: &Yaml, read: &Reader<'_>, graph: &Graph) -> Vec<Mock> {
    let reader = CaseReader { read, graph };
    read.entries(yaml).iter().filter_map(|entry| reader.mock(entry)).collect()
}

struct CaseReader<'a> {
    read: &'a Reader<'a>,
    graph: &'a Graph,
}

impl CaseReader<'_> {
    fn case(&self, yaml: &Yaml) -> Option<Case> {
        let read = self.read;
        let mut keys = read.keys(yaml, "a case")?;
        let name = keys.required("name");
        let entries = |yaml: Option<_>| yaml.map_or(&[][..], |it| read.entries(it));
        Some(Case {
            name: name.and_then(|it| read.filled(it)).unwrap_or_default(),
            span: name.unwrap_or(yaml).span,
            inputs: self.values(entries(keys.optional("inputs")), Some((&self.graph.inputs, "input"))),
            query: keys.optional("query").and_then(|it| read.text(it)),
            user: keys.optional("user").and_then(|it| read.text(it)),
            env: self.values(entries(keys.optional("env")), None),
            conversation: self
                .values(entries(keys.optional("conversation")), Some((&self.graph.conversation, "variable"))),
            history: keys
                .optional("history")
                .map_or(&[][..], |it| read.list(it, 0))
                .iter()
                .filter_map(|it| self.turn(it))
                .collect(),
            mocks: entries(keys.optional("mocks")).iter().filter_map(|it| self.mock(it)).collect(),
            expect: keys.optional("expect").and_then(|it| self.expectations(it)).unwrap_or_default(),
        })
    }

    fn values(&self, entries: &[Entry], declared: Option<(&Vec<leat_core::input::Input>, &str)>) -> Map {
        let value = |entry: &Entry| {
            if let Some((declared, what)) = declared {
                self.known(entry, declared.iter().map(|it| &*it.name), &format!("the flow has no {what}"))?;
            }
            Some((entry.key.clone(), self.read.value(&entry.value)?))
        };
        entries.iter().filter_map(value).collect()
    }

    fn known<'n>(&self, entry: &Entry, names: impl Iterator<Item = &'n str> + Clone, lacks: &str) -> Option<()> {
        if names.clone().any(|name| name == &*entry.key) {
            return Some(());
        }
        self.read.refuse(
            Code::UnknownField,
            entry.key_span,
            format!("{lacks} `{}`", entry.key),
            suggest(&entry.key, names, "it has"),
        )
    }

    fn turn(&self, yaml: &Yaml) -> Option<Turn> {
        let mut keys = self.read.keys(yaml, "a turn")?;
        let [query, answer] = ["query", "answer"].map(|key| self.read.text(keys.required(key)?));
        Some(Turn { query: query?, answer: answer?, ..Turn::default() })
    }

    fn step(&self, name: &str, span: Span) -> Option<NodeId> {
        let steps = || self.graph.node_ids().filter(|node| !self.graph[*node].implicit);
        let by_id = steps().find(|node| &*self.graph[*node].id == name);
        by_id.or_else(|| steps().find(|node| self.graph[*node].title() == name)).or_else(|| {
            let titles: Vec<_> = steps().map(|node| self.graph[node].title()).collect();
            self.read.refuse(
                Code::UnknownName,
                span,
                format!("the flow has no step `{name}`"),
                suggest(name, titles, "its steps"),
            )
        })
    }

    /// A step that makes calls.
    fn caller(&self, entry: &Entry) -> Option<NodeId> {
        match self.step(&entry.key, entry.key_span)? {
            node if self.graph[node].step.has_effect() => Some(node),
            _ => {
                let hint = "it runs for real; name the steps that it reads instead";
                self.read.refuse(Code::BadValue, entry.key_span, format!("step `{}` makes no calls", entry.key), hint)
            }
        }
    }

    fn mock(&self, entry: &Entry) -> Option<Mock> {
        let is_path = entry.key.contains('/') && !self.graph.nodes.iter().any(|node| node.title() == &*entry.key);
        let mut names = entry.key.split('/').map(Name::from);
        let node = if is_path { self.step(&names.next()?, entry.key_span)? } else { self.caller(entry)? };
        let inner: Vec<_> = names.filter(|_| is_path).collect();
        let mocked = self.inner_step(&self.graph[node], &inner, entry.key_span)?;
        let repeats = !matches!(entry.value.data, Data::List(_));
        let replies = if repeats { std::slice::from_ref(&entry.value) } else { self.read.list(&entry.value, 1) };
        Some(Mock {
            node,
            inner,
            span: entry.key_span,
            replies: replies.iter().filter_map(|it| self.reply(mocked, it)).collect(),
            repeats,
        })
    }

    /// The step that these names lead to from `node`, as far as that can be known before the run.
    fn inner_step<'g>(&self, node: &'g Node, names: &[Name], span: Span) -> Option<Option<&'g Node>> {
        let [name, rest @ ..] = names else { return Some(Some(node)) };
        let callee = match &node.step {
            Step::Flow(call) if let Some(callee) = &call.callee => callee,
            Step::Flow(_) | Step::Agent(_) | Step::Tool(_) => return Some(None),
            _ => {
                return self.read.refuse(
                    Code::BadValue,
                    span,
                    format!("step `{}` calls no flow", node.title()),
                    "mock it whole",
                );
            }
        };
        let steps = || callee.nodes.iter().filter(|node| node.step.has_effect());
        let Some(inner) = steps().find(|node| node.id == *name || node.title() == &**name) else {
            let hint = suggest(name, steps().map(Node::title), "those that make calls");
            return self.read.refuse(
                Code::UnknownName,
                span,
                format!("flow `{}` has no step `{name}` to mock", callee.name),
                hint,
            );
        };
        self.inner_step(inner, rest, span)
    }

    fn reply(&self, node: Option<&Node>, yaml: &Yaml) -> Option<MockReply> {
        let entries = self.read.entries(yaml);
        if let [only] = entries
            && &*only.key == "error"
        {
            return self.read.filled(&only.value).map(MockReply::Error);
        }
        let field = |entry: &Entry| {
            let value = self.read.value(&entry.value)?;
            if let Some(node @ Node { fields: Some(fields), .. }) = node {
                self.known(entry, fields.keys().map(|name| &**name), &format!("step `{}` has no field", node.title()))?;
                if let Some(fault) = fields[&entry.key].mismatch(&value) {
                    let hint = "a real call could not give this";
                    return self.read.refuse(
                        Code::WrongType,
                        entry.value.span,
                        format!("`{}` {fault}", entry.key),
                        hint,
                    );
                }
            }
            Some((entry.key.clone(), value))
        };
        Some(MockReply::Outputs(entries.iter().filter_map(field).collect()))
    }

    fn expectations(&self, yaml: &Yaml) -> Option<Vec<(Expectation, Span)>> {
        let read = self.read;
        let mut keys = read.keys(yaml, "`expect`")?;
        let mut all = Vec::new();
        let mut add = |expectation: Option<Expectation>, at: &Yaml| all.extend(expectation.map(|it| (it, at.span)));
        if let Some(it) = keys.optional("status") {
            let statuses = [Status::Succeeded, Status::Failed, Status::Invalid, Status::Paused];
            let status = read.choice(it, "status", &statuses.map(|status| (status.name(), status)));
            add(status.map(Expectation::Status), it);
        }
        for (key, expectation) in [("answer", Expectation::Answer as fn(_) -> _), ("error", Expectation::Error)] {
            keys.optional(key).inspect(|it| add(self.matcher(it).map(expectation), it));
        }
        match keys.optional("outputs") {
            Some(it) if is_matcher(it) || it.entries().is_empty() => {
                add(self.matcher(it).map(|m| Expectation::Output(None, m)), it)
            }
            outputs => {
                for Entry { key, value, .. } in outputs.map_or(&[][..], Yaml::entries) {
                    add(self.matcher(value).map(|matcher| Expectation::Output(Some(key.clone()), matcher)), value);
                }
            }
        }
        for entry in keys.optional("conversation").map_or(&[][..], |it| read.entries(it)) {
            let known =
                self.known(entry, self.graph.conversation.iter().map(|it| &*it.name), "the flow has no variable");
            add(
                known.and(self.matcher(&entry.value)).map(|it| Expectation::Variable(entry.key.clone(), it)),
                &entry.value,
            );
        }
        for (key, expectation) in [("ran", Expectation::Ran as fn(_) -> _), ("skipped", Expectation::Skipped)] {
            for it in keys.optional(key).map_or(&[][..], |it| read.list(it, 0)) {
                add(
                    it.spelling()
                        .cloned()
                        .or_else(|| read.text(it))
                        .and_then(|name| self.step(&name, it.span))
                        .map(expectation),
                    it,
                );
            }
        }
        for entry in keys.optional("calls").map_or(&[][..], |it| read.entries(it)) {
            let calls = self.caller(entry).and_then(|node| match &entry.value.data {
                Data::List(each) => {
                    Some(Expectation::Calls(node, each.iter().filter_map(|it| self.matcher(it)).collect()))
                }
                _ => Some(Expectation::AnyCall(node, self.matcher(&entry.value)?)),
            });
            add(calls, &entry.value);
        }
        Some(all)
    }

    fn matcher(&self, yaml: &Yaml) -> Option<Matcher> {
        if !is_matcher(yaml) {
            return self.read.value(yaml).map(Matcher::Equals);
        }
        let one = |Entry { key, value, .. }: &Entry| match &**key {
            "matches" => Regex::new(&self.read.text(value)?).map(Matcher::Matches).map_or_else(
                |error| {
                    let fault = error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
                    self.read.refuse(
                        Code::BadValue,
                        value.span,
                        format!("this is not a regular expression: {fault}"),
                        "for plain text, use `contains`",
                    )
                },
                Some,
            ),
            "contains" => self.read.value(value).map(Matcher::Contains),
            "not_contains" => self.read.value(value).map(Matcher::Lacks),
            _ => self.read.value(value).map(Matcher::Equals),
        };
        Some(Matcher::All(yaml.entries().iter().filter_map(one).collect()))
    }
}

fn is_matcher(yaml: &Yaml) -> bool {
    !yaml.entries().is_empty() && yaml.entries().iter().all(|entry| MATCHERS.contains(&&*entry.key))
}

/// A value as a test file must write it to mean "equal to this".
pub fn literally(value: Value) -> Value {
    let looks_like_matcher = value.as_object().is_some_and(|map| map.keys().all(|key| MATCHERS.contains(&&**key)));
    if looks_like_matcher { leat_core::map! { "equals" => value }.into() } else { value }
}
