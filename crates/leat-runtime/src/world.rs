//! Answers effects for real.

use std::time::Duration;

use leat_core::effect::{CodeRequest, Failure, Outcome, Request};
use leat_core::print;

use crate::Project;

/// How much of what code prints is kept.
const LOG_CHARS: usize = 64 * 1024;

impl Project {
    /// A model's text goes to `on_text` as it arrives.
    pub(crate) async fn perform(&self, request: &Request, on_text: impl FnMut(&str)) -> Outcome {
        let outcome = match request {
            Request::Http(request) => {
                self.net.send(request).await.map(|reply| Outcome::Http(reply.response(Vec::new())))
            }
            Request::Model(request) => Box::pin(self.models.chat(request, on_text)).await.map(Outcome::Model),
            Request::Code(request) => Box::pin(self.run_code(request)).await,
            Request::Search(_) => {
                Err(Failure::fatal("this version of leat can check `knowledge-retrieval` steps, but not run them"))
            }
            Request::Approval(_) => Err(Failure::fatal("only a person can answer an approval")),
            Request::Timer { ms } => {
                tokio::time::sleep(Duration::from_millis(*ms)).await;
                Ok(Outcome::Elapsed)
            }
        };
        outcome.unwrap_or_else(Outcome::Failed)
    }

    async fn run_code(&self, request: &CodeRequest) -> Result<Outcome, Failure> {
        let ran = self.sandbox.run(request).await;
        let printed = ran.stdout + &ran.stderr;
        let log = (!printed.is_empty()).then(|| self.masker.message(&print::excerpt(&printed, LOG_CHARS)).into());
        match ran.result {
            Ok(result) => Ok(Outcome::Code { result, log }),
            Err(error) => Err(Failure { log, ..error.into() }),
        }
    }
}
