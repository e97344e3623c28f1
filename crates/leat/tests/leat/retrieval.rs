//! Metadata and filters, and knowing when a base has no answer.

use serde_json::{Value, json};

use crate::support::{Folder, Server, assert_has};

fn tenants() -> Folder {
    let crowd: String =
        (0..30).map(|n| format!("{}\n", json!({ "id": n, "text": "refund refund", "tenant": "crowd" }))).collect();
    let folder = Folder::new()
        .file("crowd.jsonl", crowd)
        .file(
            "acme.md",
            "---\ntitle: Acme: terms\ntenant: acme\ntags: [a, b]\n---\nA refund takes nine days, as a rule.",
        )
        .file("bolt.md", "---\ntenant: acme\n---\nA refund takes two days, as a rule.");
    folder.leat(&["kb", "add", "help", "crowd.jsonl", "acme.md"]).exits(0);
    folder.leat(&["kb", "add", "help", "bolt.md", "--meta", "tenant=bolt"]).exits(0);
    folder
}

fn documents(hits: &Value, at: &str) -> Vec<String> {
    let mut names: Vec<_> =
        hits.as_array().unwrap().iter().map(|hit| hit.pointer(at).unwrap().as_str().unwrap().to_owned()).collect();
    names.sort();
    names
}

#[test]
fn a_filter_applies_before_the_best_are_chosen() {
    let folder = tenants();
    folder.leat(&["kb", "add", "help", "bolt.md"]).exits(0);
    let found = |filters: &[&str]| {
        let flags = filters.iter().flat_map(|filter| ["--filter", filter]);
        let args: Vec<_> = ["kb", "search", "help", "refund", "--top-k", "2"].into_iter().chain(flags).collect();
        documents(&folder.json(&args)["results"], "/document")
    };
    assert_eq!(found(&["tenant=acme"]), ["acme.md"]);
    assert_eq!(found(&["tenant=acme", "tenant=bolt"]), ["acme.md", "bolt.md"]);
    assert_eq!(found(&["tenant=acme", "tenant=bolt", "tags=b"]), ["acme.md"]);
    assert!(found(&["tenat=acme"]).is_empty());
}

#[test]
fn a_step_takes_its_base_and_its_filter_from_references() {
    let flow = "
kind: workflow
name: find
inputs: {base: {type: string}, tenant: {type: string, required: false}}
steps:
  - {id: find, type: knowledge-retrieval, query: refund, dataset_ids: ['{{ inputs.base }}'], filter: {tenant: '{{ inputs.tenant }}'}}
outputs: {hits: '{{ find.result }}'}
";
    let folder = tenants().file("flow.yaml", flow);
    let hits = &folder.outputs(json!({ "base": "help", "tenant": "bolt" }))["hits"];
    assert_eq!(documents(hits, "/metadata/doc_metadata/tenant"), ["bolt"]);
    assert_eq!(folder.outputs(json!({ "base": "help" }))["hits"], json!([]));
}

#[test]
fn an_agent_searches_only_its_users_documents_and_may_find_no_answer_there() {
    let agent =
        "{kind: agent, name: desk, published: true, model: openai/m, grounding_required: true, no_match_reply: Ask us.,
        knowledge_bases: [{name: help, filter: {tenant: '{{ sys.user }}'}}]}";
    let model = Server::model(&["NO_ANSWER. They say nothing of cash."]);
    let served = tenants().file("desk.yaml", agent).served_by(&model).serve();
    let question = json!({ "query": "refund", "user": "bolt", "response_mode": "streaming" });
    let events = served.app("desk").post("/v1/chat-messages", question).events();
    assert_eq!(events.iter().filter_map(|event| event["answer"].as_str()).collect::<String>(), "Ask us.");
    let prompt = model.requests()[0].prompt();
    assert!(prompt.contains("two days") && !prompt.contains("nine days"), "{prompt}");
}

#[test]
fn a_large_base_needs_more_than_one_shared_word() {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut texts: Vec<_> =
        (0..3000).map(|_| (0..12).map(|_| format!("w{} ", rng.u16(..2000))).collect::<String>()).collect();
    for (text, words) in texts.iter_mut().zip(["refund", "bake", "bread", "oven", "parcel arrive"]) {
        text.push_str(words);
    }
    let records: String = texts.iter().map(|text| format!("{}\n", json!({ "text": text }))).collect();
    let folder = Folder::new().file("all.jsonl", records);
    folder.leat(&["kb", "add", "all", "all.jsonl"]).exits(0);
    let passes = |query| folder.json(&["kb", "search", "all", query])["results"][0]["score"].as_f64().unwrap() >= 0.3;
    assert_eq!(
        ["refund", "When will my parcel arrive?", "How do I bake bread in an oven?"].map(passes),
        [true, true, false]
    );
}

#[test]
fn thai_lao_and_khmer_words_are_found() {
    let folder = Folder::new()
        .file("docs/th.txt", "ลูกค้าสามารถขอคืนเงินได้ภายในสามสิบวัน")
        .file("docs/lo.txt", "ຮ້ານເປີດທຸກມື້ຕອນເຊົ້າ")
        .file("docs/km.txt", "ហាងបើករាល់ថ្ងៃនៅពេលព្រឹក");
    folder.leat(&["kb", "add", "shop", "docs"]).exits(0);
    for (query, document) in [("ขอคืนเงินได้ไหม", "docs/th.txt"), ("ເປີດ", "docs/lo.txt"), ("ហាង", "docs/km.txt")]
    {
        assert_eq!(documents(&folder.json(&["kb", "search", "shop", query])["results"], "/document"), [document]);
    }
}

#[test]
fn what_a_base_could_not_read_is_in_the_run_and_on_the_page() {
    let flow = "outputs: {hits: '{{ find.result }}'}
steps: [{id: find, type: knowledge-retrieval, query: kettle, dataset_ids: [help]}]";
    let folder = Folder::with_flow(flow)
        .file("leat.toml", "[knowledge.help]\npaths = ['docs']")
        .file("docs/broken.pdf", "junk")
        .file("docs/prices.xlsx", include_bytes!("../../../leat-documents/fixtures/sample.xlsx"));
    let result = folder.run(json!({}));
    assert_has(&result["warnings"].to_string(), &["docs/broken.pdf"]);
    assert_has(&result["outputs"].to_string(), &[r#""sheet":"Prices""#]);
    assert_has(&folder.serve().admin().get("/api/knowledge/help").ok()["unreadable"].to_string(), &["docs/broken.pdf"]);
}
