//! Two servers and two workers, on PostgreSQL and Temporal. The tests of `serve` run on a cluster too, with
//! `LEAT_TEST_STORE=temporal`.

use serde_json::{Value, json};

use crate::support::client::Client;
use crate::support::database::Schema;
use crate::support::server::Gate;
use crate::support::serving::{Logged, Served, assert_like, eventually};
use crate::support::temporal::Temporal;
use crate::support::{Folder, Server, assert_has};

struct Cluster {
    servers: [Served; 2],
    workers: Vec<Logged>,
    folder: Folder,
    schema: Schema,
    temporal: Temporal,
}

impl Cluster {
    fn of(folder: Folder) -> Cluster {
        let schema = Schema::create();
        let temporal = Temporal::start();
        let folder = folder.on(&schema).through(&temporal);
        let servers = [(); 2].map(|()| folder.clone().serve());
        let workers = vec![folder.work(), folder.work()];
        Cluster { servers, workers, folder, schema, temporal }
    }

    fn admins(&self) -> [Client; 2] {
        self.servers.each_ref().map(Served::admin)
    }

    /// The closed and open executions of a run's workflow, oldest first, with their payloads decoded.
    fn histories(&self, run_id: &str) -> Vec<String> {
        let query = format!("WorkflowId = '{run_id}'");
        let list = || {
            let listed = self.temporal.ask(&["workflow", "list", "--query", &query, "--output", "json"])?;
            Some(serde_json::from_str::<Vec<Value>>(&listed).ok()?).filter(|all| {
                all.first().is_some_and(|newest| newest["status"] == "WORKFLOW_EXECUTION_STATUS_COMPLETED")
            })
        };
        let show = |it: &Value| {
            let execution = it["execution"]["runId"].as_str().unwrap();
            self.temporal.ask(&["workflow", "show", "-w", run_id, "-r", execution, "--detailed"]).unwrap()
        };
        eventually("its workflow has ended", list).iter().rev().map(show).collect()
    }
}

/// Its `/slow` waits for the gate, and `/large` gives 3 MB. Other paths give themselves.
fn api() -> (Server, Gate) {
    let release = Gate::default();
    let held = release.clone();
    let server = Server::start(move |request, reply| match &*request.path {
        "/slow" => (held.wait(), reply.text(200, "at last")).1,
        "/large" => reply.text(200, &"large ".repeat(500_000)),
        path => reply.text(200, path),
    });
    (server, release)
}

/// A POST, then a call that waits, then another POST.
fn three_calls(api: &Server, slow_method: &str) -> Folder {
    let step = |(method, id)| format!("{{id: {id}, type: http, method: {method}, url: '{{{{ env.API }}}}/{id}'}}");
    let steps = [("POST", "first"), (slow_method, "slow"), ("POST", "pay")].map(step).join(", ");
    Folder::with_flow(&format!("steps: [{steps}]\noutputs: {{got: '{{{{ slow.body }}}}'}}")).served_by(api)
}

fn begin(admin: &Client) -> String {
    admin.post("/api/apps/flow/runs", json!({"wait": false, "query": "hi"})).is(202)["run_id"].as_str().unwrap().into()
}

/// Follows the run's events to their end.
fn result_of(admin: &Client, run_id: &str) -> Value {
    admin.get(&format!("/api/runs/{run_id}/events")).events().pop().unwrap()
}

/// Until then, the worker that began the run's slow call is still advancing the run, with no need of Temporal.
fn wait_for_an_activity(cluster: &Cluster, run: &str) {
    let show = || cluster.temporal.ask(&["workflow", "show", "-w", run, "--detailed"]);
    eventually("the slow call is an activity", || show().filter(|history| history.contains("name: perform")));
}

