//! Prices, caps, budgets, and the limits of a provider.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{Folder, Server, assert_has};

/// The second step would hide a failure, if it were told of one.
const FLOW: &str = "steps:
  - {id: first, type: llm, prompt: '{{ sys.query }}'}
  - {id: second, type: llm, prompt: '{{ first.text }}!', on_error: continue, retry: {max_retries: 2}}
answer: '{{ second.text }}'";

/// Each call of the mock costs 37 cents.
const PRICES: &str = "[prices.'openai/test']\ninput = 10000\noutput = 100000\n";

fn echo() -> Server {
    Server::model_that(|request| Some(request.prompt()))
}

fn priced(server: &Server) -> Folder {
    Folder::with_flow(FLOW).served_by(server).file("leat.toml", PRICES)
}

fn rows(count: usize) -> String {
    (0..count).map(|row| format!("{{\"query\": \"q{row}\"}}\n")).collect()
}

#[test]
fn a_call_is_priced_as_it_is_billed_or_not_at_all() {
    let server = Server::start(|request, reply| {
        let mut stream = reply.stream();
        stream.say("hi");
        let usage = json!({"prompt_tokens": 3000, "completion_tokens": 500, "total_tokens": 3500,
            "prompt_tokens_details": {"cached_tokens": 2000}, "completion_tokens_details": {"reasoning_tokens": 400}});
        stream.event(&json!({"choices": [], "usage": if request.prompt() == "silent" { Value::Null } else { usage }}));
        stream.raw("data: [DONE]\n\n");
    });
    let folder =
        Folder::with_flow("steps: [{id: a, type: llm, prompt: '{{ sys.query }}'}]\nanswer: '{{ a.usage.cost }}'")
            .served_by(&server)
            .file("leat.toml", "[prices.'openai/own']\ninput = 1\noutput = 2\ncached_input = 0.5");
    let cost = |model: &str, query: &str| {
        folder.json(&["run", "flow.yaml", "-q", query, "--model", model])["usage"]["cost"].clone()
    };
    // OpenAI's list for this model: $2.50 for input, $1.25 for cached input, and $10 for output.
    assert_eq!(cost("openai/gpt-4o", "hi"), 0.01);
    assert_eq!(cost("openai/own", "hi"), 0.003);
    let shown = folder.json(&["runs", "show", "last"]);
    assert_eq!((&shown["answer"], &shown["steps"][0]["usage"]["cost"]), (&json!("0.003"), &json!(0.003)));
    assert_eq!([cost("openai/unheard-of", "hi"), cost("openai/gpt-4o", "silent")], [Value::Null, Value::Null]);

    let usage = folder.json(&["runs", "usage", "--by", "model"]);
    let by_model = usage["groups"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {} {}", it["model"], it["calls"], it["usage"]["cost"]));
    assert_eq!(
        Vec::from_iter(by_model),
        ["\"openai/gpt-4o\" 2 null", "\"openai/own\" 1 0.003", "\"openai/unheard-of\" 1 null"]
    );
    assert_has(&folder.leat(&["runs", "usage", "--by", "day,user"]).exits(0).stdout, &["over $0.013"]);
    assert_eq!(folder.json(&["runs", "usage", "--until", "1d"])["total"]["calls"], 0);
}

#[test]
fn a_cap_stops_before_the_next_call_and_the_run_goes_on() {
    let server = echo();
    let folder = priced(&server);
    let stopped = folder.leat(&["run", "flow.yaml", "-q", "a", "--max-cost", "0.30", "--json"]).exits(1).json();
    assert_eq!([&stopped["error"]["cause"], &stopped["error"]["node"]], ["budget", "second"]);
    assert_eq!(server.requests().len(), 1);
    let resumed = folder.json(&["runs", "resume", "last", "--max-cost", "0.30"]);
    assert_eq!((&resumed["answer"], &resumed["usage"]["cost"]), (&json!("a!"), &json!(0.74)));
    assert_eq!(folder.json(&["runs", "list"])["runs"][0]["cost"], 0.74);

    let unknown = folder.leat(&["run", "flow.yaml", "-q", "a", "--max-cost", "9", "--model", "openai/other"]).exits(3);
    assert_has(&unknown.stderr, &["the price of `openai/other` is not known", "[prices.\"openai/other\"]"]);
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_capped_batch_goes_on_where_it_stopped() {
    let server = echo();
    let folder = priced(&server).file("rows.jsonl", rows(4));
    let batch = ["run", "flow.yaml", "--batch", "rows.jsonl", "--concurrency", "1", "--json", "--max-cost", "1.6"];
    assert_has(&folder.leat(&batch).exits(1).stderr, &["3 rows: 50 tokens, $1.85", "the same command goes on"]);
    let done = folder.leat(&batch).exits(0);
    assert_eq!(Vec::from_iter(done.json_lines().iter().map(|row| row["answer"].clone())), ["q0!", "q1!", "q2!", "q3!"]);
    assert_eq!(server.requests().len(), 8);
}

#[test]
fn only_the_rows_that_failed_are_retried_and_with_the_mended_file() {
    let server = Server::model_that(|request| Some(request.prompt()).filter(|prompt| prompt != "q1!"));
    let flow = FLOW.replace(", on_error: continue, retry: {max_retries: 2}", "");
    let folder = Folder::with_flow(&flow).served_by(&server).file("rows.jsonl", rows(3));
    let retry = ["run", "flow.yaml", "--batch", "rows.jsonl", "--json", "--retry-failed"];
    assert_has(&folder.leat(&retry).exits(3).stdout, &["the history has no batch"]);
    assert_has(&folder.leat(&retry[..5]).exits(1).stderr, &["1 of 3 rows failed; `--retry-failed`"]);
    folder.leat(&retry).exits(1);
    folder.write("flow.yaml", format!("kind: chatflow\nname: test\n{}", flow.replace("}}!", "}}?")));
    for _ in 0..2 {
        let done = folder.leat(&retry).exits(0);
        assert_eq!(Vec::from_iter(done.json_lines().iter().map(|row| row["answer"].clone())), ["q0!", "q1?", "q2!"]);
    }
    assert_eq!(Vec::from_iter(server.requests()[6..].iter().map(|it| it.prompt())), ["q1!", "q1?"]);
}

#[test]
fn a_key_stops_at_its_daily_budget() {
    let server = echo();
    let served = priced(&server).serve();
    let limited = served.stranger().with_key(&served.key(&["--app", "flow", "--daily-budget", "1"]));
    let ask = json!({"query": "a", "user": "u", "inputs": {}});
    assert_eq!(limited.post("/v1/chat-messages", ask.clone()).ok()["metadata"]["usage"]["total_price"], "0.74");
    let completion = json!({"model": "flow", "messages": [{"role": "user", "content": "a"}]});
    assert_has(
        &limited.post("/v1/chat/completions", completion).is(429).to_string(),
        &["insufficient_quota", "budget"],
    );
    served.folder.leat(&["runs", "prune", "--all"]).exits(0);
    assert_ne!(limited.post("/v1/chat-messages", ask.clone()).status, 200);
    assert_eq!(server.requests().len(), 3);
    served.app("flow").post("/v1/chat-messages", ask).ok();
    let metrics = served.admin().get("/metrics").text();
    let dollars = metrics.lines().find_map(|line| line.strip_prefix("leat_cost_dollars_total{app=\"flow\"} ")).unwrap();
    assert_eq!((dollars.parse::<f64>().unwrap() * 100.0).round(), 185.0);

    let link = served.admin().post("/api/apps/flow/links", json!({"daily_budget": 0})).is(201);
    let visitor = served.stranger().with("x-leat-page", "1");
    let said = visitor.post(&format!("{}/messages", link["path"].as_str().unwrap()), json!({"query": "a"}));
    assert_eq!(said.status, 200);
    said.text();
    assert_eq!(server.requests().len(), 5);
}

#[test]
fn a_provider_has_no_more_calls_open_than_its_concurrency() {
    let open = Arc::new((AtomicUsize::new(0), AtomicUsize::new(0)));
    let counts = open.clone();
    let server = Server::model_that(move |request| {
        counts.1.fetch_max(counts.0.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        std::thread::sleep(Duration::from_millis(20));
        counts.0.fetch_sub(1, Ordering::SeqCst);
        Some(request.prompt())
    });
    let folder = priced(&server).file("leat.toml", "[providers.openai]\nconcurrency = 2").file("rows.jsonl", rows(8));
    folder.leat(&["run", "flow.yaml", "--batch", "rows.jsonl", "--concurrency", "8"]).exits(0);
    assert!(open.1.load(Ordering::SeqCst) <= 2, "{open:?}");
}

/// A slow machine can only make the calls later, so this cannot fail by chance.
#[test]
fn a_provider_is_sent_no_more_than_its_rate_and_a_cap_counts_while_calls_wait() {
    let last = Arc::new(Mutex::new(Instant::now()));
    let arrival = last.clone();
    let server = Server::model_that(move |request| {
        *arrival.lock().unwrap() = Instant::now();
        Some(request.prompt())
    });
    let settings = format!("{PRICES}[providers.openai]\nrequests_per_minute = 600\nconcurrency = 1");
    let folder = priced(&server).file("leat.toml", settings).file("rows.jsonl", rows(8));
    let began = Instant::now();
    folder.leat(&["run", "flow.yaml", "--batch", "rows.jsonl", "--concurrency", "8", "--max-cost", "2"]).exits(1);
    assert_eq!(server.requests().len(), 6);
    assert!(*last.lock().unwrap() - began >= Duration::from_millis(500));
}

#[test]
fn a_retry_does_not_repeat_a_post_that_has_been_edited() {
    let shop = Server::echo();
    let flow = "kind: chatflow\nname: test\nsteps:
  - {id: pay, type: http, method: POST, url: '{{ env.API }}/pay'}\n  - {id: check, type: fail, message: no, if: 'true'}\nanswer: done";
    let folder = Folder::new().file("flow.yaml", flow).served_by(&shop).file("rows.jsonl", rows(1));
    folder.leat(&["run", "flow.yaml", "--batch", "rows.jsonl"]).exits(1);
    folder.write("flow.yaml", flow.replace("/pay", "/pay-more").replace("'true'", "'false'"));
    folder.leat(&["run", "flow.yaml", "--batch", "rows.jsonl", "--retry-failed"]).exits(0);
    assert_eq!(shop.paths(), ["/pay"]);
}
