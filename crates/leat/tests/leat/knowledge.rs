use std::fs;

use serde_json::{Value, json};

use crate::support::{Folder, Server, assert_has, repository};

fn shop() -> Folder {
    Folder::new()
        .file("docs/returns.md", "# Returns\n\nGoods can be returned within seven days.\n")
        .file("docs/land.txt", "Parcels land in two days.")
        .file("docs/zh.txt", "本店所有商品七天内可以退货")
        .file("docs/ja.txt", "配送料は全国一律です")
}

fn best(folder: &Folder, query: &str, flags: &[&str]) -> Value {
    folder.json(&[&["kb", "search", "shop", query], flags].concat())["results"][0].clone()
}

#[test]
fn text_without_spaces_is_found_with_no_model() {
    let folder = shop();
    folder.leat(&["kb", "add", "shop", "docs"]).exits(0);
    for (query, document) in
        [("退货", "zh"), ("怎么退货？", "zh"), ("配送料", "ja"), ("配送料はいくらですか", "ja"), ("货", "zh")]
    {
        let hit = best(&folder, query, &[]);
        assert_eq!(hit["document"], format!("docs/{document}.txt"), "{query}");
        assert!(hit["score"].as_f64().unwrap() > 0.5, "{query}: {hit}");
    }
}

#[test]
fn an_unrelated_question_scores_low_even_as_the_best_hit() {
    let folder = shop();
    folder.leat(&["kb", "add", "shop", "docs"]).exits(0);
    assert!(best(&folder, "how do I return something?", &[])["score"].as_f64().unwrap() > 0.7);
    assert!(best(&folder, "can a zeppelin land on mars", &[])["score"].as_f64().unwrap() < 0.35);
    assert_eq!(best(&folder, "\"parcels\" AND (NOT* -days:", &[])["document"], "docs/land.txt");
}

#[test]
fn adding_again_redoes_only_what_changed_and_names_what_is_unreadable() {
    let folder =
        shop().file("docs/faq.jsonl", "{\"_id\": \"a\", \"text\": \"alpha\"}\n{\"id\": 2, \"text\": \"beta\"}\n");
    assert_eq!(folder.json(&["kb", "add", "shop", "docs"])["added"], 6);
    folder.write("docs/faq.jsonl", "{\"_id\": \"a\", \"text\": \"alpha\"}\n{\"id\": 3, \"text\": \"gamma ray\"}\n");
    folder.write("docs/returns.md", "# Returns\n\nGoods can be returned within thirty days.\n");
    folder.write("docs/broken.pdf", "not a PDF");
    fs::remove_file(folder.path("docs/land.txt")).unwrap();
    let again = folder.json(&["kb", "add", "shop", "docs"]);
    assert_eq!(["added", "updated", "unchanged", "removed"].map(|key| again[key].as_u64().unwrap()), [1, 1, 3, 2]);
    assert_has(again["unreadable"][0].as_str().unwrap(), &["docs/broken.pdf"]);
    assert_eq!(
        [best(&folder, "seven beta parcels", &[]), best(&folder, "gamma", &[])["document"].clone()],
        [json!(null), json!("3")]
    );
    assert_eq!(folder.json(&["kb", "remove", "shop", "docs/faq.jsonl"])["removed"], 2);
    assert_eq!(folder.json(&["kb", "list"])["bases"][0]["documents"], 3);
}

#[test]
fn office_files_and_pdfs_are_indexed() {
    let folder = Folder::new();
    let fixtures = repository().join("crates/leat-documents/fixtures").display().to_string();
    let indexed = folder.json(&[
        "kb",
        "add",
        "shop",
        &format!("{fixtures}/sample.pdf"),
        &format!("{fixtures}/sample.docx"),
        &format!("{fixtures}/sample.xlsx"),
    ]);
    assert_eq!((&indexed["added"], &indexed["unreadable"]), (&json!(3), &json!([])));
}

const FINDS: &str = "steps: [{id: find, type: knowledge-retrieval, query: '{{ inputs.q }}', dataset_ids: [shop], top_k: 1, score_threshold: 0.4}]
outputs: {result: '{{ find.result }}'}
inputs: {q: {type: string}}";

#[test]
fn a_declared_base_follows_its_files() {
    let folder = shop()
        .file("flow.yaml", format!("kind: workflow\nname: t\n{FINDS}"))
        .file("leat.toml", "knowledge.shop.paths = ['docs']");
    let hit = &folder.outputs(json!({"q": "returns"}))["result"][0];
    assert_eq!((&hit["title"], &hit["metadata"]["document_name"]), (&json!("Returns"), &json!("docs/returns.md")));
    assert_eq!(folder.outputs(json!({"q": "warranty"}))["result"], json!([]));
    folder.write("docs/new.md", "The warranty lasts two years.");
    assert_eq!(folder.outputs(json!({"q": "warranty"}))["result"][0]["content"], "The warranty lasts two years.");
    folder.write("leat.toml", "knowledge.other.paths = ['docs']");
    folder.leat(&["kb", "remove", "shop"]).exits(0);
    assert_has(&folder.error(json!({"q": "a"})), &["no knowledge base `shop`; there are `other`"]);
}

#[test]
fn vectors_find_what_shares_no_word_and_a_base_keeps_to_its_model() {
    let server = Server::start(|request, reply| {
        let about_returns = |text: &Value| ["eturn", "money"].iter().any(|word| text.as_str().unwrap().contains(word));
        let texts = request.json()[if request.path == "/v1/rerank" { "documents" } else { "input" }]
            .as_array()
            .unwrap()
            .clone();
        let data: Value = texts
            .iter()
            .enumerate()
            .map(
                |(index, text)| json!({"index": index, "embedding": if about_returns(text) { [1, 0] } else { [0, 1] }}),
            )
            .collect();
        let results: Value = texts.iter().enumerate().map(|(index, text)| json!({"index": index, "relevance_score": if text.as_str().unwrap().contains("Parcels") { 0.9 } else { 0.1 }})).collect();
        reply.json(&json!({"data": data, "results": results}));
    });
    let folder = shop().served_by(&server).file("leat.toml", "reranker = 'openai/ranker'");
    folder.leat(&["kb", "add", "shop", "docs", "--model", "openai/small"]).exits(0);
    let [vector, hybrid] = ["vector", "hybrid"].map(|mode| best(&folder, "money back", &["--mode", mode]));
    assert_eq!(
        (&vector["document"], &vector["score"], &hybrid["score"]),
        (&json!("docs/returns.md"), &json!(1.0), &json!(0.5))
    );
    assert_eq!(best(&folder, "money back", &["--rerank"])["document"], "docs/land.txt");
    assert_has(
        &folder.leat(&["kb", "add", "shop", "docs", "--model", "openai/large"]).exits(1).stderr,
        &["indexed with `openai/small`"],
    );
}