#[test]
#[ignore = "needs PostgreSQL, Temporal and the feature `cluster`"]
fn a_quick_call_needs_no_activity_and_one_that_turns_out_slow_is_not_made_again() {
    let (api, release) = api();
    let cluster = Cluster::of(three_calls(&api, "POST"));
    let admin = cluster.servers[0].admin();
    let run = begin(&admin);
    api.wait_for_requests(2);
    wait_for_an_activity(&cluster, &run);
    release.open();
    assert_eq!(result_of(&admin, &run)["outputs"], json!({"got": "at last"}));
    assert_eq!(api.paths(), ["/first", "/slow", "/pay"]);

    // On a busy machine, a quick call may be slow too.
    let needs_no_activity = || {
        let run = admin.post("/api/apps/flow/runs", json!({})).ok()["run_id"].as_str().unwrap().to_owned();
        !cluster.histories(&run).concat().contains("name: perform")
    };
    assert!((0..5).any(|_| needs_no_activity()));
}

#[test]
#[ignore = "needs PostgreSQL, Temporal and the feature `cluster`"]
fn killed_workers_lose_no_run_and_repeat_no_finished_call() {
    let (api, release) = api();
    let mut cluster = Cluster::of(three_calls(&api, "GET"));
    let run = begin(&cluster.admins()[0]);
    api.wait_for_requests(2);
    cluster.workers = Vec::new();
    release.open();
    cluster.workers.push(cluster.folder.work());
    assert_eq!(result_of(&cluster.admins()[1], &run)["outputs"], json!({"got": "at last"}));
    assert_eq!(api.paths(), ["/first", "/slow", "/slow", "/pay"]);
}

#[test]
#[ignore = "needs PostgreSQL, Temporal and the feature `cluster`"]
fn a_post_of_a_killed_worker_is_sent_again_only_when_a_person_resumes_the_run() {
    let (api, release) = api();
    let mut cluster = Cluster::of(three_calls(&api, "POST"));
    let admin = cluster.servers[0].admin();
    let run = begin(&admin);
    api.wait_for_requests(2);
    cluster.workers = Vec::new();
    cluster.workers.push(cluster.folder.work());
    assert_has(result_of(&admin, &run)["error"]["message"].as_str().unwrap(), &["/slow", "in flight"]);
    release.open();

    assert_eq!(api.paths(), ["/first", "/slow"]);
    assert_eq!(admin.post(&format!("/api/runs/{run}/resume"), json!({})).ok()["status"], "succeeded");
    assert_eq!(api.paths(), ["/first", "/slow", "/slow", "/pay"]);
}

#[test]
#[ignore = "needs PostgreSQL, Temporal and the feature `cluster`"]
fn a_killed_server_does_not_disturb_its_run() {
    let (api, release) = api();
    let mut cluster = Cluster::of(three_calls(&api, "POST"));
    let [first, second] = cluster.admins();
    let run = begin(&first);
    api.wait_for_requests(2);
    cluster.servers[0].kill();
    assert_eq!(second.get(&format!("/api/runs/{run}")).ok()["status"], "running");
    release.open();
    assert_eq!(result_of(&second, &run)["outputs"], json!({"got": "at last"}));
    assert_eq!(api.paths(), ["/first", "/slow", "/pay"]);
}

#[test]
#[ignore = "needs PostgreSQL, Temporal and the feature `cluster`"]
fn a_call_in_flight_and_a_run_that_is_asked_for_meanwhile_outlast_temporal_itself() {
    let (api, release) = api();
    let mut cluster = Cluster::of(three_calls(&api, "POST"));
    let [first, second] = cluster.admins();
    let earlier = begin(&first);
    api.wait_for_requests(2);
    cluster.temporal.kill();
    let later = begin(&first);
    // By now the first has given its signal up, and Temporal will take the call's worker for dead.
    eventually("the signal fails", || cluster.servers[0].log().contains("cannot use Temporal").then_some(()));
    cluster.servers[0].kill();
    cluster.temporal.restart();
    api.wait_for_requests(4);
    release.open();
    for run in [earlier, later] {
        assert_eq!(result_of(&second, &run)["outputs"], json!({"got": "at last"}));
    }
    assert_eq!(api.paths(), ["/first", "/slow", "/first", "/slow", "/pay", "/pay"]);
}

