use super::*;
use crate::support::{Folder, Server, assert_has};

/// The expected values are those of Node.js.
#[test]
fn what_takes_a_locale_is_right_or_throws() {
    let run = |code: &str| {
        let step = json!({"id": "c", "type": "code", "code": format!("return {code}")});
        Folder::with_flow(&format!("steps: [{step}]\noutputs: {{v: '{{{{ c.data }}}}'}}")).run(json!({}))
    };
    let right = "[1234567.5.toLocaleString('en-US'), (-999.9996).toLocaleString(), 12345678901234567890n.toLocaleString(),
        1.005.toLocaleString('en', {minimumFractionDigits: 2, maximumFractionDigits: 2}), [1000, null, 'a'].toLocaleString(),
        ['b', 'A', 'a', '_', '10', '9', 'B'].sort((a, b) => a.localeCompare(b)).join(''), 'i'.toLocaleUpperCase()]";
    let wanted = json!(["1,234,567.5", "-1,000", "12,345,678,901,234,567,890", "1.01", "1,000,,a", "_109aAbB", "I"]);
    assert_eq!(run(right)["outputs"]["v"], wanted);
    for code in [
        "new Date(0).toLocaleDateString()",
        "1.5.toLocaleString('de')",
        "5.678.toLocaleString('en', {maximumFractionDigits: '2'})",
        "(5).toLocaleString('en', {style: 'percent'})",
        "'ä'.localeCompare('z')",
        "'i'.toLocaleUpperCase('tr')",
    ] {
        assert_has(text(&run(code)["error"]["message"]), &["needs Intl"]);
    }
}

#[test]
fn a_failed_turn_leaves_no_inputs_and_one_that_waits_lends_its_own() {
    let shop = Server::start(|request, reply| reply.text(if request.path == "/glod" { 404 } else { 200 }, ""));
    let flow = "inputs: {plan: {type: string, default: none}}
steps:
  - {id: get, type: http, method: GET, url: '{{ env.API }}/{{ inputs.plan }}'}
  - id: route
    branch: {when: {left: '{{ sys.query }}', op: is, right: wait}, then: [{id: ok, type: approval, prompt: Sure?}]}
answer: '{{ inputs.plan }}'";
    let served = Folder::with_flow(flow).env("LEAT_ENV_API", &shop.url).serve();
    let app = served.app("flow");
    let say = |id: &Value, query: &str, inputs: Value| {
        let asked = json!({"user": "ann", "query": query, "conversation_id": id, "inputs": inputs, "response_mode": "streaming"});
        let events = app.post(CHAT, asked).events();
        (events[0]["conversation_id"].clone(), events.iter().filter_map(|it| it["answer"].as_str()).collect::<String>())
    };
    let (id, _) = say(&Value::Null, "hi", json!({"plan": "glod"}));
    assert_eq!(say(&id, "hi", json!({})).1, "none");
    say(&id, "hi", json!({"plan": "gold"}));
    say(&id, "hi", json!({"plan": "glod"}));
    assert_eq!(say(&id, "hi", json!({})).1, "gold");
    let (id, _) = say(&Value::Null, "wait", json!({"plan": "silver"}));
    assert_eq!(say(&id, "hi", json!({})).1, "silver");
}

#[test]
fn a_turn_that_waited_appends_after_those_taken_meanwhile() {
    let folder = Folder::with_flow("conversation: {orders: {type: 'array[string]', default: []}}
steps:
  - {id: keep, type: assign, append: {orders: '{{ sys.query }}'}}
  - id: route
    branch: {when: {left: '{{ sys.query }}', op: is, right: B}, then: [{id: ok, type: approval, prompt: Sure?}]}
  - {id: all, type: template-transform, variables: {orders: '{{ conversation.orders }}'}, template: '{{ orders | join }}'}
answer: '{{ all.output }}'");
    let say = |query| folder.leat(&["run", "flow.yaml", "--json", "--conversation", "c", "--query", query]).json();
    say("A");
    let token = say("B")["pending"][0]["token"].clone();
    say("C");
    folder.leat(&["runs", "answer", text(&token), "--action", "approve"]).exits(0);
    assert_eq!(say("D")["answer"], "ACBD");
}

#[test]
#[ignore = "needs strace"]
fn what_is_acknowledged_or_cannot_be_repeated_is_on_the_disk_first() {
    let shop = Server::start(|_, reply| reply.text(200, "paid"));
    let flow = "triggers: {webhook: true}
steps: [{id: ok, type: approval, prompt: Sure?}, {id: pay, type: http, method: POST, url: '{{ env.API }}/pay'}]
outputs: {paid: '{{ pay.body }}'}";
    let traced = r#"if [ "$1" = serve ]; then exec strace -D -f -y -o calls -e trace=fsync,fdatasync,pwrite64,writev,write,sendto "$0" "$@"; fi"#;
    let served = Folder::with_flow(flow).on_sqlite().env("LEAT_ENV_API", &shop.url).after_shell(traced).serve();
    let admin = served.admin();
    admin.post("/hooks/flow", json!({})).is(202);
    let token = crate::support::serving::eventually("it waits", || waiting(&admin).pop())["token"].clone();
    admin.post(&format!("/api/approvals/{}", text(&token)), json!({"action": "approve"})).ok();

    let calls = std::fs::read_to_string(served.folder.path("calls")).unwrap();
    for sent in ["HTTP/1.1 202", "POST /pay"] {
        let before = &calls[..calls.find(sent).unwrap_or_else(|| panic!("no {sent} in {calls}"))];
        let last_on_log = before.lines().rfind(|line| line.contains("leat.db-wal")).unwrap();
        assert!(last_on_log.contains("sync("), "before {sent}: {last_on_log}");
    }
}
