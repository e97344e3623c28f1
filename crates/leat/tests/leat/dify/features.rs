//! What an app relies on besides its nodes. Each case runs the export, and then what `leat import` makes of it.

use super::*;
use crate::support::{Server, assert_has};

fn with_import(folder: Folder) -> Folder {
    let flow = folder.leat(&["import", "flow.yaml"]).exits(0).stdout;
    folder.file("new.yaml", flow)
}

const BOTH: [&str; 2] = ["flow.yaml", "new.yaml"];

fn chat(features: Value) -> Value {
    let nodes = json!({"start": start(""), "n": llm("{{#sys.query#}}"), "say": answer("{{#n.text#}}")});
    let mut app = app("advanced-chat", nodes, "start>n n>say");
    app["workflow"]["features"] = features;
    app
}

#[test]
fn a_barred_word_is_neither_asked_nor_streamed() {
    let reply = |text| json!({"enabled": true, "preset_response": text});
    let config = json!({"keywords": "Rhubarb\n\nquince", "inputs_config": reply("Not here."), "outputs_config": reply("Withheld.")});
    let mut app = chat(json!({"sensitive_word_avoidance": {"enabled": true, "type": "keywords", "config": config}}));
    let server = Server::model(&["Try a QUINCE", "Try a pear"].repeat(2));
    let folder = with_import(saved(&app).served_by(&server));
    for file in BOTH {
        let said =
            ["Some rhubarb?", "Fruit?", "Fruit?"].map(|query| folder.leat(&["run", file, "-q", query]).exits(0).stdout);
        assert_eq!(said, ["Not here.\n", "Withheld.\n", "Try a pear\n"]);
    }
    assert_eq!(server.requests().len(), 4);

    app["workflow"]["features"]["sensitive_word_avoidance"]["type"] = "openai_moderation".into();
    assert_has(
        &saved(&app).leat(&["run", "flow.yaml", "-q", "Hi"]).exits(3).stderr,
        &["moderation of type `openai_moderation`"],
    );
}

#[test]
fn questions_are_suggested_after_an_answer() {
    let server = Server::model(&["A pear.", r#"["Why?", "Is it ripe?"]"#].repeat(2));
    let folder =
        with_import(saved(&chat(json!({"suggested_questions_after_answer": {"enabled": true}}))).served_by(&server));
    for file in BOTH {
        let result = folder.json(&["run", file, "-q", "Fruit?"]);
        assert_eq!((&result["answer"], &result["suggestions"]), (&json!("A pear."), &json!(["Why?", "Is it ripe?"])));
    }
    assert_has(&server.requests()[1].body, &["user: Fruit?", "assistant: A pear."]);
}

#[test]
fn a_metadata_filter_is_carried_out_or_refused() {
    let search = |kind: &str, operator: &str| {
        let conditions = json!([{"name": "tenant", "comparison_operator": operator, "value": "{{#start.who#}}"}]);
        let node = json!({"type": kind, "dataset_ids": ["notes"], "control_space_ids": ["notes"], "query_variable_selector": ["start", "q"],
            "metadata_filtering_mode": "manual", "metadata_filtering_conditions": {"conditions": conditions}});
        saved(&one_node("who:text-input q:text-input", node, "n.result"))
    };
    for kind in ["knowledge-retrieval", "knowledge-retrieval-v2"] {
        let folder =
            with_import(search(kind, "is").file("a.md", "The gate code is 11.").file("b.md", "The gate code is 22."));
        folder.leat(&["kb", "add", "notes", "a.md", "--meta", "tenant=acme"]).exits(0);
        folder.leat(&["kb", "add", "notes", "b.md", "--meta", "tenant=globex"]).exits(0);
        for file in BOTH {
            let found =
                folder.json(&["run", file, "-i", "who=globex", "-i", "q=gate code"])["outputs"]["result"].to_string();
            assert!(found.contains("is 22") && !found.contains("is 11"), "{found}");
        }
        assert_has(
            &search(kind, "is not").leat(&["check", "flow.yaml"]).exits(3).stderr,
            &["cannot filter documents by `is not`"],
        );
    }
}

#[test]
fn parameters_suit_the_provider_that_is_called() {
    let mut node = llm("Hi");
    node["model"] =
        json!({"provider": "anthropic", "name": "c", "completion_params": {"top_k": 5, "temperature": 0.1}});
    let server = Server::model(&["Hello"]);
    let folder = saved(&one_node("", node, "n.text")).file("leat.toml", "[remap]\n\"anthropic/*\" = \"openai/m\"");
    folder.served_by(&server).env("LEAT_MODEL", "").outputs(json!({}));
    let sent = server.requests()[0].json();
    assert_eq!((&sent["temperature"], &sent["top_k"]), (&json!(0.1), &Value::Null));
}

#[test]
fn a_model_may_come_from_a_variable_and_an_unknown_version_is_an_error() {
    let mut node = llm("Hi");
    node["model_selector"] = json!(["env", "BEST"]);
    let mut app = one_node("", node.clone(), "n.text");
    assert_has(
        &saved(&app).leat(&["check", "flow.yaml"]).exits(3).stderr,
        &["no environment variable `BEST` holds a model"],
    );
    app["workflow"]["environment_variables"] =
        json!([{"name": "BEST", "value_type": "llm", "value": {"provider": "openai", "name": "best"}}]);
    assert_has(
        &saved(&app).leat(&["import", "flow.yaml"]).exits(0).stdout,
        &["model: openai/best", "temperature: 0.5"],
    );

    node["version"] = "3".into();
    assert_has(
        &saved(&one_node("", node, "n.text")).leat(&["check", "flow.yaml"]).exits(3).stderr,
        &["version 3 of the node type `llm`"],
    );
}

#[test]
fn a_packaged_agent_gives_its_outputs_and_takes_its_route() {
    let routes = json!([{"id": "ok", "name": "It is fine."}, {"id": "no", "name": "It is not."}]);
    let job = json!({"workflow_prompt": "Sum up {{#start.text#}} into [§output:gist:gist§].",
        "declared_outputs": [{"name": "gist", "type": "string"}], "output_routes": {"enabled": true, "routes": routes}});
    let agent = json!({"type": "agent", "version": "2", "agent_binding": {"package_ref": "one"}, "agent_job": job});
    let nodes = json!({"start": start("text:paragraph"), "n": agent, "good": end("start.text"), "bad": end("n.gist")});
    let mut app = app("workflow", nodes, "start>n n:ok>good n:no>bad");
    let model =
        json!({"model_provider": "langgenius/openai/openai", "model": "m", "model_settings": {"temperature": 0.2}});
    app["agent_packages"] = json!({"one": {"soul": {"prompt": {"system_prompt": "You audit."}, "model": model}}});
    let server = Server::model(&[r#"{"gist": "Too dear", "switch": "no"}"#; 2]);
    let folder = with_import(saved(&app).served_by(&server));
    for file in BOTH {
        assert_eq!(folder.json(&["run", file, "-i", "text=a bill"])["outputs"], json!({"gist": "Too dear"}));
        folder.leat(&["run", file, "--dry-run"]).exits(0);
    }
    let sent = server.requests();
    assert_eq!(sent[0].json(), sent[1].json());
    assert_has(&sent[0].body, &["You audit.", "Sum up a bill into gist.", "0.2"]);

    app["agent_packages"]["one"]["soul"]["tools"] = json!({"cli_tools": [{"name": "ffmpeg"}]});
    assert_has(&saved(&app).leat(&["check", "flow.yaml"]).exits(3).stderr, &["would run a command-line tool"]);
}
