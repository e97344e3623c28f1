//! `leat import`.

use std::fs;

use fastrand::Rng;

use super::*;
use crate::support::{Server, assert_has};

fn imported(app: &Value) -> String {
    saved(app).leat(&["import", "flow.yaml"]).exits(0).stdout
}

fn if_else(words: &[&str], operator: &str, input: &str) -> Value {
    let case = |(index, word)| {
        let condition = json!({"variable_selector": ["start", input], "comparison_operator": operator, "value": word});
        json!({"case_id": format!("c{index}"), "conditions": [condition]})
    };
    json!({"type": "if-else", "cases": Vec::from_iter(words.iter().enumerate().map(case))})
}

/// Requests that may fail, choices and aggregators, joined by edges at random.
fn random_app(rng: &mut Rng) -> Value {
    let mut nodes = json!({"start": start("a:text-input b:text-input")});
    let mut handles = vec!["start".to_owned()];
    let mut fields = vec!["start.a".to_owned()];
    let mut edges = Vec::new();
    for number in 0..rng.usize(4..12) {
        let id = format!("n{number}");
        for _ in 0..rng.usize(1..4) {
            edges.push(format!("{}>{id}", handles[rng.usize(handles.len().saturating_sub(5)..handles.len())]));
        }
        let input = ["a", "b"][rng.usize(..2)];
        let own: &[&str] = match rng.u8(..6) {
            0 => {
                nodes[&id] = if_else(&["x"], "contains", input);
                &[":c0", ":false"]
            }
            1 => {
                nodes[&id] = if_else(&["x", "y"], ["is", "start with"][rng.usize(..2)], input);
                &[":c0", ":c1", ":false"]
            }
            2 => {
                nodes[&id] = get(&format!("/{id}?may_fail={{{{#start.{input}#}}}}"));
                nodes[&id]["error_strategy"] = "fail-branch".into();
                &["", ":fail-branch"]
            }
            _ => {
                nodes[&id] = get(&format!("/{id}"));
                fields.push(format!("{id}.body"));
                &[""]
            }
        };
        handles.extend(own.iter().map(|handle| format!("{id}{handle}")));
    }
    fields.reverse();
    nodes["merge"] =
        json!({"type": "variable-aggregator", "variables": Vec::from_iter(fields.iter().map(|it| selector(it)))});
    nodes["end"] = end("merge.output");
    edges.extend(handles.iter().map(|handle| format!("{handle}>merge")).chain(["merge>end".into()]));
    app("workflow", nodes, &edges.join(" "))
}

#[test]
fn any_graph_takes_the_same_ways_after_import() {
    let server =
        Server::start(|request, reply| reply.text(if request.path.ends_with("=y") { 400 } else { 200 }, &request.path));
    let mut rng = Rng::with_seed(22);
    for _ in 0..25 {
        let app = random_app(&mut rng);
        let flow = imported(&app);
        let folder = saved(&app).file("new.yaml", &flow).served_by(&server);
        for (a, b) in [("x", "y"), ("y", "z"), ("z", "x")] {
            let [wanted, got] = ["flow.yaml", "new.yaml"].map(|file| {
                let before = server.requests().len();
                let inputs = json!({"a": a, "b": b}).to_string();
                let result = folder.json(&["run", file, "--no-history", "--inputs", &inputs]);
                let mut sent = server.paths().split_off(before);
                sent.sort();
                (result["status"].clone(), result["outputs"].clone(), sent)
            });
            assert_eq!(wanted.0, "succeeded");
            assert_eq!(got, wanted, "with {a} and {b}:\n{flow}");
        }
    }
}

fn desk() -> Value {
    let classes = json!([{"id": "1", "name": "refund"}, {"id": "2", "name": "other"}]);
    let mut lookup = get("/orders");
    lookup["authorization"] =
        json!({"type": "api-key", "config": {"type": "bearer", "api_key": "pasted-into-the-node"}});
    lookup["headers"] = "X-Shop: {{#env.SHOP#}}".into();
    let nodes = json!({
        "start": start(""),
        "triage": {"type": "question-classifier", "model": model(), "classes": classes, "query_variable_selector": ["sys", "query"]},
        "lookup": lookup,
        "refund": llm(&format!("{}Orders: {{{{#lookup.body#}}}}", "Be kind.\n".repeat(12))),
        "chat": llm("Keep {{name}} as it is: {{#sys.query#}}"),
        "merge": {"type": "variable-aggregator", "variables": [["refund", "text"], ["chat", "text"]]},
        "say": answer("{{#merge.output#}}"),
    });
    let mut app = app(
        "advanced-chat",
        nodes,
        "start>triage triage:1>lookup lookup>refund triage:2>chat refund>merge chat>merge merge>say",
    );
    let secret = json!({"name": "SHOP", "value_type": "secret", "value": "declared-as-a-secret"});
    app["workflow"]["environment_variables"].as_array_mut().unwrap().push(secret);
    let nodes = app["workflow"]["graph"]["nodes"].as_array_mut().unwrap();
    nodes.iter_mut().find(|node| node["id"] == "chat").unwrap()["data"]["title"] = "闲聊".into();
    nodes.iter_mut().find(|node| node["id"] == "lookup").unwrap()["data"]["desc"] = "The shop's own API.".into();
    app
}

