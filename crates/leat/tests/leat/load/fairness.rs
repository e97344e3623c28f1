//! Fair shares.

use super::*;
use crate::support::server::Gate;

#[test]
fn a_conversations_turns_are_taken_in_the_order_in_which_they_came() {
    let gate = Gate::default();
    let held = gate.clone();
    let api = Server::start(move |_, reply| {
        held.wait();
        reply.text(200, "done");
    });
    let flow = "steps: [{id: get, type: http, method: GET, url: '{{ env.API }}/{{ sys.query }}'}]\nanswer: done";
    let folder = Folder::with_flow(flow).served_by(&api).on_sqlite();
    let servers = [folder.clone().serve(), folder.clone().serve()];
    let admins = servers.each_ref().map(Served::admin);
    let database = rusqlite::Connection::open(folder.path("home/leat.db")).unwrap();
    let in_queue = || database.query_row("SELECT count(*) FROM waiting_turns", [], |row| row.get::<_, u32>(0)).unwrap();
    let mut sockets = Vec::new();
    for turn in 0..8 {
        sockets.push(admins[turn as usize % 2].dispatch(
            "POST",
            RUNS,
            json!({"conversation": "c", "query": turn.to_string()}),
        ));
        api.wait_for_requests(1);
        eventually("it waits", || (in_queue() == turn).then_some(()));
    }
    gate.open();
    api.wait_for_requests(8);
    assert_eq!(api.paths().concat(), "/0/1/2/3/4/5/6/7");
    assert_eq!(in_queue(), 0);
}

#[test]
fn code_slots_go_round_the_apps() {
    let bulk = "inputs: {items: {type: 'array[number]'}}
steps:
  - id: each
    iterate:
      over: '{{ inputs.items }}'
      concurrency: 100
      output: '{{ each.index }}'
      steps:
        - {id: spin, type: code, code: 'const end = Date.now() + 300; while (Date.now() < end); return 1'}
        - {id: tell, type: http, method: GET, url: '{{ env.API }}/bulk'}
outputs: {}";
    let quick = "kind: workflow\nname: test\nsteps: [{id: one, type: code, code: 'return 1'}]\noutputs: {}";
    let api = Server::echo();
    let folder = Folder::with_flow(bulk).served_by(&api).on_sqlite().file("quick.yaml", quick);
    let served = folder.file("leat.toml", "[code]\nconcurrency = 1\n[code.body]\ntimeout_ms = 60000").serve();
    let admin = served.admin();
    begin(&admin, json!({"inputs": {"items": vec![0; 100]}}));
    api.wait_for_requests(1);
    assert_eq!(admin.post("/api/apps/quick/runs", json!({})).ok()["status"], "succeeded");
    assert!(api.requests().len() < 90, "it waited for the whole of the bulk run");
}

#[test]
fn a_visitor_who_asks_too_often_shuts_out_no_other_until_the_links_ceiling() {
    let settings = "[serve]\nvisitor_requests_per_minute = 1\nlink_requests_per_minute = 2";
    let served = Folder::with_flow("answer: hi").file("leat.toml", settings).serve();
    let link = served.admin().post("/api/apps/flow/links", json!({})).is(201);
    let send = |visitor: &str| {
        let page = served.stranger().with("x-leat-page", "1");
        let visitor = page.with("cookie", &format!("leat_visitor={}", visitor.repeat(32)));
        visitor.post(&format!("{}/messages", link["path"].as_str().unwrap()), json!({"query": "hi"})).status
    };
    assert_eq!(["a", "a", "a", "a", "b", "c"].map(send), [200, 429, 429, 429, 200, 429]);
}
