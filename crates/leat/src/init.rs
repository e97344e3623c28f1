//! `leat init`.

use std::fs;
use std::io::Write;
use std::path::Path;

use leat_project::Problem;
use serde_json::json;

use crate::output::{self, BOLD, Exit, Output};

const FILES: &[(&str, &str)] = &[
    ("leat.toml", include_str!("../starter/leat.toml")),
    ("hello.yaml", include_str!("../starter/hello.yaml")),
    ("hello.test.yaml", include_str!("../starter/hello.test.yaml")),
    (".gitignore", include_str!("../starter/gitignore")),
    ("AGENTS.md", include_str!("../starter/for-agents.md")),
];

/// A repository may have these already. They keep their lines, and get ours at the end.
const SHARED: [&str; 2] = [".gitignore", "AGENTS.md"];

pub fn init(folder: &Path, output: Output) -> Result<Exit, Problem> {
    let own_files = || FILES.iter().map(|(name, _)| *name).filter(|name| !SHARED.contains(name));
    if let Some(name) = own_files().find(|name| folder.join(name).exists()) {
        let message = format!("{} is there already, so nothing was written", folder.join(name).display());
        return Err(Problem::failed(message).hint("name a new folder: `leat init my-project`"));
    }
    let write = |(name, text): &(&str, &str)| {
        let mut file = fs::OpenOptions::new().append(true).create(true).open(folder.join(name))?;
        let gap = if file.metadata()?.len() > 0 { "\n" } else { "" };
        write!(file, "{gap}{text}")
    };
    if let Err(error) = fs::create_dir_all(folder).and_then(|()| FILES.iter().try_for_each(write)) {
        // Half a project would keep the next try from starting.
        for name in own_files() {
            let _ = fs::remove_file(folder.join(name));
        }
        return Err(Problem::failed(format!("cannot write in {}: {error}", folder.display())));
    }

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
