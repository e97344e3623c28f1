//! Jinja in a flow's texts, and the steps and short forms that go with it.

mod calls;
mod steps;

use serde_json::{Value, json};

use crate::support::{Folder, Server, assert_has};

/// An expression of one of three types: a number, a text or a list.
fn random_expression(rng: &mut fastrand::Rng, ty: usize, depth: usize) -> String {
    const LEAVES: [&[&str]; 3] =
        [&["inputs.n", "3", "inputs.row.qty"], &["inputs.s", "'a b'", "inputs.row['sku']"], &["inputs.list", "[2, 1]"]];
    const FORMS: [&[&str]; 3] = [
        &["N + N", "N * N", "N // 2", "N / 4", "S | length", "L | sum", "N if S else N", "[N, N] | max"],
        &["S ~ N", "S | upper", "S.strip()", "L | join('-')", "S or S", "S | replace('a', S)", "S[:2]"],
        &["L + L", "L | sort", "L | reverse | list", "[N]", "L | select('odd') | list", "L[1:]"],
    ];
    if depth == 0 {
        return (*rng.choice(LEAVES[ty]).unwrap()).to_owned();
    }
    let form = rng.choice(FORMS[ty]).unwrap();
    let filled = form.chars().map(|c| "NSL".find(c).map_or(c.to_string(), |ty| random_expression(rng, ty, depth - 1)));
    format!("({})", filled.collect::<String>())
}

#[test]
fn an_expression_gives_what_it_does_in_a_template_step() {
    let mut rng = fastrand::Rng::with_seed(7);
    let expressions: Vec<_> = (0..300).map(|index| random_expression(&mut rng, index % 3, 1 + index % 4)).collect();
    let values: serde_json::Map<_, _> =
        (0..).zip(&expressions).map(|(n, it)| (format!("v{n}"), json!(format!("{{{{ {it} }}}}")))).collect();
    let template = format!("{{{{ [{}] | tojson }}}}", expressions.join(", ").replace("inputs.", ""));
    let flow = json!({
        "kind": "workflow", "name": "both",
        "inputs": {"n": {"type": "number"}, "s": {"type": "string"}, "list": {"type": "array[number]"}, "row": {"type": "object"}},
        "steps": [
            {"id": "inline", "type": "set", "values": values},
            {"id": "step", "type": "template-transform", "template": template,
                "variables": {"n": "{{ inputs.n }}", "s": "{{ inputs.s }}", "list": "{{ inputs.list }}", "row": "{{ inputs.row }}"}},
        ],
        "outputs": {"inline": "{{ inline.values() | list }}", "step": "{{ step.output }}"},
    });
    let inputs = json!({"n": 7, "s": " Zoë {{ a }} ", "list": [5, 2, 9], "row": {"sku": "x1", "qty": 2}});
    let outputs = Folder::new().file("flow.yaml", flow.to_string()).outputs(inputs);
    let from_step: Vec<Value> = serde_json::from_str(outputs["step"].as_str().unwrap()).unwrap();
    for (index, expression) in expressions.iter().enumerate() {
        assert_eq!(outputs["inline"][index], from_step[index], "{expression}");
    }
}

#[test]
fn a_users_text_is_never_expanded_and_never_breaks_out() {
    const FLOW: &str = r#"
inputs: {texts: {type: "array[string]"}}
steps:
  - id: each
    iterate:
      over: "{{ inputs.texts }}"
      output: "{{ send.error }}"
      steps:
        - id: send
          type: http
          on_error: continue
          url: "{{ env.API }}/a/x{{ each.item | string }}/b?q={% for it in [each.item] %}{{ it }}{% endfor %}&end=1"
          headers: {X-Note: "<{{ each.item ~ '' }}>"}
          json: '{"kept": "{% filter string %}{{ each.item }}{% endfilter %}"{% if true %}, "whole": {{ each.item }}{% endif %}}'
outputs: {errors: "{{ each.output }}"}
"#;
    let pieces =
        ["{{ 7 * 7 }}", "{% if 1 %}", "\"", "\\", "/", "..", "?", "&", "#", "%2F", "}", ",", " ", "a", "\r\nX-Evil: 1"];
    let mut rng = fastrand::Rng::with_seed(11);
    let texts: Vec<String> =
        (0..80).map(|_| (0..rng.u8(1..5)).map(|_| *rng.choice(&pieces).unwrap()).collect()).collect();
    let server = Server::start(|_, reply| reply.text(200, "ok"));
    let outputs = Folder::with_flow(FLOW).served_by(&server).outputs(json!({ "texts": texts }));
    let mut requests = server.requests().into_iter();
    for (text, error) in texts.iter().zip(outputs["errors"].as_array().unwrap()) {
        assert_eq!(!error.is_null(), text.contains('\n'), "{text:?}: {error}");
        let Some(request) = error.is_null().then(|| requests.next().unwrap()) else { continue };
        let encoded = String::from_iter(leat_core::print::url_encoded(text));
        assert_eq!(request.path, format!("/a/x{encoded}/b?q={encoded}&end=1"));
        assert_eq!(request.headers["x-note"], format!("<{text}>"));
        assert_eq!(request.json(), json!({"kept": text, "whole": text}));
    }
    assert!(requests.next().is_none());
}

