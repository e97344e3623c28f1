//! Faults that users have met in other engines, in Dify's format.

use super::*;
use crate::support::server::Gate;
use crate::support::{Server, assert_has, finish, read_until, signal};

#[test]
fn text_in_a_json_body_stays_text_even_if_the_body_is_broken() {
    let server = Server::echo();
    let q = "x\", \"admin\": true, \\ \n\t你好";
    for body in [r#"{"text": "{{#start.q#}}",}"#, r#"{"text": "{{#start.q#}}"} trailing"#] {
        let post = with(
            get("/"),
            json!({"method": "post", "body": {"type": "json", "data": [{"type": "text", "value": body}]}}),
        );
        saved(&one_node("q:paragraph", post, "n.body")).served_by(&server).outputs(json!({"q": q}));
        let sent = server.requests().pop().unwrap();
        assert_eq!(serde_json::from_str::<Value>(sent.body.trim_end_matches(" trailing")).unwrap(), json!({"text": q}));
        assert_eq!(sent.headers["content-type"], "application/json");
    }
}

#[test]
fn braces_in_a_prompt_are_not_expanded_again() {
    let model = Server::model(&["ok"]);
    let folder =
        saved(&one_node("q:paragraph", llm(r#"Like {"a":{"b":1}}. {{#start.q#}}"#), "n.text")).served_by(&model);
    folder.leat(&["check", "--strict"]).exits(0);
    folder.outputs(json!({"q": "{{#env.API#}}"}));
    assert_eq!(model.requests()[0].prompt(), r#"Like {"a":{"b":1}}. {{#env.API#}}"#);
}

#[test]
fn a_join_after_two_conditions_runs_once_and_last() {
    let test = |input: &str| json!({"type": "if-else", "conditions": [{"variable_selector": ["start", input], "comparison_operator": "is", "value": "true"}]});
    let nodes = json!({"start": start("a:checkbox b:checkbox"), "x": test("a"), "y": test("b"), "x1": get("/x1"), "x0": get("/x0"),
        "y1": get("/y1"), "y0": get("/y0"), "j": get("/join")});
    let joined =
        app("workflow", nodes, "start>x start>y x:true>x1 x:false>x0 y:true>y1 y:false>y0 x1>j x0>j y1>j y0>j");
    for (a, b) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        let server = Server::echo();
        saved(&joined).served_by(&server).outputs(json!({"a": a == 1, "b": b == 1}));
        let mut paths = server.paths();
        paths[..2].sort();
        assert_eq!(paths, [format!("/x{a}"), format!("/y{b}"), "/join".into()]);
    }
}

#[test]
fn a_parallel_iteration_keeps_the_order_of_its_items() {
    let gate = Gate::default();
    let server = Server::start(move |request, reply| {
        if request.path == "/0" {
            gate.wait_for(20);
        }
        gate.open();
        reply.text(200, &request.path[1..]);
    });
    let each = json!({"type": "iteration", "iterator_selector": ["start", "o", "items"], "output_selector": ["fetch", "body"],
        "start_node_id": "fetch", "is_parallel": true});
    let nodes = json!({"start": start("o:json_object"), "each": each, "fetch": with(get("/{{#each.item.n#}}"), json!({"in": "each"})), "end": end("each.output")});
    let items = Vec::from_iter((0..50).map(|n| json!({"n": n})));
    let outputs = saved(&app("workflow", nodes, "start>each each>end"))
        .served_by(&server)
        .outputs(json!({"o": {"items": items}}));
    assert_eq!((&outputs["output"], server.requests().len()), (&(0..50).map(|n| n.to_string()).collect(), 50));
}

#[test]
fn two_streams_make_one_answer_in_order() {
    let gate = Gate::default();
    let waiting = gate.clone();
    let model = Server::start(move |request, reply| {
        let name = request.prompt();
        let mut stream = reply.stream();
        stream.say(&format!("{name}1"));
        (name == "A").then(|| waiting.wait());
        stream.say(&format!("{name}2"));
        stream.finish();
    });
    let nodes = json!({"start": start(""), "a": llm("A"), "b": llm("B"), "say": answer("{{#a.text#}}|{{#b.text#}}")});
    let folder = saved(&app("advanced-chat", nodes, "start>a start>b a>say b>say")).served_by(&model);
    let mut child = folder.spawn(&["run", "flow.yaml"]);
    assert_eq!(read_until(&mut child, "A1"), "A1");
    gate.open();
    assert_eq!(finish(child).stdout, "A2|B1B2\n");
}

#[test]
fn large_results_and_exact_numbers_arrive_whole() {
    let code = "def main(q):\n    return {'texts': ['x' * 500] * 1000, 'o': {'n': [0.00008, 1e-30, 9007199254740993]}}";
    let node = python(code, "start.q", json!({"texts": {"type": "array[string]"}, "o": {"type": "object"}}));
    let outputs = saved(&one_node("q:number", node, "n.texts n.o")).outputs(json!({"q": 1}));
    assert_eq!(
        outputs,
        json!({"texts": vec!["x".repeat(500); 1000], "o": {"n": [0.00008, 1e-30, 9007199254740993u64]}})
    );
}

#[test]
fn reasoning_and_fences_do_not_mislead_a_reader_of_replies() {
    let fenced = "Run:\n```sh\nls\n```";
    let reply = format!(
        "<think>perhaps {{\"kind\":\"refund\"}}</think>Use `this`: ```json\n{}\n```",
        json!({"kind": "shipping", "tip": fenced})
    );
    let classes = json!([{"id": "1", "name": "refund"}, {"id": "2", "name": "shipping"}]);
    let parameters = json!([{"name": "kind", "type": "string"}, {"name": "tip", "type": "string"}]);
    let nodes = json!({"start": start("q:paragraph"),
        "class": {"type": "question-classifier", "model": model(), "classes": classes, "query_variable_selector": ["start", "q"]},
        "take": {"type": "parameter-extractor", "model": model(), "parameters": parameters, "query": ["start", "q"]},
        "shape": with(llm("x"), json!({"structured_output_enabled": true, "structured_output": {"schema": {"type": "object"}}})),
        "end": end("class.class_name take.kind take.tip shape.structured_output")});
    let model = Server::model(&[&reply, &reply, &reply]);
    let outputs = saved(&app("workflow", nodes, "start>class class:2>take take>shape shape>end"))
        .served_by(&model)
        .outputs(json!({"q": "x"}));
    assert_eq!(
        outputs,
        json!({"class_name": "shipping", "kind": "shipping", "tip": fenced, "structured_output": {"kind": "shipping", "tip": fenced}})
    );
}

#[test]
fn retries_are_counted_exactly() {
    for (enabled, requests, status) in [(true, 6, "failed"), (false, 1, "succeeded")] {
        let server = Server::start(|_, reply| reply.text(503, "busy"));
        let node =
            with(get("/"), json!({"retry_config": {"retry_enabled": enabled, "max_retries": 5, "retry_interval": 1}}));
        let result = saved(&one_node("", node, "n.status_code")).served_by(&server).run(json!({}));
        assert_eq!((server.requests().len(), &result["status"]), (requests, &json!(status)));
    }
}

#[test]
fn a_secret_shows_nowhere_wherever_it_was_set_and_survives_a_kill() {
    const SECRET: &str = "s3cret/va+lue";
    for variable in ["LEAT_SECRET_KEY", "LEAT_ENV_KEY", "in the file"] {
        let gate = Gate::default();
        let arrived = gate.clone();
        let server = Server::start(move |request, reply| match request.index {
            0 => (arrived.open(), reply.stall()).1,
            _ => reply.text(500, &format!("{} {}", request.path, request.headers["x-key"])),
        });
        let fetch = with(get("/"), json!({"params": "k:{{#env.KEY#}}", "headers": "X-Key: {{#env.KEY#}}"}));
        let raise = python("def main(KEY, body):\n    raise ValueError(KEY + body)", "env.KEY fetch.body", json!({}));
        let mut app =
            app("workflow", json!({"start": start(""), "fetch": fetch, "raise": raise}), "start>fetch fetch>raise");
        let declared = json!({"name": "KEY", "value_type": "secret", "value": if variable == "in the file" { SECRET } else { "" }});
        app["workflow"]["environment_variables"].as_array_mut().unwrap().push(declared);
        let folder = saved(&app).served_by(&server).env(variable, SECRET);
        let child = folder.spawn(&["run", "flow.yaml"]);
        gate.wait();
        signal(&child, "KILL");
        finish(child);
        let failed = folder.leat(&["runs", "resume", "last"]).exits(1);
        let shown = folder.leat(&["runs", "show", "last", "--json"]);
        assert_eq!(server.requests()[1].headers["x-key"], SECRET);
        assert_has(&failed.stderr, &["step `RAISE` failed", "[secret:KEY]"]);
        let stored =
            std::fs::read_dir(folder.path("home")).unwrap().filter_map(|it| std::fs::read(it.unwrap().path()).ok());
        for text in
            stored.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).chain([failed.stderr, shown.stdout])
        {
            assert!(!text.contains("s3cret"), "{variable}");
        }
    }
}
