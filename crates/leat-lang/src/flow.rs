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
        keys.guesses = crate::guesses::GUESSED_FLOW_KEYS;
        let kinds = [("chatflow", Kind::Chatflow), ("workflow", Kind::Workflow), ("agent", Kind::Chatflow)];
        let implied = if yaml.get("outputs").is_some() { Kind::Workflow } else { Kind::Chatflow };
        let kind = keys.required("kind").and_then(|it| read.choice(it, "kind", &kinds)).unwrap_or(implied);
        self.graph.kind = kind;
        self.graph.name = keys.required("name").and_then(|it| read.not_empty(it)).unwrap_or_default();
        self.graph.description = keys.optional("description").and_then(|it| read.text(it));
        if let Some(mut publish) = keys.optional("publish").and_then(|it| read.keys(it, "`publish`")) {
            self.graph.published_as_tool = publish.required("asTool").and_then(|it| read.boolean(it)) == Some(true);
        }
        self.retries = keys.optional("retry").and_then(|it| read.boolean(it)).unwrap_or(true);
        self.graph.env = keys.optional("settings").map(|it| self.settings(it)).unwrap_or_default();
        self.graph.inputs = keys.optional("inputs").map(|it| self.inputs(it)).unwrap_or_default();
        self.graph.conversation = keys.optional("conversation").map(|it| self.inputs(it)).unwrap_or_default();

        keys.optional("triggers").inspect(|it| self.triggers(it));

        let mut cursor = Cursor::at_start_of(MAIN);
        for steps in self.step_lists(&mut keys) {
            self.steps(steps, usize::from(kind == Kind::Workflow), &mut cursor);
        }
        self.ending(&mut keys, &mut cursor);
        self.chat_keys(&mut keys);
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
        let name = if self.graph.kind == Kind::Chatflow { "answer" } else { "outputs" };
        let is_given = self.graph.nodes.iter().any(|node| matches!(node.step, Step::Answer(_) | Step::Outputs(_)));
        let step = self.result(keys, !is_given);
        let span = keys.yaml.entry(name).map(|entry| entry.key_span).unwrap_or_default();
        self.append(cursor, Node { id: name.into(), type_name: name, span, step, implicit: true, ..Node::default() });
    }

    /// The `answer` or the `outputs` of a flow, or of an `end` step.
    pub(crate) fn result(&mut self, keys: &mut Keys<'_, '_>, is_required: bool) -> Step {
        let read = if is_required { Keys::required } else { Keys::optional };
        match self.graph.kind {
            Kind::Chatflow => {
                let hint = "for outputs, use `kind: workflow`";
                keys.forbid("outputs", "a chatflow ends in `answer`, not `outputs`", hint);
                Step::Answer(read(keys, "answer").map(|it| self.prompt(it)).unwrap_or_default())
            }
            Kind::Workflow => {
                let hint = "for an answer, use `kind: chatflow`";
                keys.forbid("answer", "a workflow ends in `outputs`, not `answer`", hint);
                // In TACO, the flow's own outputs must be strings. An `end` step's may be any value.
                let outputs = if keys.yaml.get("kind").is_some() { Self::bindings } else { Self::values };
                Step::Outputs(read(keys, "outputs").map(|it| outputs(self, it, "an output")).unwrap_or_default())
            }
        }
    }
}
