//! Asks the person at the terminal for an approval.

use std::io::{self, IsTerminal};

use leat_core::{Map, Value};
use leat_runtime::{Pending, Respondent};
use rustyline::{Behavior, Config, DefaultEditor};

use crate::output::{self, BOLD, YELLOW, printable};

pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

pub fn respondent() -> Respondent {
    Respondent::Terminal { name: std::env::var("SUDO_USER").or_else(|_| std::env::var("USER")).unwrap_or_default() }
}

/// The first of the approvals, with its action and fields. `None` if they would rather not say now.
pub fn ask(pending: &[Pending]) -> Option<(&Pending, (String, Map))> {
    let pending = pending.first()?;
    output::note(format_args!("{YELLOW}?{YELLOW:#} {BOLD}{}{BOLD:#}", printable(&pending.prompt)));
    let action = loop {
        let typed = read_line(&format!("action ({})", pending.actions.join(" / ")))?.to_lowercase();
        let begun: Vec<_> = pending.actions.iter().filter(|action| action.to_lowercase().starts_with(&typed)).collect();
        match (begun.iter().find(|action| action.to_lowercase() == typed), &begun[..]) {
            (Some(action), _) | (_, [action]) if !typed.is_empty() => break action.to_string(),
            _ => output::note("  type one of the actions, or press Ctrl-D to answer later"),
        }
    };
    let mut fields = Map::new();
    for field in &pending.fields {
        let optional = !field.must_be_given();
        let about = field.description.as_deref().map_or_else(|| field.ty.to_string(), str::to_owned);
        loop {
            let typed = read_line(&format!("{} ({about}{})", field.name, if optional { ", optional" } else { "" }))?;
            match field.accept(&Value::from(typed.as_str())) {
                _ if typed.is_empty() && !optional => continue,
                _ if typed.is_empty() => break,
                Ok(value) => break drop(fields.insert(field.name.clone(), value)),
                Err(fault) => output::note(format_args!("  it {fault}")),
            }
        }
    }
    Some((pending, (action, fields)))
}

/// Asks a yes-or-no question. Without a terminal, the answer is no.
pub fn confirm(question: &str) -> bool {
    let typed = is_interactive().then(|| read_line(&format!("{} (y/N)", printable(question)))).flatten();
    typed.is_some_and(|typed| matches!(typed.to_lowercase().as_str(), "y" | "yes"))
}

/// `None` on Ctrl-C or Ctrl-D.
fn read_line(prompt: &str) -> Option<String> {
    let mut editor = DefaultEditor::with_config(Config::builder().behavior(Behavior::PreferTerm).build()).ok()?;
    editor.readline(&format!("  {prompt}: ")).ok().map(|line| line.trim().to_owned())
}
