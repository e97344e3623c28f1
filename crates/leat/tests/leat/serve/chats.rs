use serde_json::json;

use super::*;
use crate::support::assert_has;
use crate::support::serving::assert_like;

fn dify_app(mode: &str, prompt: &str) -> String {
    let config = json!({"model": {"provider": "openai", "name": "m", "mode": "chat"}, "pre_prompt": prompt,
        "user_input_form": [{"paragraph": {"variable": "topic", "label": "Topic", "required": false}}]});
    leat_yaml::write(&json!({"app": {"mode": mode, "name": "basic"}, "model_config": config}).into())
}

#[test]
fn a_conversation_goes_on_from_turn_to_turn() {
    let world = World::new();
    let flow = "inputs: {shop: {type: string}}
steps: [{id: say, type: llm, prompt: '{{ sys.query }}', memory: 5}]
answer: '{{ say.text }}, {{ sys.user }}, in turn {{ sys.turn }} of {{ sys.app }} at {{ inputs.shop }}'";
    let served = world.folder(flow).serve();
    let app = served.app("flow");
    let first = app.post(CHAT, ask(json!({"inputs": {"shop": "Oslo"}, "conversation_id": ""}))).ok();
    let usage = json!({"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10, "total_price": null});
    assert_like(
        &first,
        json!({"event": "message", "mode": "advanced-chat", "answer": "Heard hi, ann, in turn 1 of test at Oslo",
            "id": first["message_id"], "metadata": {"usage": usage, "retriever_resources": []}}),
    );
    let second = app.post(CHAT, ask(json!({"query": "more", "conversation_id": first["conversation_id"]}))).ok();
    assert_eq!(second["answer"], "Heard more, ann, in turn 2 of test at Oslo");
    assert_eq!(
        column(&world.server.requests()[1].json()["messages"], "content"),
        json!(["hi", first["answer"], "more"])
    );
    app.post(CHAT, ask(json!({"conversation_id": "made-up"}))).refused(404, "not_found");
    app.post(CHAT, ask(json!({"query": null}))).refused(400, "invalid_param");
    app.post(RUN, ask(json!({}))).refused(400, "not_workflow_app");
}

#[test]
fn a_chatflows_stream_ends_as_difys_does() {
    let served = World::new().folder(PARROT).serve();
    let app = served.app("flow");
    let events = app.post(CHAT, streaming(json!({}))).events();
    assert_eq!(
        outline(&events),
        "workflow_started node_started:say message node_finished:say node_started:answer node_finished:answer message_end workflow_finished"
    );
    assert_eq!(joined(&events, "/answer"), "Heard hi");
    let ids =
        json!({"conversation_id": text(&events[0]["conversation_id"]), "message_id": text(&events[0]["task_id"])});
    events.iter().for_each(|event| assert_like(event, ids.clone()));

    let failed = app.post(CHAT, streaming(json!({"query": "fail"}))).events();
    assert_eq!(outline(&failed), "workflow_started node_started:say node_finished:say workflow_finished error");
    assert_like(&failed[4], json!({"code": "completion_request_error", "status": 400}));
    assert_has(&app.post(CHAT, ask(json!({"query": "fail"}))).refused(400, "completion_request_error"), &["refuses"]);
}

#[test]
fn two_streams_make_one_answer_in_order() {
    let (folder, _model, a1_seen) = crate::streaming::two_streams();
    let served = folder.serve();
    let app = served.app("flow");
    let mut stream = app.post(CHAT, streaming(json!({})));
    assert_eq!(stream.until("message")["answer"], "A1");
    a1_seen.open();
    assert_eq!(joined(&stream.events(), "/answer"), "A2|B1B2");
    assert_eq!(app.post(CHAT, ask(json!({}))).ok()["answer"], "A1A2|B1B2");
}

#[test]
fn difys_basic_apps_have_no_node_events() {
    let folder = World::new().folder(PARROT).file("write.yml", dify_app("completion", "On {{topic}}"));
    let served =
        folder.file("talk.yml", dify_app("chat", "Be kind.")).file("act.yml", dify_app("agent-chat", "Act.")).serve();
    let write = served.app("write");
    let talk = served.app("talk");
    let act = served.app("act");
    let complete = "/v1/completion-messages";
    let topic = json!({"inputs": {"topic": "tea"}, "query": null});
    let written = write.post(complete, ask(topic.clone())).ok();
    assert_like(&written, json!({"mode": "completion", "answer": "Heard On tea"}));
    assert_eq!(written.get("conversation_id"), None);
    write
        .post(&format!("/v1/messages/{}/feedbacks", text(&written["id"])), json!({"user": "ann", "rating": "like"}))
        .ok();
    assert_eq!(outline(&write.post(complete, streaming(topic)).events()), "message message_end");
    write.post(CHAT, ask(json!({}))).refused(400, "not_chat_app");

    assert_eq!(outline(&talk.post(CHAT, streaming(json!({}))).events()), "message message_end");
    assert_eq!(outline(&talk.post(CHAT, streaming(json!({"query": "fail"}))).events()), "error");
    assert_eq!(outline(&act.post(CHAT, streaming(json!({}))).events()), "agent_message message_end");
    act.post(CHAT, ask(json!({}))).refused(400, "invalid_param");
}

#[test]
fn an_agent_tells_its_tool_calls_and_only_public_sources() {
    let sum = json!({"calls": [["calculator", {"expression": "6*7"}]]});
    let model = Server::scripted_model(&[sum, json!("It is 42."), json!("Seven days.")]);
    let served = Folder::new()
        .served_by(&model)
        .file("leat.toml", "[knowledge.shop]\npaths = ['docs']")
        .file("docs/returns.md", "Goods can be returned within a week.")
        .file("desk.yaml", "kind: agent\nname: desk\npublished: true\ntools: [calculator]\nknowledge_bases: [shop]")
        .serve();
    let app = served.app("desk");
    let query = json!({"query": "Can goods be returned?"});
    let events = app.post(CHAT, streaming(query.clone())).events();
    assert_eq!(outline(&events), "agent_thought agent_message message_end");
    assert_eq!(events[0]["tool"], "calculator");
    assert_has(text(&events[0]["observation"]), &["42"]);
    let [run, conversation] = ["task_id", "conversation_id"].map(|key| text(&events[0][key]));
    let seen = [
        json!(events).to_string(),
        app.get(&format!("/v1/workflow/{run}/events?user=ann&include_state_snapshot=true")).text(),
        app.get(&format!("/v1/messages?user=ann&conversation_id={conversation}")).text(),
    ];
    seen.iter().for_each(|seen| assert!(seen.contains("42") && !seen.contains("within a week"), "{seen}"));

    served.admin().send("PATCH", "/api/agents/desk", json!({"public_sources": true})).ok();
    assert_like(
        &app.post(CHAT, ask(query)).ok()["metadata"]["retriever_resources"],
        json!([{"position": 1, "dataset_name": "shop", "content": "Goods can be returned within a week."}]),
    );
}

#[test]
fn conversations_are_paged_renamed_and_deleted() {
    let served = Folder::with_flow("answer: '{{ sys.query }}'").serve();
    let app = served.app("flow");
    let ids = ["one", "two", "three"]
        .map(|query| text(&app.post(CHAT, ask(json!({"query": query}))).ok()["conversation_id"]).to_owned());
    let list = |query: &str| app.get(&format!("/v1/conversations?user=ann&{query}"));
    assert_like(
        &list("limit=2").ok(),
        json!({"limit": 2, "has_more": true, "data": [{"name": "three"}, {"name": "two"}]}),
    );
    assert_like(&list(&format!("last_id={}", ids[1])).ok(), json!({"has_more": false, "data": [{"id": ids[0]}]}));
    assert_eq!(column(&list("sort_by=created_at").ok()["data"], "id"), json!(ids));
    list("sort_by=name").refused(400, "invalid_param");
    list("last_id=made-up").refused(404, "not_found");

    let [rename, second, third] =
        [format!("{}/name", ids[0]), ids[1].clone(), ids[2].clone()].map(|it| format!("/v1/conversations/{it}"));
    assert_eq!(app.post(&rename, json!({"user": "ann", "name": "Mine"})).ok()["name"], "Mine");
    app.post(CHAT, ask(json!({"query": "later", "conversation_id": ids[0]}))).ok();
    assert_eq!(list("").ok()["data"][0]["name"], "Mine");
    assert_eq!(app.post(&rename, json!({"user": "ann", "auto_generate": true})).ok()["name"], "later");
    app.post(&rename, json!({"user": "ann"})).refused(400, "invalid_param");
    app.send("DELETE", &second, json!({"user": "ann"})).is(204);
    app.send("DELETE", &format!("{third}?user=ann"), "").is(204);
    assert_eq!(column(&list("").ok()["data"], "id"), json!([ids[0]]));
    app.post(CHAT, ask(json!({"conversation_id": ids[1]}))).refused(404, "not_found");
}

#[test]
fn messages_are_paged_and_rated_and_variables_are_shown() {
    let flow = "conversation: {said: {type: 'array[string]', default: []}, mood: {type: string, default: calm}}
steps: [{id: note, type: assign, append: {said: '{{ sys.query }}'}}]
answer: 're {{ sys.query }}'";
    let served = Folder::with_flow(flow).serve();
    let app = served.app("flow");
    let id = app.post(CHAT, ask(json!({"query": "a"}))).ok()["conversation_id"].clone();
    let later =
        ["b", "c"].map(|query| app.post(CHAT, ask(json!({"query": query, "conversation_id": id}))).ok()["id"].clone());
    let rate = |rating: Value| {
        app.post(&format!("/v1/messages/{}/feedbacks", text(&later[1])), json!({"user": "ann", "rating": rating}))
    };
    let messages = |query: &str| app.get(&format!("/v1/messages?user=ann&conversation_id={}&{query}", text(&id)));
    rate(json!("like")).ok();
    let newest =
        json!([{"query": "b", "answer": "re b", "feedback": null}, {"id": later[1], "feedback": {"rating": "like"}}]);
    assert_like(&messages("limit=2").ok(), json!({"has_more": true, "data": newest}));
    assert_like(
        &messages(&format!("first_id={}", text(&later[0]))).ok(),
        json!({"has_more": false, "data": [{"query": "a"}]}),
    );
    messages("first_id=made-up").refused(404, "not_found");
    rate(json!("love")).refused(400, "invalid_param");
    rate(Value::Null).ok();
    assert_like(&messages("limit=1").ok()["data"], json!([{"feedback": null}]));

    let variables = |query: &str| app.get(&format!("/v1/conversations/{}/variables?user=ann&{query}", text(&id))).ok();
    let said = json!({"name": "said", "value_type": "array[string]", "value": ["a", "b", "c"]});
    assert_like(&variables("limit=1"), json!({"has_more": true, "data": [said]}));
    assert_like(&variables("last_id=said"), json!({"has_more": false, "data": [{"name": "mood", "value": "calm"}]}));
}

#[test]
fn a_conversation_that_is_deleted_in_mid_turn_keeps_nothing() {
    let world = World::new();
    let served = world.folder(&SLOW.replace("outputs: {got: '{{ slow.body }}'}", "answer: done")).on_sqlite().serve();
    let app = served.app("flow");
    let mut stream = app.post(CHAT, streaming(json!({})));
    let path = format!("/v1/conversations/{}?user=ann", text(&stream.event().unwrap()["conversation_id"]));
    world.arrived.wait();
    app.send("DELETE", &path, "").is(204);
    world.release.open();
    assert_eq!(stream.until("workflow_finished")["data"]["status"], "succeeded");
    assert_eq!(database(&served.folder).query_row("SELECT count(*) FROM turns", [], |row| row.get(0)), Ok(0));
}

#[test]
fn a_message_has_its_files_its_thoughts_and_its_rating() {
    let server = Server::scripted_model(&[json!({"calls": [["calculator", {"expression": "6*7"}]]}), json!("42")]);
    let agent = "kind: agent\nname: desk\npublished: true\ntools: [calculator]";
    let served = Folder::new().file("desk.yaml", agent).served_by(&server).serve();
    let app = served.app("desk");
    assert_eq!(app.get("/v1/site").ok()["title"], "desk");
    let upload = app.upload("/v1/files/upload", "ann", "sum.png", "6*7").is(201);
    let said = app.post(CHAT, ask(json!({"files": [{"upload_file_id": upload["id"]}]}))).ok();
    let [id, conversation] = ["id", "conversation_id"].map(|key| said[key].as_str().unwrap());
    let message = &app.get(&format!("/v1/messages?user=ann&conversation_id={conversation}")).ok()["data"][0];
    assert_like(&message["agent_thoughts"], json!([{"position": 1, "tool": "calculator"}]));
    assert_has(message["agent_thoughts"][0]["observation"].as_str().unwrap(), &["42"]);
    assert_eq!(app.get(message["message_files"][0]["url"].as_str().unwrap()).text(), "6*7");

    assert_eq!(app.get("/v1/app/feedbacks").ok()["data"], json!([]));
    app.post(&format!("/v1/messages/{id}/feedbacks"), json!({"user": "ann", "rating": "like", "content": "Quick"}))
        .ok();
    let rated = json!([{"message_id": id, "conversation_id": conversation, "rating": "like", "content": "Quick"}]);
    assert_like(&app.get("/v1/app/feedbacks").ok()["data"], rated);
}

#[test]
fn reasoning_comes_in_an_event_of_its_own() {
    let server = Server::model(&["<think>Six sevens.</think>42"]);
    let flow = "steps: [{id: say, type: llm, prompt: Sum, hide_reasoning: true}]\nanswer: '{{ say.text }}'";
    let served = Folder::with_flow(flow).served_by(&server).serve();
    let events = served.app("flow").post(CHAT, ask(json!({"response_mode": "streaming"}))).events();
    let of_kind = |kind: &'static str| events.iter().filter(move |event| event["event"] == kind);
    assert_eq!(of_kind("message").map(|event| event["answer"].as_str().unwrap()).collect::<String>(), "42");
    assert_like(
        &of_kind("reasoning_chunk").cloned().collect(),
        json!([{"data": {"reasoning": "Six sevens.", "is_final": true}}]),
    );
}
