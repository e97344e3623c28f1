//! Answers effects for real. Each kind has a file, which takes a request to the crate that carries it out.

pub mod callee;
mod code;
pub mod equip;
mod extract;
mod http;
mod model;
mod search;
pub mod tool;

use std::time::Duration;

use leat_core::effect::{Failure, Outcome, Request};
use leat_core::{Value, map};
use leat_sandbox::Tenant;
use leat_store::Files;

use crate::runtime::Runtime;

/// Whose a call is, and so which files it can reach.
pub struct CallScope {
    pub tenant: Tenant,
    pub files: Files,
    /// The id of the key whose daily budget pays for it.
    pub budget_key: Option<String>,
}

impl CallScope {
    /// For a call that no stored run makes, such as a test's. It can reach any file.
    pub fn open(runtime: &Runtime, tenant: Tenant) -> CallScope {
        CallScope { tenant, files: runtime.services.stores.files.clone(), budget_key: None }
    }
}

/// A model's text goes to `on_text` as it arrives. The larger futures are boxed, so that a small call stays small.
pub async fn perform(runtime: &Runtime, request: &Request, scope: &CallScope, on_text: impl FnMut(&str)) -> Outcome {
    let outcome = match request {
        Request::Http(request) => Box::pin(http::send(runtime, request, &scope.files)).await.map(Outcome::Http),
        Request::Model(request) => Box::pin(model::call(runtime, request, scope, on_text)).await.map(Outcome::Model),
        Request::Code(request) => Box::pin(code::run(runtime, request, &scope.tenant)).await,
        Request::Search(request) => Box::pin(search::search(runtime, request)).await,
        Request::Tool(request) => Box::pin(tool::call(runtime, request, scope)).await.map(Outcome::Outputs),
        Request::Extract(files) => Box::pin(extract::texts(runtime, files, scope)).await,
        Request::Equip(request) => {
            let equipment = Box::pin(equip::equip(runtime, request, equip::Reach::Servers)).await;
            equipment.map(|equipment| Outcome::Value(Value::of(&equipment)))
        }
        Request::Skill(request) => {
            runtime.project.load_skill(request).map(|text| Outcome::Outputs(map! { "text" => text }))
        }
        Request::Command(request) => {
            Box::pin(leat_tools::run_command(request, ".".as_ref())).await.map(Outcome::Outputs)
        }
        Request::Agent(_) | Request::Flow(_) => {
            Err(Failure::fatal("only its own machine can answer for an agent or a flow"))
        }
        Request::Approval(_) => Err(Failure::fatal("only a person can answer an approval")),
        Request::Timer { ms } => {
            tokio::time::sleep(Duration::from_millis(*ms)).await;
            Ok(Outcome::Elapsed)
        }
    };
    outcome.unwrap_or_else(Outcome::Failed)
}
