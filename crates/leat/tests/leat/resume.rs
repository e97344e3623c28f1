use std::collections::HashMap;
use std::sync::{Arc, Mutex, mpsc};

use serde_json::{Value, json};

use crate::support::server::Gate;
use crate::support::{Folder, Server, assert_has, finish};

fn step(id: &str, keys: &str) -> String {
    format!("  - {{id: {id}, type: http, url: '{{{{ env.API }}}}/{id}', {keys}}}\n")
}

/// Stalls on the request with this index, and says when it has come.
fn stalling_at(index: usize) -> (Server, Gate) {
    let arrived = Gate::default();
    let gate = arrived.clone();
    let server = Server::start(move |request, reply| {
        if request.index != index {
            return reply.text(200, &request.path);
        }
        gate.open();
        reply.stall();
    });
    (server, arrived)
}

fn kill_when(folder: &Folder, arrived: &Gate) {
    let mut child = folder.spawn(&["run", "flow.yaml"]);
    arrived.wait();
    child.kill().unwrap();
    finish(child);
}

#[test]
fn a_failed_run_goes_on_from_its_failed_step() {
    let server = Server::start(|request, reply| {
        reply.text(if (1..5).contains(&request.index) { 503 } else { 200 }, &request.path)
    });
    let flow = format!(
        "steps:\n{}{}answer: '{{{{ a.body }}}}{{{{ b.body }}}}'",
        step("a", "method: POST"),
        step("b", "method: GET")
    );
    let folder = Folder::with_flow(&flow).served_by(&server);
    let id = folder.run(json!({}))["run_id"].as_str().unwrap().to_owned();
    let result = folder.json(&["runs", "resume", &id]);
    assert_eq!((&result["run_id"], &result["answer"]), (&json!(id), &json!("/a/b")));
    assert_eq!(server.paths(), ["/a", "/b", "/b", "/b", "/b", "/b"]);
    assert_has(&folder.leat(&["runs", "resume", &id]).exits(3).stderr, &["succeeded already"]);
}

#[test]
fn a_corrected_file_reuses_the_outcomes_whose_requests_are_unchanged() {
    let server = Server::echo();
    let flow = |query: &str, template: &str| {
        let steps = step("a", "method: POST") + &step("b", &format!("method: GET, query: {{q: {query}}}"));
        format!(
            "kind: chatflow\nname: test\nsteps:\n{steps}  - {{id: t, type: template-transform, template: '{template}', variables: {{b: '{{{{ b.body }}}}'}}}}\nanswer: '{{{{ t.output }}}}'"
        )
    };
    let folder = Folder::new().file("flow.yaml", flow("old", "{{ b + 1 }}")).served_by(&server);
    folder.leat(&["run", "flow.yaml"]).exits(1);
    folder.write("flow.yaml", flow("new", "{{ b }}"));
    assert_has(&folder.leat(&["runs", "resume", "last"]).exits(1).stderr, &["has changed", "--file flow.yaml"]);
    assert_eq!(folder.json(&["runs", "resume", "last", "--file", "flow.yaml"])["answer"], "/b?q=new");
    assert_eq!(server.paths(), ["/a", "/b?q=old", "/b?q=new"]);
}

#[test]
fn a_post_in_flight_is_repeated_only_as_its_retry_or_a_person_allows() {
    for (retry, resumes) in [("", 2), (", retry: {interval: 0}", 1)] {
        let (server, arrived) = stalling_at(0);
        let folder =
            Folder::with_flow(&format!("steps:\n{}answer: done", step("pay", &format!("method: POST{retry}"))))
                .served_by(&server);
        kill_when(&folder, &arrived);
        if resumes == 2 {
            assert_has(
                &folder.leat(&["runs", "resume", "last"]).exits(1).stderr,
                &["may have been acted on", "once more"],
            );
            assert_eq!(server.paths().len(), 1);
        }
        folder.leat(&["runs", "resume", "last"]).exits(0);
        assert_eq!(server.paths().len(), 2);
    }
}

#[test]
fn one_more_resume_sends_every_post_that_was_in_flight() {
    let arrived = Gate::default();
    let gate = arrived.clone();
    let server = Server::start(move |request, reply| {
        gate.open();
        if request.index < 3 { reply.stall() } else { reply.text(200, "") }
    });
    let flow = "inputs: {items: {type: 'array[number]', default: [1, 2, 3]}}
steps: [{id: each, iterate: {over: '{{ inputs.items }}', concurrency: 3, output: '{{ pay.body }}', steps: [{id: pay, type: http, method: POST, url: '{{ env.API }}'}]}}]
answer: done";
    let folder = Folder::with_flow(flow).served_by(&server);
    let mut child = folder.spawn(&["run", "flow.yaml"]);
    arrived.wait_for(3);
    child.kill().unwrap();
    finish(child);
    folder.leat(&["runs", "resume", "last"]).exits(1);
    folder.leat(&["runs", "resume", "last"]).exits(0);
    assert_eq!(server.paths().len(), 6);
}