#[test]
fn text_keeps_its_rules_inside_and_around_blocks() {
    let steps = "inputs: {o: {type: object}}\nsteps: [{id: s, label: My step, type: set, values: {n: 2, h: {content-type: x}}}]\n";
    for (text, expected) in [
        ("{% if s.n %}{{ My step.h.content-type }} {# a #}{{ '{{' }}{% endif %}\n", "x {# a #}{{\n"),
        ("a  {%- set n = s.n + 1 -%}  b {{ n }}{{ s.n-1 }}\n", "ab 31\n"),
        ("{{% if s.n %}1{% endif %}} {{{ s.n }}}", "{1} {2}"),
        ("{{ inputs.o.a.b.c | default(5) }} {{ inputs.o.nil.b is none }} {{ 'x' if false }}.", "5 true ."),
        ("{% for n in inputs.o.gone %}x{% else %}{{ {'a': none} }}{% endfor %}", "{\"a\": null}"),
        ("{% macro two(x) %}{{ x }}{{ x }}{% endmacro %}{{ two(true) | upper }}", "TRUETRUE"),
        ("{{ inputs | length }} {{ s.n > 1 }} {{ 1.5 }}", "1 true 1.5"),
    ] {
        let folder = Folder::with_flow(&format!("{steps}outputs: {{text: {}}}", json!(text)));
        assert_eq!(folder.outputs(json!({"o": {"nil": null}}))["text"], expected, "{text}");
    }
}

#[test]
fn a_failing_expression_is_named_and_a_dry_run_passes_over_it() {
    let flow = "steps: [{id: a, type: http, url: '{{ env.API }}/a'}]\nanswer: '{{ a.data.rows * 2 }} rows'";
    let folder = Folder::with_flow(flow).served_by(&Server::start(|_, reply| reply.text(200, "{}")));
    assert_has(&folder.run(json!({}))["error"].to_string(), &["a.data.rows * 2", "`a.data.rows` is null"]);
    assert_eq!(folder.json(&["run", "flow.yaml", "--dry-run"])["answer"], "<a.data.rows * 2> rows");
}

#[test]
fn a_reference_where_none_is_filled_in_is_found() {
    let flow = "steps: [{id: a, type: llm, prompt: Hi, completion_params: {temperature: '{{ sys.turn }}'}}]\nanswer: '{{ a.text }}'";
    assert_has(
        &Folder::with_flow(flow).leat(&["check", "flow.yaml"]).exits(3).stderr,
        &["not filled in under `temperature`"],
    );
}

#[test]
fn a_filter_of_text_takes_null_for_no_text() {
    let flow = "inputs: {s: {type: string, required: false}}
answer: \"[{{ inputs.s | trim }}{{ inputs.s | upper }}{{ inputs.s | string }}{{ inputs.s | replace('a', 'b') }}] {{ inputs.s in 'None' }}\"";
    assert_eq!(Folder::with_flow(flow).run(json!({}))["answer"], "[] false");
}

#[test]
fn a_panic_in_the_template_engine_fails_only_its_step() {
    // The second spends enough fuel to start again on a thread of its own.
    for before in ["", "{% for i in range(20000) %}{% endfor %}"] {
        let text = format!("{before}{}", "{% for i in [1] %}{{ loop.cycle() }}{% endfor %}");
        let flow = |more| {
            format!(
                "steps: [{{id: a, type: template-transform, template: '{text}'{more}}}]\nanswer: went on {{{{ a.output }}}}"
            )
        };
        let failed = Folder::with_flow(&flow("")).leat(&["run", "flow.yaml", "--query", "hi"]).exits(1);
        assert_has(&failed.stderr, &["the template engine cannot run this template"]);
        assert!(!failed.stderr.contains("panicked"), "{}", failed.stderr);
        let folder = Folder::with_flow(&flow(", on_error: continue"));
        assert_has(&folder.leat(&["run", "flow.yaml", "--query", "hi"]).exits(0).stdout, &["went on"]);
    }
}
