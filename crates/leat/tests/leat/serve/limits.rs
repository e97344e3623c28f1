use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use super::*;
use crate::support::assert_has;
use crate::support::client::Response;
use crate::support::server::TIMEOUT;

#[test]
fn a_large_body_is_refused_before_it_is_sent() {
    let served = Folder::with_flow("answer: hi").file("leat.toml", "[serve]\nbody_bytes = 1000").serve();
    let app = served.app("flow");
    for path in [CHAT, "/v1/files/upload", "/mcp", "/hooks/flow"] {
        let refusal = Response::read(app.with("content-length", "1001").begin("POST", path));
        assert_has(&refusal.refused(413, "file_too_large"), &["`body_bytes`"]);
    }
    let mut undeclared = app.with("transfer-encoding", "chunked").begin("POST", CHAT);
    undeclared.write_all(format!("400\r\n{}\r\n", " ".repeat(0x400)).as_bytes()).unwrap();
    Response::read(undeclared).refused(413, "file_too_large");
    app.post(CHAT, ask(json!({"query": "x".repeat(900)}))).ok();
}

#[test]
fn each_key_has_its_own_rate() {
    let served = Folder::with_flow("answer: hi").file("leat.toml", "[serve]\nrequests_per_minute = 1").serve();
    let eager = served.app("flow");
    let other = served.app("flow");
    eager.get("/v1/info").ok();
    let refusal = eager.get("/v1/info");
    assert!(refusal.headers.contains_key("retry-after"));
    assert_has(&refusal.refused(429, "too_many_requests"), &["`requests_per_minute`"]);
    other.get("/v1/info").ok();
}

#[test]
fn one_run_too_many_is_refused_at_once() {
    let world = World::new();
    let served = world.folder(SLOW).file("leat.toml", "[serve]\nmax_runs = 2").serve();
    let app = served.app("flow");
    let running = [(); 2].map(|()| app.dispatch("POST", RUN, ask(json!({}))));
    world.arrived.wait_for(2);
    assert_has(&app.post(RUN, streaming(json!({}))).refused(429, "too_many_requests"), &["`max_runs`"]);
    world.release.open();
    for socket in running {
        assert_eq!(Response::read(socket).ok()["data"]["status"], "succeeded");
    }
    app.post(RUN, ask(json!({}))).ok();
}

#[test]
fn a_client_that_reads_nothing_does_not_stall_its_run() {
    // Far more than the buffers of both sockets hold.
    let rest = "type: template-transform, template: '{{ x * 500000 }}', variables: {x: '{{ sys.user }}'}";
    let steps = Vec::from_iter((0..12).map(|number| format!("{{id: t{number}, {rest}}}"))).join(", ");
    let served = Folder::with_flow(&format!("steps: [{steps}]\noutputs: {{}}")).serve();
    let unread = served.app("flow").dispatch("POST", RUN, streaming(json!({})));
    served.logged(json!({"message": "run", "status": "succeeded"}));
    let events = Response::read(unread).events();
    let rounds = events.iter().filter_map(|it| it["data"]["outputs"]["output"].as_str());
    assert_eq!(Vec::from_iter(rounds.map(str::len)), [1_500_000; 12]);
    assert_eq!(events.last().unwrap()["event"], "workflow_finished");
}

#[test]
fn a_client_that_stops_sending_is_dropped_and_one_that_waits_is_not() {
    let world = World::new();
    let served = world.folder(SLOW).file("leat.toml", "[serve]\nclient_timeout_seconds = 1").serve();
    let app = served.app("flow");
    let waiting = app.dispatch("POST", RUN, ask(json!({})));
    world.arrived.wait();
    let mut mid_head = TcpStream::connect(&served.address).unwrap();
    mid_head.set_read_timeout(Some(TIMEOUT)).unwrap();
    mid_head.write_all(b"POST /v1/wor").unwrap();
    let mid_body = app.with("content-length", "10").begin("POST", RUN);
    assert_has(&Response::read(mid_body).refused(400, "invalid_param"), &["stopped sending"]);
    mid_head.read_to_end(&mut Vec::new()).unwrap();
    world.release.open();
    assert_eq!(Response::read(waiting).ok()["data"]["status"], "succeeded");
}

#[test]
fn what_cannot_be_served_is_said_at_the_start() {
    let served = Folder::new().serve();
    let folder = Folder::new();
    assert_has(&folder.leat(&["serve", "--listen", &served.address]).exits(1).stderr, &["cannot listen", "--listen"]);
    assert_has(&folder.leat(&["serve", "nowhere"]).exits(3).stderr, &["not a folder"]);
    for setting in ["max_runs = 0", "keep_days = -1"] {
        folder.write("leat.toml", format!("[serve]\n{setting}"));
        assert_has(&folder.leat(&["serve", "--listen", "0"]).exits(3).stderr, &["more than 0"]);
    }
}
