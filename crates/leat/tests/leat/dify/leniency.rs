//! What Dify forgives or supplies, and apps therefore rely on.

use super::*;
use crate::support::{Server, assert_has};

fn post(body: &str) -> Folder {
    let node =
        with(get("/"), json!({"method": "post", "body": {"type": "json", "data": [{"type": "text", "value": body}]}}));
    saved(&one_node("q:paragraph", node, "n.body"))
}

#[test]
fn a_json_body_is_repaired_before_it_is_filled_in() {
    let server = Server::echo();
    let q = "x', 'admin': True, \" // \\ \n";
    for (body, wanted) in [
        (
            r#"{'a': 'it\'s "{{#start.q#}}"', 'b': [True, False, None]}"#,
            json!({"a": format!("it's \"{q}\""), "b": [true, false, null]}),
        ),
        (
            "{\n// the user's \"{{#start.q#}}\n\"a\": {{#start.q#}}, /* b */ \"b\": \"http://x\",\n}",
            json!({"a": q, "b": "http://x"}),
        ),
        ("{\"a\": {{#start.q#}}\n user_id: [{}{} 1.5]}", json!({"a": q, "user_id": [{}, {}, 1.5]})),
    ] {
        let folder = post(body).served_by(&server);
        folder.leat(&["check", "--strict"]).exits(0);
        folder.outputs(json!({"q": q}));
        assert_eq!(server.requests().pop().unwrap().json(), wanted);
    }
    for unclear in ["[1{{#start.q#}}]", r#"["say "hi" now"]"#, "{'a': 1"] {
        assert_has(&post(unclear).leat(&["check"]).exits(0).stderr, &["this body is not JSON"]);
    }
}

#[test]
fn code_may_give_booleans_for_numbers_in_an_app_and_not_in_a_flow() {
    let code = "def main(q): return {'n': b64decode('eA==') == b'x', 'all': [False, 2], 'flag': True}";
    let outputs = json!({"n": {"type": "number"}, "all": {"type": "array[number]"}, "flag": {"type": "boolean"}});
    let folder = saved(&one_node("q:number", python(code, "start.q", outputs.clone()), "n.n n.all n.flag"));
    assert_eq!(folder.outputs(json!({"q": 1})), json!({"n": 1, "all": [0, 2], "flag": true}));
    let step = json!({"id": "n", "type": "code", "language": "python3", "code": code, "variables": {"q": "1"}, "outputs": outputs});
    let flow = Folder::with_flow(&format!("steps: [{step}]\nanswer: '{{{{ n.n }}}}'"));
    assert_has(&flow.error(json!({})), &["output `n` must be a number"]);
}

#[test]
fn code_and_templates_know_a_file_by_its_filename() {
    let code = "def main(doc): return {'said': doc['filename'] + ' ' + doc['transfer_method']}";
    let nodes = json!({"start": start("doc:file docs:file-list"), "end": end("code.said list.output"),
        "code": python(code, "start.doc", json!({"said": {"type": "string"}})),
        "list": {"type": "template-transform", "template": "{{ docs[0].filename }} {{ docs[0].size }}", "variables": variables("start.docs")}});
    let folder = saved(&app("workflow", nodes, "start>code code>list list>end")).file("a.txt", "A");
    assert_eq!(
        folder.outputs(json!({"doc": "@a.txt", "docs": ["@a.txt"]})),
        json!({"said": "a.txt local_file", "output": "a.txt 1"})
    );
}

#[test]
fn a_chat_always_has_a_user_and_a_conversation() {
    let nodes = json!({"start": start(""), "say": answer("{{#sys.user_id#}} {{#sys.conversation_id#}}")});
    let folder = saved(&app("advanced-chat", nodes, "start>say"));
    let result = folder.run(json!({}));
    assert_eq!(result["answer"], format!("local {}", result["run_id"].as_str().unwrap()));
    assert_eq!(folder.json(&["run", "flow.yaml", "--user", "ada", "--conversation", "c"])["answer"], "ada c");
}

#[test]
fn a_node_that_is_half_filled_in_is_a_warning() {
    let blank = json!([{"variable_selector": ["sys", "user_id"], "comparison_operator": ""}]);
    let nodes = json!({"start": start(""), "timer": {"type": "trigger-schedule", "mode": "cron", "cron_expression": ""},
        "weekly": {"type": "trigger-schedule", "frequency": "weekly", "visual_config": {"weekdays": []}},
        "old": {"type": "assigner", "assigned_variable_selector": ["conversation", "n"], "write_mode": ""},
        "new": {"type": "assigner", "items": [{"variable_selector": ["conversation", "n"], "operation": "", "input_type": "constant", "value": 2}]},
        "if": {"type": "if-else", "conditions": blank}, "yes": answer("yes"), "no": answer("no {{#conversation.n#}}")});
    let mut app = app("advanced-chat", nodes, "start>old old>new new>if if:true>yes if:false>no");
    app["workflow"]["conversation_variables"] = json!([{"name": "n", "value_type": "integer", "value": 1}]);
    let folder = saved(&app);
    assert_has(
        &folder.leat(&["check"]).exits(0).stderr,
        &[
            "`TIMER` has no cron",
            "`WEEKLY` has no weekday",
            "`OLD` has no operation",
            "`NEW` has no operation",
            "`IF` has no operator",
        ],
    );
    assert_eq!(folder.run(json!({}))["answer"], "no 1");
}

#[test]
fn only_the_hint_about_a_flows_schema_is_left_out() {
    let checked =
        |outputs| saved(&one_node("schema:text-input", llm("Hi"), outputs)).json(&["check", "flow.yaml"]).to_string();
    let misspelt = checked("start.schem");
    assert!(misspelt.contains("did you mean `schema`"), "{misspelt}");
    let no_data = checked("n.data");
    assert!(no_data.contains("has no field `data`") && !no_data.contains("`schema`"), "{no_data}");
}
