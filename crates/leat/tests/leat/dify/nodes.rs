//! Modes and nodes.

use super::*;
use crate::support::{Server, assert_has};

fn texts(request: &crate::support::Request) -> Vec<String> {
    let line = |it: &Value| format!("{}: {}", it["role"].as_str().unwrap(), it["content"].as_str().unwrap_or_default());
    request.json()["messages"].as_array().unwrap().iter().map(line).collect()
}

fn basic(mode: &str, more: Value) -> Folder {
    let form = json!([{"select": {"variable": "tone", "options": ["dry"], "required": true}}, {"paragraph": {"variable": "query"}}]);
    let config =
        json!({"model": model(), "pre_prompt": "Be {{tone}}, {{not_an_input}}. {{query}}", "user_input_form": form});
    saved(&json!({"app": {"mode": mode, "name": "test"}, "model_config": with(config, more)}))
}

fn say(folder: &Folder, query: &str) -> String {
    folder.leat(&["run", "flow.yaml", "--conversation", "c", "-i", "tone=dry", "-q", query]).exits(0).stdout
}

#[test]
fn a_chat_app_remembers_and_retrieves_text_without_spaces() {
    let model = Server::model(&["一", "二"]);
    let folder = basic(
        "chat",
        json!({"dataset_configs": {"datasets": {"datasets": [{"dataset": {"enabled": true, "id": "d-1"}}]}}}),
    )
    .served_by(&model)
    .file("leat.toml", "[datasets]\nd-1 = 'shop'\n[knowledge.shop]\npaths = ['docs']")
    .file("docs/a.txt", "本店所有商品七天内可以退货")
    .file("docs/b.txt", "配送料は全国一律です");
    assert_eq!([say(&folder, "配送料"), say(&folder, "怎么退货？")], ["一\n", "二\n"]);
    let sent = texts(&model.requests()[1]);
    assert_has(&sent[0], &["<context>\n本店所有商品七天内可以退货\n</context>", "Be dry, {{not_an_input}}."]);
    assert_eq!(sent[1..], ["user: 配送料", "assistant: 一", "user: 怎么退货？"]);
}

#[test]
fn a_completion_app_is_one_prompt() {
    let model = Server::model(&["ok"]);
    say(&basic("completion", json!({})).served_by(&model), "Write.");
    assert_eq!(texts(&model.requests()[0]), ["user: Be dry, {{not_an_input}}. Write."]);
}

#[test]
fn an_agent_app_calls_its_tools_with_the_authors_settings() {
    let model = Server::scripted_model(&[json!({"calls": [["datetime", {"operation": "now"}]]}), json!("Done.")]);
    let clock = json!({"provider_id": "time", "tool_name": "current_time", "enabled": true, "tool_parameters": {"timezone": "Asia/Tokyo", "format": "Zone %z %Z"}});
    let off = json!({"provider_id": "other", "tool_name": "unbound", "enabled": false});
    assert_eq!(
        say(&basic("agent-chat", json!({"agent_mode": {"tools": [clock, off]}})).served_by(&model), "When?"),
        "Done.\n"
    );
    let sent = model.requests();
    assert_eq!(
        (
            &sent[0].json()["temperature"],
            &sent[0].json()["tools"][0]["function"]["parameters"]["properties"]["timezone"]
        ),
        (&json!(0.5), &Value::Null)
    );
    assert_has(&sent[1].prompt(), &["Zone +0900 UTC+09:00"]);
}

