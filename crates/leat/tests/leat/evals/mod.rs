//! `leat eval`.

mod baselines;
mod scores;

use serde_json::{Value, json};

use crate::support::{Folder, Server, assert_has, finish, repository};

const FLOW: &str = "steps:
  - {id: first, type: llm, prompt: '{{ sys.query }}'}
  - {id: second, type: llm, prompt: '{{ first.text }}!'}
answer: '{{ second.text }}'";

const RIGHT: &str = "data: rows.csv\nscores: {right: row.expected in answer}";

/// A token in costs a cent, and one out costs ten, so each call of the mock costs 37 cents.
const PRICES: &str = "[prices.'openai/*']\ninput = 10000\noutput = 100000";

fn echo() -> Server {
    Server::model_that(|request| Some(request.prompt()))
}

fn with_eval(folder: Folder, keys: &str) -> Folder {
    folder.file("flow.eval.yaml", format!("kind: eval\nflow: flow.yaml\n{keys}"))
}

fn project(server: &Server, keys: &str, rows: usize) -> Folder {
    let rows: String = (0..rows).map(|row| format!("q{row},q{row}!\n")).collect();
    let folder = Folder::with_flow(FLOW).served_by(server).file("leat.toml", PRICES);
    with_eval(folder.file("rows.csv", format!("query,expected\n{rows}")), keys)
}

/// Adds a project in the folder `name`, with six rows that expect the answer `yes`.
fn with_project(folder: Folder, name: &str, answer: &str, scores: &str) -> Folder {
    let rows: String = (0..6).map(|row| format!("q{row},yes\n")).collect();
    let eval = format!("kind: eval\nflow: flow.yaml\ndata: rows.csv\nscores: {{{scores}}}");
    folder
        .file(&format!("{name}/leat.toml"), "")
        .file(&format!("{name}/flow.yaml"), format!("kind: chatflow\nname: flow\nanswer: '{answer}'"))
        .file(&format!("{name}/rows.csv"), format!("query,expected\n{rows}"))
        .file(&format!("{name}/flow.eval.yaml"), eval)
}

fn eval(folder: &Folder, flags: &[&str], exit: i32) -> Value {
    folder.leat(&[&["eval", "--json"], flags].concat()).exits(exit).json()
}

#[test]
fn every_row_runs_on_every_model_and_the_judge_stays_the_same() {
    let server = Server::model_that(|request| match (request.json()["model"].as_str().unwrap(), request.prompt()) {
        ("wise", prompt) => Some(json!({"reason": "It shouts.", "pass": !prompt.contains("q1!")}).to_string()),
        ("poor", prompt) if prompt == "q0" => None,
        ("poor", _) => Some("no".into()),
        (_, prompt) => Some(prompt),
    });
    let keys = "data: rows.csv\nmodels: [openai/good, openai/poor]\njudge: openai/wise
scores: {right: row.expected in answer, calm: {judge: 'Is it calm about {{ row.query }}?'}}";
    let folder = project(&server, keys, 4);
    let report = eval(&folder, &[], 0);
    let [good, poor] = [0, 1].map(|index| &report["variants"][index]);
    assert_eq!([&good["model"], &poor["model"]], ["openai/good", "openai/poor"]);
    assert_eq!([&good["scores"]["right"]["mean"], &poor["scores"]["right"]["mean"]], [1.0, 0.0]);
    assert_eq!([&good["scores"]["calm"]["mean"], &poor["scores"]["calm"]["mean"]], [0.75, 0.75]);
    assert_eq!([&good["failed"], &poor["failed"]], [0, 1]);
    assert_eq!([&good["usage"]["cost"], &good["judge_usage"]["cost"]], [2.96, 1.48]);
    assert_eq!(good["rows"][1]["scores"]["calm"], json!({"value": 0.0, "reason": "It shouts."}));
    let asked =
        server.requests().into_iter().map(|request| request.prompt()).find(|it| it.contains("about q2?")).unwrap();
    assert!(asked.contains("q2!") && !asked.contains("expected"), "{asked}");

    let before = server.requests().len();
    assert_eq!(eval(&folder, &["--model", "openai/other"], 0)["variants"][0]["scores"]["calm"]["mean"], 0.75);
    assert!(server.requests()[before..].iter().all(|request| request.json()["model"] == "other"));
    let table = folder.leat(&["eval"]).exits(0).stdout;
    assert_has(
        &table,
        &["openai/good  1.00 (0.51–1.00)  0.75 (0.30–0.95)", "$2.96", "Failed on openai/poor", "row 2: step `first`"],
    );
}

#[test]
fn only_what_changed_is_paid_for() {
    let server = echo();
    let folder = project(&server, RIGHT, 3);
    let calls_of = |flags: &[&str]| {
        let before = server.requests().len();
        let report = eval(&folder, flags, 0);
        assert_eq!(report["variants"][0]["calls"]["made"], server.requests().len() - before);
        assert!(report["variants"][0]["usage"]["cost"].as_f64() >= Some(2.22), "{report}");
        server.requests().len() - before
    };
    assert_eq!([calls_of(&[]), calls_of(&[])], [6, 0]);
    folder.write("flow.yaml", std::fs::read_to_string(folder.path("flow.yaml")).unwrap().replace("}}!", "}}!!"));
    assert_eq!([calls_of(&[]), calls_of(&["--no-cache"]), calls_of(&["--repeat", "2"]), calls_of(&[])], [3, 6, 12, 0]);
}

