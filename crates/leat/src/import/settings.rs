//! The files that imported apps share: their bindings, and the names of their secrets.

use std::collections::BTreeSet;

use leat_core::effect::ModelName;
use leat_core::{Name, Value};
use leat_project::{Imported, Wants};
use leat_runtime::Runtime;
use leat_settings::FILE_NAME;

/// The name and the text of each file.
pub fn files(runtime: &Runtime, apps: &[(String, Imported)]) -> Vec<(String, String)> {
    let all =
        |pick: fn(&Wants) -> &BTreeSet<Name>| BTreeSet::from_iter(apps.iter().flat_map(|(_, it)| pick(&it.wants)));
    // What the exports were already bound to still holds.
    let own = runtime.project.source(&runtime.project.root.join(FILE_NAME)).ok();
    let mut settings = own
        .map_or("# Every setting is optional. `leat schema config` describes them all.\n".into(), |it| {
            it.text.to_string()
        });
    let mut add = |about: &str, names: BTreeSet<&Name>, table: &str, body: &str| {
        let tables = names.iter().map(|name| format!("# [{table}.{}]\n# {body}\n", Value::from((*name).clone())));
        settings.extend((!names.is_empty()).then(|| format!("\n# {about}\n")).into_iter().chain(tables));
    };
    let providers = "Give each of these providers an address, or send its calls elsewhere under [remap].";
    add(providers, all(|it| &it.unknown_providers), "providers", "base_url = \"https://…/v1\"");
    let plugins = "Bind each plugin to an endpoint, or with `tool = \"…\"` to a flow, a built-in tool or SERVER/TOOL.";
    add(plugins, all(|it| &it.plugins), "plugins", "url = \"https://…\"");
    add("The MCP servers that the agents use.", all(|it| &it.mcp_servers), "mcp", "url = \"https://…\"");
    let mut bases = all(|it| &it.bases);
    bases.retain(|name| !runtime.project.settings.knowledge.contains_key(&***name));
    add("Say where the documents of each knowledge base are.", bases, "knowledge", "paths = [\"docs\"]");

    let routes = &runtime.services.models.routes;
    let models = all(|it| &it.models).into_iter().filter_map(|name| ModelName::parse(name));
    let keys = models.filter_map(|model| routes.key_variable(&model));
    let variables = BTreeSet::from_iter(keys.chain(apps.iter().flat_map(|(_, it)| it.wants.variables.clone())));
    let example =
        variables.iter().fold("# Copy this to `.env`, and fill it in.\n".to_owned(), |text, name| text + name + "=\n");
    let ignored = include_str!("../../starter/gitignore").into();
    vec![(FILE_NAME.into(), settings), (".env.example".into(), example), (".gitignore".into(), ignored)]
}
