//! The keys of a chatflow that are no steps: its greeting, its moderation and its suggestions.

use leat_core::chat::{Moderation, Opening};
use leat_core::graph::Kind;
use leat_core::{Code, Name};
use leat_yaml::{Keys, Yaml};

use crate::Lowering;

impl Lowering<'_> {
    /// Read after the steps, since suggestions use the model of one.
    pub(crate) fn chat_keys(&mut self, keys: &mut Keys<'_, '_>) {
        let read = self.read;
        if self.graph.kind == Kind::Workflow {
            for key in ["greeting", "menu_items", "moderation", "auto_suggest", "suggest_prompt"] {
                keys.forbid(key, &format!("a workflow has no `{key}`"), "use `kind: chatflow`");
            }
            return;
        }
        self.graph.opening = Opening {
            statement: keys.optional("greeting").and_then(|it| read.filled(it)),
            questions: keys.optional("menu_items").map(|it| self.texts(it, 0)).unwrap_or_default(),
        };
        self.graph.moderation = keys.optional("moderation").and_then(|it| self.moderation(it)).unwrap_or_default();
        let prompt = keys.optional("suggest_prompt").and_then(|it| read.filled(it));
        if let Some(switch) = keys.optional("auto_suggest").filter(|it| read.boolean(it) == Some(true)) {
            self.graph.add_suggestions(prompt, switch.span);
        }
    }

    fn moderation(&self, yaml: &Yaml) -> Option<Moderation> {
        let mut keys = self.read.keys(yaml, "`moderation`")?;
        let keywords = self.texts(keys.required("keywords")?, 1);
        let [input_reply, output_reply] = ["input_reply", "output_reply"].map(|key| keys.optional(key));
        if input_reply.or(output_reply).is_none() {
            let hint = "add `input_reply` to check what is asked, or `output_reply` to check what is said";
            return self.read.refuse(Code::MissingKey, yaml.span, "this moderation checks nothing", hint);
        }
        let [input_reply, output_reply] = [input_reply, output_reply].map(|it| self.read.text(it?));
        Some(Moderation { keywords, input_reply, output_reply })
    }

    fn texts(&self, yaml: &Yaml, least: usize) -> Vec<Name> {
        self.read.list(yaml, least).iter().filter_map(|it| self.read.not_empty(it)).collect()
    }
}
