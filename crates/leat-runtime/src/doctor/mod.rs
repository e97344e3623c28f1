//! What is set up on this machine, and what is missing.

mod models;

use leat_core::Value;
use leat_core::effect::{CodeRequest, Failure, Language};
use serde::Serialize;

pub use self::models::try_models;
use crate::runtime::Runtime;
use crate::services::try_writing;

#[derive(Serialize)]
pub struct Finding {
    pub name: String,
    pub ok: bool,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl Finding {
    fn new(name: &str, found: Result<String, impl Into<Failure>>) -> Finding {
        let name = name.to_owned();
        match found.map_err(Into::into) {
            Ok(detail) => Finding { name, ok: true, detail, hint: None },
            Err(failure) => Finding { name, ok: false, detail: failure.message, hint: failure.hint },
        }
    }

    fn fact(name: &str, detail: impl Into<String>) -> Finding {
        Finding { name: name.to_owned(), ok: true, detail: detail.into(), hint: None }
    }
}

/// Runs a line of each language, so that what it reports has been seen to work. It calls only the database.
pub async fn examine(Runtime { project, services, .. }: &Runtime) -> Vec<Finding> {
    let try_out = async |language, code: &str| {
        let input = Value::from(leat_core::Map::new());
        services
            .sandbox
            .run(
                &CodeRequest { language, code: code.into(), has_main: true, input, ..Default::default() },
                &Default::default(),
            )
            .await
            .result
    };
    let javascript = try_out(Language::JavaScript, "function main() { return {} }").await.map(|_| "QuickJS".to_owned());
    let python = match try_out(Language::Python, "def main(): return {}").await {
        Ok(_) => services.sandbox.interpreter().await.map(|it| format!("{} at {}", it.version, it.executable)),
        Err(error) => Err(error),
    };
    let file = project.root.join(leat_settings::FILE_NAME);
    let code = &services.sandbox.settings;
    let routes = &services.models.routes;
    let providers = match routes.ready().join(", ") {
        none if none.is_empty() => {
            Err(Failure::fatal("no provider has a key").hint("set one, such as OPENAI_API_KEY, in `.env`"))
        }
        ready => Ok(ready),
    };
    let data = match &services.stores.home {
        Some(home) => try_writing(home)
            .map(|()| home.display().to_string())
            .map_err(|error| format!("cannot write in {}: {error}", home.display())),
        None => Err("there is no home folder".to_owned()),
    };
    let mut findings = vec![
        Finding::fact(
            "settings",
            if file.exists() { file.display().to_string() } else { "no leat.toml; using the defaults".into() },
        ),
        Finding::new("data", data.map_err(|fault| Failure::fatal(fault).hint("set LEAT_HOME"))),
        Finding::new("javascript", javascript),
        Finding::new("python", python),
        Finding::new("confinement", services.sandbox.confinement()),
        Finding::fact("code network", if code.network || !code.confine { "granted to Python" } else { "off" }),
        Finding::new("providers", providers),
        match routes.forced.as_ref().or(routes.default.as_ref()) {
            Some(_) => Finding::new("default model", routes.resolve(None).map(|target| target.name.to_string())),
            None => Finding::fact("default model", "none; each `llm` step must name its own"),
        },
    ];
    if let Some(Ok(store)) = services.stores.database.as_ref().map(|_| services.stores.persistent()) {
        let reached = store.read(|db| db.key("")).await;
        findings.push(Finding::new("database", reached.map(|_| store.place().to_owned())));
    }
    findings
}
