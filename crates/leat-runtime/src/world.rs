//! Answers effects for real.

use std::time::Duration;

use leat_core::effect::{Failure, Outcome, Request};

use crate::Project;

impl Project {
    /// A model's text goes to `on_text` as it arrives.
    pub(crate) async fn perform(&self, request: &Request, on_text: impl FnMut(&str)) -> Outcome {
        let outcome = match request {
            Request::Http(request) => self.net.send(request).await.map(Outcome::Http),
            Request::Model(request) => Box::pin(self.models.chat(request, on_text)).await.map(Outcome::Model),
            Request::Code(_) => Err(Failure::fatal("this version of leat can check `code` steps, but not run them")),
            Request::Search(_) => {
                Err(Failure::fatal("this version of leat can check `knowledge-retrieval` steps, but not run them"))
            }
            Request::Timer { ms } => {
                tokio::time::sleep(Duration::from_millis(*ms)).await;
                Ok(Outcome::Elapsed)
            }
        };
        outcome.unwrap_or_else(Outcome::Failed)
    }
}
