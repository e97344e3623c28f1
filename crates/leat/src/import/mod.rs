//! `leat import`.

mod settings;

use std::collections::HashSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use leat_core::effect::ModelName;
use leat_core::print::{count, list};
use leat_project::{FileKind, ImportOptions, Imported, Problem, files};
use leat_runtime::Runtime;
use serde_json::json;

use crate::args::ImportArgs;
use crate::output::{self, BOLD, Exit, Output};
use crate::projects::Projects;

pub async fn import(ImportArgs { app, out }: ImportArgs, output: Output) -> Result<Exit, Problem> {
    let mut projects = Projects::for_checking();
    let runtime = projects.of(&app)?;
    match out {
        Some(folder) => write_project(runtime, &app, &folder, output).await,
        None if app.is_dir() => {
            Err(Problem::invalid("a folder of apps cannot be printed")
                .hint("name a folder to write to, with `--out DIR`"))
        }
        None => {
            let Imported { text, wants, .. } = import_one(runtime, &app, None)?;
            if !wants.variables.is_empty() {
                output::warning(&format!("the flow holds no secret; set {}", list(&wants.variables, "and")));
            }
            let result = json!({ "ok": true, "flow": text, "variables": wants.variables });
            output.result(&result, || output::raw(text.as_bytes()));
            Ok(Exit::Done)
        }
    }
}

fn import_one(runtime: &Runtime, path: &Path, folder: Option<&str>) -> Result<Imported, Problem> {
    let knows_provider = |model: &ModelName| runtime.services.models.routes.knows_provider(&model.provider);
    runtime.project.import(path, &ImportOptions { folder, knows_provider: &knows_provider })
}

async fn write_project(runtime: &Runtime, from: &Path, folder: &Path, output: Output) -> Result<Exit, Problem> {
    let paths = files::under(from, is_export);
    if paths.is_empty() {
        let hint = "in Dify, open an app's menu and choose Export DSL";
        return Err(Problem::invalid(format!("there is no Dify app in {}", from.display())).hint(hint));
    }
    let mut apps = Vec::new();
    let mut refused = Vec::new();
    for (path, name) in paths.iter().zip(names_for(&paths)) {
        match import_one(runtime, path, Some(&name)) {
            Ok(imported) => apps.push((name, imported)),
            Err(problem) if !from.is_dir() => return Err(problem),
            Err(problem) => refused.push(*problem.error),
        }
    }
    let mut written = texts_of(&apps);
    let tests: Vec<_> = apps.iter().map(|(name, _)| format!("{name}.test.yaml")).collect();
    if let Some(taken) =
        written.iter().map(|(path, _)| path).chain(&tests).find(|path| folder.join(path).symlink_metadata().is_ok())
    {
        let message = format!("{} is there already, so nothing was written", folder.join(taken).display());
        return Err(Problem::failed(message).hint("name a new folder, or move that file away"));
    }
    let (shared, kept) =
        settings::files(runtime, &apps).into_iter().partition::<Vec<_>, _>(|(path, _)| !folder.join(path).exists());
    written.extend(shared.into_iter().filter(|_| !apps.is_empty()));
    written.iter().try_for_each(|(path, text)| create(&folder.join(path), text))?;
    for ((name, _), test) in apps.iter().zip(tests) {
        let text = starter_test(folder, name).await?;
        create(&folder.join(&test), &text)?;
        written.push((test, text));
    }

    let names: Vec<_> = written.iter().map(|(path, _)| path).collect();
    output.result(&json!({ "ok": refused.is_empty(), "files": names, "errors": refused }), || {
        refused.iter().for_each(output::error);
        kept.iter().for_each(|(path, _)| output::note(format_args!("{path} was there, and is left as it is")));
        let folder = folder.display();
        output::line(format_args!(
            "Imported {} of {}, as {} in {folder}. Try:\n",
            apps.len(),
            count(paths.len(), "app"),
            count(names.len(), "file")
        ));
        output::line(format_args!("  {BOLD}leat check {folder}{BOLD:#}\n  {BOLD}leat test {folder}{BOLD:#}"));
    });
    Ok(if refused.is_empty() { Exit::Done } else { Exit::Invalid })
}

/// A file that cannot be read counts as an export, so that the fault is reported.
fn is_export(path: &Path) -> bool {
    let source = files::read(path, leat_core::Limits::default().file_bytes).ok();
    source.is_none_or(|source| FileKind::of(path, &source) == FileKind::DifyApp)
}

/// The files' stems, in words that need no quoting, and no two alike.
fn names_for(paths: &[PathBuf]) -> Vec<String> {
    let mut taken = HashSet::new();
    let name = |path: &PathBuf| {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let words: Vec<_> =
            stem.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|it| !it.is_empty()).collect();
        let plain = if words.is_empty() { "app".to_owned() } else { words.join("-") };
        let numbered = (2..).map(|number| format!("{plain}-{number}"));
        std::iter::once(plain.clone())
            .chain(numbered)
            .find(|name| taken.insert(name.to_lowercase()))
            .unwrap_or_default()
    };
    paths.iter().map(name).collect()
}

fn texts_of(apps: &[(String, Imported)]) -> Vec<(String, String)> {
    let mut texts = Vec::new();
    for (name, imported) in apps {
        texts.push((format!("{name}.yaml"), imported.text.clone()));
        texts.extend(imported.files.iter().map(|(path, text)| (path.clone(), text.to_string())));
    }
    texts
}

fn create(path: &Path, text: &str) -> Result<(), Problem> {
    let write = || {
        path.parent().map(fs::create_dir_all).transpose()?;
        fs::File::create_new(path)?.write_all(text.as_bytes())
    };
    write().map_err(|error| Problem::failed(format!("cannot write {}: {error}", path.display())))
}

async fn starter_test(folder: &Path, name: &str) -> Result<String, Problem> {
    let file = format!("{name}.yaml");
    let mut projects = Projects::for_checking();
    let runtime = projects.of(&folder.join(&file))?;
    let flow = runtime.project.load(&folder.join(&file))?;
    let (text, passes) = leat_testing::starter_test(runtime, &flow, &file).await;
    if !passes {
        output::warning(&format!("{name}.test.yaml needs real values in place of its stand-ins before it passes"));
    }
    Ok(text)
}
