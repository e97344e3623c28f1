use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::server::Gate;
use crate::support::{Folder, Server, assert_has};

fn get(id: &str, path: &str) -> String {
    format!("{{id: {id}, type: http, method: GET, url: '{{{{ env.API }}}}/{path}'}}")
}

#[test]
fn a_join_after_two_conditions_runs_once_after_both() {
    let lane = |name: &str| {
        let yes = get(&format!("{name}_true"), &format!("{name}/true"));
        let no = get(&format!("{name}_false"), &format!("{name}/false"));
        format!(
            "[{{id: {name}, branch: {{when: {{left: '{{{{ inputs.{name} }}}}', op: '==', right: true}}, then: [{yes}], else: [{no}]}}}}]"
        )
    };
    let join = get(
        "j",
        "join?{{ a_true.status_code }},{{ a_false.status_code }},{{ b_true.status_code }},{{ b_false.status_code }}",
    );
    let flow = format!(
        "inputs: {{a: {{type: boolean}}, b: {{type: boolean}}}}\nsteps: [{{id: both, parallel: {{branches: [{}, {}]}}}}, {join}]\noutputs: {{}}",
        lane("a"),
        lane("b")
    );
    for (slow, a, b) in ["/a", "/b"].into_iter().flat_map(|slow| (0..4).map(move |n| (slow, n & 1 == 1, n & 2 == 2))) {
        let server = Server::start(move |request, reply| {
            sleep(Duration::from_millis(if request.path.starts_with(slow) { 200 } else { 0 }));
            reply.text(200, "");
        });
        Folder::with_flow(&flow).served_by(&server).outputs(json!({"a": a, "b": b}));
        let mut paths: Vec<_> = server.requests().into_iter().map(|request| request.path).collect();
        paths[..2].sort();
        let seen = |taken| if taken { "200," } else { ",200" };
        assert_eq!(paths, [format!("/a/{a}"), format!("/b/{b}"), format!("/join?{},{}", seen(a), seen(b))]);
    }
}

#[test]
fn parallel_iteration_keeps_the_order_of_its_items() {
    for concurrency in [1, 10] {
        let server = Server::start(|request, reply| {
            let n: u64 = request.path[1..].parse().unwrap();
            sleep(Duration::from_millis((50 - n) / 2));
            reply.json(&json!(n));
        });
        let flow = format!(
            "inputs: {{rows: {{type: 'array[object]'}}}}
steps: [{{id: each, iterate: {{over: '{{{{ inputs.rows }}}}', concurrency: {concurrency}, output: '{{{{ call.data }}}}', steps: [{}]}}}}]
outputs: {{all: '{{{{ each.output }}}}'}}",
            get("call", "{{ each.item.n }}")
        );
        let rows: Value = (0..50).map(|n| json!({"n": n})).collect();
        assert_eq!(
            Folder::with_flow(&flow).served_by(&server).outputs(json!({"rows": rows}))["all"],
            Value::from_iter(0..50)
        );
        assert_eq!(server.requests().len(), 50);
    }
}

#[test]
fn a_failed_item_fails_the_run_or_is_skipped_or_null() {
    let server = Server::start(|request, reply| reply.text(request.path[1..].parse().unwrap(), ""));
    let folder = |policy: &str| {
        let flow = format!(
            "inputs: {{codes: {{type: 'array[number]', default: [200, 404, 201]}}}}
steps: [{{id: each, iterate: {{over: '{{{{ inputs.codes }}}}', on_item_error: {policy}, output: '{{{{ call.status_code }}}}', steps: [{}]}}}}]
outputs: {{all: '{{{{ each.output }}}}'}}",
            get("call", "{{ each.item }}")
        );
        Folder::with_flow(&flow).served_by(&server)
    };
    assert_eq!(folder("skip").outputs(json!({}))["all"], json!([200, 201]));
    assert_eq!(folder("null").outputs(json!({}))["all"], json!([200, null, 201]));
    assert_has(&folder("fail").error(json!({})), &["step `call` failed in each[1]", "404"]);
}

#[test]
fn a_loop_sees_its_last_round_and_stops_at_until_or_max() {
    let folder = Folder::with_flow(
        "inputs: {stop: {type: string}}
steps:
  - id: grow
    loop:
      max: 4
      until: {left: '{{ add.output }}', op: ends with, right: '{{ inputs.stop }}'}
      output: '{{ add.output }}'
      steps:
        - {id: add, type: template-transform, template: '{{ p or \"\" }}{{ i }}', variables: {p: '{{ grow.previous }}', i: '{{ grow.index }}'}}
outputs: {text: '{{ grow.output }}'}",
    );
    assert_eq!(folder.outputs(json!({"stop": "1"}))["text"], "01");
    assert_eq!(folder.outputs(json!({"stop": "9"}))["text"], "0123");
}

