//! `leat plan`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Folder, Server, assert_has, finish, signal};

fn task(id: &str, depends_on: &[&str], file: &str) -> Value {
    json!({"id": id, "title": format!("Do {id}"), "description": "d", "depends_on": depends_on, "files": [{"path": file}], "convergence": {"criteria": ["It works"]}})
}

fn plan(tasks: &[Value]) -> Folder {
    let ids: Vec<_> = tasks.iter().map(|task| &task["id"]).collect();
    let metadata = json!({"timestamp": "2026-01-01T00:00:00Z", "source": "direct-planning", "plan_type": "feature"});
    let overview =
        json!({"summary": "s", "approach": "a", "task_ids": ids, "task_count": ids.len(), "_metadata": metadata});
    let folder = Folder::new().file("p/plan.json", format!("{overview:#}"));
    tasks
        .iter()
        .for_each(|task| folder.write(&format!("p/.task/{}.json", task["id"].as_str().unwrap()), format!("{task:#}")));
    folder
}

fn text(folder: &Folder, name: &str) -> String {
    fs::read_to_string(folder.path(name)).unwrap()
}

fn stored(folder: &Folder, name: &str) -> Value {
    serde_json::from_str(&text(folder, name)).unwrap()
}

/// Each task's status, after a run in which `script` does the work.
fn run(folder: &Folder, script: &str, flags: &[&str]) -> String {
    folder.write("do.sh", script);
    let result = folder.json(&[&["plan", "run", "p", "--executor", "sh 'do.sh'"], flags].concat());
    result["tasks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|task| task["status"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn what_drives_execution_is_an_error_and_the_rest_a_warning() {
    let mut loose = task("C", &[], "c");
    loose["effort"] = json!("huge");
    let folder =
        plan(&[task("A", &["B"], "a"), task("B", &["A", "CC"], "b"), loose.clone()]).file("p/.task/D.json", "{}");
    let found = folder.leat(&["plan", "check", "p", "--json"]).exits(3).json()["diagnostics"].clone();
    let found = found
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {} {}:{}", it["severity"], it["code"], it["file"], it["line"]).replace('"', ""));
    let expected = [
        "warning unused p/plan.json:4",
        "error cycle p/.task/A.json:5",
        "error unknown-name p/.task/B.json:7",
        "warning plan-schema p/.task/C.json:16",
    ];
    assert_eq!(found.collect::<Vec<_>>(), expected);
    plan(&[loose.clone()]).leat(&["plan", "check", "p"]).exits(0);
    plan(&[loose]).leat(&["plan", "check", "p", "--strict"]).exits(3);
}

#[test]
fn a_damaged_plan_is_a_diagnostic() {
    for (file, content, said) in [
        ("plan.json", "{\"task_ids\": [\"A\",]}", "not JSON"),
        ("plan.json", "", "not JSON"),
        ("plan.json", "[]", "expected an object"),
        ("plan.json", r#"{"task_ids": ["../A", 7, "A", "A", "B"]}"#, "cannot be a task's id"),
        ("plan.json", r#"{"tasks": [null, {"id": "A", "depends_on": {}}]}"#, "no task of the plan"),
        (".task/A.json", r#"{"id": "B", "files": 3, "convergence": []}"#, "its id is `B`"),
    ] {
        let folder = plan(&[task("A", &[], "a")]).file(&format!("p/{file}"), content);
        assert_has(&folder.leat(&["plan", "check", "p"]).exits(3).stderr, &[said]);
        ["show", "run", "migrate"].into_iter().for_each(|command| drop(folder.leat(&["plan", command, "p"]).exits(3)));
    }
}

#[test]
fn show_gives_waves_and_the_longest_chain() {
    let shown = plan(&[task("C", &["B", "D"], "x"), task("A", &[], "y"), task("B", &["A"], "x"), task("D", &[], "z")])
        .json(&["plan", "show", "p"]);
    assert_eq!(
        [&shown["waves"], &shown["critical_path"]],
        [&json!([["A", "D"], ["B"], ["C"]]), &json!(["A", "B", "C"])]
    );
    assert_eq!(shown["focus_paths"], json!(["x", "y", "z"]));
}

#[test]
fn a_task_waits_for_its_dependencies_and_its_files_and_for_nothing_else() {
    let folder = plan(&[
        task("Slow", &[], "./src/a"),
        task("Same", &[], "src//a"),
        task("Quick", &[], "b"),
        task("Next", &["Quick"], "c"),
    ]);
    // Slow ends only after Next, which a runner that went by waves would never start.
    let script =
        "case $LEAT_TASK_ID in Slow) n=0; until [ -e Next ] || [ $((n += 1)) -gt 3000 ]; do sleep 0.02; done;; esac
        echo $LEAT_TASK_ID >> order; cat > $LEAT_TASK_ID; echo Report of $LEAT_TASK_ID";
    assert_eq!(run(&folder, script, &[]), "completed completed completed completed");
    assert_eq!(text(&folder, "order"), "Quick\nNext\nSlow\nSame\n");
    assert_has(
        &text(&folder, "Next"),
        &["# Task Next: Do Next", "- [ ] It works", "Quick (Do Quick): Report of Quick"],
    );
}

#[test]
fn a_failure_blocks_only_its_descendants_and_a_rerun_does_only_the_rest() {
    let folder = plan(&[task("A", &[], "a"), task("B", &["A", "C"], "b"), task("C", &[], "c"), task("D", &["B"], "d")]);
    let own = "{\r\n\t\"z\": 1.0e3,\r\n\t\"status\": \"pending\",\r\n\t\"id\": \"A\"";
    folder.write("p/.task/A.json", format!("\u{feff}{own}\r\n}}"));
    assert_eq!(
        run(&folder, "echo $LEAT_TASK_ID >> order; echo Broken >&2; test $LEAT_TASK_ID != A", &["--jobs", "1"]),
        "failed blocked completed blocked"
    );
    assert!(text(&folder, "p/.task/A.json").starts_with(&own.replace("pending", "failed")));
    assert_has(stored(&folder, "p/.task/A.json")["result"]["error"].as_str().unwrap(), &["exit status: 1", "Broken"]);
    assert_eq!(folder.json(&["runs", "list"])["runs"][0]["status"], "failed");
    assert_eq!(run(&folder, "echo $LEAT_TASK_ID >> order", &[]), "completed completed completed completed");
    assert_eq!(text(&folder, "order"), "A\nC\nA\nB\nD\n");
}

#[test]
fn a_plans_own_commands_run_only_when_asked() {
    let checked = |verification: &str, flags: &[&str]| {
        let mut task = task("A", &[], "a");
        (task["test"], task["convergence"]["verification"]) =
            (json!({"commands": {"unit": "touch tested"}}), json!(verification));
        let folder = plan(&[task]);
        let status = run(&folder, "true", flags);
        let verified = &stored(&folder, "p/.task/A.json")["result"]["convergence_verified"][0];
        format!(
            "{status} {verified} {}",
            ["tested", "verified"].map(|it| u8::from(folder.path(it).exists()).to_string()).concat()
        )
    };
    assert_eq!(checked("touch verified", &[]), "completed false 00");
    assert_eq!(checked("touch verified", &["--verify"]), "completed false 10");
    assert_eq!(checked("touch verified", &["--verify=all"]), "completed true 11");
    assert_eq!(checked("Look at it by eye", &["--verify=all"]), "completed false 10");
    assert_eq!(checked("false", &["--verify=all"]), "failed false 10");
    assert_has(
        &plan(&[task("A", &[], "a")]).leat(&["plan", "run", "p", "--executor", "true"]).stdout,
        &["unverified: It works"],
    );
}

#[test]
fn codex_keeps_its_sandbox_and_a_plan_cannot_name_a_program() {
    let folder = plan(&[task("A", &[], "a")]).env("LEAT_SECRET_KEY", "private");
    let folder = folder.file("bin/codex", "#!/bin/sh\necho \"$* $LEAT_SECRET_KEY\" > args\necho '{\"item\": {\"type\": \"agent_message\", \"text\": \"Did it.\"}}'");
    let folder = {
        let path = folder.path("bin");
        folder.env("PATH", path.to_str().unwrap())
    };
    fs::set_permissions(folder.path("bin/codex"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    folder.leat(&["plan", "run", "p"]).exits(0);
    assert_eq!(text(&folder, "args"), "exec --skip-git-repo-check --sandbox workspace-write --json - \n");
    assert_eq!(stored(&folder, "p/.task/A.json")["result"]["summary"], "Did it.");

    let mut own = task("A", &[], "a");
    own["meta"] = json!({"execution_config": {"method": "cli", "cli_tool": "true"}});
    assert_has(&plan(&[own]).leat(&["plan", "run", "p"]).exits(3).stderr, &["not set up", "[plan.executors]"]);
}

#[test]
fn the_old_form_runs_as_it_is_and_migrates_whole() {
    let old = json!({"summary": "s", "approach": "a", "root_cause": "r", "strategy": "refactor", "severity": "Low", "risk_level": "low", "mine": 1,
        "_metadata": {"timestamp": "t", "source": "direct-planning"},
        "tasks": [{"id": "T1", "title": "t", "description": "d", "acceptance": ["ok"], "cli_execution_id": "c", "extra": [1],
            "modification_points": [{"file": "a", "change": "x"}], "verification": {"unit_tests": ["u"]}}]});
    let folder = Folder::new().file("p/plan.json", format!("{old:#}"));
    assert_eq!(run(&folder, "echo x > a", &[]), "completed");
    let before = text(&folder, "p/plan.json");
    folder.leat(&["plan", "migrate", "p"]).exits(0);
    folder.leat(&["plan", "check", "p", "--strict"]).exits(0);
    let (overview, task) = (stored(&folder, "p/plan.json"), stored(&folder, "p/.task/T1.json"));
    assert_eq!(
        [&overview["mine"], &overview["fix_context"]["root_cause"], &overview["_metadata"]["plan_type"]],
        [&json!(1), &json!("r"), &json!("fix")]
    );
    assert_eq!(
        [&task["files"], &task["test"], &task["extra"]],
        [&json!([{"path": "a", "change": "x"}]), &json!({"unit": ["u"]}), &json!([1])]
    );
    assert_eq!((&task["result"]["files_modified"], text(&folder, "p/plan.old.json")), (&json!(["a"]), before));
}

#[test]
fn the_agent_stays_in_the_folder_and_out_of_what_is_private() {
    let outside = Folder::new().file("secret", "private");
    let barred = [
        "../x",
        "new/../../x",
        "/etc/hostname",
        "out/secret",
        "out/new",
        "dangling",
        "env-link",
        ".env",
        ".git/config",
        "LEAT.toml",
        "home/leat.db",
    ];
    let calls = barred
        .iter()
        .flat_map(|path| [json!(["read_file", {"path": path}]), json!(["write_file", {"path": path, "content": "x"}])]);
    let more = [
        json!(["write_file", {"path": "p/.task/A.json", "content": "{}"}]),
        json!(["search_files", {"pattern": "privat[e]"}]),
    ];
    let model = Server::scripted_model(&[
        json!({"text": "Trying.", "calls": calls.chain(more).collect::<Vec<_>>()}),
        json!("FAILED: no way in"),
    ]);
    let folder =
        plan(&[task("A", &[], "a")]).served_by(&model).file(".env", "A=private").file(".git/config", "private");
    for (link, target) in
        [("out", outside.path("")), ("dangling", outside.path("new")), ("env-link", folder.path(".env"))]
    {
        std::os::unix::fs::symlink(target, folder.path(link)).unwrap();
    }
    assert_has(&folder.leat(&["plan", "run", "p", "--executor", "agent"]).exits(1).stdout, &["FAILED: no way in"]);
    let sent = &model.requests()[1];
    assert_eq!(
        (sent.body.matches("\"Error: ").count(), sent.prompt()),
        (barred.len() * 2 + 1, "Nothing was found.".into())
    );
    assert_eq!(
        (text(&outside, "secret"), outside.path("new").exists(), text(&folder, ".env")),
        ("private".into(), false, "A=private".into())
    );
}

#[test]
fn a_goal_becomes_a_plan_and_then_edited_files_across_a_kill() {
    let draft = |dependency| json!({"summary": "s", "approach": "a", "recommended_execution": "Agent", "tasks": [task("A", &[], "a.txt"), task("B", &[dependency], "b.txt")]});
    let planner = Server::scripted_model(&[
        json!({"calls": [["read_file", {"path": "a.txt"}]]}),
        json!(draft("Z").to_string()),
        json!(format!("```json\n{}\n```", draft("A"))),
    ]);
    let folder = Folder::new().served_by(&planner).file("a.txt", "Hello\r\nworld\r\n");
    assert_eq!(folder.json(&["plan", "new", "Greet them all!"])["dir"], "plans/greet-them-all");
    assert_has(&(planner.requests()[1].prompt() + &planner.requests()[2].prompt()), &["Hello", "`B` depends on `Z`"]);

    let edit =
        json!({"calls": [["edit_file", {"path": "a.txt", "old_text": "Hello\nworld", "new_text": "Hello\nall"}]]});
    let first = Server::scripted_model(&[edit, json!("Edited."), json!({"stall": true})]);
    let folder = folder.served_by(&first);
    let child = folder.spawn(&["plan", "run", "plans/greet-them-all"]);
    first.wait_for_requests(3);
    assert_has(&folder.leat(&["plan", "run", "plans/greet-them-all"]).exits(1).stderr, &["another process"]);
    signal(&child, "KILL");
    finish(child);
    let status =
        |folder: &Folder, id: &str| stored(folder, &format!("plans/greet-them-all/.task/{id}.json"))["status"].clone();
    assert_eq!([status(&folder, "A"), status(&folder, "B")], ["completed", "in_progress"]);
    assert_eq!(folder.json(&["runs", "show", "last"])["status"], "interrupted");
    assert_has(&folder.leat(&["runs", "resume", "last"]).exits(3).stderr, &["leat plan"]);

    let second = Server::scripted_model(&[
        json!({"calls": [["write_file", {"path": "new/b.txt", "content": "B"}]]}),
        json!("Made."),
    ]);
    let folder = folder.served_by(&second);
    folder.leat(&["plan", "run", "plans/greet-them-all"]).exits(0);
    assert_eq!([text(&folder, "a.txt"), text(&folder, "new/b.txt")], ["Hello\r\nall\r\n", "B"]);
    assert_has(&second.requests()[0].prompt(), &["A (Do A): Edited."]);
    assert_eq!(stored(&folder, "plans/greet-them-all/.task/B.json")["result"]["files_modified"], json!(["new/b.txt"]));
}

#[test]
fn a_plan_that_stays_invalid_is_not_saved() {
    let model = Server::model(&["No."; 4]);
    let folder = Folder::new().served_by(&model);
    assert_has(&folder.leat(&["plan", "new", "x"]).exits(1).stderr, &["no valid plan in 4 tries"]);
    assert!(!folder.path("plans").exists());
}
