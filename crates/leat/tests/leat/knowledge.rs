use std::fs;
use std::os::unix::fs::symlink;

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

fn score(folder: &Folder, query: &str) -> f64 {
    best(folder, query, &[])["score"].as_f64().unwrap_or(0.0)
}

/// Of added, updated, unchanged and removed.
fn counts(indexed: &Value) -> [u64; 4] {
    ["added", "updated", "unchanged", "removed"].map(|key| indexed[key].as_u64().unwrap())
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
    assert!(best(&folder, "can a zeppelin land on mars", &[])["score"].as_f64().unwrap() < 0.3);
    assert_eq!(best(&folder, "\"parcels\" AND (NOT* -days:", &[])["document"], "docs/land.txt");
}

#[test]
fn one_floor_parts_related_questions_from_others_whatever_their_length() {
    let folder = Folder::new();
    folder.leat(&["kb", "add", "shop", repository().join("examples/handbook").to_str().unwrap()]).exits(0);
    for related in [
        "refund",
        "What is your return policy?",
        "Hello, sorry to bother you, but I have been trying to log in all morning and I think I forgot my password",
        "I ordered some shoes a couple of weeks ago but they really don't fit me, so can I return them for a refund?",
    ] {
        assert!(score(&folder, related) > 0.3, "{related}");
    }
    for unrelated in [
        "What day is it?",
        "What time is it?",
        "Write a poem about a broken heart",
        "Could you help me plan a trip to Japan next spring with my two kids? We like hiking and have ten days",
    ] {
        assert!((0.01..0.3).contains(&score(&folder, unrelated)), "{unrelated}");
    }
}

#[test]
fn everyday_words_prove_little_in_chinese_and_japanese_too() {
    let folder = shop().file("docs/more.txt", "返品は到着から7日以内です。今天下单，明天发货。");
    folder.leat(&["kb", "add", "shop", "docs"]).exits(0);
    for unrelated in ["今日は何日ですか", "今天是星期几"] {
        assert!((0.01..0.2).contains(&score(&folder, unrelated)), "{unrelated}");
    }
    assert!(score(&folder, "返品は何日までですか") > 0.5);
}

#[test]
fn scores_do_not_drift_as_documents_are_replaced() {
    let folder = shop();
    let scores = [1, 2, 3, 4, 5].map(|n| {
        folder.write("docs/returns.md", format!("Goods can be returned within {n} days."));
        folder.leat(&["kb", "add", "shop", "docs"]).exits(0);
        score(&folder, "parcels days")
    });
    assert!(scores.iter().all(|score| (score - scores[0]).abs() < 0.04), "{scores:?}");
}

#[test]
fn a_title_tells_sections_apart_but_does_not_make_each_a_match() {
    let manual = |name| format!("# {name}\n\nThank you for buying it.\n\n## Cleaning\n\nWipe it with a damp cloth.\n");
    let folder = shop().file("docs/a.md", manual("Kettle")).file("docs/b.md", manual("Toaster"));
    folder.leat(&["kb", "add", "shop", "docs"]).exits(0);
    let hits = &folder.json(&["kb", "search", "shop", "toaster"])["results"];
    assert!(hits[0]["position"] == 1 && hits[0]["score"].as_f64().unwrap() > 0.7, "{hits}");
    assert!(hits[1]["score"].as_f64().unwrap() < 0.4, "{hits}");
    let hits = folder.json(&["kb", "search", "shop", "cleaning the toaster"]);
    let cleaning = hits["results"].as_array().unwrap().iter().filter(|hit| hit["position"] == 2);
    assert_eq!(cleaning.map(|hit| &hit["document"]).collect::<Vec<_>>(), ["docs/b.md", "docs/a.md"]);
}

#[test]
fn a_word_is_found_whatever_its_width_and_hyphens() {
    for (one, other) in [
        ("ﾊﾟｽﾜｰﾄﾞ", "パスワード"),
        ("e-mail", "email"),
        ("Wi‑Fi", "ｗｉｆｉ"),
        ("to-do", "todo"),
        ("long-term", "long term"),
    ] {
        let folder = shop().file("docs/one.txt", one).file("docs/two.txt", other);
        folder.leat(&["kb", "add", "shop", "docs"]).exits(0);
        for query in [one, other] {
            let hits = &folder.json(&["kb", "search", "shop", query])["results"];
            assert!(hits[1]["score"].as_f64().is_some_and(|score| score > 0.5), "{query}: {hits}");
        }
    }
}

#[test]
fn an_edit_that_keeps_size_and_time_is_noticed() {
    let folder = shop();
    folder.leat(&["kb", "add", "shop", "docs"]).exits(0);
    let modified = fs::metadata(folder.path("docs/land.txt")).unwrap().modified().unwrap();
    folder.write("docs/land.txt", "Parcels land in ten days.");
    fs::File::open(folder.path("docs/land.txt")).unwrap().set_modified(modified).unwrap();
    assert_eq!(counts(&folder.json(&["kb", "add", "shop", "docs"])), [0, 1, 3, 0]);
}

