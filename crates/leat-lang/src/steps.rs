//! A step, and the keys that every step has.

use leat_core::diagnostic::suggest;
use leat_core::effect::FailureKind;
use leat_core::expr::{Bindings, Expr};
use leat_core::graph::{BlockId, Port};
use leat_core::recovery::{OnError, Retry};
use leat_core::step::Step;
use leat_core::{Code, Diagnostic, Node, NodeId, Type};
use leat_yaml::{Entry, Keys, Yaml};

use crate::Lowering;
use crate::control::Control;

/// Where the next step goes: its block, and the ports that lead to it.
#[derive(Clone)]
pub struct Cursor {
    pub block: BlockId,
    pub tails: Vec<(NodeId, Port)>,
}

impl Cursor {
    pub fn at_start_of(block: BlockId) -> Cursor {
        Cursor { block, tails: Vec::new() }
    }
}

/// Reads the keys of one type of step. The node holds what all steps share, and its `retry` may be adjusted.
type ReadStep = fn(&mut Lowering<'_>, &mut Keys<'_, '_>, &mut Node) -> Step;

const TYPES: &[(&str, ReadStep)] = &[
    ("http", crate::http::read),
    ("llm", crate::llm::read),
    ("template-transform", crate::code::read_template),
    ("code", crate::code::read_code),
    ("knowledge-retrieval", crate::retrieve::read),
    ("tool", crate::tool::read),
    ("agent", crate::agent_step::read),
    ("extract-text", crate::tool::read_extract),
    ("approval", crate::approval::read),
    ("assign", crate::assign::read),
    ("flow", crate::call::read),
    ("set", crate::simple::read_set),
    ("answer", crate::simple::read_answer),
    ("end", crate::simple::read_end),
    ("fail", crate::simple::read_fail),
    ("output", crate::simple::read_output),
    ("break", crate::simple::read_break),
    ("classify", crate::judging::read_classify),
    ("extract-values", crate::judging::read_extract_values),
    ("list", crate::list::read),
    ("plugin", crate::plugin::read),
];

/// What `retry: {}` means.
pub const WRITTEN_RETRY: Retry = Retry { max_retries: 3, interval_ms: 100, backoff: false, up_to: FailureKind::Fault };

impl Lowering<'_> {
    pub(crate) fn append(&mut self, cursor: &mut Cursor, node: Node) -> NodeId {
        let id = self.graph.add_node(cursor.block, node);
        for (from, port) in std::mem::replace(&mut cursor.tails, vec![(id, Port::Next)]) {
            self.graph.connect(from, port, id);
        }
        self.forks.place(id);
        id
    }

    pub(crate) fn step(&mut self, yaml: &Yaml, cursor: &mut Cursor) -> Option<NodeId> {
        let read = self.read;
        let mut keys = read.keys(yaml, "a step")?;
        keys.guesses = crate::guesses::GUESSED_STEP_KEYS;
        let id = keys.required("id");
        let mut node = Node {
            id: id.and_then(|it| self.claim_id(it)).unwrap_or_default(),
            span: id.unwrap_or(yaml).span,
            label: keys.optional("label").and_then(|it| read.filled(it)),
            retry: keys.optional("retry").and_then(|it| self.retry(it)).unwrap_or_default(),
            ..Node::default()
        };
        keys.optional("needs");
        let gate = keys.optional("if").map(|condition| self.gate(condition, &node, cursor));
        let choices = [("fail", false), ("continue", true)];
        let continues = keys.optional("on_error").map(|it| read.choice(it, "`on_error`", &choices).unwrap_or(true));
        let fallback = keys.entry("fallback");
        if continues == Some(true) {
            node.on_error = OnError::Continue(fallback.map(|it| self.fallback(&it.value)).unwrap_or_default());
        } else {
            keys.forbid("fallback", "`fallback` is used only with `on_error: continue`", "add `on_error: continue`");
        }

        let control = Control::ALL.into_iter().find(|it| yaml.get(it.key()).is_some() && yaml.get("type").is_none());
        let (id, last) = match control {
            Some(control) => {
                let key = control.key();
                node.type_name = key;
                keys.what = format!("this `{key}` step");
                self.control(control, keys.required(key)?, node, cursor)
            }
            None => {
                self.typed_step(&mut keys, &mut node);
                let id = self.append(cursor, node);
                self.publish(id);
                self.check_break(id);
                if let Some(custom) = yaml.get("customOutputs")
                    && matches!(self.graph[id].step, Step::Tool(_))
                {
                    self.custom_outputs(id, custom);
                }
                (id, id)
            }
        };
        if continues == Some(true) {
            self.finish_fallback(id, fallback);
        }
        cursor.tails.extend(gate.map(|gate| (gate, Port::Case(1))));
        Some(last)
    }

    /// A step's `if` is a branch before it, whose other arm passes it by.
    fn gate(&mut self, condition: &Yaml, gated: &Node, cursor: &mut Cursor) -> NodeId {
        let gate = Node {
            id: format!("{}.if", gated.id).into(),
            type_name: "if",
            span: condition.span,
            step: Step::Branch(self.condition(condition).into_iter().collect()),
            implicit: true,
            ..Node::default()
        };
        let gate = self.append(cursor, gate);
        cursor.tails = vec![(gate, Port::Case(0))];
        gate
    }

    fn typed_step(&mut self, keys: &mut Keys<'_, '_>, node: &mut Node) {
        let chosen = match keys.optional("type") {
            Some(yaml) if yaml.spelling().is_some_and(|word| Control::ALL.iter().any(|it| it.key() == &**word)) => {
                let word = yaml.spelling().map_or("", |word| word);
                let hint = format!("leave out `type`, and put its settings under the key `{word}:`");
                self.read.refuse(Code::BadValue, yaml.span, format!("`{word}` is a key, not a type"), hint)
            }
            Some(yaml) => {
                let choices: Vec<_> = TYPES.iter().map(|choice| (choice.0, *choice)).collect();
                self.read.choice(yaml, "step type", &choices)
            }
            None => {
                let hint = "add a `type`, such as `http` or `llm`, or one of `switch`, `branch`, `parallel`, `iterate` and `loop`";
                self.read.refuse(Code::MissingKey, keys.yaml.span, "this step does not say what it does", hint)
            }
        };
        let Some((type_name, read_step)) = chosen else { return keys.allow_others() };
        node.type_name = type_name;
        keys.what = format!("this `{type_name}` step");
        node.fields = Some(Default::default());
        node.step = read_step(self, keys, node);
        // A step whose fields are unknown has set them to `None`.
        node.fields = node.fields.take().map(|_| match &node.step {
            Step::Values(values) => {
                values.iter().map(|(name, value)| (name.clone(), self.graph.type_of(value))).collect()
            }
            step => step.fields(),
        });
    }

    /// Whether the step is to get the usual retries of its type.
    pub(crate) fn retries_as_usual(&self, keys: &mut Keys<'_, '_>) -> bool {
        keys.optional("retry").is_none() && self.retries
    }

    /// `None` if it is broken; no retries if it is switched off.
    fn retry(&self, yaml: &Yaml) -> Option<Retry> {
        let read = self.read;
        if yaml.scalar() == Some(false.into()) {
            return Some(Retry::default());
        }
        if yaml.spelling().is_some() {
            return Some(Retry { max_retries: read.integer(yaml, 0..=10)? as u32, ..WRITTEN_RETRY });
        }
        let mut keys = read.keys(yaml, "`retry`")?;
        let [enabled, also_enabled] = ["enabled", "retry_enabled"].map(|key| read.boolean(keys.optional(key)?));
        let [interval, also_interval] =
            ["interval", "retry_interval"].map(|key| read.integer(keys.optional(key)?, 0..=u64::MAX));
        let max_retries = keys.optional("max_retries").and_then(|it| read.integer(it, 0..=10));
        Some(match enabled.or(also_enabled) {
            Some(false) => Retry::default(),
            _ => Retry {
                max_retries: max_retries.map_or(WRITTEN_RETRY.max_retries, |it| it as u32),
                interval_ms: interval.or(also_interval).unwrap_or(WRITTEN_RETRY.interval_ms),
                ..WRITTEN_RETRY
            },
        })
    }

    fn fallback(&mut self, yaml: &Yaml) -> Bindings {
        self.read.entries(yaml).iter().map(|entry| (entry.key.clone(), self.expr(&entry.value))).collect()
    }

    /// Checks the fallback against the step's fields, which are known only now, and adds `error` to them.
    fn finish_fallback(&mut self, id: NodeId, fallback: Option<&Entry>) {
        let Node { fields: Some(fields), on_error: OnError::Continue(values), .. } = &mut self.graph[id] else {
            return;
        };
        for (entry, (_, value)) in fallback.iter().flat_map(|it| it.value.entries()).zip(values) {
            let key = &entry.key;
            self.read.report(match (fields.get(key), value) {
                (None, _) => {
                    Diagnostic::error(Code::UnknownField, entry.key_span, format!("this step has no field `{key}`"))
                        .hint(suggest(key, fields.keys().map(|name| &**name), "its fields"))
                }
                (Some(ty), Expr::Value(value)) if let Some(fault) = ty.mismatch(value) => Diagnostic::warning(
                    Code::UnlikeTypes,
                    entry.value.span,
                    format!("the fallback for `{key}` {fault}"),
                )
                .hint("later steps expect the field's own type"),
                _ => continue,
            });
        }
        fields.entry("error".into()).or_insert(Type::String);
    }
}
