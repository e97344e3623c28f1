use serde_json::{Value, json};

use crate::support::{Folder, assert_has};

/// A flow whose one step runs this as the body of `main(v)`, which must return `out`. The step starts on line 5.
pub fn program(language: &str, body: &str, keys: &str) -> Folder {
    let (open, close) = if language == "python3" { ("def main(v):", "") } else { ("function main({v}) {", "}") };
    let body = body.replace('\n', "\n          ");
    Folder::with_flow(&format!(
        "inputs: {{v: {{type: string, default: ''}}}}
steps:
  - id: code
    type: code
    language: {language}
    code: |
      {open}
          {body}
      {close}
    variables: {{v: '{{{{ inputs.v }}}}'}}
    outputs: {{out: {{type: object}}}}
    {keys}
  - {{id: next, type: code, input: '{{{{ code.out }}}}', code: return 0}}
outputs: {{out: '{{{{ code.out }}}}'}}"
    ))
}

fn envelope(request: &Value) -> Value {
    let done = Folder::new().leat_with_stdin(&["code"], &request.to_string());
    assert_eq!(done.code == 0, done.json()["success"] == true);
    done.json()
}

#[test]
fn the_body_form_reads_input_and_returns_json() {
    let code = "return [input.a + 1, sha256('a').slice(0, 8), typeof console, typeof performance, new Date(0).getFullYear() > 0, '😀'[0]]";
    let expected = json!({"success": true, "data": [2, "ca978112", "undefined", "undefined", true, "\u{fffd}"]});
    assert_eq!(envelope(&json!({"code": code, "input": {"a": 1}})), expected);
}

#[test]
fn each_failure_has_its_type() {
    let cases = [
        (json!({"code": "const a = 1;\nthrow new Error('boom')"}), "UserCodeError", "boom (line 2)"),
        (json!({"code": "throw null"}), "UserCodeError", "null"),
        (json!({"code": "return {a: {b: NaN}}"}), "UserCodeError", "output `a` is not JSON"),
        (json!({"code": "return new Map()"}), "UserCodeError", "a Map"),
        (
            json!({"code": "Array(1e9).indexOf(1); for (;;);", "limits": {"timeout_ms": 50}}),
            "TimeoutError",
            "its `limits`",
        ),
        (json!({"code": "const a = []; for (;;) a.push('x'.repeat(1e5) + a.length)"}), "ResourceError", "memory_bytes"),
        (json!({"code": "(function f() { f() })()"}), "ResourceError", "max_stack_bytes"),
        (json!({"code": "return 'abcd'", "limits": {"max_output_bytes": 5}}), "ResourceError", "is 6 bytes"),
        (json!({"code": " ".repeat(300_000)}), "ResourceError", "max_code_bytes"),
        (json!({"code": "", "limits": {"timeout": 1}}), "ContractError", "timeout_ms"),
        (json!(["return 1"]), "ContractError", "a list"),
    ];
    for (request, kind, words) in cases {
        let reply = envelope(&request);
        assert_eq!(reply["error_type"], kind, "{reply}");
        assert_has(reply["error"].as_str().unwrap(), &[words]);
    }
}

#[test]
fn ordinary_sizes_arrive_whole() {
    let deep = (0..10).fold(json!(1), |inner, _| json!({"k": inner}));
    let strings: Value = (0..1000).map(|n| n.to_string()).collect();
    let objects: Value = (0..1000).map(|n| json!({"n": n})).collect();
    let expected = json!({"strings": strings, "objects": objects, "long": "é".repeat(500_000), "deep": deep});
    let python = "return {'out': {'strings': [str(n) for n in range(1000)], 'objects': [{'n': n} for n in range(1000)], 'long': 'é' * 500000, 'deep': json.loads(v)}}";
    let javascript = "const all = [...Array(1000).keys()]\nreturn {out: {strings: all.map(String), objects: all.map(n => ({n})), long: 'é'.repeat(500000), deep: JSON.parse(v)}}";
    for (language, body) in [("python3", python), ("javascript", javascript)] {
        assert_eq!(program(language, body, "").outputs(json!({"v": deep.to_string()}))["out"], expected);
        let error =
            program(language, body, "").file("leat.toml", "code.main.max_output_bytes = 1000").error(json!({"v": "1"}));
        assert_has(&error, &["output `out` 1015", "`max_output_bytes` under [code.main]"]);
    }
}

#[test]
fn numbers_arrive_exactly() {
    let python = "n = [0.00008, 1e-30, 0.1 + 0.2, 9007199254740993]\nreturn {'out': {'alone': n[3], 'rows': [{'n': it} for it in n]}}";
    let rows = json!([{"n": 0.00008}, {"n": 1e-30}, {"n": 0.30000000000000004}, {"n": 9007199254740993u64}]);
    assert_eq!(
        program("python3", python, "").outputs(json!({}))["out"],
        json!({"alone": 9007199254740993u64, "rows": rows})
    );
    let javascript = "return {out: {n: [0.00008, 1e-30, 0.1 + 0.2]}}";
    assert_eq!(
        program("javascript", javascript, "").outputs(json!({}))["out"]["n"],
        json!([0.00008, 1e-30, 0.30000000000000004])
    );
    for (value, words) in [("float('nan')", "NaN"), ("{1}", "a set")] {
        let error = program("python3", &format!("return {{'out': {{'n': [{value}]}}}}"), "").error(json!({}));
        assert_has(&error, &["output `out` is not JSON", words]);
    }
}

#[test]
fn a_traceback_names_the_lines_of_the_flow_file_and_shows_what_was_printed() {
    let python = "print('so far', v)\ndef inner():\n    raise ValueError('bad ' + v)\ninner()";
    let javascript = "console.log('so far', v)\nfunction inner() {\n  throw new Error('bad ' + v) }\ninner()";
    for (language, body) in [("python3", python), ("javascript", javascript)] {
        let done = program(language, body, "")
            .env("LEAT_SECRET_KEY", "hunter2")
            .leat(&["run", "flow.yaml", "-i", "v=hunter2"])
            .exits(1);
        assert_has(
            &done.stderr,
            &["so far [secret:KEY]", "bad [secret:KEY] (at flow.yaml:12, called from flow.yaml:13)"],
        );
    }
}

#[test]
fn what_is_missing_is_named_with_its_cure() {
    assert_has(&program("python3", "import no_such_module", "").error(json!({})), &["pip install no_such_module"]);
    let folder = program("python3", "pass", "").file("leat.toml", "code.python = 'venv/bin/python'");
    assert_has(&folder.error(json!({})), &["`venv/bin/python`", "not found", "install Python"]);
    assert_has(&folder.leat(&["doctor"]).exits(0).stdout, &["! python", "✓ javascript"]);
}

#[test]
fn doctor_reports_the_interpreter_the_confinement_and_the_keys() {
    let report = Folder::new().env("GROQ_API_KEY", "hunter2").leat(&["doctor"]).exits(0).stdout;
    assert_has(&report, &["✓ python        3.", "Landlock", "✓ providers     groq\n"]);
}
