//! A real client, with the settings that the docs give. The script holds the assertions.

use std::process::{Command, Stdio};

use super::*;
use crate::support::{finish, repository, required};

#[test]
#[ignore = "needs Neovim"]
fn neovim_shows_fixes_completes_and_renames() {
    let docs = std::fs::read_to_string(repository().join("docs/editors.md")).unwrap();
    let settings = docs.split_once("```lua\n").unwrap().1.split_once("```").unwrap().0;
    let flow = FLOW.replace("😀 {{ sys.query", "😀 你好 {{ sys.qeury").replace('\n', "\r\n");
    let folder = shop().file("flow.yaml", flow).file("init.lua", settings);
    let binaries = std::path::Path::new(env!("CARGO_BIN_EXE_leat")).with_file_name("");
    let mut neovim = Command::new(required("LEAT_TEST_NEOVIM"));
    neovim
        .args(["--headless", "-u", "init.lua", "-i", "NONE", "-n", "-l"])
        .arg(repository().join("crates/leat/tests/clients/neovim.lua"))
        .env_clear()
        .env("HOME", folder.path(".home"))
        .env("PATH", format!("{}:{}", binaries.display(), required("PATH")))
        .current_dir(folder.path(""))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    finish(neovim.spawn().unwrap()).exits(0);
    let wanted = FLOW.replace("😀 {{", "😀 你好 {{").replace("city", "town").replace('\n', "\r\n");
    assert_eq!(std::fs::read_to_string(folder.path("flow.yaml")).unwrap(), wanted);
    folder.leat(&["check", "--strict"]).exits(0);
}
