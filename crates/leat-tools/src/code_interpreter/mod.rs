//! `code_interpreter`: a Python script, in the local sandbox or on E2B.

mod e2b;
#[cfg(test)]
mod tests;

use leat_core::effect::{Failure, FailureKind, HttpRequest};
use leat_core::file::File;
use leat_core::types::{Fields, Type, fields};
use leat_core::{Map, map, print};
use leat_sandbox::{NamedBytes, Script, Scripted};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Context, Tool};

/// As much as a `code` step's log keeps.
const LOG_CHARS: usize = 65_536;

pub struct CodeInterpreter;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Input {
    /// A Python script. Print what you need to see, or end with an expression.
    #[schemars(length(min = 1))]
    code: String,
    /// Files to put in the script's current folder.
    input_files: Option<Vec<InputFile>>,
    /// The name of one file that the script writes in its current folder, to be returned.
    output_file_name: Option<String>,
}

// Other keys are allowed, so that a file value can be given whole.
#[derive(Deserialize, JsonSchema)]
struct InputFile {
    /// The name by which the script opens it, without a folder.
    name: String,
    /// The `url` of a stored file, or an HTTP(S) address.
    url: String,
}

impl Tool for CodeInterpreter {
    const NAME: &str = "code_interpreter";
    const DESCRIPTION: &str = "Runs a Python script, for calculation, data analysis and charts. Gives what it printed, \
        its last expression, and one file: `outputFileName`, or else its matplotlib figure. Nothing is kept between calls.";
    type Input = Input;

    fn fields() -> Fields {
        fields([
            ("logs", Type::String),
            ("errors", Type::String),
            ("result", Type::String),
            ("generatedFile", File::record()),
        ])
    }

    async fn call(input: Input, context: &Context<'_>) -> Result<Map, Failure> {
        let script = input.into_script(context).await?;
        let Scripted { ran, file } = if context.settings.e2b {
            e2b::run(script, context).await?
        } else {
            context.sandbox.run_script(script, context.tenant).await
        };
        let result = ran.result.map_err(|error| {
            let mut failure = Failure::from(error);
            // A model that wrote the code has only the message to go by.
            if let Some(line) = failure.lines.first() {
                failure.message = format!("{} (line {line} of the code)", failure.message);
            }
            let printed = print::excerpt(&format!("{}{}", ran.stdout, ran.stderr), LOG_CHARS);
            Failure { log: (!printed.is_empty()).then(|| printed.into()), ..failure }
        })?;
        let file = match file {
            Some(file) => Some(context.files.put(&file.name, None, file.bytes).await?),
            None => None,
        };
        let file = file.map(|file| File { kind: file.mime_type.clone(), ..file });
        Ok(map! { "logs" => ran.stdout, "errors" => ran.stderr, "result" => result, "generatedFile" => file })
    }
}

impl Input {
    async fn into_script(self, context: &Context<'_>) -> Result<Script, Failure> {
        let output = self.output_file_name.filter(|name| !name.is_empty());
        let files = self.input_files.unwrap_or_default();
        for name in files.iter().map(|file| &file.name).chain(&output) {
            Script::check_name(name).map_err(|error| Failure { kind: FailureKind::Final, ..error.into() })?;
        }
        let mut inputs: Vec<NamedBytes> = Vec::new();
        for InputFile { name, url } in files {
            if inputs.iter().any(|file| file.name == name) {
                return Err(Failure::fatal(format!("two input files are named `{name}`")).hint("rename one of them"));
            }
            let bytes = fetch(url, context).await.map_err(|failure| Failure {
                message: format!("input file `{name}`: {}", failure.message),
                ..failure
            })?;
            inputs.push(NamedBytes { name, bytes });
        }
        Ok(Script { code: without_fence(&self.code).into(), inputs, output })
    }
}

async fn fetch(url: String, context: &Context<'_>) -> Result<Vec<u8>, Failure> {
    if url.starts_with(File::URL_PREFIX) || url.starts_with("file:") {
        return context.files.get_by_url(&url).await.ok_or_else(|| {
            Failure::fatal(format!("{url} is not a stored file"))
                .hint("give the file as an input of the flow, or by an HTTP(S) address")
        });
    }
    let request = HttpRequest { url, trusted_host: false, ..HttpRequest::default() };
    let reply = context.net.send(&request).await?;
    if !(200..300).contains(&reply.status) {
        let failure = Failure::new(FailureKind::of_status(reply.status), format!("{request} gave {}", reply.status));
        return Err(Failure {
            retry_after_ms: leat_net::retry_after_ms(&reply.headers),
            ..failure.hint("check its `url`")
        });
    }
    Ok(reply.bytes)
}

/// Models often wrap code in Markdown.
fn without_fence(code: &str) -> &str {
    let Some((opening, rest)) = code.trim().split_once('\n') else { return code };
    let fence = &opening[..opening.len() - opening.trim_start_matches('`').len()];
    if fence.len() < 3 { code } else { rest.strip_suffix(fence).unwrap_or(rest) }
}