#[test]
fn a_run_is_running_while_its_process_lives_and_only_one_process_can_hold_it() {
    let (server, arrived) = stalling_at(1);
    let folder =
        Folder::with_flow(&format!("steps:\n{}{}answer: done", step("a", "method: GET"), step("b", "method: GET")))
            .served_by(&server);
    let mut child = folder.spawn(&["run", "flow.yaml"]);
    arrived.wait();
    assert_eq!(folder.json(&["runs", "list"])["runs"][0]["status"], "running");
    assert_has(&folder.leat(&["runs", "resume", "last"]).exits(1).stderr, &["running in another process"]);
    child.kill().unwrap();
    finish(child);

    let shown = folder.json(&["runs", "show", "last"]);
    assert_eq!((&shown["status"], &shown["steps"][0]["outputs"]["body"]), (&json!("interrupted"), &json!("/a")));
    let rivals: Vec<_> = (0..6).map(|_| folder.spawn(&["runs", "resume", "last"])).collect();
    assert_eq!(rivals.into_iter().map(finish).filter(|done| done.code == 0).count(), 1);
    assert_eq!(server.paths(), ["/a", "/b", "/b"]);
}

/// 50 items, two at a time, each with a chain of two GETs and two POSTs.
const TWO_HUNDRED_CALLS: &str = "inputs: {items: {type: 'array[number]'}}
steps:
  - id: each
    iterate:
      over: '{{ inputs.items }}'
      concurrency: 2
      output: '{{ d.body }}'
      steps:
        - {id: a, type: http, method: GET, url: '{{ env.API }}/get-{{ each.item }}'}
        - {id: b, type: http, method: POST, url: '{{ env.API }}/retried-{{ a.body }}', retry: {interval: 0, max_retries: 10}}
        - {id: c, type: http, method: GET, url: '{{ env.API }}/get-{{ b.body }}'}
        - {id: d, type: http, method: POST, url: '{{ env.API }}/once-{{ c.body }}'}
outputs: {all: '{{ each.output }}'}";

#[test]
fn kills_at_random_points_lose_nothing_and_repeat_no_finished_call() {
    let inputs = json!({"items": Value::from_iter(0..50)});
    let calm = Server::start(|request, reply| reply.text(200, &request.path[1..]));
    let expected = Folder::with_flow(TWO_HUNDRED_CALLS).served_by(&calm).outputs(inputs.clone());
    assert_eq!(calm.paths().len(), 200);

    for seed in 0..3 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (signal, signals) = mpsc::channel();
        let kill_at = Arc::new(Mutex::new(usize::MAX));
        let next = kill_at.clone();
        let told = signal.clone();
        // The kill races with the reply, so it falls before, in or after the commit of the outcome.
        let server = Server::start(move |request, reply| {
            if request.index == *next.lock().unwrap() {
                told.send(true).unwrap();
            }
            reply.text(200, &request.path[1..]);
        });
        let folder = Folder::with_flow(TWO_HUNDRED_CALLS).served_by(&server);
        let mut allowed = HashMap::<String, usize>::new();
        let mut kills = 0;
        let mut command = ["run", "flow.yaml", "--json", "--inputs", &inputs.to_string()].map(String::from).to_vec();
        let result = loop {
            *kill_at.lock().unwrap() = server.paths().len() + rng.usize(1..40);
            let mut child = folder.spawn(&command.iter().map(String::as_str).collect::<Vec<_>>());
            let mut stdout = child.stdout.take().unwrap();
            let ended = signal.clone();
            let printed =
                std::thread::spawn(move || (std::io::read_to_string(&mut stdout).unwrap(), ended.send(false)).0);
            while signals.recv().unwrap() {
                kills += 1;
                child.kill().unwrap();
            }
            child.wait().unwrap();
            printed.join().unwrap();
            let shown = folder.json(&["runs", "show", "last"]);
            if shown["status"] == "succeeded" {
                break shown;
            }
            // What had not finished may be sent again, but the POST without a `retry` only after it has failed the run.
            for step in shown["steps"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|step| step["outside"] == true && step["status"] != "succeeded")
            {
                let path = step["inputs"]["url"].as_str().unwrap().replace(&server.url, "");
                *allowed.entry(path).or_default() += usize::from(step["node"] != "d" || shown["status"] == "failed");
            }
            command = ["runs", "resume", "last", "--json"].map(String::from).to_vec();
        };
        assert_eq!(result["outputs"], expected);
        assert!(kills >= 4, "seed {seed} had {kills} kills");
        let paths = server.paths();
        for path in calm.paths() {
            let times = paths.iter().filter(|it| **it == path).count();
            assert!(
                (1..=1 + allowed.get(&path).unwrap_or(&0)).contains(&times),
                "seed {seed}: {path} was sent {times} times"
            );
        }
    }
}

