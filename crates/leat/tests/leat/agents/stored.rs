//! `leat agent` and `leat mcp`.

use std::process::Command;

use serde_json::{Value, json};

use super::Desk;
use crate::support::{Done, Folder, assert_has, finish, required};

fn stored(settings: &str) -> Folder {
    let Desk { folder, .. } = Desk::new(settings, &[]);
    folder.leat(&["agent", "apply", "desk.yaml"]).exits(0);
    folder
}

fn patch(folder: &Folder, patch: Value) -> Done {
    folder.leat(&["agent", "patch", "DESK", "--json", "--patch", &patch.to_string()])
}

fn get(folder: &Folder) -> Value {
    folder.json(&["agent", "get", "desk"])
}

#[test]
fn apply_does_not_undo_a_patch_to_other_fields() {
    let folder = stored("soul: Mira\ngreeting: Hi");
    patch(&folder, json!({"task": "Sell", "soul": "Ada"})).exits(0);
    let agent = folder.json(&["agent", "apply", "desk.yaml"]);
    assert_eq!([&agent["soul"], &agent["task"], &agent["revision"]], [&json!("Mira"), &json!("Sell"), &json!(3)]);
    assert_eq!(patch(&folder, json!({})).json()["revision"], 3);
}

#[test]
fn get_prints_a_file_that_apply_takes() {
    let folder = stored("soul: \"no\"\ntask: \"a: b\\n  c\\n\"\nmenu_items: ['1', 'true']\ntools: [datetime]");
    for flags in [&[][..], &["--json"]] {
        let other = Folder::new().file("a.yaml", folder.leat(&[&["agent", "get", "desk"], flags].concat()).stdout);
        assert_eq!(other.json(&["agent", "apply", "a.yaml"]), get(&folder));
    }
}

#[test]
fn a_faulty_patch_changes_nothing() {
    let folder = stored("soul: Mira");
    let before = get(&folder);
    for (key, value, said) in [
        ("sool", json!("x"), "did you mean `soul`"),
        ("add_tools", json!([]), "`tools_add`"),
        ("menu_items_add", json!([]), "no setting"),
        ("published", json!("yes"), "boolean"),
        ("history_window", json!(-1), "minimum"),
        ("max_output_tokens", json!(1e12), "maximum"),
        ("tools_add", json!(["calculater"]), "did you mean `calculator`"),
        ("skills", json!(["../docs"]), "no skill"),
        ("knowledge_bases_add", json!(["shp"]), "did you mean `shop`"),
    ] {
        assert_has(&patch(&folder, json!({"task": "New", key: value})).exits(3).stdout, &[said]);
    }
    assert_has(
        &folder.leat(&["agent", "patch", "desk", "--patch", "{}", "--if-revision", "9"]).exits(1).stderr,
        &["revision 1"],
    );
    assert_eq!(get(&folder), before);
}

#[test]
fn a_name_that_no_longer_exists_does_not_block_other_edits() {
    let folder = stored("skills: [refunds]");
    std::fs::remove_dir_all(folder.path("skills")).unwrap();
    patch(&folder, json!({"task": "New", "skills_add": ["refunds"]})).exits(0);
    assert_eq!(patch(&folder, json!({"skills_remove": ["refunds"]})).json()["skills"], json!([]));
}

#[test]
fn rollback_and_delete_are_revisions() {
    let folder = stored("soul: One");
    patch(&folder, json!({"soul": "Two"})).exits(0);
    assert_eq!(folder.json(&["agent", "rollback", "desk"])["soul"], "One");
    folder.leat(&["agent", "delete", "desk"]).exits(0);
    assert_eq!(folder.json(&["agent", "list"])["agents"], json!([]));
    assert_has(&patch(&folder, json!({})).exits(3).stdout, &["it was deleted"]);
    assert_eq!(folder.json(&["agent", "rollback", "desk", "2"])["soul"], "Two");
    let history = folder.json(&["agent", "history", "desk"])["revisions"].clone();
    let causes: Vec<_> = history.as_array().unwrap().iter().map(|it| it["cause"].clone()).collect();
    assert_eq!(causes, ["rollback to 2", "delete", "rollback to 1", "patch", "apply"]);
    assert_eq!((&history[3]["before"], &history[3]["changes"]), (&json!({"soul": "One"}), &json!({"soul": "Two"})));
}

