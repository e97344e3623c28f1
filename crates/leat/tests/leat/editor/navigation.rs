use super::*;

fn rename(editor: &mut Editor, name: &str, piece: &str, new_name: &str) -> Result<(), String> {
    let mut at = editor.point_at(name, piece);
    at["newName"] = new_name.into();
    editor.ask("textDocument/rename", at).map(|edit| editor.apply(&edit))
}

#[test]
fn hover_gives_a_fields_type_and_a_keys_meaning() {
    let mut editor = Editor::on(shop());
    for (name, piece, wanted) in [
        ("flow.yaml", "{{ triage.te‸xt", "triage.text: string"),
        ("flow.yaml", "if: tri‸age", "triage: llm step\n      text: string"),
        ("flow.yaml", "in {{ inputs.ci‸ty", "Where they live"),
        ("flow.yaml", "nee‸ds", "The earlier steps that it waits for"),
        ("flow.yaml", "type: fl‸ow", "Runs another flow"),
        ("prompts/reply.md", "triage.da‸ta", "order: object"),
        ("flow.test.yaml", "skip‸ped", "must not have run"),
    ] {
        let at = editor.point_at(name, piece);
        assert_has(
            editor.ask("textDocument/hover", at).unwrap()["contents"]["value"].as_str().expect(piece),
            &[wanted],
        );
    }
}

#[test]
fn a_definition_is_found_across_files() {
    let mut editor = Editor::on(shop());
    for (name, piece, wanted) in [
        ("flow.yaml", "{{ tri‸age.text", "flow.yaml:7 triage"),
        ("flow.yaml", "prompts/re‸ply.md", "prompts/reply.md:1 "),
        ("flow.yaml", "pay‸.yaml", "pay.yaml:1 "),
        ("flow.yaml", "{amo‸unt", "pay.yaml:3 amount"),
        ("prompts/reply.md", "inputs.c‸ity", "flow.yaml:4 city"),
        ("flow.test.yaml", "pay/ba‸nk", "pay.yaml:4 bank"),
        ("flow.eval.yaml", "'tri‸age'", "flow.yaml:7 triage"),
    ] {
        let at = editor.point_at(name, piece);
        let location = editor.ask("textDocument/definition", at).unwrap();
        assert!(!location.is_null(), "{piece}");
        assert_eq!(editor.shown(&location), wanted);
    }
}

#[test]
fn references_are_what_the_checker_resolves_and_no_prose() {
    let mut editor = Editor::on(shop());
    let mut at = editor.point_at("flow.yaml", "id: tri‸age");
    at["context"] = json!({"includeDeclaration": false});
    let found = editor.ask("textDocument/references", at).unwrap();
    let found: Vec<_> = found.as_array().unwrap().iter().map(|it| editor.shown(it).replace(" triage", "")).collect();
    let wanted = "flow.eval.yaml:5 flow.eval.yaml:6 flow.test.yaml:7 flow.test.yaml:9 flow.yaml:17 flow.yaml:18 flow.yaml:21 prompts/reply.md:1";
    assert_eq!(found.join(" "), wanted);
}

#[test]
fn a_rename_reaches_prompts_callers_tests_and_evals() {
    let mut editor = Editor::on(shop());
    rename(&mut editor, "prompts/reply.md", "tri‸age", "sort").unwrap();
    rename(&mut editor, "flow.yaml", "  ci‸ty:", "town").unwrap();
    rename(&mut editor, "pay.yaml", "id: ba‸nk", "till").unwrap();
    rename(&mut editor, "pay.yaml", "{amo‸unt", "sum").unwrap();
    editor.folder.leat(&["check", "--strict"]).exits(0);
    editor.folder.leat(&["test"]).exits(0);
    let kept = ["\"triage this", "%}triage.text says {{ sort.text }}", "Hello from {{ inputs.town }}", "{sum: 1}"];
    assert_has(&editor.read("flow.yaml"), &kept);
    assert_has(&editor.read("flow.test.yaml"), &["name: triage comes first", "pay/till"]);
    assert_has(&editor.read("pay.yaml"), &["https://bank.example"]);
    assert_eq!(editor.read("rows.csv"), "query,town,intent\nWhich city?,Oslo,other\n");
}

