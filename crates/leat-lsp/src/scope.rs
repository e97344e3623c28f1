//! The names that an expression can read, with their types.

use leat_core::graph::sys_fields;
use leat_core::input::Input;
use leat_core::types::{Fields, fields};
use leat_core::{Graph, Name, Type};
use leat_project::{FileKind, Project};
use leat_yaml::Yaml;

use crate::document::is_in_name;
use crate::place::{Place, text_at};

/// A step whose fields are not known is `Any`.
#[derive(Default)]
pub struct Scope(pub Fields);

impl Scope {
    /// All that a file has, wherever it can be read. `kind` is that of the file with the expression.
    pub fn of(graph: &Graph, project: &Project, kind: FileKind) -> Scope {
        let declared = |inputs: &[Input]| Fields::from_iter(inputs.iter().map(|it| (it.name.clone(), it.ty.clone())));
        let set = |names: &leat_core::Map, own: &[Input]| {
            names.keys().map(|name| (name.clone(), Type::String)).chain(declared(own)).collect::<Fields>()
        };
        let mut namespaces = vec![("inputs", declared(&graph.inputs))];
        match kind {
            FileKind::Eval => return Scope(leat_lang::score::variables(graph)),
            FileKind::Tests => return Scope::default(),
            FileKind::Agent => return Scope(objects(namespaces).collect()),
            _ => namespaces.extend([
                ("sys", sys_fields()),
                ("conversation", declared(&graph.conversation)),
                ("env", set(&project.env, &graph.env)),
                ("secrets", set(&project.secrets, &graph.secrets)),
            ]),
        }
        let steps = graph.nodes.iter().filter(|node| !node.implicit).filter_map(|node| match &node.fields {
            Some(fields) if fields.is_empty() => None,
            fields => Some((node.id.clone(), fields.clone().map_or(Type::Any, |it| Type::Object(it.into())))),
        });
        Scope(steps.chain(objects(namespaces)).collect())
    }

    /// Dify reads the inputs from the start node, and any other node only if it leads to the one at the place.
    pub fn in_dify_node(mut self, graph: &Graph, place: &Place) -> Scope {
        let position = place.keys().iter().position(|key| *key == "nodes").map(|at| at + 1);
        let Some([(nodes, _), (here, _), ..]) = position.and_then(|at| place.trail.get(at..)) else { return self };
        let mut upstream = Vec::from_iter(graph.node_ids().find(|node| Some(&*graph[*node].id) == text_at(here, "id")));
        let mut done = 0;
        while let Some(&node) = upstream.get(done) {
            let before = graph[node].incoming.iter().copied().chain(graph.ancestry(node).nth(1));
            upstream.extend(Vec::from_iter(before.filter(|it| !upstream.contains(it))));
            done += 1;
        }
        let others = graph.node_ids().filter(|node| upstream.iter().position(|it| it == node).is_none_or(|at| at == 0));
        others.for_each(|node| drop(self.0.shift_remove(&graph[node].id)));
        let is_start = |node: &&Yaml| node.get("data").and_then(|data| text_at(data, "type")) == Some("start");
        let start = nodes.items().iter().find(is_start).and_then(|node| text_at(node, "id"));
        let inputs = self.0.shift_remove("inputs");
        self.0.shift_remove("secrets");
        self.0.extend(start.map(Name::from).zip(inputs));
        self
    }

    /// Adds what the Jinja before the cursor has set, and the items of the loops that are still open.
    pub fn after(mut self, jinja: &str) -> Scope {
        let mut loops = Vec::new();
        for tag in jinja.split("{%").skip(1).filter_map(|rest| rest.split_once("%}")) {
            let words: Vec<_> = tag.0.split([' ', ',', '=', '|', '-', '\n']).filter(|word| !word.is_empty()).collect();
            match words[..] {
                ["for", item, "in", list, ..] => loops.push(vec![(item, Some(list))]),
                ["for", ref rest @ ..] => {
                    loops.push(rest.iter().take_while(|it| **it != "in").map(|it| (*it, None)).collect())
                }
                ["endfor"] => drop(loops.pop()),
                ["set", name, ..] if name.chars().all(is_in_name) => drop(self.0.insert(name.into(), Type::Any)),
                _ => {}
            }
        }
        for (item, list) in loops.into_iter().flatten() {
            let ty = list.and_then(|list| self.type_of(list)).unwrap_or_default().item();
            let numbers = ["index", "index0", "length"].map(|name| (name, Type::Number));
            let about = fields(numbers.into_iter().chain([("first", Type::Boolean), ("last", Type::Boolean)]));
            self.0.extend([(item.into(), ty), ("loop".into(), Type::Object(about.into()))]);
        }
        self
    }

    /// Of a path such as `fetch.data.rows[0]`.
    pub fn type_of(&self, path: &str) -> Option<Type> {
        let mut keys = path.split(['.', '[']);
        let root = self.0.get(keys.next()?)?.clone();
        keys.try_fold(root, |ty, key| match (ty.opened(), key.trim_matches([']', '"', '\''])) {
            (list @ Type::Array(_), _) if key.ends_with(']') => Some(list.item()),
            (Type::Object(fields), name) if !fields.is_empty() => fields.get(name).cloned(),
            (Type::Object(_) | Type::Any, _) => Some(Type::Any),
            _ => None,
        })
    }
}

fn objects(namespaces: Vec<(&str, Fields)>) -> impl Iterator<Item = (Name, Type)> {
    namespaces.into_iter().filter(|(_, it)| !it.is_empty()).map(|(name, it)| (name.into(), Type::Object(it.into())))
}

/// The path that a text ends in.
pub fn last_path(text: &str) -> &str {
    let path = &text[text.trim_end_matches(|c| is_in_name(c) || ".[]".contains(c)).len()..];
    // In `rows[each.index`, the path is what stands in the bracket.
    path.rfind('[').filter(|open| !path[*open..].contains(']')).map_or(path, |open| &path[open + 1..])
}

/// Where the tag begins that is open at the end of a line's text.
pub fn open_tag(line: &str) -> Option<usize> {
    let open = line.rfind("{{").max(line.rfind("{%"))?;
    (!line[open..].contains("}}") && !line[open..].contains("%}")).then_some(open)
}
