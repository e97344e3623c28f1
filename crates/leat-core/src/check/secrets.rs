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

fn pasted_key(name: &Template, value: &Template) -> Option<Diagnostic> {
    let name = name.as_literal()?;
    let token = value.as_literal()?.split_whitespace().last()?;
    let lower = name.to_lowercase();
    let for_keys =
        ["authorization", "api-key", "apikey", "api_key", "token", "secret"].iter().any(|it| lower.contains(it));
    let known_shape =
        ["sk-", "sk_live_", "ghp_", "github_pat_", "xoxb-", "AKIA", "AIza"].iter().any(|it| token.starts_with(it));
    (token.len() >= 8 && (for_keys || (known_shape && token.len() >= 16))).then(|| {
        Diagnostic::warning(Code::PastedKey, value.span, format!("header `{name}` looks like a pasted key"))
            .hint("write `{{ secrets.NAME }}` in its place, and set LEAT_SECRET_NAME in the environment or in `.env`")
    })
}