#[test]
fn an_app_reads_as_if_written_for_leat() {
    insta::assert_snapshot!(imported(&desk()));
}

#[test]
fn a_project_has_files_a_test_and_no_secret() {
    let folder = saved(&desk());
    let written = folder.json(&["import", "flow.yaml", "--out", "new"]);
    let names =
        ["flow.yaml", "prompts/flow/refund-user.md", "leat.toml", ".env.example", ".gitignore", "flow.test.yaml"];
    assert_eq!(written["files"], json!(names));
    let all: String = names.iter().map(|name| fs::read_to_string(folder.path("new").join(name)).unwrap()).collect();
    assert!(!all.contains("pasted-into") && !all.contains("declared-as"), "{all}");
    assert_has(&all, &["LEAT_SECRET_SHOP=\n", "LEAT_SECRET_FLOW_LOOKUP_KEY=\n", "OPENAI_API_KEY=\n"]);
    folder.leat(&["check", "--strict", "new"]).exits(0);
    folder.leat(&["test", "new"]).exits(0);

    folder.write("new/flow.yaml", "mine");
    fs::remove_file(folder.path("new/leat.toml")).unwrap();
    assert_has(&folder.leat(&["import", "flow.yaml", "--out", "new"]).exits(1).stderr, &["nothing was written"]);
    assert_eq!(fs::read_to_string(folder.path("new/flow.yaml")).unwrap(), "mine");
    assert!(!folder.path("new/leat.toml").exists());
}

#[test]
fn a_folder_is_imported_as_far_as_it_can_be() {
    let yaml = |app: Value| leat_yaml::write(&app.into());
    let leaky = json!({"type": "code", "code": "def main():\n    return {'x': 'declared-as-a-secret'}", "outputs": {"x": {"type": "string"}}});
    let mut leaky = one_node("", leaky, "n.x");
    leaky["workflow"]["environment_variables"] = desk()["workflow"]["environment_variables"].clone();
    let folder = Folder::new()
        .file("old/a b.yml", yaml(desk()))
        .file("old/more/a-b.yml", yaml(desk()))
        .file("old/leaky.yml", yaml(leaky));
    let done = folder.leat(&["import", "old", "--out", "new"]).exits(3);
    assert_has(&done.stderr, &["the value of secret `SHOP` is written out here", "leaky.yml:"]);
    assert_has(&done.stdout, &["Imported 2 of 3 apps"]);
    assert!(folder.path("new/a-b.yaml").exists() && folder.path("new/a-b-2.yaml").exists());
}

#[test]
fn an_agent_app_becomes_an_agent_that_asks_the_same() {
    let tool = |provider: &str, name: &str, given| json!({"enabled": true, "provider_id": provider, "tool_name": name, "tool_parameters": given});
    let tools =
        [tool("shop", "stock", json!({"sku": "", "store": "Oslo"})), tool("maths", "eval_expression", json!({}))];
    let config = json!({"model": model(), "pre_prompt": "You serve {{town}}.", "agent_mode": {"tools": tools, "max_iteration": 3},
        "user_input_form": [{"text-input": {"variable": "town", "required": true}}]});
    let app = json!({"app": {"mode": "agent-chat", "name": "Desk"}, "model_config": config});
    let agent = imported(&app);
    assert!(agent.starts_with("kind: agent\n"), "{agent}");
    let server = Server::model(&["Hello", "Hello"]);
    let settings = "[plugins.\"shop/stock\"]\nurl = \"http://127.0.0.1:1/stock\"";
    let folder = saved(&app).file("new.yaml", &agent).file("leat.toml", settings).served_by(&server);
    for file in ["flow.yaml", "new.yaml"] {
        folder.leat(&["run", file, "-q", "Hi"]).exits(3);
        folder.leat(&["run", file, "-q", "Hi", "-i", "town=Bergen"]).exits(0);
    }
    let sent = server.requests();
    assert_eq!(sent[1].json(), sent[0].json(), "{agent}");
    assert_has(&sent[0].body, &["Bergen", "sku", "calculator", "temperature"]);
}

#[test]
fn a_password_in_an_address_is_taken_out_and_a_plain_key_is_left() {
    let mut post = get("/rows?key=city_name");
    post["method"] = "post".into();
    let body = json!({"database": "mysql://shop:hunter2-hunter2@db/orders", "key": "weather_today"}).to_string();
    post["body"] = json!({"type": "json", "data": [{"type": "text", "value": body}]});
    let flow = imported(&app(
        "workflow",
        json!({"start": start(""), "post": post, "end": end("post.body")}),
        "start>post post>end",
    ));
    assert_has(&flow, &["key=city_name", "weather_today", "secrets.POST_KEY"]);
    assert!(!flow.contains("hunter2"), "{flow}");
}
