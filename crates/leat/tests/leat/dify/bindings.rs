//! Plugins, datasets and providers.

use super::*;
use crate::support::{Server, assert_has};

fn plugin(name: &str, parameters: Value) -> Value {
    let (provider, tool) = name.rsplit_once('/').unwrap();
    let mixed = parameters
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, value)| (name.clone(), json!({"type": "mixed", "value": value})));
    json!({"type": "tool", "provider_name": provider, "tool_name": tool, "tool_parameters": Value::Object(mixed.collect())})
}

fn translator() -> Folder {
    let translate = with(
        plugin("acme/words/words/translate", json!({"content": "{{#start.q#}}"})),
        json!({"tool_configurations": {"dest": "en", "unset": null}}),
    );
    let nodes = json!({"start": start("q:paragraph"), "first": get("/first"), "call": translate, "end": end("call.text call.json")});
    saved(&app("workflow", nodes, "start>first first>call call>end"))
}

#[test]
fn what_is_unbound_is_refused_before_anything_is_spent_and_can_still_be_tested() {
    let server = Server::echo();
    let folder = translator().served_by(&server);
    assert_has(
        &folder.leat(&["check"]).exits(0).stderr,
        &["warning[unbound]", "[plugins.\"words/translate\"]", "`dest` and `content`"],
    );
    assert_has(
        &folder.leat(&["run", "flow.yaml", "-i", "q=x"]).exits(3).stderr,
        &["plugin `words/translate` is not bound"],
    );
    assert_eq!(folder.json(&["run", "flow.yaml", "--dry-run"])["outputs"]["text"], "<CALL.text>");
    let case = "{name: c, inputs: {q: x}, mocks: {FIRST: {}, CALL: {text: Hi}}, expect: {outputs: {text: Hi}, calls: {CALL: {content: x}}}}";
    folder.file("flow.test.yaml", format!("flow: flow.yaml\ncases: [{case}]")).leat(&["test"]).exits(0);
    assert!(server.requests().is_empty());

    let search =
        json!({"type": "knowledge-retrieval", "dataset_ids": ["d-1"], "query_variable_selector": ["sys", "query"]});
    let far = with(llm("x"), json!({"model": {"provider": "langgenius/faraway/faraway", "name": "m"}}));
    let folder =
        saved(&app("workflow", json!({"start": start(""), "search": search, "far": far}), "start>search search>far"));
    assert_has(&folder.leat(&["run", "flow.yaml"]).exits(3).stderr, &["\"d-1\" = \"docs\"", "[providers.faraway]"]);
}

#[test]
fn a_plugin_is_bound_to_an_endpoint_or_to_a_flow() {
    let server = Server::start(|_, reply| reply.json(&json!({"text": "Hello"})));
    let endpoint = format!("[plugins.'words/*']\nurl = '{}/{{tool}}'\nkey_secret = 'KEY'", server.url);
    let folder = translator().served_by(&server).env("LEAT_SECRET_KEY", "the-key").file("leat.toml", endpoint);
    assert_eq!(folder.outputs(json!({"q": "你好"})), json!({"text": "Hello", "json": [{"text": "Hello"}]}));
    let sent = &server.requests()[1];
    assert_eq!(
        (&*sent.path, &*sent.headers["authorization"], sent.json()),
        ("/translate", "Bearer the-key", json!({"dest": "en", "content": "你好"}))
    );

    folder.write("leat.toml", "[plugins.'words/translate']\ntool = 'echo'\ninputs = {query = 'content'}");
    assert_has(&folder.error(json!({"q": "x"})), &["there is no tool `echo`"]);
    folder.write("echo.yaml", "kind: chatflow\nname: echo\npublish: {asTool: true}\nanswer: '<{{ sys.query }}>'");
    assert_eq!(folder.outputs(json!({"q": "x"}))["text"], "<x>");
}

#[test]
fn an_object_with_a_key_named_value_arrives_whole() {
    let server = Server::echo();
    let length = json!({"value": 1, "unit": "m"});
    let given = json!({"typed": {"type": "constant", "value": length}, "bare": length, "lone": {"type": "constant", "value": {"value": 2}}});
    let call = with(plugin("units/convert", json!({})), json!({"tool_parameters": given}));
    saved(&one_node("", call, "n.text"))
        .file("leat.toml", format!("[plugins.'units/*']\nurl = '{}'", server.url))
        .outputs(json!({}));
    assert_eq!(server.requests()[0].json(), json!({"typed": length, "bare": length, "lone": {"value": 2}}));
}

#[test]
fn common_plugins_need_no_binding() {
    let parse = plugin(
        "langgenius/json_process/json_process/parse",
        json!({"content": "{{#start.o#}}", "json_filter": "a[1]"}),
    );
    let sum = plugin("maths/eval_expression", json!({"expression": "{{#parse.text#}} * 2"}));
    let nodes = json!({"start": start("o:json_object"), "parse": parse, "sum": sum, "end": end("sum.text")});
    assert_eq!(
        saved(&app("workflow", nodes, "start>parse parse>sum sum>end")).outputs(json!({"o": {"a": [1, 21]}})),
        json!({"text": "42"})
    );
}

#[test]
fn an_agent_node_offers_an_endpoint_by_the_apps_own_schema() {
    let weather = Server::start(|_, reply| reply.text(200, "Sunny"));
    let llm = Server::scripted_model(&[json!({"calls": [["today", {"city": "Oslo"}]]}), json!("Go out.")]);
    let tool = json!({"provider_name": "weather", "tool_name": "today", "settings": {"units": {"value": "metric"}}, "parameters": {"city": {"auto": 1, "value": null}},
        "schemas": [{"name": "city", "form": "llm", "type": "select", "required": true, "options": [{"value": "Oslo", "label": {"en_US": "Capital"}}]}, {"name": "units", "form": "form", "type": "select"}]});
    let given = json!({"model": {"value": model()}, "tools": {"value": [tool]}, "instruction": {"value": "For {{#start.who#}}."}, "query": {"value": "{{#sys.query#}}"}});
    let nodes = json!({"start": start("who:text-input"), "agent": {"type": "agent", "agent_parameters": given}, "say": answer("{{#agent.text#}}")});
    let folder = saved(&app("advanced-chat", nodes, "start>agent agent>say")).served_by(&llm);
    folder.write("leat.toml", format!("[plugins.'weather/today']\nurl = '{}'", weather.url));
    assert_eq!(folder.leat(&["run", "flow.yaml", "-i", "who=Ada", "-q", "Oslo?"]).exits(0).stdout, "Go out.\n");
    assert_eq!(llm.requests()[0].json()["messages"][0]["content"], "For Ada.");
    assert_eq!(
        llm.requests()[0].json()["tools"][0]["function"]["parameters"]["properties"]["city"]["enum"],
        json!(["Oslo"])
    );
    assert_eq!(
        (weather.requests()[0].json(), llm.requests()[1].prompt()),
        (json!({"city": "Oslo", "units": "metric"}), "Sunny".into())
    );
}
