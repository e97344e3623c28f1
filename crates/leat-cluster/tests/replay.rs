//! Runs that began under a released version must go on under this one. Never edit or remove a file in `histories/`.
//!
//! `examples/record.rs` makes a new one.

use temporalio_client::WorkflowHistory;
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

async fn replay(json: &str) -> Result<(), String> {
    let options = WorkflowReplayerOptions::new().register_workflow::<leat_cluster::Run>().unwrap();
    let history = WorkflowHistory::from_json(json.as_bytes()).unwrap();
    WorkflowReplayer::new(options.build()).unwrap().replay_workflow(history).await.map_err(|error| format!("{error:?}"))
}

#[tokio::test]
async fn recorded_histories_replay() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/histories")).unwrap();
    let paths: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty());
    for path in paths {
        let recorded = std::fs::read_to_string(&path).unwrap();
        assert_eq!(replay(&recorded).await, Ok(()), "{}", path.display());
        let of_other_code = recorded.replace("\"perform\"", "\"other\"");
        assert!(replay(&of_other_code).await.is_err(), "{} would fit any workflow", path.display());
    }
}