#[test]
fn a_rename_follows_joins_loops_and_templates() {
    let flow = "steps:
  - {id: p, parallel: {join: all, branches: [[{id: sun, type: set, values: {text: a}}], [{id: b, type: set, values: {text: b}}]]}}
  - {id: t, type: template-transform, template: 'sun {% if sun.text %}sun.text {{ sun.text | upper }}{% endif %}'}
  - {id: poll, loop: {variables: {n: 1}, max: 2, steps: [{id: up, type: assign, set: {poll.n: '{{ poll.n + 1 }}'}}]}}
answer: '{{ all.sun }} {{ t.output }} {{ poll.n }}'";
    let mut editor = Editor::on(Folder::with_flow(flow));
    rename(&mut editor, "flow.yaml", "id: s‸un", "moon").unwrap();
    rename(&mut editor, "flow.yaml", "id: p‸oll", "again").unwrap();
    assert_eq!(editor.folder.run(json!({}))["answer"], "a sun sun.text A 3");
}

#[test]
fn a_rename_that_would_break_something_is_refused() {
    let mut editor = Editor::on(shop());
    for (new_name, why) in
        [("reply", "used twice"), ("sys", "reserved"), ("a b", "only letters"), ("row", "flow.eval.yaml")]
    {
        assert_has(&rename(&mut editor, "flow.yaml", "id: tri‸age", new_name).unwrap_err(), &[why]);
    }
    assert_has(&rename(&mut editor, "flow.yaml", "\"tri‸age this", "a").unwrap_err(), &["steps and inputs"]);
    editor.folder.write("flow.yaml", format!("{FLOW}nonsense: 1"));
    assert_has(&rename(&mut editor, "flow.yaml", "id: tri‸age", "a").unwrap_err(), &["Mend flow.yaml first"]);
}

#[test]
fn the_outline_nests_steps_and_survives_a_broken_line() {
    let mut editor = Editor::on(shop());
    let at = editor.type_in(
        "flow.yaml",
        "kind: chatflow\nname: a: b\nsteps:\n  - {id: each, iterate: {steps: [{id: say, type: llm}]}}\n",
    );
    let outline = editor.ask("textDocument/documentSymbol", at).unwrap();
    let each = &outline[1]["children"][0];
    assert_eq!([&each["name"], &each["detail"], &each["children"][0]["name"]], ["each", "iterate", "say"]);
}

#[test]
fn a_rename_neither_takes_a_name_that_is_in_use_nor_breaks_what_shares_a_file() {
    let template = "  - {id: t, type: template-transform, variables: {it: a}, template: \"{{ it }}{{ inputs.get('city') }}{{ triage.text }}\"}\nanswer";
    let folder = shop()
        .file("flow.yaml", FLOW.replace("answer", template))
        .file("flow.eval.yaml", EVAL.replace("row.city", "row['city']"));
    let mut editor = Editor::on(folder);
    assert_has(&rename(&mut editor, "flow.yaml", "id: tri‸age", "it").unwrap_err(), &["another meaning"]);
    assert_has(&rename(&mut editor, "flow.yaml", "  ci‸ty:", "intent").unwrap_err(), &["another meaning in rows.csv"]);
    rename(&mut editor, "flow.yaml", "  ci‸ty:", "town").unwrap();
    assert_has(&(editor.read("flow.yaml") + &editor.read("flow.eval.yaml")), &["inputs.get('town')", "row['town']"]);

    editor.type_in("twin.yaml", &editor.read("flow.yaml"));
    assert_has(
        &rename(&mut editor, "flow.yaml", "  to‸wn:", "city").unwrap_err(),
        &["reply.md, which twin.yaml uses too"],
    );
}
