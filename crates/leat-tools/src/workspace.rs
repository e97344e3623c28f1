//! Tools that list, search, read and edit the files of one folder. Only the agents of plans have them.

use std::fs;
use std::path::{Component, Path, PathBuf};

use leat_core::effect::Failure;
use leat_core::tool::ToolSpec;
use leat_core::{Map, Name, Value, map, print};

use crate::replace_file;

const MOST_LINES: usize = 300;
const LARGEST_FILE: u64 = 4 << 20;

struct FileTool {
    name: &'static str,
    description: &'static str,
    inputs: &'static [&'static str],
    /// How many of the inputs, from the first, are required.
    required: usize,
    writes: bool,
}

const TOOLS: [FileTool; 6] = [
    FileTool {
        name: "list_files",
        description: "Lists the files under `path`, by default all. What git ignores is left out.",
        inputs: &["path"],
        required: 0,
        writes: false,
    },
    FileTool {
        name: "search_files",
        description: "Gives the lines that match the regular expression `pattern`, in the files under `path`.",
        inputs: &["pattern", "path"],
        required: 1,
        writes: false,
    },
    FileTool {
        name: "read_file",
        description: "Gives the text of a file, from the line numbered `from_line` if that is given.",
        inputs: &["path", "from_line"],
        required: 1,
        writes: false,
    },
    FileTool {
        name: "write_file",
        description: "Makes a file with this `content`, or replaces all of one.",
        inputs: &["path", "content"],
        required: 2,
        writes: true,
    },
    FileTool {
        name: "edit_file",
        description: "Replaces `old_text`, which must stand exactly once in the file, with `new_text`.",
        inputs: &["path", "old_text", "new_text"],
        required: 3,
        writes: true,
    },
    FileTool {
        name: "delete_file",
        description: "Deletes one file. Of a symbolic link, it deletes the link.",
        inputs: &["path"],
        required: 1,
        writes: true,
    },
];

#[derive(Clone, Debug)]
pub struct Workspace {
    /// All these paths are canonical.
    pub root: PathBuf,
    /// Paths under `root` that may not be seen.
    pub hidden: Vec<PathBuf>,
    /// Paths under `root` that may not be changed.
    pub read_only: Vec<PathBuf>,
}

impl Workspace {
    pub fn tool_names(may_change: bool) -> Vec<Name> {
        TOOLS.iter().filter(|tool| may_change || !tool.writes).map(|tool| tool.name.into()).collect()
    }

    pub fn spec(name: &str) -> Option<ToolSpec> {
        let FileTool { description, inputs, required, .. } = TOOLS.iter().find(|tool| tool.name == name)?;
        let properties: Map = inputs
            .iter()
            .map(|input| {
                ((*input).into(), map! { "type" => if *input == "from_line" { "integer" } else { "string" } }.into())
            })
            .collect();
        let required: Value = inputs[..*required].iter().map(|input| (*input).into()).collect();
        let schema = map! {
            "type" => "object",
            "properties" => properties,
            "required" => required,
            "additionalProperties" => false,
        };
        Some(ToolSpec { name: name.into(), description: (*description).into(), schema: schema.into(), fields: None })
    }

    /// Takes inputs that suit the tool's schema. Gives `text`, or the path that was `changed`.
    pub fn call(&self, tool: &str, inputs: &Map) -> Result<Map, Failure> {
        let input = |name: &str| inputs.get(name).map(print::text).unwrap_or_default();
        let changes = TOOLS.iter().any(|it| it.name == tool && it.writes);
        let work = || {
            let path = match tool {
                "delete_file" => self.resolve_entry(&input("path")),
                _ => self.resolve(Path::new(&*input("path")), changes),
            }?;
            let text = match tool {
                "list_files" => listed(self.files(&path)?.map(|file| self.shown(&file))),
                "search_files" => self.search(&path, &input("pattern"))?,
                "read_file" => read(&path)?
                    .split_inclusive('\n')
                    .skip(input("from_line").parse().unwrap_or(1usize).saturating_sub(1))
                    .collect(),
                _ => {
                    match tool {
                        "write_file" => write(&path, &input("content")),
                        "edit_file" => write(&path, &edited(&read(&path)?, &input("old_text"), &input("new_text"))?),
                        _ => fs::remove_file(&path).map_err(|error| error.to_string()),
                    }?;
                    return Ok(map! { "changed" => self.shown(&path) });
                }
            };
            Ok(map! { "text" => text })
        };
        work().map_err(|fault: String| Failure::fatal(format!("`{}`: {fault}", input("path"))))
    }

    /// Where a path really leads, with every link followed, if that may be used.
    fn resolve(&self, path: &Path, changes: bool) -> Result<PathBuf, String> {
        let asked = self.root.join(path);
        let existing = asked.ancestors().find(|part| part.symlink_metadata().is_ok()).unwrap_or(&self.root);
        let rest = asked.strip_prefix(existing).unwrap_or(Path::new(""));
        let mut real = existing.canonicalize().map_err(|_| "it is a link that leads nowhere")?;
        real.extend(rest.components());
        self.allow(real, changes)
    }

