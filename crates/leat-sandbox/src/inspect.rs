//! What can be said of code without running it.

use std::sync::Arc;

use leat_core::Value;
use leat_core::effect::Language;
use serde::Deserialize;

use crate::call::{Job, Mode};
use crate::{CodeError, Sandbox, Tenant};

/// What `main` takes, as far as its definition shows.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Signature {
    /// The code does not mention `main` at all.
    pub missing: bool,
    pub line: usize,
    pub required: Vec<String>,
    pub optional: Vec<String>,
    /// It takes names other than those above, or may.
    pub open: bool,
    /// JavaScript only: it has several parameters, though it is given one object.
    pub positional: bool,
}

impl Sandbox {
    /// Fails with a `UserCodeError` if the code does not parse.
    pub async fn inspect(&self, language: Language, code: Arc<str>, has_main: bool) -> Result<Signature, CodeError> {
        let mode = if has_main { Mode::InspectMain } else { Mode::InspectBody };
        let job = Job::new(mode, code.clone(), Value::Null, crate::Budget::ceiling(&self.settings, has_main));
        let found = self.submit(language, &Tenant::default(), job).await.result?;
        Ok(match language {
            Language::Python => serde_json::from_value(found.to_json()).map_err(CodeError::sandbox)?,
            Language::JavaScript => javascript_signature(&code),
        })
    }
}

/// Reads the usual ways of defining `main`. QuickJS shows no syntax tree, so any other way counts as open.
fn javascript_signature(code: &str) -> Signature {
    let open = Signature { missing: !code.contains("main"), open: true, ..Signature::default() };
    let mut definitions = code.match_indices("main").filter_map(|(at, _)| {
        let before = code[..at].rsplit('\n').next()?.trim_start().trim_start_matches("async ");
        let after = code[at + "main".len()..].trim_start();
        let parameters = match before {
            "function " => after,
            "const " | "let " | "var " => after
                .strip_prefix('=')?
                .trim_start()
                .trim_start_matches("async")
                .trim_start()
                .trim_start_matches("function"),
            _ => return None,
        };
        Some((
            code[..at].matches('\n').count() + 1,
            parameters.trim_start().strip_prefix('(')?.split_once(')')?.0.trim(),
        ))
    });
    // Of several, some are in comments or other functions.
    let (Some((line, parameters)), None) = (definitions.next(), definitions.next()) else { return open };
    let (names, destructured) = match parameters.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
        Some((names, _)) => (names, true),
        None => (parameters, false),
    };
    if names.contains(['{', '[', '(', '"', '\'', '`', '/']) {
        return open;
    }
    let names: Vec<_> = names.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
    if !destructured {
        return Signature { line, positional: names.iter().skip(1).any(|name| !name.contains(['=', '.'])), ..open };
    }
    let mut signature = Signature { line, ..Signature::default() };
    for name in names {
        let key = name.split([':', '=']).next().unwrap_or(name).trim().to_owned();
        match () {
            () if name.starts_with("...") => signature.open = true,
            () if name.contains('=') => signature.optional.push(key),
            () => signature.required.push(key),
        }
    }
    signature
}