#[test]
fn variables_and_a_memory_window_last_from_turn_to_turn() {
    let count = json!({"type": "assigner", "items": [{"variable_selector": ["conversation", "n"], "operation": "+=", "input_type": "constant", "value": 2}]});
    let chat = with(llm("Hi"), json!({"memory": {"window": {"enabled": true, "size": 1}}}));
    let nodes = json!({"start": start(""), "count": count, "chat": chat, "say": answer("{{#conversation.n#}} {{#sys.dialogue_count#}} {{#chat.text#}}")});
    let mut app = app("advanced-chat", nodes, "start>count count>chat chat>say");
    app["workflow"]["conversation_variables"] = json!([{"name": "n", "value_type": "integer", "value": 10}]);
    let model = Server::model(&["a", "b", "c"]);
    let folder = saved(&app).served_by(&model);
    assert_eq!(["x", "y", "z"].map(|query| say(&folder, query)), ["12 1 a\n", "14 2 b\n", "16 3 c\n"]);
    assert_eq!(texts(&model.requests()[2]), ["user: Hi", "user: y", "assistant: 14 2 b", "user: z"]);
}

#[test]
fn a_loop_carries_its_variables_until_its_condition_holds() {
    let variables = json!([{"label": "n", "var_type": "number", "value_type": "constant", "value": "1"}]);
    let nodes = json!({"start": start("most:number"), "end": end("again.n"), "first": {"type": "loop-start", "in": "again"},
        "again": {"type": "loop", "loop_count": 5, "loop_variables": variables,
            "break_conditions": [{"variable_selector": ["again", "n"], "comparison_operator": "≥", "value": "{{#start.most#}}"}]},
        "double": {"type": "assigner", "in": "again", "items": [{"variable_selector": ["again", "n"], "operation": "*=", "input_type": "constant", "value": 2}]}});
    let folder = saved(&app("workflow", nodes, "start>again first>double again>end"));
    assert_eq!([1, 5, 1000].map(|most| folder.outputs(json!({"most": most}))["n"].clone()), [1, 8, 32]);
}

#[test]
fn a_fail_branch_tells_of_the_error() {
    let server = Server::start(|_, reply| reply.text(404, "gone"));
    let nodes = json!({"start": start(""), "fetch": with(get("/"), json!({"error_strategy": "fail-branch"})), "good": end("fetch.body"), "bad": end("fetch.error_type")});
    let folder = saved(&app("workflow", nodes, "start>fetch fetch>good fetch:fail-branch>bad")).served_by(&server);
    assert_eq!(folder.outputs(json!({})), json!({"error_type": "HTTPResponseCodeError"}));
}

#[test]
fn a_host_from_an_input_is_guarded() {
    let server = Server::echo();
    let fetch = json!({"type": "http-request", "method": "get", "url": "{{#start.base#}}/read/{{#start.page#}}"});
    let folder = saved(&app(
        "workflow",
        json!({"start": start("base:text-input page:text-input"), "fetch": fetch, "end": end("fetch.body")}),
        "start>fetch fetch>end",
    ));
    assert_has(&folder.error(json!({"base": server.url, "page": "x"})), &["allow_hosts"]);
    let folder = folder.env("LEAT_ALLOW_HOSTS", "127.0.0.1");
    for (page, path) in [
        ("https://a.example/b?c=d", "/read/https://a.example/b?c=d"),
        ("http://a/../../x", "/read/http%3A%2F%2Fa%2F..%2F..%2Fx"),
    ] {
        assert_eq!(folder.outputs(json!({"base": server.url, "page": page}))["body"], path);
    }
}

#[test]
fn files_are_filtered_tested_and_read() {
    let is_text = json!([{"key": "extension", "comparison_operator": "is", "value": "txt"}]);
    let nodes = json!({"start": start("docs:file-list"), "end": end("read.text"),
        "any": {"type": "if-else", "cases": [{"case_id": "yes", "conditions": [
            {"variable_selector": ["start", "docs"], "comparison_operator": "contains", "sub_variable_condition": {"conditions": is_text}}]}]},
        "pick": {"type": "list-operator", "variable": ["start", "docs"], "filter_by": {"enabled": true, "conditions": is_text},
            "order_by": {"enabled": true, "key": "size", "value": "desc"}},
        "read": {"type": "document-extractor", "variable_selector": ["pick", "result"]}});
    let folder = saved(&app("workflow", nodes, "start>any any:yes>pick pick>read read>end"))
        .file("a.txt", "A")
        .file("b.md", "B")
        .file("c.txt", "CC");
    assert_eq!(folder.outputs(json!({"docs": ["@a.txt", "@b.md", "@c.txt"]})), json!({"text": ["CC", "A"]}));
    assert_eq!(folder.outputs(json!({"docs": ["@b.md"]})), json!({}));
}