#[test]
#[ignore = "needs PostgreSQL, Temporal and the feature `cluster`"]
fn a_call_that_finished_beside_one_that_failed_is_not_made_again() {
    let release = Gate::default();
    let paid = Gate::default();
    let gates = (release.clone(), paid.clone());
    let api = Server::start(move |request, reply| match &*request.path {
        "/pay" => (gates.1.wait(), reply.text(200, "paid")).1,
        _ => (gates.0.wait(), reply.text(if request.index < 2 { 400 } else { 200 }, "")).1,
    });
    let lane = |(method, id)| format!("[{{id: {id}, type: http, method: {method}, url: '{{{{ env.API }}}}/{id}'}}]");
    let lanes = [("GET", "look"), ("POST", "pay")].map(lane).join(", ");
    let flow =
        format!("steps: [{{id: both, parallel: {{branches: [{lanes}]}}}}]\noutputs: {{got: '{{{{ pay.body }}}}'}}");
    let mut cluster = Cluster::of(Folder::with_flow(&flow).served_by(&api));
    let admin = cluster.servers[0].admin();
    let run = begin(&admin);
    api.wait_for_requests(2);
    wait_for_an_activity(&cluster, &run);
    cluster.temporal.kill();
    for (gate, stored) in [(release, 1), (paid, 2)] {
        gate.open();
        eventually("it is stored", || (cluster.schema.execute(FINISHED_CALLS) == stored).then_some(()));
    }
    cluster.temporal.restart();
    assert_eq!(result_of(&admin, &run)["error"]["node"], "look");
    assert_eq!(admin.post(&format!("/api/runs/{run}/resume"), json!({})).ok()["outputs"], json!({"got": "paid"}));
    assert_eq!(api.paths()[2..], ["/look"]);
}

const FINISHED_CALLS: &str = "SELECT FROM calls WHERE outcome IS NOT NULL";

#[test]
#[ignore = "needs PostgreSQL, Temporal and the feature `cluster`"]
fn a_lease_that_lapsed_while_the_database_was_away_stays_with_its_living_worker() {
    let (api, release) = api();
    let cluster = Cluster::of(three_calls(&api, "POST"));
    let admin = cluster.servers[0].admin();
    let run = begin(&admin);
    api.wait_for_requests(2);
    wait_for_an_activity(&cluster, &run);
    // A new workflow starts a second attempt, which then finds the lease as an outage would leave it.
    cluster.temporal.ask(&["workflow", "terminate", "-w", &run]).unwrap();
    cluster.schema.execute("UPDATE handovers SET touched_at = 0");
    let lapse = || {
        assert_eq!(cluster.schema.execute("SELECT FROM calls WHERE attempt = 1"), 1);
        (cluster.schema.execute("UPDATE calls SET held_until = 0 WHERE challenged = 0") == 0).then_some(())
    };
    eventually("it is challenged", lapse);
    eventually("it is renewed", || {
        (cluster.schema.execute("SELECT FROM calls WHERE challenged = 0") == 1).then_some(())
    });
    release.open();
    assert_eq!(result_of(&admin, &run)["status"], "succeeded");
    assert_eq!(api.paths(), ["/first", "/slow", "/pay"]);
}

#[test]
#[ignore = "needs PostgreSQL, Temporal and the feature `cluster`"]
fn a_reply_that_differs_when_its_call_is_made_again_replaces_the_first_and_is_not_joined_to_it() {
    let model = Server::start(|request, reply| {
        let mut stream = reply.stream();
        if request.index == 0 {
            stream.say("Approved. ");
            return std::thread::park();
        }
        stream.say("We cannot refund that.");
        stream.finish();
    });
    let flow = "steps: [{id: say, type: llm, prompt: Refund?}]\nanswer: '{{ say.text }}'";
    let mut cluster = Cluster::of(Folder::with_flow(flow).served_by(&model));
    let admin = cluster.servers[0].admin();
    let mut stream = admin.get(&format!("/api/runs/{}/events", begin(&admin)));
    assert_eq!(std::iter::from_fn(|| stream.event()).find_map(|it| it.get("text").cloned()).unwrap(), "Approved. ");
    cluster.workers = Vec::new();
    cluster.workers.push(cluster.folder.work());
    let texts: Vec<_> = stream.events().iter().filter_map(|event| event.get("text").cloned()).collect();
    assert_eq!(texts, ["We cannot refund that."]);
}