#[test]
fn a_request_that_a_row_makes_twice_gets_two_replies() {
    let flow = "steps: [{id: a, type: llm, prompt: pick}, {id: b, type: llm, prompt: pick}]\nanswer: '{{ a.text }}{{ b.text }}'";
    let folder = Folder::with_flow(flow).served_by(&Server::model(&["1", "2"]));
    let folder = with_eval(folder, "data: [{}]\nscores: {both: answer == '12'}\nrequire: {both: 1}");
    eval(&folder, &[], 0);
    assert_eq!(eval(&folder, &[], 0)["variants"][0]["calls"]["cached"], 2);
}

#[test]
fn it_goes_on_after_a_kill_and_after_a_cap() {
    let server = Server::start(|request, reply| {
        if request.index == 5 {
            return reply.stall();
        }
        let mut stream = reply.stream();
        stream.say(&request.prompt());
        stream.finish();
    });
    let folder = project(&server, RIGHT, 10);
    let mut child = folder.spawn(&["eval", "--concurrency", "1"]);
    server.wait_for_requests(6);
    child.kill().unwrap();
    finish(child);
    let capped = folder.leat(&["eval", "--concurrency", "1", "--max-cost", "1"]).exits(1);
    assert_has(&capped.stderr, &["$1.11 has been spent", "the same command goes on"]);
    assert_eq!(eval(&folder, &[], 0)["variants"][0]["scores"]["right"]["mean"], 1.0);
    assert_eq!(server.requests().len(), 21);
}

#[test]
fn a_side_effect_needs_a_mock_or_a_flag() {
    let server = Server::echo();
    let flow = "steps:
  - {id: look, type: http, url: '{{ env.API }}/look'}
  - {id: pay, type: http, method: POST, url: '{{ env.API }}/pay', headers: {X-Key: '{{ secrets.PAY }}'}, on_error: continue}
answer: '{{ look.body }}{{ pay.body }}'";
    let keys = "data: [{}]\nscores: {paid: \"answer == '/look/pay'\"}\nrequire: {paid: 1}";
    let mocked =
        with_eval(Folder::with_flow(flow).served_by(&server), &format!("{keys}\nmocks: {{pay: {{body: /pay}}}}"));
    eval(&mocked, &[], 0);
    let bare = with_eval(Folder::with_flow(flow).served_by(&server).env("LEAT_SECRET_PAY", "the-secret"), keys);
    assert_has(&bare.leat(&["eval"]).exits(1).stderr, &["step `pay` makes a call with side effects", "`--live`"]);
    assert_eq!(server.paths(), ["/look", "/look"]);
    eval(&bare, &["--live"], 0);
}

#[test]
fn a_row_may_be_a_conversation_with_an_agent() {
    let server = Server::model_that(|request| {
        Some(
            request.json()["messages"].as_array().unwrap().iter().filter(|it| it["role"] == "user").count().to_string(),
        )
    });
    let folder = Folder::new().file("flow.yaml", "kind: agent\nname: desk").served_by(&server);
    let keys = "data:
  - {turns: [Hello, And then?], expected: ['1', '2']}
  - {history: [{query: Hello, answer: Hi}], query: And then?, expected: ['2']}
scores: {remembers: answers == row.expected}\nrequire: {remembers: 1}";
    eval(&with_eval(folder, keys), &[], 0);
}

#[test]
fn disliked_runs_become_rows() {
    let server = echo();
    let served = with_eval(Folder::with_flow(FLOW), "data: rows.jsonl\nscores: {same: answer == row.answer}")
        .served_by(&server)
        .serve();
    let app = served.app("flow");
    for (query, rating) in [("good", "like"), ("bad", "dislike")] {
        let said = app.post("/v1/chat-messages", json!({"query": query, "user": "u", "inputs": {}})).ok();
        let rating = json!({"user": "u", "rating": rating, "content": "Why?"});
        app.post(&format!("/v1/messages/{}/feedbacks", said["id"].as_str().unwrap()), rating).ok();
    }
    assert_eq!(served.admin().get("/api/apps").ok().to_string().matches("flow.eval").count(), 0);
    let folder = &served.folder;
    assert_eq!(folder.json(&["runs", "list", "--rating", "dislike"])["runs"].as_array().unwrap().len(), 1);
    let rows = folder.leat(&["runs", "to-data", "--rating", "dislike"]).exits(0);
    assert_eq!(["query", "answer", "comment"].map(|key| rows.json()[key].clone()), ["bad", "bad!", "Why?"]);
    folder.write("rows.jsonl", rows.stdout);
    assert_eq!(eval(folder, &[], 0)["variants"][0]["scores"]["same"]["mean"], 1.0);
}

#[test]
fn the_example_runs() {
    let server = Server::model_that(|_| {
        Some(r#"{"intent": "greeting", "order": "", "search": "", "reason": "Kind.", "pass": true}"#.into())
    });
    let folder = Folder::new().served_by(&server).env("OLLAMA_HOST", &server.url);
    let example = repository().join("examples/support-bot");
    let variant = &eval(&folder, &[example.to_str().unwrap(), "--model", "openai/test"], 1)["variants"][0];
    assert_eq!(
        [&variant["failed"], &variant["scores"]["intent"]["errors"], &variant["scores"]["polite"]["errors"]],
        [0, 0, 0]
    );
    assert_eq!(variant["scores"]["intent"]["mean"], 0.2);
}

#[test]
fn evals_of_one_name_in_two_projects_have_a_table_each() {
    let folder = with_project(Folder::new(), "a", "yes", "right: row.expected in answer, short: answer | length < 9");
    let folder = with_project(folder, "b", "yes", "right: row.expected in answer");
    let shown = folder.leat(&["eval", "a", "b"]).exits(0).stdout;
    let (first, second) = shown.split_once("b/flow.eval.yaml").expect(&shown);
    assert_has(first, &["a/flow.eval.yaml", "right", "short"]);
    assert!(second.contains("right") && !second.contains("short"), "{shown}");
}
