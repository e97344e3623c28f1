//! Prints a run's history for `tests/histories/`, in the SDK's JSON, which is not that of Temporal's command line.
//!
//! `cargo run -p leat-cluster --example record -- http://127.0.0.1:7233 RUN_ID`

use std::io::Write;

use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions, UntypedWorkflow, Url};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, url, run_id] = &std::env::args().collect::<Vec<_>>()[..] else { return Err("give a URL and a run".into()) };
    let connection = Connection::connect(ConnectionOptions::new(Url::parse(url)?).build()).await?;
    let client = Client::new(connection, ClientOptions::new("default").build())?;
    let history = client.get_workflow_handle::<UntypedWorkflow>(run_id).fetch_history(Default::default());
    Ok(std::io::stdout().write_all(&history.to_json().await?)?)
}
