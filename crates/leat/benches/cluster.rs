//! Loads two servers and two workers: `cargo bench -p leat --features cluster --bench cluster`.
//!
//! `LEAT_DATABASE_URL` names an empty database, and `LEAT_TEMPORAL_ADDRESS` a Temporal server. Both should be on this
//! machine, and nothing else, since their CPU is taken to be whatever leat and the benchmark do not use.
#![allow(clippy::print_stdout)]

mod serving;

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::process::Child;
use tokio::task::JoinSet;

use crate::serving::{Project, Server, start_mock};

const CLIENTS: usize = 16;
const BUSY_FOR: Duration = Duration::from_secs(15);

const CALLS: &str = r#"
kind: workflow
name: calls
inputs: {items: {type: "array[number]"}}
steps:
  - id: each
    iterate:
      over: "{{ inputs.items }}"
      concurrency: WIDTH
      steps: [{id: get, type: http, method: GET, url: "{{ env.API }}/{{ each.item }}"}]
      output: "{{ get.body }}"
outputs: {all: "{{ each.output }}"}
"#;

struct Cluster {
    servers: [Arc<Server>; 2],
    workers: [Child; 2],
}

/// Adds up some fields of a file of `/proc`, which count hundredths of a second, as milliseconds.
fn cpu_ms(path: &str, fields: &[usize]) -> f64 {
    let text = std::fs::read_to_string(path).unwrap();
    fields.iter().map(|field| text.split_whitespace().nth(*field).unwrap().parse::<f64>().unwrap() * 10.0).sum()
}

impl Cluster {
    async fn start(mock: &str, width: usize) -> Cluster {
        let variables = ["LEAT_DATABASE_URL", "LEAT_TEMPORAL_ADDRESS"].map(|it| (it, std::env::var(it).expect(it)));
        let project = Project::new(&CALLS.replace("WIDTH", &width.to_string()), mock, variables.into());
        let servers = [project.serve().await, project.serve().await];
        Cluster { servers, workers: [(); 2].map(|()| project.leat(&["worker"]).spawn().unwrap()) }
    }

    /// So far: of the servers, of the workers, and of PostgreSQL and Temporal together.
    fn cpu_ms(&self) -> [f64; 3] {
        let of = |process: &Child| cpu_ms(&format!("/proc/{}/stat", process.id().unwrap()), &[13, 14]);
        let servers = self.servers.iter().map(|it| of(&it.process)).sum();
        let workers = self.workers.iter().map(of).sum();
        let others = cpu_ms("/proc/stat", &[1, 2, 3, 6, 7]) - cpu_ms("/proc/self/stat", &[13, 14]);
        [servers, workers, others - servers - workers]
    }

    /// Each client starts runs one after another, at least one, and checks each result.
    async fn load(&self, name: &str, calls: usize, clients: usize, time: Duration) {
        let began = Instant::now();
        let before = self.cpu_ms();
        let mut running = JoinSet::new();
        let stored = self.servers[0].runs_stored_as("succeeded").await.as_u64().unwrap() as usize;
        for server in self.servers.iter().cycle().take(clients) {
            let server = server.clone();
            running.spawn(async move {
                let ask = json!({"inputs": {"items": Vec::from_iter(0..calls)}, "user": "bench"}).to_string();
                let wanted = json!(Vec::from_iter((0..calls).map(|item| format!("/{item}"))));
                let mut connection = server.connect().await;
                let mut runs = 0;
                while runs == 0 || began.elapsed() < time {
                    let reply = server.call(&mut connection, "POST /v1/workflows/run HTTP/1.1", &ask).await;
                    assert_eq!(reply["data"]["outputs"]["all"], wanted, "{}", reply["data"]["error"]);
                    runs += 1;
                }
                runs
            });
        }
        let runs: usize = running.join_all().await.into_iter().sum();
        let seconds = began.elapsed().as_secs_f64();
        let after = self.cpu_ms();
        assert_eq!(self.servers[1].runs_stored_as("succeeded").await, stored + runs);
        let [servers, workers, rest] = [0, 1, 2].map(|part| (after[part] - before[part]) / runs as f64);
        println!("{name}: {runs} runs in {seconds:.1} s");
        println!("  CPU a run: servers {servers:.1} ms, workers {workers:.1} ms, PostgreSQL and Temporal {rest:.1} ms");
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let mock = start_mock(1);
    let cluster = Cluster::start(&mock, 1).await;
    cluster.load("warming up", 1, CLIENTS, Duration::from_secs(2)).await;
    cluster.load("1 call, 16 clients", 1, CLIENTS, BUSY_FOR).await;
    cluster.load("5 calls in a row, 16 clients", 5, CLIENTS, BUSY_FOR).await;
    cluster.load("5 calls in a row, 1 client", 5, 1, BUSY_FOR / 3).await;
    drop(cluster);
    Cluster::start(&mock, 20).await.load("10,000 calls, 20 at a time", 10_000, 1, Duration::ZERO).await;
}
