use std::fs;
use std::path::PathBuf;

use leat_core::{Limits, Source};
use leat_project::files;
use serde_json::{Value, json};

use crate::support::server::Gate;
use crate::support::{Folder, Server, assert_has, finish, repository, signal};

fn example(name: &str) -> String {
    repository().join("examples").join(name).display().to_string()
}

fn as_json(path: &PathBuf) -> Value {
    let source = Source::new("", fs::read_to_string(path).unwrap());
    let yaml = leat_yaml::parse(&source, &Limits::default(), &mut Vec::new()).unwrap();
    leat_yaml::Reader::new(&source, Vec::new()).value(&yaml).unwrap().to_json()
}

#[test]
fn init_writes_a_project_that_runs_and_overwrites_nothing() {
    let folder = Folder::new().file("new/.gitignore", "mine");
    folder.leat(&["init", "new"]).exits(0);
    folder.leat(&["check", "new", "--strict"]).exits(0);
    assert_eq!(folder.leat(&["test", "new", "--json"]).exits(0).json()["passed"], 2);
    assert_eq!(folder.leat(&["run", "new/hello.yaml", "-i", "name=ada"]).exits(0).stdout, "Hello, Ada!\n");
    assert_has(&fs::read_to_string(folder.path("new/.gitignore")).unwrap(), &["mine\n", "\n.env\n"]);
    assert_has(&folder.leat(&["init", "new"]).exits(1).stderr, &["there already"]);
}

#[test]
fn the_examples_have_no_warnings() {
    Folder::new().leat(&["check", &example(""), "--strict"]).exits(0);
}

#[test]
fn every_example_has_tests_that_pass_and_reach_every_step() {
    let report = Folder::new().leat(&["test", &example(""), "--json"]).exits(0).json();
    assert_eq!(report["unreached"], json!({}));
    for flow in files::under(&repository().join("examples"), files::is_app_file) {
        assert!(flow.with_extension("test.yaml").exists(), "{} has no test", flow.display());
    }
}

#[test]
fn the_triage_example_needs_nothing() {
    let done = Folder::new().leat(&["run", &example("triage.yaml"), "--query", "It arrived broken. Refund it today!"]);
    assert_has(&done.exits(0).stdout, &["gone to Billing and Shipping.", "within the hour"]);
}

#[test]
fn the_order_example_runs_against_a_shop_and_a_model() {
    let shop = Server::start(|_, reply| reply.json(&json!({"state": "shipped"})));
    let model = Server::model(&[r#"{"order": "A-1"}"#, "It has shipped."]);
    let folder =
        Folder::new().served_by(&model).env("LEAT_ENV_SHOP_API", &shop.url).env("LEAT_SECRET_SHOP_KEY", "shop-key");
    assert_eq!(folder.leat(&["run", &example("order-status.yaml"), "-q", "A-1?"]).exits(0).stdout, "It has shipped.\n");
    assert_eq!(shop.requests()[0].path, "/orders/A-1");
    assert_has(&model.requests()[1].body, &["shipped"]);
}

#[test]
fn a_dry_run_needs_nothing_and_shows_each_request() {
    let done = Folder::new().leat(&["run", &example("order-status.yaml"), "--dry-run"]).exits(0);
    insta::with_settings!({ omit_expression => true }, { insta::assert_snapshot!(done.stdout) });
}

#[test]
fn a_dry_run_excuses_only_what_a_placeholder_broke() {
    let flow = |variable: &str| {
        Folder::with_flow(&format!(
            "inputs: {{n: {{type: string, default: a}}}}
steps:
  - {{id: ask, type: llm, prompt: Count}}
  - {{id: sum, type: template-transform, template: '{{{{ n + 1 }}}}', variables: {{n: '{{{{ {variable} }}}}'}}}}
answer: '{{{{ sum.output }}}}'"
        ))
    };
    let excused = flow("ask.text").leat(&["run", "flow.yaml", "--dry-run", "--json"]).exits(0).json();
    assert_has(excused["warnings"][0].as_str().unwrap(), &["placeholder"]);
    flow("inputs.n").leat(&["run", "flow.yaml", "--dry-run"]).exits(1);
}

#[test]
fn the_schema_agrees_with_the_reader() {
    let schema = jsonschema::validator_for(&Folder::new().leat(&["schema", "flow"]).json()).unwrap();
    let fixtures = repository().join("crates/leat/tests/leat/diagnostics");
    for path in [example("triage.yaml").into(), example("order-status.yaml").into(), fixtures.join("warnings.yaml")] {
        schema.validate(&as_json(&path)).unwrap();
    }
    let mut slip = as_json(&example("order-status.yaml").into());
    slip["steps"][0]["promt"] = json!("x");
    assert!(!schema.is_valid(&slip));
    assert_has(&Folder::new().leat(&["schema", "config"]).stdout, &["allow_hosts", "template_fuel"]);
}

#[test]
fn completions_name_the_flags() {
    assert_has(&Folder::new().leat(&["completions", "bash"]).exits(0).stdout, &["--dry-run"]);
}

#[test]
fn wrong_usage_is_exit_2_and_json_if_asked() {
    let done = Folder::new().leat(&["run", "flow.yaml", "--json", "-i", "bare"]).exits(2);
    assert_has(done.json()["error"]["message"].as_str().unwrap(), &["NAME=VALUE"]);
}

#[test]
fn inputs_come_from_flags_and_files_and_are_checked_together() {
    let folder = Folder::with_flow(
        "inputs: {n: {type: number}, on: {type: boolean}, tags: {type: 'array[string]'}, zip: {type: string, default: 007}}
answer: '{{ inputs.n }} {{ inputs.on }} {{ inputs.zip }} {{ inputs.tags }}'",
    )
    .file("in.json", "\u{feff}{\"n\": 1, \"tags\": [\"a\"]}");
    let done = folder.leat(&["run", "flow.yaml", "--inputs", "@in.json", "-i", "n=2.5", "-i", "on=yes", "-i", "zp=1"]);
    assert_eq!(done.stdout, "2.5 true 007 - a\n");
    assert_has(&done.stderr, &["no input `zp`; did you mean `zip`?"]);
    let done = folder.leat(&["run", "flow.yaml", "-i", "n=1,5", "-i", "tags=[1]"]).exits(3);
    assert_has(&done.stderr, &["`n` must be a number", "`on` (boolean) is required", "item 0 is a number"]);
}

#[test]
fn ctrl_c_stops_a_waiting_run() {
    let arrived = Gate::default();
    let gate = arrived.clone();
    let server = Server::start(move |_, reply| {
        gate.open();
        reply.stall();
    });
    let folder = Folder::with_flow("steps: [{id: a, type: http, method: GET, url: '{{ env.API }}'}]\nanswer: done");
    let folder = folder.served_by(&server);
    let child = folder.spawn(&["run", "flow.yaml", "--json"]);
    arrived.wait();
    signal(&child, "INT");
    assert_eq!(finish(child).exits(130).json()["status"], "stopped");
}

#[test]
fn a_closed_pipe_is_no_panic() {
    let folder = Folder::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(finish(folder.command(&["schema", "flow"]).stdout(writer).spawn().unwrap()).stderr, "");
}
