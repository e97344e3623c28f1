use super::*;
use crate::support::serving::assert_like;

#[test]
fn documents_are_added_listed_searched_and_removed() {
    let served = Folder::with_flow("answer: Hi").serve();
    let admin = served.admin();
    served.app("flow").get("/v1/datasets").refused(403, "forbidden");
    assert_eq!(admin.post("/v1/datasets", json!({"name": "notes"})).ok()["id"], "notes");
    admin.post("/v1/datasets", json!({"name": "notes"})).refused(409, "dataset_name_duplicate");
    let text = json!({"name": "../gate", "text": "The gate code is 7741."});
    admin.post("/v1/datasets/nothing/document/create-by-text", text.clone()).refused(404, "not_found");
    let added = admin.post("/v1/datasets/notes/document/create-by-text", text).ok();
    let id = added["document"]["id"].as_str().unwrap();
    admin.upload("/v1/datasets/notes/document/create_by_file", "", "hours.md", "We open at nine.").ok();
    let status =
        admin.get(&format!("/v1/datasets/notes/documents/{}/indexing-status", added["batch"].as_str().unwrap()));
    assert_eq!(status.ok()["data"][0]["indexing_status"], "completed");
    assert_like(&admin.get("/v1/datasets").ok(), json!({"total": 1, "data": [{"name": "notes", "document_count": 2}]}));
    assert_like(&admin.get("/v1/datasets/notes/documents?keyword=hours").ok(), json!({"data": [{"name": "hours.md"}]}));

    let search = |operator: &str| {
        let conditions = json!({"conditions": [{"name": "tenant", "comparison_operator": operator, "value": "acme"}]});
        let how = (!operator.is_empty()).then(|| json!({"metadata_filtering_conditions": conditions}));
        admin.post("/v1/datasets/notes/retrieve", json!({"query": "gate code", "retrieval_model": how}))
    };
    assert_like(
        &search("").ok()["records"],
        json!([{"segment": {"document_id": id, "content": "The gate code is 7741."}}]),
    );
    assert_eq!(search("is").ok()["records"], json!([]));
    search("is not").refused(400, "invalid_param");
    assert_eq!(admin.send("DELETE", &format!("/v1/datasets/notes/documents/{id}"), "").status, 204);
    assert_eq!(search("").ok()["records"], json!([]));
}