#[test]
fn a_link_goes_by_its_own_name_and_leaves_when_it_or_its_target_does() {
    let folder = shop().file("other/a.txt", "alpha").file("other/b.txt", "beta");
    for (target, link) in [("../other/a.txt", "docs/a.txt"), ("../other/b.txt", "docs/b.txt"), ("docs", "linked")] {
        symlink(target, folder.path(link)).unwrap();
    }
    assert_eq!(counts(&folder.json(&["kb", "add", "shop", "linked/", "./other/../linked/land.txt"])), [6, 0, 0, 0]);
    assert_eq!(best(&folder, "alpha", &[])["document"], "linked/a.txt");
    ["docs/a.txt", "other/b.txt"].iter().for_each(|name| fs::remove_file(folder.path(name)).unwrap());
    assert_eq!(counts(&folder.json(&["kb", "add", "shop", "linked"])), [0, 0, 4, 2]);
    fs::remove_file(folder.path("linked")).unwrap();
    assert_eq!(folder.json(&["kb", "remove", "shop", "linked"])["removed"], 4);
}

#[test]
fn a_repeated_id_is_named_and_its_first_record_kept() {
    let record = |id, text| format!("{}\n", json!({"id": id, "text": text}));
    let repeated = record("a", "alpha") + &record("a", "beta");
    let folder = Folder::new().file("faq.jsonl", repeated.clone() + &record("b", "gamma"));
    for expected in [[2, 0, 0, 0], [0, 0, 1, 1], [0, 0, 1, 0]] {
        let indexed = folder.json(&["kb", "add", "shop", "faq.jsonl"]);
        assert_eq!(counts(&indexed), expected);
        assert_has(indexed["unreadable"][0].as_str().unwrap(), &["faq.jsonl: the id `a` is used again"]);
        folder.write("faq.jsonl", &repeated);
    }
    assert_eq!(best(&folder, "alpha beta", &[])["content"], "alpha");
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
    assert_eq!(counts(&again), [1, 1, 3, 2]);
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
fn a_declared_base_goes_on_without_an_unreadable_file_but_not_without_a_path() {
    let folder = shop()
        .file("flow.yaml", format!("kind: workflow\nname: t\n{FINDS}"))
        .file("leat.toml", "knowledge.shop.paths = ['docs']");
    let found = |query| folder.outputs(json!({"q": query}))["result"].as_array().unwrap().len();
    assert_eq!(found("parcels"), 1);
    folder.write("docs/land.txt", b"Parcels land in nine days\0");
    assert_eq!([found("parcels"), found("returns")], [0, 1]);
    let warnings = folder.leat(&["kb", "search", "shop", "returns"]).exits(0).stderr;
    assert_has(&warnings, &["docs/land.txt: ", "UTF-8"]);
    folder.write("docs/land.txt", "Parcels land in nine days.");
    assert_eq!(found("parcels"), 1);
    folder.write("leat.toml", "knowledge.shop.paths = ['gone', 'docs']");
    assert_has(&folder.error(json!({"q": "parcels"})), &["cannot read", "gone"]);
}

#[test]
fn vectors_find_what_shares_no_word_and_a_base_keeps_to_its_model() {
    let server = Server::start(|request, reply| {
        let body = request.json();
        let texts = |key: &str| body[key].as_array().unwrap().iter().map(|text| text.as_str().unwrap()).enumerate();
        if request.path == "/v1/rerank" {
            let rank = |(index, text): (usize, &str)| json!({"index": index, "relevance_score": if text.contains("Parcels") { 0.9 } else { 0.1 }});
            return reply.json(&json!({"results": texts("documents").map(rank).collect::<Value>()}));
        }
        let embed = |(index, text): (usize, &str)| {
            let about_returns = text.contains("eturn") || text.contains("money");
            json!({"index": index, "embedding": if about_returns { [1, 0] } else { [0, 1] }})
        };
        reply.json(&json!({"data": texts("input").map(embed).collect::<Value>()}));
    });
    let folder = shop().served_by(&server).file("leat.toml", "reranker = 'openai/ranker'");
    folder.leat(&["kb", "add", "shop", "docs", "--model", "openai/small"]).exits(0);
    let [vector, hybrid] = ["vector", "hybrid"].map(|mode| best(&folder, "money back", &["--mode", mode]));
    assert_eq!(
        (&vector["document"], &vector["score"], &hybrid["score"]),
        (&json!("docs/returns.md"), &json!(1.0), &json!(0.6))
    );
    assert_eq!(best(&folder, "money back", &["--rerank"])["document"], "docs/land.txt");
    assert_has(
        &folder.leat(&["kb", "add", "shop", "docs", "--model", "openai/large"]).exits(1).stderr,
        &["indexed with `openai/small`"],
    );
}

#[test]
fn records_in_utf16_are_all_indexed() {
    let text = "\u{feff}{\"text\": \"alpha\"}\r\n{\"text\": \"beta\"}\r\n";
    let folder = Folder::new().file("faq.jsonl", Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
    assert_eq!(counts(&folder.json(&["kb", "add", "shop", "faq.jsonl"])), [2, 0, 0, 0]);
}