#[test]
#[ignore = "needs PostgreSQL, Temporal and the feature `cluster`"]
fn cancelling_the_workflow_of_a_paused_run_stops_it() {
    let flow = "steps: [{id: ok, type: approval, prompt: Sure?, timeout: 600}]\noutputs: {}";
    let cluster = Cluster::of(Folder::with_flow(flow));
    let admin = cluster.servers[0].admin();
    let run = admin.post("/api/apps/flow/runs", json!({})).ok()["run_id"].as_str().unwrap().to_owned();
    cluster.temporal.ask(&["workflow", "cancel", "-w", &run]).unwrap();
    cluster.histories(&run);
    assert_like(&admin.get(&format!("/api/runs/{run}")).ok(), json!({"status": "stopped", "pending": []}));
}

#[test]
#[ignore = "needs PostgreSQL, Temporal and the feature `cluster`"]
fn a_worker_that_is_told_to_stop_finishes_its_calls_first() {
    let (api, release) = api();
    let mut cluster = Cluster::of(three_calls(&api, "POST"));
    cluster.workers.pop();
    let run = begin(&cluster.admins()[0]);
    api.wait_for_requests(2);
    cluster.workers.push(cluster.folder.work());
    cluster.workers[0].signal("TERM");
    cluster.workers[0].logged(json!({"message": "draining"}));
    release.open();
    assert_eq!(cluster.workers[0].exit_code(), Some(0));
    assert_eq!(result_of(&cluster.admins()[1], &run)["status"], "succeeded");
    assert_eq!(api.paths(), ["/first", "/slow", "/pay"]);
}

#[test]
#[ignore = "needs PostgreSQL, Temporal and the feature `cluster`"]
fn a_run_is_stopped_through_any_server_or_through_temporal() {
    let hung_up = Gate::default();
    let noted = hung_up.clone();
    let api = Server::start(move |request, reply| match &*request.path {
        "/slow" => (reply.stall(), noted.open()).1,
        path => reply.text(200, path),
    });
    let cluster = Cluster::of(three_calls(&api, "GET"));
    let [first, second] = cluster.admins();
    let run = begin(&first);
    api.wait_for_requests(2);
    assert_eq!(second.post(&format!("/api/runs/{run}/stop"), json!({})).ok()["status"], "stopped");
    hung_up.wait();
    assert_has(&cluster.histories(&run)[0], &["signalName: stop"]);

    first.post(&format!("/api/runs/{run}/resume?wait=false"), json!({})).is(202);
    api.wait_for_requests(3);
    cluster.temporal.ask(&["workflow", "cancel", "-w", &run]).unwrap();
    assert_eq!(result_of(&second, &run)["status"], "stopped");
    assert_eq!(api.paths(), ["/first", "/slow", "/slow"]);
}

const TWO_APPROVALS: &str = "steps:
  - {id: look, type: http, method: POST, url: '{{ env.API }}/{{ secrets.KEY }}'}
  - {id: ok, type: approval, prompt: 'Refund {{ look.body }}?', fields: {note: {type: string}}}
  - {id: hurry, type: approval, prompt: Sure?, timeout: 1}
  - {id: large, type: http, method: GET, url: '{{ env.API }}/large'}
outputs: {did: '{{ ok.note }} {{ hurry.action }}', large: '{{ large.body }}'}";

