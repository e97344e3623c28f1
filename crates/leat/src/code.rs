//! `leat code`: one request on stdin, one envelope on stdout.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use leat_core::effect::{CodeLimits, CodeRequest};
use leat_core::{Value, limits, map};
use leat_runtime::Runtime;
use leat_sandbox::{CodeError, ErrorType};
use serde::Deserialize;
use serde_json::json;

use crate::output::{self, Exit};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    code: Arc<str>,
    #[serde(default)]
    input: Value,
    limits: Option<CodeLimits>,
}

pub async fn code() -> Exit {
    match run().await {
        Ok(data) => {
            output::json_line(&map! { "success" => true, "data" => data });
            Exit::Done
        }
        Err(CodeError { kind, message, hint, lines }) => {
            let place = lines.first().map(|line| format!(" (line {line})")).unwrap_or_default();
            let hint = hint.map(|hint| format!("; {hint}")).unwrap_or_default();
            output::json_line(
                &json!({ "success": false, "error": format!("{message}{place}{hint}"), "error_type": kind }),
            );
            Exit::Failed
        }
    }
}

async fn run() -> Result<Value, CodeError> {
    let runtime = Runtime::open(Path::new("."), Default::default()).map_err(|problem| {
        CodeError::new(ErrorType::SandboxError, format!("the settings are wrong: {}", problem.error.message))
    })?;
    let Request { code, input, limits } = read_request(runtime.project.settings.limits.file_bytes)?;
    runtime
        .services
        .sandbox
        .run(
            &CodeRequest { code, input, limits: limits.unwrap_or_default(), ..CodeRequest::default() },
            &Default::default(),
        )
        .await
        .result
}

fn read_request(max_bytes: usize) -> Result<Request, CodeError> {
    let invalid = |fault: &dyn std::fmt::Display| {
        CodeError::new(ErrorType::ContractError, format!("the request is not valid: {fault}"))
            .hint(r#"send {"code": "…", "input": …, "limits": {…}}"#)
    };
    let mut text = String::new();
    let mut stdin = encoding_rs_io::DecodeReaderBytes::new(std::io::stdin()).take((max_bytes as u64).saturating_add(1));
    if stdin.read_to_string(&mut text).map_err(|error| invalid(&error))? > max_bytes {
        let message = format!("the request is larger than {max_bytes} bytes");
        return Err(CodeError::new(ErrorType::ResourceError, message).hint(limits::raise("file_bytes")));
    }
    // Serde would also take a list of the fields' values.
    if text.trim_start().starts_with('[') {
        return Err(invalid(&"it is a list"));
    }
    let request: Request = leat_core::json::read(text.as_bytes()).map_err(|error| invalid(&error))?;
    match request.limits {
        Some(it) if [it.timeout_ms, it.memory_bytes, it.max_output_bytes].contains(&Some(0)) => {
            Err(invalid(&"a limit is 0"))
        }
        _ => Ok(request),
    }
}