#[test]
fn a_lane_waits_for_the_lane_that_it_reads() {
    let server = Server::echo();
    let flow = format!(
        "steps: [{{id: both, parallel: {{branches: [[{}, {}], [{}]]}}}}]\nanswer: '{{{{ c.body }}}}'",
        get("a", "a"),
        get("b", "b"),
        get("c", "c{{ b.status_code }}")
    );
    assert_eq!(Folder::with_flow(&flow).served_by(&server).run(json!({}))["answer"], "/c200");
}

#[test]
fn on_error_on_a_parallel_step_catches_its_lanes_and_cancels_the_rest() {
    let stalled = Gate::default();
    let server = Server::start(move |request, reply| {
        if request.path == "/stall" {
            stalled.open();
            return reply.stall();
        }
        stalled.wait();
        reply.text(400, "no");
    });
    let flow = format!(
        "steps: [{{id: both, on_error: continue, parallel: {{branches: [[{}], [{}]]}}}}]\nanswer: '[{{{{ a.body }}}}] {{{{ both.error }}}}'",
        get("a", "stall"),
        get("b", "fail")
    );
    let result = Folder::with_flow(&flow).served_by(&server).run(json!({}));
    assert_has(result["answer"].as_str().unwrap(), &["[] GET", "answered 400: no"]);
}

#[test]
fn operators() {
    let cases = [
        (json!("abc"), "starts with", json!("ab"), true),
        (json!("abc"), "ends with", json!("ab"), false),
        (json!("b"), "in", json!(["a", "b"]), true),
        (json!(2), "not in", json!(["2.0"]), false),
        (json!(10), "==", json!("10.0"), true),
        (json!("10"), "!=", json!(10), false),
        (json!(9007199254740993u64), ">", json!(9007199254740992u64), true),
        (json!([1, 2]), "contains", json!("2"), true),
        (json!(null), "!=", json!("a"), false),
        (json!(false), "is", json!("false"), true),
    ];
    for (left, op, right, expected) in cases {
        let flow = format!(
            "inputs: {{it: {{type: object}}}}
steps:
  - id: test
    branch:
      when: {{left: '{{{{ inputs.it.left }}}}', op: '{op}', right: {right}}}
      then: [{{id: hit, type: template-transform, template: x, variables: {{it: '{{{{ inputs.it }}}}'}}}}]
outputs: {{hit: '{{{{ hit.output }}}}'}}"
        );
        assert_eq!(
            Folder::with_flow(&flow).outputs(json!({"it": {"left": left}}))["hit"] == "x",
            expected,
            "{left} {op} {right}"
        );
    }
}

fn template(text: &str) -> Folder {
    Folder::with_flow(&format!(
        "inputs: {{v: {{type: object, default: {{b: 0.00001, a: [true, null, \"it's é\"]}}}}}}
steps:
  - id: text
    type: template-transform
    variables: {{v: '{{{{ inputs.v }}}}'}}
    template: |
      {text}
outputs: {{text: '{{{{ text.output }}}}'}}"
    ))
}

#[test]
fn templates_print_as_python_does() {
    let printed = template("{{ v }} {{ v | tojson }} {{ 4 / 2 }} {{ 'a,b'.split(',') }}").outputs(json!({}));
    assert_eq!(
        printed["text"],
        r#"{'b': 1e-05, 'a': [True, None, "it's é"]} {"a": [true, null, "it\u0027s \u00e9"], "b": 1e-05} 2.0 ['a', 'b']"#
    );
}

#[test]
fn templates_have_fuel_and_a_cap() {
    let endless = template("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}");
    assert_has(&endless.file("leat.toml", "limits.template_fuel = 100000").error(json!({})), &["template_fuel"]);
    assert_has(&template("{{ 'x' * 40000000 }}").error(json!({})), &["text_bytes"]);
}

#[test]
fn a_failure_points_at_its_line() {
    let done = template("fine\n      {{ v.a.b.c }}").leat(&["run", "flow.yaml"]).exits(1);
    assert_has(&done.stderr, &["error: step `text` failed", "flow.yaml:10:7", "{{ v.a.b.c }}"]);
}
