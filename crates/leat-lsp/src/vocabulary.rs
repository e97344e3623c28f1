//! What may be written at a place: the language's own schema, with the project's names put into it.

use leat_core::input::Input;
use leat_core::tool::{Catalog, Lookup};
use leat_core::types::Fields;
use leat_core::{Graph, Name, Node, Value, map};
use leat_project::{FileKind, agent_schema, eval_schema, flow_schema, test_schema};
use leat_runtime::{Runtime, checks};
use leat_yaml::Yaml;

use crate::document::Document;
use crate::place::{ITEM, text_at};
use crate::schemas::{Schemas, object_of, one_of};
use crate::workspace::{Trial, Workspace};

pub struct Vocabulary {
    file: Document,
    kind: FileKind,
    runtime: Runtime,
    /// What a test or an eval runs.
    tested: Option<Graph>,
}

impl Vocabulary {
    /// `None` for a file that has no schema.
    pub fn of(workspace: &mut Workspace, file: &Document, kind: FileKind) -> Option<Vocabulary> {
        let is_test = matches!(kind, FileKind::Tests | FileKind::Eval);
        let tested = is_test.then(|| workspace.subject_of(file)).flatten();
        Some(Vocabulary {
            tested: tested.and_then(|flow| workspace.graph(&flow.path, Trial::new())),
            runtime: workspace.runtime(&file.path).ok().filter(|_| kind != FileKind::DifyApp)?,
            file: file.clone(),
            kind,
        })
    }

    /// The schemas at the end of a trail: as the language has them, and with the project's names.
    pub async fn at(&self, trail: &[(Yaml, Name)]) -> (Schemas, Option<Schemas>) {
        let mut written = Schemas::of(match self.kind {
            FileKind::Agent => agent_schema(),
            FileKind::Tests => test_schema(),
            FileKind::Eval => eval_schema(),
            _ => flow_schema(),
        });
        let mut named = None;
        for (depth, (holder, key)) in trail.iter().enumerate() {
            written = written.enter(holder, key);
            let inner = named.map(|schemas: Schemas| schemas.enter(holder, key));
            named = self.names(&trail[..=depth]).await.map(Schemas::of).or(inner);
        }
        (written, named)
    }

    /// A schema of what the project has for the value that the trail leads to.
    async fn names(&self, trail: &[(Yaml, Name)]) -> Option<Value> {
        let project = &self.runtime.project;
        let keys: Vec<_> = trail.iter().map(|(_, key)| &**key).collect();
        let holder = &trail.last()?.0;
        if let Some(graph) = &self.tested
            && let Some(schema) = of_tested(graph, &keys)
        {
            return Some(schema);
        }
        let plain = |names: Vec<String>| one_of(names.into_iter().map(|name| (name.into(), None)));
        Some(match keys[..] {
            [.., "model"] | ["models" | "judge"] if holder.get("provider").is_none() => {
                plain(self.runtime.services.models.routes.known_models())
            }
            [.., "toolType" | "tools" | "approve_tools"] => self.tools(),
            [.., "dataset_ids" | "knowledge_bases"] => {
                let stored = checks::stored_bases(&self.runtime).await;
                plain(project.settings.knowledge.keys().cloned().chain(stored).collect())
            }
            [.., ITEM, "set" | "append"] => {
                let variables = trail[0].0.get("conversation")?.entries().iter();
                object_of(variables.map(|variable| (variable.key.clone(), true.into())))
            }
            [.., "skills"] => plain(project.skill_names()),
            [.., ITEM, "agent"] => {
                let names = project.agent_files().iter().map(|file| (file.name.clone(), None));
                agent_schema().with(one_of(names).as_object()?.clone())
            }
            ["flow"] | [.., ITEM, "flow"] => plain(self.flows()),
            [.., ITEM, "needs"] => {
                let earlier =
                    trail[trail.len() - 2].0.items().iter().filter(|step| step.span.start < holder.span.start);
                one_of(
                    earlier
                        .filter_map(|step| Some((text_at(step, "id")?.into(), text_at(step, "type").map(Name::from)))),
                )
            }
            [.., ITEM, "inputs"] if let Some(tool) = text_at(holder, "toolType") => match project.tool(tool) {
                Lookup::Known(spec) => spec.schema,
                _ => return None,
            },
            [.., ITEM, "inputs"] => {
                of_inputs(&project.flow(&self.file.source(), text_at(holder, "flow")?).ok()??.inputs)
            }
            _ => return None,
        })
    }

    fn tools(&self) -> Value {
        let project = &self.runtime.project;
        let built_in = project.environment.built_in.iter().map(|tool| (tool.spec)());
        let known = built_in.chain(project.published().iter().map(|flow| flow.spec.clone()));
        // Only a server can list its tools, and none is started.
        let servers =
            project.settings.mcp.keys().map(|server| (format!("{server}/").into(), Some("An MCP server.".into())));
        one_of(known.map(|spec| (spec.name, Some(spec.description))).chain(servers))
    }

    /// By their paths from this file. A step may name one that is elsewhere by its name.
    fn flows(&self) -> Vec<String> {
        let folder = self.file.path.with_file_name("");
        let others = self.runtime.project.flow_files().iter().filter(|(_, flow)| flow.path != self.file.path);
        let spelling =
            |(name, flow): &(String, std::sync::Arc<leat_core::Source>)| match flow.path.strip_prefix(&folder) {
                Ok(inside) => Some(inside.display().to_string()),
                Err(_) => (self.kind == FileKind::Flow).then(|| name.clone()),
            };
        others.filter_map(spelling).collect()
    }
}

/// The names that a test or an eval takes from its flow.
fn of_tested(graph: &Graph, keys: &[&str]) -> Option<Value> {
    let steps = || graph.nodes.iter().filter(|node| !node.implicit);
    let calls = || steps().filter(|node| node.step.has_effect());
    let reply = |node: &Node| {
        let fields = of_fields(&node.fields.clone().unwrap_or_default());
        (node.id.clone(), fields.clone().with(map! { "items" => fields.clone(), "description" => node.type_name }))
    };
    Some(match keys {
        ["cases", ITEM, "mocks"] | ["mocks"] => object_of(calls().map(reply)),
        ["cases", ITEM, "inputs"] | ["data", ITEM] => of_inputs(&graph.inputs),
        ["cases", ITEM, "conversation"] | [.., "expect", "conversation"] => of_inputs(&graph.conversation),
        [.., "expect", "outputs"] => of_fields(&graph.output_fields()),
        [.., "expect", "calls"] => object_of(calls().map(|node| (node.id.clone(), true.into()))),
        [.., "expect", "ran" | "skipped"] => one_of(steps().map(|node| (node.id.clone(), Some(node.type_name.into())))),
        _ => return None,
    })
}

fn of_inputs(inputs: &[Input]) -> Value {
    object_of(inputs.iter().map(|input| (input.name.clone(), input.json_schema())))
}

fn of_fields(fields: &Fields) -> Value {
    object_of(fields.iter().map(|(name, ty)| (name.clone(), map! { "description" => ty.to_string() }.into())))
}
