use serde_json::json;

use crate::support::server::Gate;
use crate::support::{Folder, Server, assert_has, finish, read_until};

/// A flow with two models side by side. The second says all it has first, and the first stops halfway for the gate.
pub fn two_streams() -> (Folder, Server, Gate) {
    let b_done = Gate::default();
    let a1_seen = Gate::default();
    let gate = a1_seen.clone();
    let model = Server::start(move |request, reply| {
        let mut stream = reply.stream();
        if request.prompt() == "a" {
            b_done.wait();
            stream.say("A1");
            gate.wait();
            stream.say("A2");
            stream.finish();
        } else {
            stream.say("B1");
            stream.say("B2");
            stream.finish();
            b_done.open();
        }
    });
    let flow =
        "steps: [{id: both, parallel: {branches: [[{id: a, type: llm, prompt: a}], [{id: b, type: llm, prompt: b}]]}}]
answer: '{{ a.text }}|{{ b.text }}'";
    (Folder::with_flow(flow).served_by(&model), model, a1_seen)
}

#[test]
fn two_streams_make_one_answer_in_order() {
    let (folder, _model, a1_seen) = two_streams();
    let mut child = folder.spawn(&["run", "flow.yaml"]);
    let early = read_until(&mut child, "A1");
    a1_seen.open();
    assert_eq!(early + &finish(child).exits(0).stdout, "A1A2|B1B2\n");
    assert_eq!(folder.run(json!({}))["answer"], "A1A2|B1B2");
}

#[test]
fn text_after_a_skipped_step_still_streams() {
    let seen = Gate::default();
    let gate = seen.clone();
    let server = Server::start(move |_, reply| {
        let mut stream = reply.stream();
        stream.say("live");
        gate.wait();
        stream.finish();
    });
    let flow = "steps:
  - id: route
    branch: {when: {left: '{{ sys.user }}', op: not empty}, then: [{id: a, type: llm, prompt: a}], else: [{id: b, type: llm, prompt: b}]}
answer: '> {{ a.text }}{{ b.text }}.'";
    let folder = Folder::with_flow(flow).served_by(&server);
    let mut child = folder.spawn(&["run", "flow.yaml"]);
    assert_eq!(read_until(&mut child, "live"), "> live");
    seen.open();
    assert_eq!(finish(child).stdout, ".\n");
}

fn breaks_off_once() -> Server {
    Server::start(|request, reply| {
        let mut stream = reply.stream();
        stream.say("Half");
        if request.index > 0 {
            stream.say(" and whole");
            stream.finish();
        }
    })
}

#[test]
fn a_call_is_retried_only_if_none_of_its_text_has_gone_out() {
    let flow = "steps: [{id: a, type: llm, prompt: a, retry: {interval: 0}}]\nanswer: '{{ a.text }}'";
    let server = breaks_off_once();
    let done = Folder::with_flow(flow).served_by(&server).leat(&["run", "flow.yaml"]).exits(1);
    assert_eq!((done.stdout.as_str(), server.requests().len()), ("Half\n", 1));
    assert_has(&done.stderr, &["ended before it was complete"]);
    assert_eq!(Folder::with_flow(flow).served_by(&breaks_off_once()).run(json!({}))["answer"], "Half and whole");
}

#[test]
fn a_fallback_replaces_what_was_streamed() {
    let flow = "steps: [{id: a, type: llm, prompt: a, on_error: continue, fallback: {text: Sorry}}]\nanswer: '> {{ a.text }}.'";
    assert_eq!(
        Folder::with_flow(flow).served_by(&breaks_off_once()).leat(&["run", "flow.yaml"]).stdout,
        "> Half\n> Sorry.\n"
    );
}
