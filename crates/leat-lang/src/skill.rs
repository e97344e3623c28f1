//! `SKILL.md`: YAML front matter, then instructions.

use leat_core::agent::Skill;
use leat_core::{Limits, Name, Source};
use leat_yaml::Yaml;

const KEYS: [&str; 6] = ["name", "description", "compatibility", "license", "metadata", "allowed-tools"];

/// The skill and its warnings, or what is wrong with it. `folder` is the name of its folder.
pub fn read_skill(text: &str, folder: &str, limits: &Limits) -> Result<(Skill, Vec<String>), String> {
    let text = text.replace("\r\n", "\n");
    let lines: Vec<_> = text.trim_start().split_inclusive('\n').collect();
    let mut rules = lines.iter().enumerate().filter(|(_, line)| line.trim_end() == "---").map(|(index, _)| index);
    let (Some(0), Some(end)) = (rules.next(), rules.next()) else {
        return Err("it does not begin with front matter between two `---` lines".into());
    };
    let source = Source::new("", lines[1..end].concat());
    let mut faults = Vec::new();
    let front = leat_yaml::parse(&source, limits, &mut faults);
    if let Some(fault) = faults.iter().find(|fault| fault.is_error()) {
        return Err(format!(
            "line {}: {} (a value that holds `: ` or begins with `[` needs quotes)",
            source.position(fault.span.start).0 + 1,
            fault.message
        ));
    }
    let front = front.ok_or("its front matter is empty")?;
    let text_of = |key| front.get(key).and_then(Yaml::spelling).map_or("", |text| text.trim());
    let name = text_of("name");
    let description = text_of("description");
    let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() && !c.is_uppercase());
    match (name.chars().count(), description.chars().count()) {
        (0, _) => return Err("it has no `name`".into()),
        _ if name != folder => return Err(format!("its `name` is `{name}`, and must be that of its folder")),
        (length, _) if length > 64 || !name.split('-').all(is_word) => {
            return Err(
                "its `name` must be at most 64 lower-case letters and digits, with single hyphens between".into()
            );
        }
        (_, 0) => return Err("it has no `description`".into()),
        (_, 1025..) => return Err("its `description` is longer than 1,024 characters".into()),
        _ if text_of("compatibility").chars().count() > 500 => {
            return Err("its `compatibility` is longer than 500 characters".into());
        }
        _ => {}
    }
    let unknown = front.entries().iter().filter(|entry| !KEYS.contains(&&*entry.key));
    let warnings = unknown.map(|entry| format!("`{}` is not a key of the format", entry.key)).collect();
    let tools = front.get("allowed-tools").map(tool_names).unwrap_or_default();
    let instructions = lines[end + 1..].concat().trim().into();
    Ok((Skill { name: name.into(), description: description.into(), tools, instructions }, warnings))
}

/// A list, or one text with spaces or commas between the names.
fn tool_names(yaml: &Yaml) -> Vec<Name> {
    let texts = yaml.items().iter().chain([yaml]).filter_map(Yaml::spelling);
    // Other programs write a tool's arguments after it, as in `Bash(git add:*)`.
    let outside = texts.flat_map(|text| text.split(')')).filter_map(|piece| piece.split('(').next());
    outside.flat_map(|text| text.split([' ', ',', '\n'])).filter(|name| !name.is_empty()).map(Name::from).collect()
}
