use super::*;
use crate::support::serving::assert_like;
use crate::support::{Done, Folder, Server, assert_has};

const REFUND: &str = "kind: workflow
name: refund
publish: {asTool: true}
inputs: {order: {type: string}}
steps: [{id: pay, type: http, method: POST, url: '{{ env.SHOP }}/pay/{{ inputs.order }}'}]
outputs: {receipt: 'receipt for {{ inputs.order }}'}";

struct Desk {
    folder: Folder,
    model: Server,
    shop: Server,
}

impl Desk {
    /// Its model refunds when asked to, fails after a refund if the query says so, and otherwise says "Done."
    fn new(settings: &str) -> Desk {
        let shop = Server::start(|_, reply| reply.text(200, "paid"));
        let model = Server::start(|request, reply| {
            let messages = request.json()["messages"].as_array().unwrap().clone();
            let query = text(&messages.iter().rfind(|it| it["role"] == "user").unwrap()["content"]).to_owned();
            let has_result = messages.last().unwrap()["role"] == "tool";
            if has_result && query.contains("fail") {
                return reply.text(400, "no");
            }
            let mut stream = reply.stream();
            if query.starts_with("Refund") && !has_result {
                let call = json!({"index": 0, "id": "c1", "function": {"name": "refund", "arguments": r#"{"order": "A-17"}"#}});
                stream.event(&json!({"choices": [{"delta": {"tool_calls": [call]}}]}));
            } else {
                stream.say("Done.");
            }
            stream.finish();
        });
        let folder = Folder::new().served_by(&model).env("LEAT_ENV_SHOP", &shop.url).file("refund.yaml", REFUND);
        let folder = folder.file("desk.yaml", format!("kind: agent\nname: desk\ntools: [refund]\n{settings}"));
        Desk { folder, model, shop }
    }

    fn say(&self, file: &str, query: &str) -> Done {
        self.folder.leat(&["run", file, "--json", "--conversation", "c", "--query", query])
    }

    fn last_prompt(&self) -> String {
        self.model.requests().last().unwrap().json()["messages"].to_string()
    }
}

#[test]
fn a_listed_tool_waits_with_its_arguments_shown() {
    let desk = Desk::new("approve_tools: [refund]");
    for (action, payments, told) in [("reject", 0, "did not approve"), ("approve", 1, "receipt for A-17")] {
        let pending = desk.say("desk.yaml", "Refund me").exits(4).json()["pending"][0].clone();
        assert_like(&pending, json!({"by": ["staff"], "call": {"tool": "refund", "arguments": {"order": "A-17"}}}));
        assert_has(text(&pending["prompt"]), &["`refund`", r#""order": "A-17""#]);
        assert!(desk.shop.paths().is_empty());
        assert_eq!(
            desk.folder.json(&["runs", "answer", text(&pending["token"]), "--action", action])["answer"],
            "Done."
        );
        assert_eq!(desk.shop.paths().len(), payments);
        assert_has(&desk.last_prompt(), &[told]);
    }
}

#[test]
fn approve_tools_is_checked_and_patched_as_tools_is() {
    let desk = Desk::new("");
    desk.folder.leat(&["agent", "apply", "desk.yaml"]).exits(0);
    let patch = |json: &str| desk.folder.leat(&["agent", "patch", "desk", "--json", "--patch", json]);
    patch(r#"{"approve_tools_add": ["refnud"]}"#).exits(3);
    assert_eq!(patch(r#"{"approve_tools_add": ["refund"]}"#).exits(0).json()["approve_tools"], json!(["refund"]));
    desk.say("desk", "Refund me").exits(4);

    desk.folder.write("pay-back.yaml", REFUND.replace("name: refund", "name: repay"));
    desk.folder.write("desk.yaml", "kind: agent\nname: desk\ntools: [pay-back]\napprove_tools: [repay, refnud]");
    assert_has(
        &desk.folder.leat(&["check", "desk.yaml"]).exits(3).stderr,
        &["write `pay-back`", "did you mean `refund`"],
    );
}

#[test]
fn the_next_turn_knows_what_waits_however_long_ago_that_was() {
    let desk = Desk::new("approve_tools: [refund]\nhistory_window: 2");
    let token = desk.say("desk.yaml", "Refund me").exits(4).json()["pending"][0]["token"].clone();
    for _ in 0..3 {
        desk.say("desk.yaml", "Any news?").exits(0);
        assert_has(&desk.last_prompt(), &["Refund me", "A-17", "still waiting"]);
    }
    desk.folder.leat(&["runs", "answer", text(&token), "--action", "approve"]).exits(0);
    desk.say("desk.yaml", "Any news?").exits(0);
    assert!(!desk.last_prompt().contains("still waiting"));
}

#[test]
fn the_next_turn_knows_what_a_failed_one_did() {
    let desk = Desk::new("");
    let step = "{id: a, type: agent, agent: desk.yaml, query: '{{ sys.query }}', memory: 5}";
    desk.folder.write("chat.yaml", format!("kind: chatflow\nname: chat\nsteps: [{step}]\nanswer: '{{{{ a.text }}}}'"));
    for file in ["desk.yaml", "chat.yaml"] {
        desk.say(file, "Refund me, and fail").exits(1);
        desk.say(file, "Did it work?").exits(0);
        assert_has(&desk.last_prompt(), &["Refund me", "receipt for A-17", "still stands"]);
    }
}
