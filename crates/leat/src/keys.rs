//! `leat keys`.

use leat_core::diagnostic::suggest;
use leat_project::files::is_test_file;
use leat_project::{Problem, files};
use leat_runtime::agents::Agents;
use leat_runtime::{Overrides, Runtime};
use leat_server::keys::{self, Key};
use leat_store::KeyKind;
use serde_json::json;

use crate::args::{KeysArgs, KeysCommand};
use crate::output::{self, DIM, Exit, Output, printable};
use crate::runs::local_time;

pub async fn keys(args: KeysArgs, output: Output) -> Result<Exit, Problem> {
    let runtime = Runtime::open(&args.project.project, Overrides::default())?;
    let store = runtime.services.stores.persistent()?;
    match args.command {
        KeysCommand::Create { app, label, .. } => {
            if let Some(app) = &app {
                warn_unless_known(&runtime, app).await?;
            }
            let kind = if app.is_some() { KeyKind::App } else { KeyKind::Admin };
            let key =
                keys::create(&store, Key { kind, app, label: label.unwrap_or_default(), ..Key::default() }).await?;
            output.result(&json!({ "key": key, "id": keys::id_of(&key) }), || output::line(&key));
        }
        KeysCommand::List => {
            let all = store.read(|db| db.keys()).await?;
            output.result(&json!({ "keys": all }), || {
                for Key { id, kind, app, label, created_at, .. } in &all {
                    let kind = kind.name();
                    let app = printable(app.as_deref().unwrap_or_default());
                    output::line(format_args!(
                        "{id}  {DIM}{}{DIM:#}  {kind} {app}  {}",
                        local_time(*created_at),
                        printable(label)
                    ));
                }
                if all.is_empty() {
                    output::line("No keys yet. Make one with `leat keys create --app NAME` or `--admin`.");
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

/// A key may be made before its app, or from another folder.
async fn warn_unless_known(runtime: &Runtime, app: &str) -> Result<(), Problem> {
    let files = files::under(&runtime.project.root, |path| !is_test_file(path));
    let stems = files.iter().filter_map(|path| Some(path.file_stem()?.to_str()?.to_owned()));
    let names: Vec<_> =
        stems.chain(Agents::of(runtime).list().await?.into_iter().map(|it| it.agent.name.to_string())).collect();
    if !names.iter().any(|name| name == app) {
        let hint =
            suggest(app, names.iter().map(String::as_str), "an app's name is its file's, without the extension; here");
        output::warning(&format!("there is no app `{app}` here; {hint}"));
    }
    Ok(())
}