#[test]
fn a_server_applies_only_files_whose_settings_have_changed() {
    let folder = stored("soul: Mira");
    patch(&folder, json!({"soul": "Ada"})).exits(0);
    let soul_after = |file: &str| {
        folder.write("desk.yaml", format!("kind: agent\nname: desk\n{file}"));
        folder.leat_with_stdin(&["mcp"], "");
        get(&folder)["soul"].clone()
    };
    assert_eq!([soul_after("soul: Mira # a comment"), soul_after("soul: Bo")], ["Ada", "Bo"]);
    folder.write("copy.yaml", "kind: agent\nname: desk\nsoul: Twin");
    assert_eq!(soul_after("soul: Cy"), "Bo");
}

#[test]
fn fifty_patches_at_once_lose_none() {
    let folder = stored("");
    let names = Vec::from_iter((10..60).map(|n| format!("s{n}")));
    names.iter().for_each(|name| {
        folder.write(&format!("skills/{name}/SKILL.md"), format!("---\nname: {name}\ndescription: d\n---"))
    });
    let add = |name| folder.spawn(&["agent", "patch", "desk", "--patch", &json!({"skills_add": [name]}).to_string()]);
    for child in Vec::from_iter(names.iter().map(add)) {
        finish(child).exits(0);
    }
    let agent = get(&folder);
    let mut skills: Vec<String> = serde_json::from_value(agent["skills"].clone()).unwrap();
    skills.sort();
    assert_eq!((skills, &agent["revision"]), (names, &json!(51)));
}

#[test]
#[ignore = "needs the MCP SDK"]
fn the_official_mcp_client_uses_what_is_published() {
    let python = required("LEAT_TEST_MCP_PYTHON");
    let Desk { folder, model } = Desk::new("published: true\ntools: [datetime]", &[json!("Hello.")]);
    folder.write("hidden.yaml", "kind: agent\nname: hidden");
    folder
        .write("echo.yaml", "kind: chatflow\nname: echo\npublish: {asTool: true}\nanswer: 'You said {{ sys.query }}'");
    let calls = json!([
        ["echo", {"query": "hi"}],
        ["update_agent", {"name": "desk", "tools_add": ["calculator"], "greeting": null}],
        ["desk", {"query": "hi"}],
        ["update_agent", {"name": "desk", "sool": "x"}],
        ["check_flow", {"text": "kind: chatflow\nname: x\nanswer: '{{ a.b }}'"}],
        ["list_agents", {}],
        ["get_agent", {"name": "desk"}],
    ]);
    let leat = folder.command(&[]);
    let mut client = Command::new(python);
    client.current_dir(folder.path("")).envs(leat.get_envs().filter_map(|(name, value)| Some((name, value?))));
    client
        .args(["-c", include_str!("../clients/mcp_client.py"), &calls.to_string()])
        .arg(leat.get_program())
        .arg("mcp");
    let seen = finish(client.stdout(std::process::Stdio::piped()).spawn().unwrap()).exits(0).json();

    assert_eq!(seen["tools"], json!(["check_flow", "list_agents", "get_agent", "update_agent", "desk", "echo"]));
    let results = &seen["results"];
    assert_eq!([&results[0]["answer"], &results[2]["answer"]], ["You said hi", "Hello."]);
    assert_eq!(model.requests()[0].json()["tools"][1]["function"]["name"], "calculator");
    assert_has(results[3]["error"].as_str().unwrap(), &["did you mean `soul`"]);
    assert_eq!(results[4]["diagnostics"][0]["line"], 3);
    assert_eq!(results[5]["agents"][1]["name"], "hidden");
    assert_eq!((&results[6], &results[6]["tools"]), (&get(&folder), &json!(["datetime", "calculator"])));
}
