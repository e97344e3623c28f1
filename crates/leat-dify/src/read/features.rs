//! What a chat has around its nodes: the opening, moderation, and suggestions after an answer.

use leat_core::Code;
use leat_core::chat::{Moderation, Opening};
use leat_core::graph::Kind;

use super::{Data, Lowering};

impl Lowering<'_> {
    pub(super) fn features(&mut self, features: Data<'_>) {
        // Dify's editor writes these for a workflow too, and its engine passes over them.
        if self.graph.kind == Kind::Workflow {
            return;
        }
        let questions = features.get("suggested_questions").items().filter_map(Data::filled).collect();
        self.graph.opening = Opening { statement: features.get("opening_statement").filled(), questions };
        if let Some(moderation) = features.get("sensitive_word_avoidance").enabled() {
            self.graph.moderation = self.moderation(moderation);
        }
        if let Some(suggestions) = features.get("suggested_questions_after_answer").enabled().filter(|_| self.is_chat())
        {
            self.graph.add_suggestions(suggestions.get("prompt").filled(), suggestions.span);
        }
    }

    fn moderation(&self, moderation: Data<'_>) -> Moderation {
        let kind = moderation.get("type");
        if kind.text() != "keywords" {
            let message = format!("leat cannot carry out moderation of type `{}`", kind.text());
            let hint = "moderate by keywords, or call the service in an HTTP node and branch on its verdict";
            self.error(Code::Unsupported, kind.span, message, hint);
        }
        let config = moderation.get("config");
        let reply = |key| config.get(key).enabled().map(|it| it.get("preset_response").name());
        Moderation {
            keywords: config.get("keywords").text().lines().filter(|it| !it.is_empty()).map(Into::into).collect(),
            input_reply: reply("inputs_config"),
            output_reply: reply("outputs_config"),
        }
    }
}
