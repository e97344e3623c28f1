use super::*;
use crate::support::editor::bytes_of;
use crate::support::{Server, repository};

#[test]
fn they_are_those_of_check() {
    let fixtures = repository().join("crates/leat/tests/leat/diagnostics");
    let mut editor = Editor::on(Folder::new());
    let mut compared = 0;
    for path in std::fs::read_dir(fixtures).unwrap().map(|entry| entry.unwrap().path()) {
        let Some(text) = std::fs::read_to_string(&path).ok().filter(|it| it.starts_with("kind: ")) else { continue };
        let name = path.file_name().unwrap().to_str().unwrap();
        editor.folder.write(name, &text);
        let checked = editor.folder.json(&["check", name])["diagnostics"].as_array().unwrap().clone();
        editor.type_in(name, &text);
        for (ours, theirs) in editor.problems(name, checked.len()).iter().zip(&checked) {
            assert_eq!(ours["code"], theirs["code"]);
            assert_eq!(ours["range"]["start"]["line"].as_u64().unwrap() + 1, theirs["line"]);
            assert!(ours["message"].as_str().unwrap().starts_with(theirs["message"].as_str().unwrap()));
            compared += 1;
        }
    }
    assert!(compared > 50, "{compared}");
}

#[test]
fn an_unsaved_edit_shows_in_the_files_that_depend_on_it() {
    let mut editor = Editor::on(shop());
    editor.type_in("pay.yaml", &PAY.replace("amount", "sum"));
    assert_has(&editor.problems("flow.yaml", 1)[0].to_string(), &["has no input `amount`"]);
    editor.type_in("pay.yaml", &PAY.replace("id: bank", "id: b").replace("bank.body", "b.body"));
    assert_has(&editor.problems("flow.test.yaml", 1)[0].to_string(), &["no step `bank`"]);
    editor.problems("flow.yaml", 0);

    editor.type_in("prompts/reply.md", "{{ triage.txt }}");
    assert_has(&editor.problems("prompts/reply.md", 1)[0].to_string(), &["did you mean `text`?"]);
    for name in ["prompts/reply.md", "pay.yaml"] {
        editor.tell("textDocument/didClose", json!({"textDocument": {"uri": editor.uri(name)}}));
    }
    editor.problems("prompts/reply.md", 0);
    editor.problems("flow.test.yaml", 0);

    editor.type_in("flow.eval.yaml", &EVAL.replace("row.city", "row.town"));
    assert_has(&editor.problems("flow.eval.yaml", 1)[0].to_string(), &["no row has a value for `town`"]);
    editor.type_in("leat.toml", "modle = 'a/b'");
    assert_has(&editor.problems("leat.toml", 1)[0].to_string(), &["modle"]);
}

#[test]
fn a_caller_hears_that_a_flow_has_lost_its_name() {
    let mut editor = Editor::on(shop().file("flow.yaml", FLOW.replace("pay.yaml", "refund")));
    for (name, count) in [("refund", 0), ("refunds", 1), ("refund", 0)] {
        editor.type_in("pay.yaml", &PAY.replace("name: pay", &format!("name: {name}")));
        editor.problems("flow.yaml", count);
    }
}

#[test]
fn a_quick_fix_lands_rightly_after_emoji_and_chinese_and_with_crlf() {
    let good = FLOW.replace("😀 {{ sys", "😀 你好 {{ sys").replace('\n', "\r\n");
    let bad = good.replace("sys.query", "sys.qeury");
    let mut editor = Editor::on(shop().file("flow.yaml", &bad));
    let mut at = editor.type_in("flow.yaml", &bad);
    at["range"] = editor.problems("flow.yaml", 1)[0]["range"].clone();
    assert_eq!(&bad[bytes_of(&bad, &at["range"])], "{{ sys.qeury }}");
    at["context"] = json!({"diagnostics": []});
    let actions = editor.ask("textDocument/codeAction", at).unwrap();
    editor.apply(&actions[0]["edit"]);
    assert_eq!(editor.read("flow.yaml"), good);
}

#[test]
fn nothing_that_the_project_names_is_started_or_asked() {
    let server = Server::echo();
    let address = &server.url["http://".len()..];
    let settings = format!(
        "database_url = 'postgres://u@{address}/d'\n[code]\npython = './run.sh'\n[mcp.shop]\ncommand = './run.sh'"
    );
    let folder = Folder::new()
        .on_sqlite()
        .file("leat.toml", settings)
        .file("run.sh", "#!/bin/sh\ntouch \"$(dirname \"$0\")/ran\"");
    std::fs::set_permissions(folder.path("run.sh"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let mut editor = Editor::on(folder);
    let flow = "kind: chatflow\nname: a\nsteps:
  - {id: a, type: tool, toolType: ‸shop/find}
  - {id: b, type: code, language: python3, code: 'def main(:', outputs: {n: {type: number}}}
  - {id: c, type: knowledge-retrieval, query: x, dataset_ids: [stored]}
  - {id: d, type: agent, agent: stored, query: x}
answer: '{{ a.text }}{{ b.n }}{{ c.result }}{{ d.text }}'";
    let at = editor.type_in("flow.yaml", flow);
    assert_eq!(editor.problems("flow.yaml", 1)[0]["code"], "code-syntax");
    assert_has(&editor.ask("textDocument/completion", at).unwrap().to_string(), &["shop/"]);
    assert!(!editor.folder.path("ran").exists() && server.requests().is_empty());
}

#[test]
fn a_request_that_makes_no_sense_is_refused_and_the_server_goes_on() {
    let mut editor = Editor::on(shop());
    assert_has(&editor.ask("textDocument/hover", json!({})).unwrap_err(), &["missing field"]);
    assert_has(&editor.ask("nonsense", json!({})).unwrap_err(), &["no method"]);
    let nowhere = json!({"textDocument": {"uri": "untitled:new"}, "position": {"line": 9, "character": 9}});
    assert_eq!(editor.ask("textDocument/hover", nowhere), Ok(Value::Null));
    assert_has(
        editor.ask("leat/graph", json!({"uri": editor.uri("flow.yaml")})).unwrap().as_str().unwrap(),
        &["<svg", "triage"],
    );
}
