//! `leat compile`. Each flow in `compiled/` is run beside its Dify file, once for each of its `# inputs:` lines.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Folder, Server, assert_has, repository};

/// Writes `app.yaml` from `flow.yaml`.
fn compile(folder: &Folder) {
    folder.write("app.yaml", folder.leat(&["compile", "flow.yaml"]).exits(0).stdout);
}

fn app(folder: &Folder, flags: &[&str]) -> Value {
    folder.json(&[&["compile", "flow.yaml"], flags].concat())["app"].clone()
}

fn nodes(app: &Value) -> &[Value] {
    app["workflow"]["graph"]["nodes"].as_array().unwrap()
}

fn node<'a>(app: &'a Value, id: &str) -> &'a Value {
    nodes(app).iter().find(|node| node["id"] == id).unwrap()
}

fn fixture(name: &str) -> String {
    fs::read_to_string(repository().join(format!("crates/leat/tests/leat/compiled/{name}.yaml"))).unwrap()
}

fn assert_runs_alike(name: &str) {
    assert_runs_alike_with(name, &Server::start(|_, reply| reply.text(200, "fine")));
}

fn assert_runs_alike_with(name: &str, server: &Server) {
    let flow = fixture(name);
    let folder = Folder::new().file("flow.yaml", &flow).served_by(server);
    let folder = folder.env("LEAT_SECRET_KEY", "open-sesame").env("LEAT_ALLOW_HOSTS", "127.0.0.1");
    compile(&folder);
    for (index, inputs) in flow.lines().filter_map(|line| line.strip_prefix("# inputs: ")).enumerate() {
        let [(wanted, _), (got, error)] = ["flow.yaml", "app.yaml"].map(|file| {
            let before = server.requests().len();
            let result = folder.json(&["run", file, "--inputs", inputs, "--query", "hello"]);
            let sent = server.requests().split_off(before).into_iter();
            let sent: Vec<_> = sent.map(|it| json!([it.path, it.headers.get("x-note"), it.body])).collect();
            (json!([result["status"], result["outputs"], result["answer"], sent]), result["error"].clone())
        });
        assert_eq!(got, wanted, "{inputs}: {error}");
        assert!(index > 0 || got[0] == "succeeded", "{error}");
    }
}

#[test]
fn values_are_encoded_for_requests() {
    assert_runs_alike("requests");
}

#[test]
fn expressions_and_their_steps_give_the_same() {
    assert_runs_alike("expressions");
}

#[test]
fn conditions_decide_alike() {
    assert_runs_alike("conditions");
}

#[test]
fn loops_carry_their_values() {
    assert_runs_alike("loops");
}

#[test]
fn fallbacks_and_joins_give_the_same_fields() {
    assert_runs_alike("failures");
}

#[test]
fn variables_keep_null_and_their_types() {
    assert_runs_alike("variables");
}

