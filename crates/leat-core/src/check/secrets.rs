//! Is a secret about to be shown, or has a key been pasted into the file?

use crate::diagnostic::{Code, Diagnostic};
use crate::expr::{Root, Template};
use crate::graph::Node;
use crate::step::Step;

pub fn check(node: &Node, found: &mut Vec<Diagnostic>) {
    let fate = match &node.step {
        Step::Llm(_) | Step::Agent(_) => "is sent to the model, which may repeat it",
        Step::Answer(_) => "is in the answer, where it will be masked",
        Step::Outputs(_) => "is in the outputs, where it will be masked",
        Step::Http(http) => {
            return found.extend(http.headers.iter().filter_map(|(name, value)| pasted_key(name, value)));
        }
        _ => return,
    };
    for reference in node.refs().into_iter().filter(|reference| reference.root == Root::Secrets) {
        let message = format!("secret `{}` {fate}", reference.field);
        let hint = "keep secrets to requests; `env` is for settings that may be seen";
        found.push(Diagnostic::warning(Code::SecretExposed, reference.span, message).hint(hint));
    }
}

/// The last word of a value, if that or the value's name says that it is a key.
pub fn key_in<'v>(name: &str, value: &'v str) -> Option<&'v str> {
    let token = value.split_whitespace().last()?;
    let name = name.to_lowercase();
    let names = ["authorization", "api-key", "apikey", "api_key", "token", "secret", "password"];
    // A `key` or a `sort_key` is as often a plain word.
    let is_word = token.len() < 32 && token.chars().all(|c| c.is_ascii_lowercase() || "-_.".contains(c));
    let for_keys = names.iter().any(|it| name.contains(it)) || ((name == "key" || name.ends_with("_key")) && !is_word);
    let known_shape =
        ["sk-", "sk_live_", "ghp_", "github_pat_", "xoxb-", "AKIA", "AIza"].iter().any(|it| token.starts_with(it));
    let is_key = (for_keys && !token.contains("://")) || (known_shape && token.len() >= 16);
    (token.len() >= 8 && is_key).then_some(token)
}

fn pasted_key(name: &Template, value: &Template) -> Option<Diagnostic> {
    let name = name.as_literal()?;
    key_in(name, value.as_literal()?).map(|_| {
        Diagnostic::warning(Code::PastedKey, value.span, format!("header `{name}` looks like a pasted key"))
            .hint("write `{{ secrets.NAME }}` in its place, and set LEAT_SECRET_NAME in the environment or in `.env`")
    })
}
