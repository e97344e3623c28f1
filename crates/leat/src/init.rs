//! `leat init`.

use std::fs;
use std::path::Path;

use leat_runtime::Problem;
use serde_json::json;

use crate::output::{self, BOLD, Exit, Output};

const FILES: &[(&str, &str)] = &[
    ("leat.toml", include_str!("../starter/leat.toml")),
    ("hello.yaml", include_str!("../starter/hello.yaml")),
    ("hello.test.yaml", include_str!("../starter/hello.test.yaml")),
    (".gitignore", include_str!("../starter/gitignore")),
];

pub fn init(folder: &Path, output: Output) -> Result<Exit, Problem> {
    let existing = |name: &str| fs::read_to_string(folder.join(name));
    if let Some((name, _)) = FILES.iter().find(|(name, _)| *name != ".gitignore" && folder.join(name).exists()) {
        let message = format!("{} is there already, so nothing was written", folder.join(name).display());
        return Err(Problem::failed(message).hint("name a new folder: `leat init my-project`"));
    }
    let write = |(name, text): &(&str, &str)| {
        // Only a `.gitignore` can be there, and it keeps its lines.
        let before = existing(name).map(|before| before + "\n").or_else(|error| match error.kind() {
            std::io::ErrorKind::NotFound => Ok(String::new()),
            _ => Err(error),
        })?;
        fs::write(folder.join(name), before + text)
    };
    fs::create_dir_all(folder)
        .and_then(|()| FILES.iter().try_for_each(write))
        .map_err(|error| Problem::failed(format!("cannot write in {}: {error}", folder.display())))?;

    let names: Vec<_> = FILES.iter().map(|(name, _)| *name).collect();
    output.result(&json!({ "ok": true, "files": names }), || {
        let flow = folder.join("hello.yaml");
        let flow = flow.strip_prefix(".").unwrap_or(&flow).display();
        output::line(format_args!("Wrote {} in {}. Try:\n", names.join(", "), folder.display()));
        output::line(format_args!("  {BOLD}leat run {flow} -i name=Ada{BOLD:#}"));
        output::line(format_args!("  {BOLD}leat test {}{BOLD:#}", folder.display()));
    });
    Ok(Exit::Done)
}
