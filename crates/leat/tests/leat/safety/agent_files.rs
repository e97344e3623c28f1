use super::*;
use crate::support::Folder;
use crate::support::serving::{assert_like, eventually, is_like};

const DESK: &str = "kind: agent\nname: desk\npublished: true\ntask: From the file.\ngreeting: Hello\n";

#[test]
fn a_served_agent_follows_its_file_and_keeps_its_patches() {
    let served = Folder::new().file("desk.yaml", format!("{DESK}tools: [calculator]")).serve();
    let admin = served.admin();
    let becomes = |wanted: Value| {
        eventually("it changes", || {
            let agent: Value = serde_json::from_str(&admin.get("/api/agents/desk").text()).unwrap();
            is_like(&agent, &wanted).then_some(())
        })
    };
    admin.send("PATCH", "/api/agents/desk", json!({"task": "Patched.", "soul": "Kind."})).ok();
    let (guest, link) = visitor(&served, &["desk"]);
    served.folder.write("desk.yaml", DESK.replace("Hello", "Welcome"));
    becomes(json!({"tools": [], "greeting": "Welcome", "task": "Patched.", "soul": "Kind."}));

    // Neither a slip nor a move ends it.
    served.folder.write("desk.yaml", "kind: agent\nname: [");
    served.logged(json!({"level": "ERROR"}));
    served.folder.write("shop/desk.yaml", DESK);
    std::fs::remove_file(served.folder.path("desk.yaml")).unwrap();
    becomes(json!({"greeting": "Hello", "task": "Patched."}));
    assert!(!admin.get("/api/agents/desk/revisions").text().contains("deleted"));

    std::fs::remove_file(served.folder.path("shop/desk.yaml")).unwrap();
    becomes(json!({"status": 404}));
    served.app("desk").post(CHAT, said("")).refused(400, "app_unavailable");
    assert_eq!(guest.get(&link).status, 404);

    served.folder.write("desk.yaml", DESK);
    becomes(json!({"task": "Patched."}));
    assert_eq!(guest.get(&link).status, 200);
    served.folder.write("desk.yaml", DESK.replace("name: desk", "name: front"));
    becomes(json!({"status": 404}));
}

#[test]
fn a_command_follows_the_files_of_its_own_folder_only() {
    let folder = Folder::new()
        .file("leat.toml", "")
        .file("desk.yaml", format!("{DESK}tools: [calculator]"))
        .file("other/leat.toml", "");
    folder.leat(&["agent", "apply", "desk.yaml"]).exits(0);
    folder.write("desk.yaml", DESK);
    assert_like(&folder.json(&["agent", "apply", "desk.yaml"]), json!({"tools": []}));
    folder.write("desk.yaml", DESK.replace("Hello", "Welcome"));
    assert_eq!(folder.json(&["run", "desk"])["answer"], "Welcome");

    let elsewhere = folder.command(&["run", "desk"]).current_dir(folder.path("other")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&elsewhere.stdout).trim(), "Welcome");
    std::fs::remove_file(folder.path("desk.yaml")).unwrap();
    folder.leat(&["run", "desk"]).exits(3);
    folder.leat(&["agent", "rollback", "desk"]).exits(0);
    assert_eq!(folder.json(&["run", "desk"])["answer"], "Welcome");
}