#[test]
#[ignore = "needs PostgreSQL, Temporal and the feature `cluster`"]
fn approvals_timers_and_large_values_cross_servers_and_temporal_sees_only_keys() {
    let (api, _) = api();
    let folder = Folder::with_flow(TWO_APPROVALS).served_by(&api).env("LEAT_SECRET_KEY", "hush-hush");
    let mut cluster = Cluster::of(folder);
    let [first, second] = cluster.admins();
    let paused = first.post("/api/apps/flow/runs", json!({})).ok();
    assert_like(&paused, json!({"status": "paused", "pending": [{"prompt": "Refund /[secret:KEY]?"}]}));
    let run = paused["run_id"].as_str().unwrap();
    let token = paused["pending"][0]["token"].as_str().unwrap();
    let answer = json!({"action": "approve", "inputs": {"note": "kettle"}});
    assert_like(&second.post(&format!("/api/approvals/{token}"), answer).ok(), json!({"pending": [{"node": "hurry"}]}));

    // With no server left, only Temporal's timer can end the wait.
    cluster.servers.iter_mut().for_each(Served::kill);
    let show = || Some(cluster.folder.json(&["runs", "show", run])).filter(|run| run["status"] == "succeeded");
    let outputs = eventually("the run succeeds", show)["outputs"].take();
    assert_eq!((&outputs["did"], outputs["large"].as_str().unwrap().len()), (&json!("kettle timeout"), 3_000_000));
    assert_eq!(api.paths(), ["/hush-hush", "/large"]);

    let history = cluster.histories(run).concat();
    assert_has(&history, &["signalName: answer", "TimerFired", "wait_ms"]);
    for value in ["hush", "kettle", "Refund", "large", token] {
        assert!(!history.contains(value), "{value} is in {history}");
    }
}

#[test]
#[ignore = "needs PostgreSQL, Temporal and the feature `cluster`"]
fn any_server_streams_a_model_as_it_speaks_and_no_secret_is_stored_on_the_way() {
    let heard = Gate::default();
    let gate = heard.clone();
    let model = Server::start(move |_, reply| {
        let mut stream = reply.stream();
        stream.say("The key is hush");
        gate.wait();
        stream.say("-hush, they say");
        stream.finish();
    });
    let flow = "steps: [{id: say, type: llm, prompt: '{{ secrets.KEY }}'}]\nanswer: '{{ say.text }}'";
    let folder = Folder::with_flow(flow).served_by(&model).env("LEAT_SECRET_KEY", "hush-hush");
    let cluster = Cluster::of(folder);
    let admins = cluster.admins();
    let run = begin(&admins[0]);
    let mut streams = admins.map(|admin| admin.get(&format!("/api/runs/{run}/events")));
    for stream in &mut streams {
        assert_eq!(
            std::iter::from_fn(|| stream.event()).find_map(|it| it.get("text").cloned()).unwrap(),
            "The key is "
        );
    }
    heard.open();
    for stream in streams {
        let rest: String = stream.events().iter().filter_map(|event| event["text"].as_str()).collect();
        assert_eq!(rest, "[secret:KEY], they say");
    }
    assert!(cluster.schema.execute("SELECT FROM call_texts") >= 2);
    assert_eq!(cluster.schema.execute("SELECT FROM call_texts WHERE text LIKE '%hush%'"), 0);
    let history = cluster.histories(&run).concat();
    assert!(history.contains("activityType.name: perform") && !history.contains("hush"), "{history}");
}

#[test]
#[ignore = "needs PostgreSQL, Temporal and the feature `cluster`"]
fn a_long_run_continues_as_new_without_repeating_a_call() {
    let flow = "inputs: {items: {type: 'array[number]'}}
steps:
  - id: each
    iterate:
      over: '{{ inputs.items }}'
      concurrency: 100
      steps: [{id: post, type: http, method: POST, url: '{{ env.API }}/{{ each.item }}'}]
      output: '{{ post.body }}'
outputs: {all: '{{ each.output }}'}";
    let (api, _) = api();
    let cluster = Cluster::of(Folder::with_flow(flow).served_by(&api));
    let inputs = json!({"inputs": {"items": Vec::from_iter(0..ITEMS)}});
    let result = cluster.admins()[0].post("/api/apps/flow/runs", inputs).ok();
    assert_eq!(result["outputs"]["all"], json!(Vec::from_iter((0..ITEMS).map(|item| format!("/{item}")))));
    assert_eq!(api.requests().len(), ITEMS);
    assert_has(&cluster.histories(result["run_id"].as_str().unwrap())[0], &["WorkflowExecutionContinuedAsNew"]);
}