#[test]
fn prompts_and_structured_replies_are_the_same() {
    let one_run = [r#"{"intent": "refund", "items": [{"sku": "x1"}]}"#, "done"];
    assert_runs_alike_with("models", &Server::model(&one_run.repeat(4)));
}

#[test]
fn memory_sends_the_same_messages() {
    let server = Server::model(&["one", "two", "one", "two"]);
    let folder = Folder::with_flow(
        r#"
steps:
  - {id: ask, type: llm, memory: 2, prompt_template: [{role: system, text: Be brief}, {role: user, text: "Q: {{ sys.query }}"}]}
answer: "{{ ask.text }}""#,
    )
    .served_by(&server);
    compile(&folder);
    for (file, conversation) in [("flow.yaml", "a"), ("app.yaml", "b")] {
        for query in ["first", "second"] {
            folder.leat(&["run", file, "--conversation", conversation, "--query", query]).exits(0);
        }
    }
    let sent: Vec<_> = server.requests().iter().map(|request| request.json()["messages"].clone()).collect();
    assert_eq!(sent[1].as_array().unwrap().len(), 4);
    assert_eq!(sent[..2], sent[2..]);
}

#[test]
fn an_approval_and_a_document_come_through() {
    let folder = Folder::with_flow(
        r#"
inputs: {doc: {type: file}}
steps:
  - {id: read, type: extract-text, file: "{{ inputs.doc }}"}
  - {id: ok, type: approval, prompt: "Send {{ inputs.doc.name }}?", timeout: 7200, fields: {note: {type: string, required: false}}}
outputs: {text: "{{ read.text }}", action: "{{ ok.action }}", note: "{{ ok.note }}"}"#,
    )
    .file("a.txt", "hello");
    compile(&folder);
    for file in ["flow.yaml", "app.yaml"] {
        let paused = folder.leat(&["run", file, "-i", "doc=@a.txt", "--json"]).exits(4).json();
        let done = folder.json(&[
            "runs",
            "answer",
            paused["pending"][0]["token"].as_str().unwrap(),
            "--action",
            "reject",
            "-i",
            "note=no",
        ]);
        assert_eq!(done["outputs"], json!({"text": "hello", "action": "reject", "note": "no"}), "{done}");
    }
}

#[test]
fn retrieval_finds_the_same_passages() {
    let folder = Folder::with_flow(
        r#"
steps: [{id: find, type: knowledge-retrieval, query: "how long {{ sys.query }}", dataset_ids: [shop], top_k: 1}]
answer: "{{ find.result[0].content }}""#,
    )
    .file("leat.toml", "[knowledge.shop]\npaths = [\"docs\"]\n")
    .file("docs/returns.md", "Returns take 30 days.")
    .file("docs/shipping.md", "Shipping is free.");
    compile(&folder);
    for file in ["flow.yaml", "app.yaml"] {
        let result = folder.json(&["run", file, "--query", "do returns take"]);
        assert_eq!(result["answer"], "Returns take 30 days.", "{result}");
    }
}

#[test]
fn secrets_and_settings_stay_names() {
    let folder = Folder::new().file("flow.yaml", fixture("requests"));
    let folder = folder.env("LEAT_SECRET_KEY", "open-sesame").env("LEAT_ENV_API", "http://private.test");
    let text = folder.leat(&["compile", "flow.yaml"]).exits(0).stdout;
    assert!(!text.contains("open-sesame") && !text.contains("private.test"));
    assert_eq!(text, folder.leat(&["compile", "flow.yaml"]).stdout);
    let app = app(&folder, &[]);
    let variables = app["workflow"]["environment_variables"].as_array().unwrap().iter();
    let variables: Vec<_> = variables.map(|it| json!([it["name"], it["value_type"], it["value"]])).collect();
    assert_eq!(variables, [json!(["API", "string", ""]), json!(["KEY", "secret", ""])]);
}

#[test]
fn nodes_run_left_to_right_inside_their_containers() {
    for name in ["conditions", "loops", "failures"] {
        let app = app(&Folder::new().file("flow.yaml", fixture(name)), &[]);
        let edges = |node: &Value| {
            let [x, y] = ["x", "y"].map(|axis| node["positionAbsolute"][axis].as_u64().unwrap());
            [x, y, x + node["width"].as_u64().unwrap(), y + node["height"].as_u64().unwrap()]
        };
        for edge in app["workflow"]["graph"]["edges"].as_array().unwrap() {
            let [from, to] = ["source", "target"].map(|end| edges(node(&app, edge[end].as_str().unwrap())));
            assert!(from[2] < to[0], "{edge}");
        }
        for one in nodes(&app) {
            let [left, top, right, bottom] = edges(one);
            if let Some(around) = one["parentId"].as_str().map(|id| edges(node(&app, id))) {
                assert!(around[0] < left && around[1] < top && right < around[2] && bottom < around[3], "{one}");
            }
            for other in nodes(&app).iter().filter(|it| it["parentId"] == one["parentId"] && *it != one).map(edges) {
                assert!(right < other[0] || other[2] < left || bottom < other[1] || other[3] < top, "{one}");
            }
        }
    }
}

#[test]
fn a_step_without_a_model_takes_the_flag_or_the_default() {
    let folder = Folder::with_flow(
        r#"
steps:
  - {id: any, type: llm, prompt: Hi}
  - {id: named, type: llm, provider: anthropic, model: own, prompt: "{{ any.text }}"}
answer: "{{ named.text }}""#,
    );
    assert_has(&folder.leat(&["compile", "flow.yaml"]).exits(3).stderr, &["names no model", "flow.yaml:4"]);
    folder.write("leat.toml", "model = \"openai/usual\"");
    let models = |flags| ["any", "named"].map(|id| node(&app(&folder, flags), id)["data"]["model"]["name"].clone());
    assert_eq!(models(&[]), ["usual", "own"]);
    assert_eq!(models(&["--model", "openai/asked"]), ["asked", "own"]);
}

#[test]
fn everything_that_dify_lacks_is_reported_at_its_line() {
    let folder = Folder::with_flow(
        r#"
inputs: {rows: {type: "array[number]"}}
steps:
  - {id: sum, type: tool, toolType: calculator, inputs: {expression: "1+1"}}
  - {id: a, type: http, method: GET, url: "https://example.com/{{ sys.idempotency_key }}"}
  - {id: b, type: http, method: GET, url: "https://example.com/{{ secrets.KEY }}/{{ a.body }}"}
  - {id: c, type: http, method: GET, url: "https://example.com", retry: {enabled: false}, on_error: continue}
  - {id: d, type: code, code: return 1;, limits: {timeout_ms: 5}}
  - {id: e, type: approval, prompt: Go?, timeout: 90}
  - {id: f, retry: {}, loop: {max: 2, steps: [{id: g, type: code, code: return 1;}]}}
outputs: {query: "{{ sys.query }}"}"#,
    );
    let result = folder.leat(&["compile", "flow.yaml", "--json"]).exits(3).json();
    let found = result["diagnostics"].as_array().unwrap().iter().filter(|it| it["code"] == "not-in-dify");
    assert_eq!(
        found.map(|it| it["line"].as_u64().unwrap()).collect::<Vec<_>>(),
        [3, 5, 6, 7, 8, 9, 10, 11, 12],
        "{result}"
    );
    assert_eq!(folder.leat(&["compile", "flow.yaml"]).stdout, "");
}

#[test]
fn a_filter_that_dify_lacks_is_refused_inside_map() {
    let flow = |filter| Folder::with_flow(&format!("answer: \"{{{{ [sys.query] | map('{filter}') | join }}}}\""));
    assert_has(&flow("text").leat(&["compile", "flow.yaml"]).exits(3).stderr, &["Dify has no filter `text`"]);
    compile(&flow("trim"));
}

#[test]
fn only_a_flow_is_compiled() {
    let folder = Folder::with_flow("answer: hi").file("desk.yaml", "kind: agent\nname: desk\n");
    compile(&folder);
    assert_has(&folder.leat(&["compile", "app.yaml"]).exits(3).stderr, &["is a Dify app file already"]);
    assert_has(&folder.leat(&["compile", "desk.yaml"]).exits(3).stderr, &["is an agent"]);
}
