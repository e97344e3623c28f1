//! No request can hurt another. Each test asserts a bound or an outcome; `benches/hostile.rs` has the times.

mod fairness;
mod growth;
mod parsers;
mod shortage;

use serde_json::{Value, json};

use crate::support::client::Client;
use crate::support::serving::{Served, eventually};
use crate::support::{Folder, Server, assert_has};

const RUNS: &str = "/api/apps/flow/runs";

/// It is killed if it takes more than 1 GB of memory or a minute of CPU.
fn capped(folder: Folder) -> Folder {
    folder.on_sqlite().after_shell("ulimit -d 1000000 && ulimit -t 60")
}

/// Gives the run's path.
fn begin(admin: &Client, body: Value) -> String {
    format!("/api/runs/{}", admin.post(&format!("{RUNS}?wait=false"), body).is(202)["run_id"].as_str().unwrap())
}

#[track_caller]
fn run_when(admin: &Client, run: &str, status: &str) -> Value {
    eventually(&format!("the run is {status}"), || Some(admin.get(run).ok()).filter(|run| run["status"] == status))
}

fn peak_megabytes(served: &Served) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", served.id())).unwrap();
    status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<usize>().unwrap() / 1024
}
