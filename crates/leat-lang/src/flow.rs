//! The top level of a flow file.

use leat_core::graph::{Kind, MAIN};
use leat_core::step::Step;
use leat_core::{Code, Diagnostic, Node};
use leat_yaml::{Entry, Keys, Yaml};

use crate::Lowering;
use crate::steps::Cursor;

impl Lowering<'_> {
    pub(crate) fn flow(&mut self, yaml: &Yaml) {
        let read = self.read;
        let Some(mut keys) = read.keys(yaml, "a flow") else { return };
        let kinds = [("chatflow", Kind::Chatflow), ("workflow", Kind::Workflow), ("agent", Kind::Chatflow)];
        let implied = if yaml.get("outputs").is_some() { Kind::Workflow } else { Kind::Chatflow };
        let kind = keys.required("kind").and_then(|it| read.choice(it, "kind", &kinds)).unwrap_or(implied);
        self.graph.kind = kind;
        self.graph.name = keys.required("name").and_then(|it| read.not_empty(it)).unwrap_or_default();
        self.graph.description = keys.optional("description").and_then(|it| read.text(it));
        if let Some(mut publish) = keys.optional("publish").and_then(|it| read.keys(it, "`publish`")) {
            self.graph.published_as_tool = publish.required("asTool").and_then(|it| read.boolean(it)) == Some(true);
        }
        self.graph.inputs = keys.optional("inputs").map(|it| self.inputs(it)).unwrap_or_default();

        self.graph.conversation = keys.optional("conversation").map(|it| self.inputs(it)).unwrap_or_default();

        keys.optional("triggers").inspect(|it| self.triggers(it));

        let mut cursor = Cursor::at_start_of(MAIN);
        for steps in self.step_lists(&mut keys) {
            self.steps(steps, usize::from(kind == Kind::Workflow), &mut cursor);
        }
        self.ending(&mut keys, &mut cursor);
    }

    /// `nodes` is another spelling of `steps`.
    fn step_lists<'y>(&self, keys: &mut Keys<'_, 'y>) -> Vec<&'y Yaml> {
        let lists: Vec<&Entry> = [keys.entry("steps"), keys.entry("nodes")].into_iter().flatten().collect();
        match lists[..] {
            [] if self.graph.kind == Kind::Workflow => drop(keys.required("steps")),
            [steps, nodes] => self.read.report(
                Diagnostic::error(Code::ConflictingKeys, nodes.key_span, "a flow has `steps` or `nodes`, not both")
                    .related(steps.key_span, "`steps` is here")
                    .hint("move these into `steps`"),
            ),
            _ => {}
        }
        lists.into_iter().map(|entry| &entry.value).collect()
    }

    fn ending(&mut self, keys: &mut Keys<'_, '_>, cursor: &mut Cursor) {
        let (name, step) = match self.graph.kind {
            Kind::Chatflow => {
                keys.forbid(
                    "outputs",
                    "a chatflow ends in `answer`, not `outputs`",
                    "for outputs, use `kind: workflow`",
                );
                ("answer", keys.required("answer").map(|it| Step::Answer(self.filled_template(it))))
            }
            Kind::Workflow => {
                keys.forbid(
                    "answer",
                    "a workflow ends in `outputs`, not `answer`",
                    "for an answer, use `kind: chatflow`",
                );
                ("outputs", keys.required("outputs").map(|it| Step::Outputs(self.bindings(it, "an output"))))
            }
        };
        let span = keys.yaml.entry(name).map(|entry| entry.key_span).unwrap_or_default();
        let step = step.unwrap_or_default();
        self.append(cursor, Node { id: name.into(), type_name: name, span, step, implicit: true, ..Node::default() });
    }
}
