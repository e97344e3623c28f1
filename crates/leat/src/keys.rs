//! `leat keys`.

use leat_core::diagnostic::suggest;
use leat_core::roles::Roles;
use leat_core::{Map, print};
use leat_project::{Problem, files};
use leat_runtime::agents::Agents;
use leat_runtime::{Overrides, Runtime, checks};
use leat_server::keys::{self, Key};
use leat_store::KeyKind;
use serde_json::json;

use crate::args::{KeysArgs, KeysCommand};
use crate::output::{self, DIM, Exit, Output, printable};
use crate::projects::open_store;
use crate::time::local_time;

pub async fn keys(args: KeysArgs, output: Output) -> Result<Exit, Problem> {
    let runtime = open_store(&args.project.project, Overrides::default())?;
    let store = runtime.services.stores.persistent()?;
    match args.command {
        KeysCommand::Create { app, link, approver, input, label, daily_budget, .. } => {
            let roles = (!approver.is_empty()).then(|| Roles::from_iter(approver));
            let kind = match (&app, &link, &roles) {
                (Some(_), ..) => KeyKind::App,
                (_, Some(_), _) => KeyKind::Link,
                (.., Some(_)) => KeyKind::Approver,
                _ => KeyKind::Admin,
            };
            let app = app.or(link);
            let mut pinned: Map = input.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
            if let Some(app) = &app {
                pinned = check_against_app(&runtime, app, pinned, daily_budget.is_some()).await?;
            }
            let label = label.unwrap_or_default();
            let key =
                keys::create(&store, Key { kind, app, label, roles, pinned, daily_budget, ..Key::default() }).await?;
            let id = keys::id_of(&key);
            if kind == KeyKind::Link {
                let path = format!("/chat/{key}");
                output.result(&json!({ "path": path, "id": id }), || output::line(&path));
            } else {
                output.result(&json!({ "key": key, "id": id }), || output::line(&key));
            }
        }
        KeysCommand::List => {
            let all = store.read(|db| db.keys()).await?;
            output.result(&json!({ "keys": all }), || {
                for Key { id, kind, app, label, created_at, roles, pinned, daily_budget, .. } in &all {
                    let kind = kind.name();
                    let roles = roles.iter().flat_map(Roles::names).map(|role| role.to_string());
                    let pinned = pinned.iter().map(|(name, value)| format!("{name}={}", print::text(value)));
                    let budget = daily_budget.map(|dollars| format!("{} a day", print::dollars(dollars)));
                    let reach = Vec::from_iter(app.iter().cloned().chain(roles).chain(pinned).chain(budget)).join(" ");
                    let app = printable(&reach);
                    output::line(format_args!(
                        "{id}  {DIM}{}{DIM:#}  {kind} {app}  {}",
                        local_time(*created_at),
                        printable(label)
                    ));
                }
                if all.is_empty() {
                    output::line(
                        "No keys yet. Make one with `leat keys create --app NAME`, `--approver` or `--admin`.",
                    );
                }
            });
        }
        KeysCommand::Revoke { id } => {
            if !keys::revoke(&store, &id).await? {
                return Err(Problem::invalid("there is no such key").hint("`leat keys list` shows their ids"));
            }
            output.result(&json!({ "revoked": keys::id_of(&id) }), || output::line("Revoked."));
        }
    }
    Ok(Exit::Done)
}

/// Gives the inputs to pin. A key may be made before its app, or from another folder, so an unknown app is no error.
async fn check_against_app(runtime: &Runtime, app: &str, pinned: Map, has_budget: bool) -> Result<Map, Problem> {
    let files = files::under(&runtime.project.root, files::is_app_file);
    let stem = |path: &std::path::PathBuf| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let agents: Vec<_> = Agents::of(runtime).list().await?.into_iter().map(|it| it.agent.name.to_string()).collect();
    match files.iter().find(|path| stem(path) == app) {
        Some(_) if pinned.is_empty() && !has_budget => Ok(pinned),
        Some(path) => {
            let flow = runtime.project.load(path)?;
            if has_budget {
                checks::require_prices(runtime, &flow)?;
            }
            keys::pinned(&flow.graph.inputs, pinned)
        }
        None if agents.iter().any(|name| name == app) => keys::pinned(&[], pinned),
        None => {
            let names: Vec<_> = files.iter().map(stem).chain(agents).collect();
            let hint = suggest(
                app,
                names.iter().map(String::as_str),
                "an app's name is its file's, without the extension; here",
            );
            output::warning(&format!("there is no app `{app}` here; {hint}"));
            Ok(pinned)
        }
    }
}
