//! Code, in the sandbox.

use leat_core::effect::{CodeRequest, Failure, Outcome};
use leat_core::print;
use leat_sandbox::Tenant;

use crate::runtime::Runtime;

/// How much of what code prints is kept.
const LOG_CHARS: usize = 64 * 1024;

pub async fn run(runtime: &Runtime, request: &CodeRequest, tenant: &Tenant) -> Result<Outcome, Failure> {
    let ran = runtime.services.sandbox.run(request, tenant).await;
    let printed = ran.stdout + &ran.stderr;
    let log = (!printed.is_empty()).then(|| runtime.masker().message(&print::excerpt(&printed, LOG_CHARS)).into());
    match ran.result {
        Ok(result) => Ok(Outcome::Code { result, log }),
        Err(error) => Err(Failure { log, ..error.into() }),
    }
}