#[test]
fn a_paused_run_keeps_the_flows_that_it_calls_as_they_were() {
    let callee = |name: &str, input: &str| {
        let echo = json!({"id": "echo", "type": "template-transform", "template": format!("{name} {{{{ it }}}}"),
            "variables": {"it": format!("{{{{ inputs.{input} }}}}")}});
        json!({"kind": "workflow", "name": name, "publish": {"asTool": true}, "inputs": {input: {"type": "string"}},
            "steps": [echo], "outputs": {"said": "{{ echo.output }}"}})
        .to_string()
    };
    let flow = "steps:
  - {id: early, type: tool, toolType: first, inputs: {word: one}}
  - {id: gate, type: approval, prompt: 'Go on?'}
  - {id: late, type: tool, toolType: second, inputs: {word: two}}
answer: '{{ early.said }}, {{ late.said }}'";
    let folder = Folder::with_flow(flow);
    folder.write("first.yaml", callee("first", "word"));
    folder.write("second.yaml", callee("second", "word"));
    let paused = folder.run(json!({}));

    std::fs::remove_file(folder.path("first.yaml")).unwrap();
    folder.write("second.yaml", callee("second", "renamed"));
    folder.write("second-copy.yaml", callee("second", "other"));
    assert_eq!(folder.json(&["runs", "show", "last"])["status"], "paused");
    let token = paused["pending"][0]["token"].as_str().unwrap();
    let result = folder.json(&["runs", "answer", token, "--action", "approve"]);
    assert_eq!(result["answer"], "first one, second two", "{result}");
}

#[test]
fn usage_counts_the_replies_that_a_resume_threw_away() {
    let model = Server::start(|_, reply| {
        let mut stream = reply.stream();
        stream.say("no JSON here");
        stream.finish();
    });
    let flow = "steps: [{id: ask, type: llm, prompt: Hi, schema: {type: object}}]\noutputs: {got: '{{ ask.data }}'}";
    let folder = Folder::with_flow(flow).served_by(&model);
    assert_eq!(folder.run(json!({}))["status"], "failed");
    let calls_before = model.requests().len();
    folder.json(&["runs", "resume", "last"]);
    let result = folder.json(&["runs", "resume", "last"]);
    assert_eq!(model.requests().len(), 3 * calls_before);
    assert_eq!(result["usage"]["total_tokens"], 10 * model.requests().len());
}

#[test]
fn a_paused_run_keeps_the_skills_of_its_agents() {
    let flow = "steps:
  - {id: by_file, type: agent, agent: helper.yaml, query: Hi}
  - {id: by_name, type: agent, agent: other, query: Hi}
  - {id: gate, type: approval, prompt: 'Go on?'}
answer: '{{ by_file.text }} {{ by_name.text }}'";
    let model = Server::model(&["One", "Two"]);
    let folder = Folder::with_flow(flow).served_by(&model).file("leat.toml", "");
    for (agent, skill) in [("helper", "tea"), ("other", "coffee")] {
        folder.write(&format!("{agent}.yaml"), format!("kind: agent\nname: {agent}\nskills: [{skill}]"));
        folder
            .write(&format!("skills/{skill}/SKILL.md"), format!("---\nname: {skill}\ndescription: Brews.\n---\nBoil."));
    }
    let paused = folder.run(json!({}));

    std::fs::remove_dir_all(folder.path("skills")).unwrap();
    let token = paused["pending"][0]["token"].as_str().unwrap();
    let result = folder.json(&["runs", "answer", token, "--action", "approve"]);
    assert_eq!(result["answer"], "One Two", "{result}");
}

#[test]
fn a_resume_takes_the_mended_version_of_a_called_flow_that_was_invalid() {
    let child = "kind: chatflow\nname: child\npublish: {asTool: true}\nanswer: '{{ nowhere.text }}'";
    let flow = "steps: [{id: call, type: tool, toolType: child}]\nanswer: '{{ call.answer }}'";
    let folder = Folder::with_flow(flow).file("child.yaml", child);
    assert_has(&folder.error(json!({})), &["child.yaml:4 is invalid"]);
    folder.write("child.yaml", child.replace("{{ nowhere.text }}", "mended"));
    assert_eq!(folder.json(&["runs", "resume", "last"])["answer"], "mended");
}