    /// Like `resolve`, but a link at the end of the path stands for itself.
    fn resolve_entry(&self, path: &str) -> Result<PathBuf, String> {
        let path = Path::new(path);
        let (folder, name) = path.parent().zip(path.file_name()).ok_or("it is not a file")?;
        let entry = self.allow(self.resolve(folder, true)?.join(name), true)?;
        let leads_to_protected = |target: PathBuf| {
            !self.root.starts_with(&target)
                && self.read_only.iter().chain(&self.hidden).any(|it| it.starts_with(&target))
        };
        if entry.is_symlink() && entry.canonicalize().is_ok_and(leads_to_protected) {
            return Err("it leads to the plan or to leat's data, which a task may not change".into());
        }
        Ok(entry)
    }

    fn allow(&self, real: PathBuf, changes: bool) -> Result<PathBuf, String> {
        match () {
            () if !real.starts_with(&self.root) || real.components().any(|part| part == Component::ParentDir) => {
                Err("it is outside the working folder".into())
            }
            () if self.is_hidden(&real) => Err("it is private, and cannot be used".into()),
            () if changes && self.read_only.iter().any(|folder| real.starts_with(folder)) => {
                Err("it is part of the plan, which a task may not change".into())
            }
            () => Ok(real),
        }
    }

    fn is_hidden(&self, path: &Path) -> bool {
        let mut names =
            path.strip_prefix(&self.root).unwrap_or(path).iter().map(|name| name.to_string_lossy().to_lowercase());
        let is_private = |name: String| {
            matches!(&*name, ".git" | ".leat" | "leat.toml" | ".env" | ".envrc" | ".direnv")
                || ([".env.", ".envrc."].iter().any(|it| name.starts_with(it)) && name != ".env.example")
        };
        names.any(is_private) || self.hidden.iter().any(|folder| path.starts_with(folder))
    }

    fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).display().to_string()
    }

    /// No link is followed.
    fn files(&self, under: &Path) -> Result<impl Iterator<Item = PathBuf> + use<>, String> {
        let workspace = under.metadata().map(|_| self.clone()).map_err(|error| error.to_string())?;
        let mut walk = ignore::WalkBuilder::new(under);
        walk.hidden(false)
            .require_git(false)
            .sort_by_file_name(Ord::cmp)
            .filter_entry(move |entry| !workspace.is_hidden(entry.path()));
        Ok(walk
            .build()
            .flatten()
            .filter(|entry| entry.file_type().is_some_and(|it| it.is_file()))
            .map(|entry| entry.into_path()))
    }

    fn search(&self, under: &Path, pattern: &str) -> Result<String, String> {
        let pattern = regex::Regex::new(pattern).map_err(|error| error.to_string())?;
        let matches = |file: PathBuf| {
            let text = read(&file).unwrap_or_default();
            let lines = (1..).zip(text.lines()).filter(|(_, line)| pattern.is_match(line)).take(MOST_LINES + 1);
            lines
                .map(|(number, line)| format!("{}:{number}: {}", self.shown(&file), print::excerpt(line.trim(), 200)))
                .collect::<Vec<_>>()
        };
        Ok(listed(self.files(under)?.flat_map(matches)))
    }
}

fn listed(lines: impl Iterator<Item = String>) -> String {
    let mut lines: Vec<_> = lines.take(MOST_LINES + 1).collect();
    if let Some(last) = lines.get_mut(MOST_LINES) {
        *last = "… and more; ask for less".into();
    }
    if lines.is_empty() { "Nothing was found.".into() } else { lines.join("\n") }
}

fn read(path: &Path) -> Result<String, String> {
    match path.metadata().map_err(|error| error.to_string())? {
        it if !it.is_file() => Err("it is not a file".into()),
        it if it.len() > LARGEST_FILE => Err(format!("it is larger than {LARGEST_FILE} bytes")),
        _ => fs::read_to_string(path).map_err(|error| error.to_string()),
    }
}

fn write(path: &Path, text: &str) -> Result<(), String> {
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| replace_file(path, text))
        .map_err(|error| error.to_string())
}

/// A model writes `\n`, whatever the file has.
fn edited(text: &str, old: &str, new: &str) -> Result<String, String> {
    let as_in_file = |part: &str| {
        if text.contains("\r\n") { part.replace("\r\n", "\n").replace('\n', "\r\n") } else { part.to_owned() }
    };
    let old = if text.contains(old) { old.to_owned() } else { as_in_file(old) };
    match text.matches(&old).count() {
        1 => Ok(text.replacen(&old, &as_in_file(new), 1)),
        0 => Err("`old_text` is not in it; read it again".into()),
        times => Err(format!("`old_text` is in it {times} times; give more of what is around it")),
    }
}
