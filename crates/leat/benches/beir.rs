//! Retrieval quality and speed on a folder in BEIR's format:
//! `cargo bench -p leat --bench beir -- FOLDER [MODEL] [--rerank]`. With a model, it also measures vector and hybrid
//! search. `unrelated.txt` holds model-written everyday questions, which no threshold was chosen on.
#![allow(clippy::print_stdout)]

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::time::Instant;

use leat_knowledge::{Mode, Search};
use leat_runtime::{Overrides, Runtime};

/// An agent's default `min_score`.
const FLOOR: f64 = 0.3;

const UNRELATED: &str = include_str!("unrelated.txt");

/// The gains of the first ten, each discounted by its rank.
fn gain(grades: impl Iterator<Item = f64>) -> f64 {
    grades.take(10).zip(2..).map(|(grade, rank)| grade / f64::from(rank).log2()).sum()
}

fn peak_megabytes() -> String {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kilobytes =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().trim_end_matches(" kB").parse::<u64>().ok());
    kilobytes.map_or("?".into(), |kilobytes| (kilobytes / 1024).to_string())
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let rerank = arguments.iter().any(|argument| argument == "--rerank");
    let arguments: Vec<_> = arguments.into_iter().filter(|argument| argument != "--rerank").collect();
    let Some(folder) = arguments.first().map(Path::new) else { return println!("beir: no folder was given") };
    let model = arguments.get(1).map(String::as_str);

    let qrels = ["qrels/test.tsv", "qrels-test.tsv"]
        .iter()
        .find_map(|name| fs::read_to_string(folder.join(name)).ok())
        .expect("no judgments");
    let mut judged: HashMap<&str, HashMap<&str, f64>> = HashMap::new();
    for line in qrels.lines() {
        if let [query, document, grade] = line.split('\t').collect::<Vec<_>>()[..] {
            grade.parse().ok().map(|grade| judged.entry(query).or_default().insert(document, grade));
        }
    }
    let queries = fs::read_to_string(folder.join("queries.jsonl")).unwrap();
    let queries = queries.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let queries: Vec<_> = queries
        .filter_map(|query| Some((query["text"].as_str()?.to_owned(), judged.get(query["_id"].as_str()?)?)))
        .collect();

    let scratch = tempfile::tempdir().unwrap();
    fs::write(scratch.path().join("leat.toml"), "").unwrap();
    let runtime = Runtime::open(scratch.path(), Overrides::default()).unwrap();
    let knowledge = runtime.knowledge().unwrap();
    let began = Instant::now();
    let indexed =
        knowledge.add("beir", &[folder.join("corpus.jsonl")], model, &Default::default(), &|_, _| {}).await.unwrap();
    println!(
        "indexed {} documents in {:.1} s, peak memory {} MB",
        indexed.added,
        began.elapsed().as_secs_f64(),
        peak_megabytes()
    );

    for mode in [Mode::Keyword, Mode::Vector, Mode::Hybrid].into_iter().take(if model.is_some() { 3 } else { 1 }) {
        let mut total = 0.0;
        let mut times = Vec::new();
        let mut found = 0;
        for (query, grades) in &queries {
            let began = Instant::now();
            // A document may have several passages, and counts at its best.
            let hits = knowledge
                .search(&Search {
                    query,
                    bases: vec!["beir"],
                    top_k: 30,
                    mode: Some(mode),
                    rerank,
                    ..Search::default()
                })
                .await
                .unwrap();
            times.push(began.elapsed().as_secs_f64() * 1000.0);
            found += usize::from(hits.first().is_some_and(|hit| hit.score >= FLOOR));
            let firsts =
                hits.iter().enumerate().filter(|(at, hit)| !hits[..*at].iter().any(|it| it.document == hit.document));
            let mut ideal: Vec<_> = grades.values().copied().collect();
            ideal.sort_by(|a, b| b.total_cmp(a));
            total += gain(firsts.map(|(_, hit)| grades.get(hit.document.as_str()).copied().unwrap_or(0.0)))
                / gain(ideal.into_iter()).max(f64::MIN_POSITIVE);
        }
        times.sort_by(f64::total_cmp);
        let median = times[times.len() / 2];
        let slow = times[times.len() * 95 / 100];
        println!(
            "{mode:?}: nDCG@10 {:.4} on {} queries, median {median:.1} ms, 95th percentile {slow:.1} ms",
            total / times.len() as f64,
            times.len()
        );
        let mut guessed = 0;
        for query in UNRELATED.lines() {
            let search = Search {
                query,
                bases: vec!["beir"],
                top_k: 1,
                min_score: FLOOR,
                mode: Some(mode),
                ..Search::default()
            };
            guessed += knowledge.search(&search).await.unwrap().len();
        }
        println!(
            "  a passage is found for {found} of them, and for {guessed} of {} unrelated ones",
            UNRELATED.lines().count()
        );
    }
}
