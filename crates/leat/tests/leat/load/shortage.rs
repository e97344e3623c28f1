//! Crashes, a full disk and too few descriptors.

use std::net::TcpStream;

use rustix::process::{Pid, Resource, Rlimit, prlimit};

use super::*;
use crate::support::client::Response;
use crate::support::server::Gate;

const CALL: &str = "steps: [{id: get, type: http, method: GET, url: '{{ env.API }}/{{ sys.query }}'}]
answer: '{{ get.body }}'";

/// Holds each request for `/held` until the gate opens.
fn holding(gate: &Gate) -> Server {
    let gate = gate.clone();
    Server::start(move |request, reply| {
        if request.path == "/held" {
            gate.wait();
        }
        reply.text(200, "done");
    })
}

/// Gives the limit that it had.
fn set_limit(served: &Served, resource: Resource, current: Option<u64>) -> Option<u64> {
    let maximum = rustix::process::getrlimit(resource).maximum;
    prlimit(Pid::from_raw(served.id() as i32), resource, Rlimit { current, maximum }).unwrap().current
}

#[test]
fn a_run_that_was_in_flight_at_three_crashes_is_failed_and_orderly_exits_do_not_count() {
    let gate = Gate::default();
    let api = holding(&gate);
    let folder = Folder::with_flow(CALL).served_by(&api).on_sqlite().file("leat.toml", "[serve]\ndrain_seconds = 0");
    let mut served = folder.serve();
    let run = begin(&served.admin(), json!({"query": "held"}));
    for (calls, is_orderly) in (1..).zip([false, true, true, false, false]) {
        api.wait_for_requests(calls);
        if is_orderly {
            served.signal("TERM");
            assert_eq!(served.exit_code(), Some(0));
        }
        served.restart();
    }
    let admin = served.admin();
    assert_has(run_when(&admin, &run, "failed")["error"]["message"].as_str().unwrap(), &["3 crashes"]);
    assert_eq!(api.requests().len(), 5);

    gate.open();
    assert_eq!(admin.post(&format!("{run}/resume"), json!({})).ok()["answer"], "done");
}

#[test]
fn a_run_that_ends_on_a_full_disk_frees_its_conversation_once_there_is_room() {
    let gate = Gate::default();
    let api = holding(&gate);
    let served = Folder::with_flow(CALL).served_by(&api).on_sqlite().after_shell("trap '' XFSZ").serve();
    let admin = served.admin();
    let waiting = admin.dispatch("POST", RUNS, json!({"query": "held", "conversation": "c"}));
    api.wait_for_requests(1);
    let usual = set_limit(&served, Resource::Fsize, Some(1));
    gate.open();
    let failed = Response::read(waiting).ok();
    assert_has(failed["error"]["message"].as_str().unwrap(), &["disk"]);

    set_limit(&served, Resource::Fsize, usual);
    assert_eq!(admin.post(RUNS, json!({"query": "next", "conversation": "c"})).ok()["answer"], "done");
    let run = format!("/api/runs/{}", failed["run_id"].as_str().unwrap());
    assert_eq!(admin.get(&run).ok()["status"], "failed");
    assert_eq!(admin.post(&format!("{run}/resume"), json!({})).ok()["answer"], "done");
}

#[test]
fn a_server_holds_room_back_which_pruning_gives_up() {
    let served = Folder::with_flow("answer: hi").on_sqlite().serve();
    let reserve = served.folder.path("home/reserve");
    eventually("room is held back", || reserve.metadata().ok().filter(|it| it.len() == 8 << 20));
    served.folder.leat(&["runs", "prune"]).exits(0);
    assert!(!reserve.exists());
}

#[test]
fn no_more_runs_are_admitted_than_there_are_descriptors_for() {
    let gate = Gate::default();
    let api = holding(&gate);
    let served =
        Folder::with_flow(CALL).served_by(&api).on_sqlite().after_shell("ulimit -n 228 && ulimit -Sn 64").serve();
    let admin = served.admin();
    let waiting = Vec::from_iter((0..45).map(|_| admin.dispatch("POST", RUNS, json!({"query": "held"}))));
    api.wait_for_requests(45);
    admin.post(RUNS, json!({"query": "one more"})).refused(429, "too_many_requests");
    gate.open();
    for socket in waiting {
        assert_eq!(Response::read(socket).ok()["answer"], "done");
    }

    let _idle = Vec::from_iter((0..150).map(|_| TcpStream::connect(&served.address).unwrap()));
    assert_eq!(admin.post(RUNS, json!({"query": "behind a crowd"})).ok()["answer"], "done");
}

#[test]
fn a_server_without_descriptors_keeps_its_apps() {
    let served = Folder::with_flow("answer: old").on_sqlite().serve();
    let admin = served.admin();
    let usual = set_limit(&served, Resource::Nofile, Some(1));
    served.folder.write("flow.yaml", "kind: chatflow\nname: test\nanswer: newer");
    let waiting = admin.dispatch("POST", RUNS, json!({}));
    eventually("it has tried twice", || (served.log().matches("cannot accept").count() >= 2).then_some(()));
    assert!(!served.log().contains("reloaded"), "{}", served.log());

    set_limit(&served, Resource::Nofile, usual);
    Response::read(waiting).ok();
    eventually("the edit counts", || (admin.post(RUNS, json!({})).ok()["answer"] == "newer").then_some(()));
}
