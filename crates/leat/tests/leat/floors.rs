//! Imports only go down the tables of ARCHITECTURE.md, between crates and between the runtime's modules.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::repository;

/// Of these floors, none imports another.
const SIDE_BY_SIDE: [&str; 3] = ["doers", "deciders", "readers"];

struct Room {
    floor: String,
    name: String,
}

/// The rows of the table under a heading, from the top. A row with an empty first cell is on the floor of the last.
fn table(heading: &str) -> Vec<Room> {
    let page = read(&repository().join("ARCHITECTURE.md"));
    let lines = page.lines().skip_while(|line| *line != heading).skip_while(|line| !line.starts_with('|'));
    let mut rooms: Vec<Room> = Vec::new();
    for row in lines.take_while(|line| line.starts_with('|')).skip(2) {
        let first_cell = row.split('|').nth(1).unwrap().trim();
        let floor = if first_cell.is_empty() { rooms.last().unwrap().floor.clone() } else { first_cell.into() };
        rooms.push(Room { floor, name: row.split('`').nth(1).unwrap().into() });
    }
    rooms
}

fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap()
}

fn children(folder: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap().to_string_lossy().into()
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        return children(path).iter().flat_map(|child| rust_files(child)).collect();
    }
    Vec::from_iter(path.extension().is_some_and(|it| it == "rs").then(|| path.to_owned()))
}

fn dependencies(name: &str) -> Vec<String> {
    let manifest: toml::Table = read(&repository().join("crates").join(name).join("Cargo.toml")).parse().unwrap();
    manifest["dependencies"].as_table().unwrap().keys().cloned().collect()
}

/// The first name of each path from the crate's root.
fn names_from_root(source: &str) -> BTreeSet<String> {
    let paths = Regex::new(r"\bcrate::(\w+|\{[^;]*\})").unwrap();
    let heads = Regex::new(r"(?:^|[{,])\s*(\w+)").unwrap();
    let lists = paths.captures_iter(source).map(|path| path.get(1).unwrap().as_str());
    lists.flat_map(|list| heads.captures_iter(list)).map(|head| head[1].to_owned()).collect()
}

#[test]
fn a_crate_imports_only_those_below_it() {
    let crates = table("## Crates");
    let listed: BTreeSet<_> = crates.iter().map(|room| room.name.clone()).collect();
    assert_eq!(listed, children(&repository().join("crates")).iter().map(|path| stem(path)).collect());
    for (index, room) in crates.iter().enumerate() {
        for name in dependencies(&room.name).iter().filter(|name| listed.contains(*name)) {
            let below = crates[index + 1..].iter().find(|other| other.name == *name);
            let other = below.unwrap_or_else(|| panic!("{} imports {name}, which is above it", room.name));
            let side_by_side = [room, other].iter().all(|it| SIDE_BY_SIDE.contains(&&*it.floor));
            assert!(!side_by_side || room.floor == other.floor, "{} imports {name}, which is beside it", room.name);
        }
    }
}

#[test]
fn a_module_of_the_runtime_imports_only_those_below_it() {
    let modules: Vec<_> = table("## The runtime").into_iter().map(|room| room.name).collect();
    let mut paths = children(&repository().join("crates/leat-runtime/src"));
    paths.retain(|path| stem(path) != "lib");
    assert_eq!(BTreeSet::from_iter(modules.clone()), paths.iter().map(|path| stem(path)).collect());
    for path in paths {
        let index = modules.iter().position(|name| *name == stem(&path)).unwrap();
        for file in rust_files(&path) {
            let source = read(&file);
            let code = source.split("#[cfg(test)]").next().unwrap();
            let is_top = file == path || file == path.join("mod.rs");
            let way_out = if is_top { "super::" } else { "super::super::" };
            assert!(!code.contains(way_out), "{} leaves its module by `super`", file.display());
            for name in names_from_root(code) {
                assert!(modules[index..].contains(&name), "{} imports `{name}`, which is not below it", file.display());
            }
        }
    }
}

#[test]
fn a_project_reaches_neither_the_store_nor_the_network() {
    let mut reached = vec!["leat-project".to_owned()];
    let mut next = 0;
    while let Some(name) = reached.get(next).cloned() {
        if name.starts_with("leat-") {
            reached.extend(dependencies(&name));
        }
        next += 1;
    }
    assert!(reached.iter().any(|name| name == "minijinja"), "the walk goes through leat's own crates: {reached:?}");
    for name in ["leat-store", "leat-net", "leat-sandbox", "rusqlite", "postgres", "reqwest", "hyper", "tokio"] {
        assert!(!reached.iter().any(|it| it == name), "leat-project depends on {name}");
    }
}

/// The compiler refuses an `impl Project` elsewhere, but not a trait that adds methods to it.
#[test]
fn a_projects_methods_stand_in_its_own_crate() {
    let extension = Regex::new(r"\bimpl\b[^{;]*\bfor &?(Arc<)?(leat_project::)?Project\b").unwrap();
    for path in children(&repository().join("crates")).iter().filter(|path| stem(path) != "leat-project") {
        for file in rust_files(&path.join("src")) {
            assert!(!extension.is_match(&read(&file)), "{} adds methods to `Project`", file.display());
        }
    }
}
