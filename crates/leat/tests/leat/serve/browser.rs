//! The pages in Chromium. The scripts are `tests/clients/pages-*.js`, and hold the assertions.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::clients::run_script;
use super::*;
use crate::support::server::Reply;
use crate::support::{assert_has, copy_folder, repository, required};

/// Its model answers `Heard PROMPT`, unless the prompt is one of the words below.
fn outside() -> Server {
    let has_failed = AtomicBool::new(false);
    let was_asked = AtomicBool::new(false);
    let busy_times = AtomicUsize::new(0);
    Server::start(move |request, reply| match &*request.path {
        "/v1/chat/completions" if request.json()["model"] == "wise" => {
            say(reply, &json!({"reason": "It listens well.", "pass": true}).to_string());
        }
        "/v1/chat/completions" => match &*last_message(&request.json()) {
            "fail" => reply.text(400, "the model refuses"),
            "fail once" if !has_failed.swap(true, Ordering::Relaxed) => reply.text(400, "not now"),
            "silence" => say(reply, ""),
            "refuse" => {
                let mut stream = reply.stream();
                stream.event(&json!({"choices": [{"index": 0, "delta": {}, "finish_reason": "content_filter"}]}));
                stream.finish();
            }
            "slow" => {
                let mut stream = reply.stream();
                stream.say("Heard ");
                stream.stall();
            }
            prompt => say(reply, &format!("Heard {prompt}")),
        },
        "/once" if !was_asked.swap(true, Ordering::Relaxed) => reply.text(402, "not yet"),
        "/slow" => reply.stall(),
        "/busy" => {
            let time = busy_times.fetch_add(1, Ordering::Relaxed) + 1;
            reply.text(503, &format!("{}for time {time}", "busy ".repeat(500)));
        }
        "/site" => reply.send(200, &[("content-type", "text/html")], "<!doctype html><title>A shop</title>"),
        path => reply.text(200, path),
    })
}

fn say(reply: Reply, text: &str) {
    let mut stream = reply.stream();
    stream.say(text);
    stream.finish();
}

fn passes(script: &str) -> Server {
    let server = outside();
    let folder = Folder::new().served_by(&server);
    copy_folder(&repository().join("crates/leat/tests/leat/fixtures/shop"), &folder.path(""));
    let settings = std::fs::read_to_string(folder.path("leat.toml")).unwrap();
    let site = server.url.replace("127.0.0.1", "localhost");
    let served = folder.file("leat.toml", format!("{settings}embed_origins = ['{site}']\n")).serve();
    let leat = served.folder.command(&[]);
    let mut variables =
        Vec::from_iter(leat.get_envs().filter_map(|(name, value)| Some((name.to_str()?, value?.to_str()?.to_owned()))));
    variables.extend([
        ("CHROMIUM", required("LEAT_TEST_CHROMIUM")),
        ("FOLDER", served.folder.path("").display().to_string()),
        ("LEAT", env!("CARGO_BIN_EXE_leat").into()),
    ]);
    variables.extend(["SCREENSHOTS", "PATIENCE_MS"].iter().filter_map(|name| Some((*name, std::env::var(name).ok()?))));
    assert_has(&run_script(script, &served, &variables), &["\nok 1 ", "\n# fail 0\n"]);
    server
}

#[test]
#[ignore = "needs Chromium and Node"]
fn the_main_paths_work_and_markup_does_nothing() {
    let requests = passes("pages-main.js").requests();
    let judged = requests.iter().filter(|it| it.path.starts_with("/v1") && it.prompt().contains("it leaks")).count();
    let paid = requests.iter().filter(|it| it.path == "/once").count();
    assert_eq!((judged, paid), (1, 2), "resuming repeats only the failed step");
}

#[test]
#[ignore = "needs Chromium and Node"]
fn a_press_acts_on_what_its_reader_meant() {
    passes("pages-acting.js");
}

#[test]
#[ignore = "needs Chromium and Node"]
fn the_pages_say_what_has_happened() {
    passes("pages-told.js");
}

#[test]
#[ignore = "needs Chromium and Node"]
fn a_visitor_can_chat() {
    let charges = passes("pages-chat.js").paths().iter().filter(|path| *path == "/charge").count();
    assert_eq!(charges, 1, "trying again repeats only the failed step");
}

#[test]
#[ignore = "needs Chromium and Node"]
fn results_and_costs_can_be_compared() {
    passes("pages-compare.js");
}

#[test]
#[ignore = "needs Chromium and Node"]
fn every_page_is_accessible() {
    passes("pages-access.js");
}