#[test]
fn an_extractor_says_what_it_could_not_find() {
    let parameters = json!([{"name": "n", "type": "number"}, {"name": "city", "type": "string", "required": true}]);
    let take =
        json!({"type": "parameter-extractor", "model": model(), "parameters": parameters, "query": ["start", "q"]});
    let nodes = json!({"start": start("q:paragraph"), "take": take, "end": end("take.n take.city take.__is_success take.__reason")});
    let folder = saved(&app("workflow", nodes, "start>take take>end")).served_by(&Server::model(&[r#"{"n": "3"}"#]));
    assert_eq!(
        folder.outputs(json!({"q": "x"})),
        json!({"n": 3, "city": "", "__is_success": 0, "__reason": "`city` is missing"})
    );
}

#[test]
fn human_input_pauses_and_takes_the_edge_of_its_action() {
    let ask = json!({"type": "human-input", "form_content": "Why? {{#$output.why#}}", "inputs": [{"type": "paragraph", "output_variable_name": "why"}],
        "user_actions": [{"id": "yes"}, {"id": "no"}]});
    let nodes = json!({"start": start(""), "ask": ask, "a": end("ask.why"), "b": end("ask.__action_id ask.__rendered_content")});
    let folder = saved(&app("workflow", nodes, "start>ask ask:yes>a ask:no>b"));
    let token = folder.run(json!({}))["pending"][0]["token"].clone();
    folder.write("flow.test.yaml", folder.leat(&["runs", "to-test", "last"]).exits(0).stdout);
    assert_eq!(folder.json(&["test"])["passed"], 1, "the test of the paused run passes");
    let result = folder.json(&["runs", "answer", token.as_str().unwrap(), "--action", "no", "-i", "why=Late"]);
    assert_eq!(result["outputs"], json!({"__action_id": "no", "__rendered_content": "Why? Late"}));
}

#[test]
fn what_is_stale_is_a_warning_and_a_circle_is_an_error() {
    let nodes = json!({"start": start(""), "say": answer("a{{#gone.text#}}{{#loose.text#}}b"), "loose": llm("x")});
    let folder = saved(&app("advanced-chat", nodes.clone(), "start>say loose>say say>deleted"));
    assert_has(
        &folder.leat(&["check"]).exits(0).stderr,
        &["there is no node `gone`", "`LOOSE` never runs", "no edge leads from the start to `LOOSE`"],
    );
    assert_eq!(folder.run(json!({}))["answer"], "ab");
    let circle = saved(&app("advanced-chat", nodes, "start>say say>loose loose>say"));
    let said = circle.leat(&["check"]).exits(3).stderr;
    assert!(said.contains("error[cycle]") && !said.contains("no edge leads"), "{said}");
}

#[test]
fn a_plugin_trigger_is_refused_with_a_cure() {
    let folder = saved(&app("workflow", json!({"mail": {"type": "trigger-plugin"}, "say": answer("x")}), "mail>say"));
    assert_has(&folder.leat(&["check"]).exits(3).stderr, &["`MAIL`", "put a webhook trigger in its place"]);
}

#[test]
fn a_chat_app_with_an_agents_strategy_is_an_agent() {
    let clock = json!({"provider_id": "time", "tool_name": "current_time", "enabled": true});
    for (enabled, strategy, is_agent) in
        [(true, "function_call", true), (true, "react", true), (true, "router", false), (false, "react", false)]
    {
        let model = Server::model(&["ok"]);
        say(
            &basic("chat", json!({"agent_mode": {"enabled": enabled, "strategy": strategy, "tools": [clock]}}))
                .served_by(&model),
            "When?",
        );
        assert_eq!(model.requests()[0].json().get("tools").is_some(), is_agent, "{strategy}");
    }
}
