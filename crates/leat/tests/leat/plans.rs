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
        ("plan.json", "", "the file is empty"),
        ("plan.json", "```json\n{}\n```", "Markdown fence"),
        ("plan.json", "{\"task_ids\": [", "cut short"),
        (".task/A.json", r#"{"depends_on": ["B"], "depends_on": []}"#, "`depends_on` is here twice"),
        ("plan.json", r#"{"tasks": [{"id": "A", "depends_on": ["B"], "depends_on": []}]}"#, "is here twice"),
        (".task/A.json", r#"{"dependencies": ["Z"]}"#, "`Z` in `dependencies` is no task's id"),
        (".task/A.json", r#"{"depends_on": [], "dependencies": ["A2"]}"#, "`A2` in `dependencies`"),
        ("plan.json", r#"{"tasks": [{"id": 1}, {"id": "A", "depends_on": "A"}]}"#, "wait for each other"),
        ("plan.json", "[]", "expected an object"),
        ("plan.json", r#"{"task_ids": ["../A", 7, "A", "A", "B"]}"#, "cannot be a task's id"),
        ("plan.json", r#"{"tasks": [null, {"id": "A", "depends_on": {"B": 1}}]}"#, "no task of the plan"),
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
        task["test"] = json!({"commands": {"unit": "touch tested"}});
        task["convergence"]["verification"] = json!(verification);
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
    for idle in ["# by hand", "echo look at it", "true"] {
        assert_eq!(checked(idle, &["--verify=all"]), "completed false 10");
    }
    assert_eq!(checked("# first\ntouch verified", &["--verify=all"]), "completed true 11");
    assert_eq!(checked("no-such-program -q", &["--verify=all"]), "failed false 10");
    let mut unsure = task("A", &[], "a");
    unsure["convergence"]["verification"] = json!("no-such-program test");
    assert_has(
        &plan(&[unsure]).leat(&["plan", "run", "p", "--executor", "true", "--verify=all"]).stdout,
        &["`no-such-program test` checked nothing"],
    );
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
fn a_long_report_from_codex_gives_the_summary() {
    let report = "Did it. ".repeat(1000);
    let message = json!({"type": "item.completed", "item": {"type": "agent_message", "text": report}});
    let events = format!("{message}\n{}\n", json!({"type": "turn.completed"}));
    let folder = plan(&[task("A", &[], "a")]).file("events", events);
    assert_eq!(run(&folder, "echo x > a; cat events", &[]), "completed");
    let summary = stored(&folder, "p/.task/A.json")["result"]["summary"].clone();
    assert!(summary.as_str().unwrap().starts_with("Did it. Did it."), "{summary}");
}

#[test]
fn the_old_form_runs_as_it_is_and_migrates_whole() {
    let old = json!({"summary": "s", "approach": "a", "root_cause": "r", "strategy": "refactor", "severity": "Low", "risk_level": "low", "mine": 1,
        "flow_control": {"exit_conditions": {"success": "s"}}, "focus_paths": ["docs"],
        "_metadata": {"timestamp": "t", "source": "direct-planning"},
        "tasks": [{"id": "T1", "title": "t", "description": "d", "acceptance": ["ok"], "cli_execution_id": "c", "extra": [1],
            "modification_points": [{"file": "a", "change": "x"}], "verification": {"unit_tests": ["u"]}}]});
    let folder = Folder::new().file("p/plan.json", format!("{old:#}"));
    assert_eq!(run(&folder, "echo x > a", &[]), "completed");
    let before = text(&folder, "p/plan.json");
    folder.leat(&["plan", "migrate", "p"]).exits(0);
    folder.leat(&["plan", "check", "p", "--strict"]).exits(0);
    let overview = stored(&folder, "p/plan.json");
    let task = stored(&folder, "p/.task/T1.json");
    assert_eq!(
        [&overview["mine"], &overview["fix_context"]["root_cause"], &overview["_metadata"]["plan_type"]],
        [&json!(1), &json!("r"), &json!("fix")]
    );
    assert_eq!(
        [&task["files"], &task["test"], &task["extra"]],
        [&json!([{"path": "a", "change": "x"}]), &json!({"unit": ["u"]}), &json!([1])]
    );
    assert_eq!([&overview["flow_control"], &overview["focus_paths"]], [&old["flow_control"], &old["focus_paths"]]);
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
        ".envrc",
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

fn with(mut task: Value, more: Value) -> Value {
    task.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    task
}

#[test]
fn dependencies_count_under_any_key_and_an_empty_value_is_none() {
    let waves = |more| {
        plan(&[task("A", &[], "a"), with(task("B", &[], "b"), more)]).json(&["plan", "show", "p"])["waves"].clone()
    };
    for more in [
        json!({"dependencies": ["A"]}),
        json!({"depends_on": null, "dependsOn": "A"}),
        json!({"context": {"depends_on": ["A"]}}),
    ] {
        assert_eq!(waves(more), json!([["A"], ["B"]]));
    }
    for more in [json!({"depends_on": ""}), json!({"depends_on": {}}), json!({"dependencies": ["lodash"]})] {
        assert_eq!(waves(more), json!([["A", "B"]]));
    }
}

#[test]
fn a_missing_file_hides_no_cycle() {
    let folder = plan(&[task("C", &[], "c"), task("A", &["B"], "a"), task("B", &["A", "C"], "b")]);
    fs::remove_file(folder.path("p/.task/C.json")).unwrap();
    assert_has(&folder.leat(&["plan", "check", "p"]).exits(3).stderr, &["C.json", "A → B → A"]);
}

#[test]
fn every_spelling_of_a_file_takes_its_lock() {
    let folder = Folder::new().file("src/a.js", "");
    std::os::unix::fs::symlink("src", folder.path("link")).unwrap();
    let spellings = [
        json!({"files": [{"path": folder.path("src/a.js")}]}),
        json!({"files": [{"file": "src/a.js"}]}),
        json!({"file": "src/a.js"}),
        json!({"files": ["src/a.js:10-20"]}),
        json!({"files": ["src/"]}),
        json!({"files": ["src/*.js"]}),
        json!({"files": ["link/a.js"]}),
    ];
    // Of two places, the second goes to Same unless it has to wait. First ends only after Other has run.
    let script = "case $LEAT_TASK_ID in First) n=0; until grep -q Other order || [ $((n += 1)) -gt 3000 ]; do sleep 0.02; done;; esac
        echo $LEAT_TASK_ID >> order";
    for spelling in spellings {
        let tasks = [
            task("First", &[], "src/a.js"),
            with(json!({"id": "Same"}), spelling.clone()),
            task("Other", &[], "src.js"),
        ];
        folder.write("p/plan.json", json!({"tasks": tasks}).to_string());
        folder.write("order", "");
        run(&folder, script, &["--jobs", "2"]);
        assert_eq!(text(&folder, "order"), "Other\nFirst\nSame\n", "{spelling}");
    }
}

#[test]
fn a_result_keeps_the_keys_of_others_and_loses_an_old_error() {
    let result = json!({"result": {"error": "old", "commit_hash": "abc", "success": false}});
    let folder = plan(&[with(task("A", &[], "a"), result)]);
    run(&folder, "echo Did it", &[]);
    assert_eq!(
        stored(&folder, "p/.task/A.json")["result"],
        json!({"commit_hash": "abc", "success": true, "files_modified": [], "summary": "Did it", "convergence_verified": [false]})
    );
}

#[test]
fn what_is_done_is_passed_over_and_what_is_skipped_runs_with_a_warning() {
    let tasks = [("A", "Completed"), ("B", "done"), ("C", "skipped")];
    let folder = plan(&tasks.map(|(id, status)| with(task(id, &[], id), json!({"status": status}))));
    let warning = ["`C` has the status `skipped`, and will run"];
    assert_has(&folder.leat(&["plan", "check", "p"]).exits(0).stderr, &warning);
    assert_has(
        &folder.leat(&["plan", "run", "p", "--executor", "sh -c 'echo $LEAT_TASK_ID >> order'"]).exits(0).stderr,
        &warning,
    );
    assert_eq!(text(&folder, "order"), "C\n");
}

#[test]
fn an_agent_that_gives_up_or_says_nothing_fails_its_task() {
    let outcome = |reply: &str| {
        let model = Server::scripted_model(&[json!(reply)]);
        plan(&[task("A", &[], "a")]).served_by(&model).json(&["plan", "run", "p", "--executor", "agent"])["tasks"][0]
            .clone()
    };
    for reply in ["**FAILED**: no", "Failed: no", "I could not do it.\nFAILED: no", "## Failed\nno", "Status: FAILED"] {
        assert_has(outcome(reply)["error"].as_str().unwrap(), &[reply]);
    }
    assert_has(outcome("")["error"].as_str().unwrap(), &["empty"]);
    assert_eq!(outcome("Failed calls are now retried.\n- FAILED_CALLS counts them.")["status"], "completed");
}

#[test]
fn an_agent_that_runs_out_of_rounds_fails_its_task() {
    let round = |number| json!({"calls": [["read_file", {"path": format!("none{number}")}]]});
    let model = Server::scripted_model(&Vec::from_iter((0..60).map(round).chain([json!("I ran out of steps.")])));
    let folder = plan(&[task("A", &[], "a")]).served_by(&model);
    assert_has(&folder.leat(&["plan", "run", "p", "--executor", "agent"]).exits(1).stdout, &["after 60 rounds"]);
}

#[test]
fn deleting_a_link_leaves_its_target() {
    let calls =
        ["link", "dangling", "to-plan", "p/plan.json", ".env"].map(|path| json!(["delete_file", {"path": path}]));
    let model = Server::scripted_model(&[json!({"calls": calls}), json!("Deleted.")]);
    let folder = plan(&[task("A", &[], "a")]).served_by(&model).file("real", "kept").file(".env", "A=1");
    for (link, target) in [("link", "real"), ("dangling", "nowhere"), ("to-plan", "p")] {
        std::os::unix::fs::symlink(target, folder.path(link)).unwrap();
    }
    folder.leat(&["plan", "run", "to-plan", "--executor", "agent"]).exits(0);
    let is_there = |name| folder.path(name).symlink_metadata().is_ok();
    assert_eq!(["link", "dangling"].map(is_there), [false; 2]);
    assert_eq!(["real", "to-plan", "p/plan.json", ".env"].map(is_there), [true; 4]);
}

#[test]
fn the_planner_is_told_what_is_wrong_with_its_json() {
    let good =
        json!({"summary": "s", "approach": "a", "tasks": [task("A", &[], "a"), task("B", &["A"], "b")]}).to_string();
    let comma = good.replacen("works\"]", "works\",]", 1);
    let twice = good.replace("[\"A\"]", "[\"A\"],\"depends_on\":[]");
    let model = Server::scripted_model(&[json!(comma), json!(twice), json!(format!("Here {{it}} is: {good}"))]);
    Folder::new().served_by(&model).leat(&["plan", "new", "x"]).exits(0);
    assert_has(&model.requests()[1].prompt(), &["trailing comma at line 1 column", "It works"]);
    assert_has(&model.requests()[2].prompt(), &["/tasks/1/depends_on is written twice"]);
}

#[test]
fn unusable_flags_are_refused_before_any_work() {
    let model = Server::scripted_model(&[]);
    let folder = plan(&[task("A", &[], "a")]).served_by(&model).file("x.sh", "");
    assert_has(&folder.leat(&["plan", "new", "x", "--out", "x.sh/y"]).exits(3).stderr, &["cannot be saved in x.sh/y"]);
    assert_has(&folder.leat(&["plan", "run", "p", "--executor", ""]).exits(3).stderr, &["the executor is empty"]);
    assert!(model.requests().is_empty());
}
