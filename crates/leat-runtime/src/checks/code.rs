//! The checks of `code` steps, which need an interpreter to parse the code.

use leat_core::diagnostic::nearest;
use leat_core::effect::Language;
use leat_core::expr::Bindings;
use leat_core::step::{self, CodeForm, Step};
use leat_core::{Code, Diagnostic, Graph, Source, print};
use leat_sandbox::{Budget, ErrorType, Sandbox, Signature};

pub async fn check(sandbox: &Sandbox, graph: &Graph, source: &Source, found: &mut Vec<Diagnostic>) {
    let mut unavailable = Vec::new();
    for node in &graph.nodes {
        let Step::Code(code) = &node.step else { continue };
        let has_main = matches!(code.form, CodeForm::Main { .. });
        let ceiling = Budget::ceiling(&sandbox.settings, has_main);
        for (name, asked, most) in ceiling.refusals(code.limits) {
            let message = format!("`{name}` asks for {asked}, and will get {most}");
            let hint = format!("to allow more, raise `{name}` under {} in leat.toml", ceiling.table());
            found.push(Diagnostic::warning(Code::AboveCeiling, code.limits_span, message).hint(hint));
        }
        if code.text.is_empty() || unavailable.contains(&code.language) {
            continue;
        }
        let line = |line: Option<&usize>| source.embedded_line(code.text_span, &code.text, *line.unwrap_or(&1));
        match (sandbox.inspect(code.language, code.text.clone(), has_main).await, &code.form) {
            (Ok(signature), CodeForm::Main { variables, .. }) => {
                let span = line(Some(&signature.line).filter(|line| **line > 0));
                let faults = mismatches(code, &signature, variables).into_iter();
                found.extend(
                    faults.map(|(message, hint)| Diagnostic::warning(Code::MainMismatch, span, message).hint(hint)),
                );
            }
            (Ok(_), _) => {}
            (Err(error), _) if error.kind == ErrorType::UserCodeError => {
                let message = format!("the code does not parse: {}", error.message);
                let warning = Diagnostic::warning(Code::CodeSyntax, line(error.lines.first()), message);
                found.push(warning.hint("the step will fail when it runs"));
            }
            (Err(error), _) => {
                unavailable.extend((error.kind == ErrorType::SandboxError).then_some(code.language));
                let message = format!("the code was not checked: {}", error.message);
                found.push(Diagnostic {
                    hint: error.hint,
                    ..Diagnostic::warning(Code::CodeUnchecked, node.span, message)
                });
            }
        }
    }
    found.sort_by_key(|diagnostic| diagnostic.span.start);
}

fn mismatches(code: &step::Code, main: &Signature, variables: &Bindings) -> Vec<(String, String)> {
    let given = || variables.iter().map(|(name, _)| &**name);
    let takes = |name: &str| main.required.iter().chain(&main.optional).any(|it| it == name);
    let names = given().collect::<Vec<_>>().join(", ");
    let example = match code.language {
        Language::Python => format!("write `def main({names}):`"),
        Language::JavaScript => format!("write `function main({{{names}}})`"),
    };
    if main.missing {
        return vec![("the code defines no function `main`".into(), example)];
    }
    if main.positional {
        return vec![("`main` has several parameters, but is given one object".into(), example)];
    }
    let mut untaken: Vec<_> = given().filter(|name| !main.open && !takes(name)).collect();
    let mut faults = Vec::new();
    for name in main.required.iter().filter(|name| !given().any(|it| it == *name)) {
        let slip = nearest(name, untaken.iter().copied());
        untaken.retain(|it| Some(*it) != slip);
        let hint = slip.map_or_else(|| "add it to `variables`".into(), |meant| format!("did you mean `{meant}`?"));
        faults.push((format!("`main` takes `{name}`, which is not among the `variables`"), hint));
    }
    if !untaken.is_empty() {
        faults.push((format!("`main` does not take {}", print::list(untaken, "or")), example));
    }
    faults
}