/// Each is at least three events of history.
const ITEMS: usize = 1000;

#[test]
#[ignore = "needs PostgreSQL, Temporal and the feature `cluster`"]
fn a_schedule_fires_once_for_all_servers() {
    let flow = "triggers: {schedule: '* * * * * *'}
steps: [{id: tell, type: http, method: POST, url: '{{ env.API }}/{{ sys.run_id }}'}]
outputs: {}";
    let api = Server::echo();
    let now = || std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() as usize;
    let began = now();
    let cluster = Cluster::of(Folder::with_flow(flow).served_by(&api));
    api.wait_for_requests(6);
    let mut paths = api.paths();
    let logs = cluster.servers.each_ref().map(|server| server.log()).concat();
    let made = paths.len();
    paths.sort();
    paths.dedup();
    assert!(paths.len() == made && made <= now() - began, "{paths:?}");
    assert!(!logs.contains("failed"), "{logs}");
}

#[test]
#[ignore = "needs PostgreSQL, Temporal and the feature `cluster`"]
fn a_worker_that_lacks_a_secret_fails_the_run_with_the_reason() {
    let (api, _) = api();
    let folder = Folder::with_flow(TWO_APPROVALS).served_by(&api).env("LEAT_SECRET_KEY", "hush-hush");
    let mut cluster = Cluster::of(folder);
    cluster.workers = vec![cluster.folder.clone().env("LEAT_SECRET_KEY", "").work()];
    let admin = cluster.servers[0].admin();
    let failed = admin.post("/api/apps/flow/runs", json!({})).ok();
    assert_like(&failed, json!({"status": "failed", "error": {"hint": "set LEAT_SECRET_KEY"}}));
    cluster.workers = vec![cluster.folder.work()];
    let path = format!("/api/runs/{}/resume", failed["run_id"].as_str().unwrap());
    assert_eq!(admin.post(&path, json!({})).ok()["status"], "paused");
}

#[test]
#[ignore = "needs PostgreSQL, Temporal and the feature `cluster`"]
fn settings_that_cannot_work_are_refused_at_the_start() {
    let folder = |settings: &str| Folder::new().on_sqlite().file("leat.toml", settings);
    assert_has(&folder("").leat(&["worker"]).exits(3).stderr, &["add [temporal]"]);
    assert_has(&folder("[temporal]").leat(&["serve"]).exits(3).stderr, &["LEAT_DATABASE_URL"]);
    let schema = Schema::create();
    let refusal = |settings: &str| folder(&format!("[temporal]\n{settings}")).on(&schema).leat(&["worker"]).stderr;
    if !cfg!(feature = "cluster") {
        return assert_has(&refusal(""), &["--features cluster"]);
    }
    assert_has(&refusal("address = 'https://temporal.invalid'"), &["HOST:PORT"]);
    assert_has(&refusal("cert_file = 'leat.toml' # -----BEGIN CERTIFICATE"), &["only one of"]);
    assert_has(&refusal("ca_file = 'leat.toml'"), &["leat.toml is not a PEM file"]);
    assert_has(&refusal("ca_file = 'ca.pem'"), &["cannot read", "ca.pem"]);
    let mut temporal = Temporal::start();
    let folder = folder("[temporal]\nnamespace = 'nope'").on(&schema).through(&temporal);
    assert_has(&folder.leat(&["serve"]).exits(1).stderr, &["nope", "not found"]);
    temporal.kill();
    assert_has(&folder.leat(&["worker"]).exits(1).stderr, &["cannot use Temporal at 127.0.0.1", "refused"]);
}
