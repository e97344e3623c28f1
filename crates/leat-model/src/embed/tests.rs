use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Mutex};

use leat_core::Limits;
use leat_core::effect::{FailureKind, ModelName};
use leat_net::Net;
use safetensors::tensor::{Dtype, TensorView};
use serde_json::{Value, json};

use super::Purpose;
use crate::{Models, Routes};

#[track_caller]
pub fn assert_close(found: &[f32], expected: &[f32], tolerance: f32) {
    let is_close = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() <= tolerance);
    assert!(is_close && found.len() == expected.len(), "found {found:?}, expected {expected:?}");
}

struct Seen {
    path: String,
    authorization: String,
    body: Value,
}

/// Both a provider and a hub.
struct Mock {
    url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Mock {
    fn start(answer: impl Fn(&Seen) -> Vec<u8> + Send + 'static) -> Mock {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Mock { url: format!("http://{}", listener.local_addr().unwrap()), seen: Arc::default() };
        let seen = mock.seen.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                let mut stream = BufReader::new(stream.unwrap());
                let head: Vec<_> = (&mut stream).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
                let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
                let mut body = vec![0; header("content-length: ").parse().unwrap_or(0)];
                stream.read_exact(&mut body).unwrap();
                let request = Seen {
                    path: head[0].split(' ').nth(1).unwrap().to_owned(),
                    authorization: header("authorization: ").to_owned(),
                    body: serde_json::from_slice(&body).unwrap_or_default(),
                };
                let reply = answer(&request);
                seen.lock().unwrap().push(request);
                stream.get_mut().write_all(&reply).unwrap();
            }
        });
        mock
    }

    fn models(&self, folder: &Path) -> Models {
        let addresses = ["OPENAI_BASE_URL", "OLLAMA_HOST", "HF_ENDPOINT"].map(|name| (name, &*self.url));
        let variables = addresses.into_iter().chain([("OPENAI_API_KEY", "key"), ("HF_TOKEN", "token")]);
        let chat = ModelName::parse("openai/chat").unwrap();
        let routes = Routes {
            forced: Some(chat.clone()),
            remap: [("*".to_owned(), chat)].into(),
            variables: Arc::new(variables.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()),
            ..Routes::default()
        };
        let net = Arc::new(Net::new(Vec::new(), 1 << 20));
        Models::new(routes, net, Limits::default(), folder.to_owned(), Some(folder.to_owned()))
    }

    fn paths(&self) -> Vec<String> {
        self.seen.lock().unwrap().iter().map(|seen| seen.path.clone()).collect()
    }
}

fn reply(status: u16, body: impl AsRef<[u8]>) -> Vec<u8> {
    let length = body.as_ref().len();
    let head =
        format!("HTTP/1.1 {status} -\r\nconnection: close\r\nretry-after: 2\r\ncontent-length: {length}\r\n\r\n");
    [head.as_bytes(), body.as_ref()].concat()
}

fn texts(texts: &[&str]) -> Vec<String> {
    texts.iter().map(ToString::to_string).collect()
}

/// A model with no layers, whose tokens `a` and `b` have the states (1, 1, -1, -1) and (1, -1, 1, -1).
fn tiny_model(file: &str) -> Option<Vec<u8>> {
    let json = match file {
        "config.json" => json!({
            "model_type": "bert", "hidden_size": 4, "intermediate_size": 4, "num_attention_heads": 1,
            "num_hidden_layers": 0, "max_position_embeddings": 3, "vocab_size": 2, "type_vocab_size": 1,
        }),
        "tokenizer.json" => json!({
            "truncation": { "max_length": 1, "strategy": "LongestFirst", "stride": 0 },
            "pre_tokenizer": { "type": "Whitespace" },
            "model": { "type": "WordLevel", "vocab": { "a": 0, "b": 1, "c": 2 }, "unk_token": "c" },
        }),
        "model.safetensors" => {
            let tensors: [(&str, &[usize], &[f32]); 5] = [
                ("word_embeddings.weight", &[2, 4], &[1.0, 1.0, -1.0, -1.0, 1.0, -1.0, 1.0, -1.0]),
                ("position_embeddings.weight", &[3, 4], &[0.0; 12]),
                ("token_type_embeddings.weight", &[1, 4], &[0.0; 4]),
                ("LayerNorm.weight", &[4], &[1.0; 4]),
                ("LayerNorm.bias", &[4], &[0.0; 4]),
            ];
            // Real models are mostly F32, so this one has the other two types.
            let stored = tensors.map(|(name, shape, values)| {
                let (dtype, bytes): (_, fn(&f32) -> [u8; 2]) = match shape.len() {
                    1 => (Dtype::F16, |it| half::f16::from_f32(*it).to_le_bytes()),
                    _ => (Dtype::BF16, |it| half::bf16::from_f32(*it).to_le_bytes()),
                };
                (format!("embeddings.{name}"), dtype, shape, Vec::from_iter(values.iter().flat_map(bytes)))
            });
            let views = stored
                .iter()
                .map(|(name, dtype, shape, bytes)| (name, TensorView::new(*dtype, shape.to_vec(), bytes).unwrap()));
            return safetensors::serialize(views, None).ok();
        }
        _ => return None,
    };
    Some(json.to_string().into_bytes())
}

fn serve_tiny_model(seen: &Seen) -> Vec<u8> {
    let file = seen.path.strip_prefix("/org/tiny/resolve/main/").and_then(tiny_model);
    file.map_or_else(|| reply(404, ""), |file| reply(200, file))
}

#[tokio::test]
async fn remote_embeddings_come_in_batches_in_order_from_the_named_model() {
    let mock = Mock::start(|seen| {
        let number = |text: &Value| text.as_str().unwrap().strip_prefix("passage: ").unwrap().parse::<f32>().unwrap();
        let input = seen.body["input"].as_array().unwrap().iter().enumerate().rev();
        let data: Vec<_> = input.map(|(at, text)| json!({ "index": at, "embedding": [number(text), 1] })).collect();
        reply(200, json!({ "data": data }).to_string())
    });
    let models = mock.models(Path::new(""));
    let numbers = (0..40).map(|number| number.to_string()).collect();
    let call = async move { models.embed("openai/intfloat/e5-small", numbers, Purpose::Passage).await };
    let vectors = tokio::spawn(call).await.unwrap().unwrap();
    assert!(vectors.iter().map(|vector| (vector[0] / vector[1]).round() as i32).eq(0..40));
    assert_close(&vectors[1], &[0.5f32.sqrt(); 2], 1e-6);
    assert_eq!(mock.paths(), ["/embeddings"; 2]);
    let first = &mock.seen.lock().unwrap()[0];
    assert_eq!((&*first.authorization, &first.body["model"]), ("Bearer key", &json!("intfloat/e5-small")));
}

#[tokio::test]
async fn remote_scores_are_ordered_and_only_logits_are_squashed() {
    let mock = Mock::start(|seen| {
        let score = |at: usize| seen.body["documents"][at].as_str().unwrap().parse::<f32>().unwrap();
        let results = [1, 0].map(|at| json!({ "index": at, "relevance_score": score(at) }));
        reply(200, json!({ "results": results }).to_string())
    });
    let models = mock.models(Path::new(""));
    assert_eq!(models.rerank("ollama/r", "q", texts(&["0.25", "1"])).await.unwrap(), [0.25, 1.0]);
    assert_close(&models.rerank("ollama/r", "q", texts(&["0", "-2"])).await.unwrap(), &[0.5, 0.1192], 1e-4);
    let failure = models.rerank("ollama/r", "q", texts(&["0", "0", "0"])).await.unwrap_err();
    assert!(failure.message.contains("each of the 3 texts"), "{failure:?}");
    assert_eq!(mock.paths(), ["/v1/rerank"; 3]);
}

#[tokio::test]
async fn a_refusal_has_its_kind_and_is_not_retried() {
    let cache = tempfile::tempdir().unwrap();
    for (status, kind) in [(429, FailureKind::Unsent), (503, FailureKind::Transient), (401, FailureKind::Final)] {
        for model in ["openai/e", "hf:org/tiny"] {
            let mock = Mock::start(move |_| reply(status, ""));
            let failure = mock.models(cache.path()).embed(model, texts(&["a"]), Purpose::Query).await.unwrap_err();
            assert_eq!((failure.kind, failure.retry_after_ms, mock.paths().len()), (kind, Some(2000), 1));
        }
    }
}

#[tokio::test]
async fn a_bad_name_is_explained_without_a_request() {
    let mock = Mock::start(serve_tiny_model);
    let cache = tempfile::tempdir().unwrap();
    let cases = [
        ("hf:../up", "`hf:org/name`"),
        ("hf:a/b/c", "`hf:org/name`"),
        ("tiny", "`provider/model`"),
        ("org/tiny", "`hf:org/tiny`"),
        ("./nowhere", "config.json"),
    ];
    for (model, hint) in cases {
        let failure = mock.models(cache.path()).embed(model, texts(&["a"]), Purpose::Query).await.unwrap_err();
        assert!(failure.hint.as_ref().unwrap().contains(hint), "{failure:?}");
    }
    assert!(mock.paths().is_empty());
}

#[tokio::test]
async fn a_model_is_downloaded_once_and_privately() {
    let mock = Mock::start(serve_tiny_model);
    let cache = tempfile::tempdir().unwrap();
    for models in [mock.models(cache.path()), mock.models(cache.path())] {
        let embed = || models.embed("hf:org/tiny", texts(&["a"]), Purpose::Query);
        let (one, other) = tokio::join!(embed(), embed());
        assert_eq!([one.unwrap(), other.unwrap()], [[[0.5, 0.5, -0.5, -0.5]]; 2]);
        assert_eq!(mock.paths().len(), 6);
    }
    assert_eq!(mock.seen.lock().unwrap()[0].authorization, "Bearer token");
    #[cfg(unix)]
    for path in ["org", "org/tiny/model.safetensors"] {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&cache.path().join(path).metadata().unwrap()) & 0o077, 0);
    }
}

#[tokio::test]
async fn a_broken_download_leaves_no_part_and_is_taken_up_again() {
    let cache = tempfile::tempdir().unwrap();
    let broken = Mock::start(|seen| {
        let whole = serve_tiny_model(seen);
        whole[..whole.len() - usize::from(seen.path.ends_with("safetensors"))].to_vec()
    });
    let failure = broken.models(cache.path()).embed("hf:org/tiny", texts(&["a"]), Purpose::Query).await.unwrap_err();
    assert_eq!(failure.kind, FailureKind::Transient);
    assert_eq!(cache.path().join("org/tiny").read_dir().unwrap().count(), 2);
    let mock = Mock::start(serve_tiny_model);
    mock.models(cache.path()).embed("hf:org/tiny", texts(&["a"]), Purpose::Query).await.unwrap();
    assert!(!mock.paths().iter().any(|path| path.ends_with("tokenizer.json")));
}

#[tokio::test]
async fn another_kind_of_model_is_refused_before_its_weights_are_fetched() {
    let mock = Mock::start(|_| reply(200, r#"{"model_type": "mpnet"}"#));
    let cache = tempfile::tempdir().unwrap();
    let failure = mock.models(cache.path()).embed("hf:org/big", texts(&["a"]), Purpose::Query).await.unwrap_err();
    assert_eq!(failure.message, "model `hf:org/big`: its `model_type` is `mpnet`, which does not run in-process");
    assert_eq!(mock.paths().len(), 1);
}

#[tokio::test]
async fn a_folder_decides_truncation_and_pooling() {
    let mock = Mock::start(|_| reply(500, ""));
    let root = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(root.path().join("tiny/1_Pooling")).unwrap();
    let write = |file: &str, bytes: &[u8]| std::fs::write(root.path().join("tiny").join(file), bytes).unwrap();
    for file in ["config.json", "tokenizer.json", "model.safetensors"] {
        write(file, &tiny_model(file).unwrap());
    }
    let embed = async |all: &[&str]| mock.models(root.path()).embed("./tiny", texts(all), Purpose::Query).await;
    assert_close(&embed(&["a b b a"]).await.unwrap()[0], &[0.6708, -0.2236, 0.2236, -0.6708], 1e-4);
    write("sentence_bert_config.json", br#"{"max_seq_length": 2}"#);
    assert_close(&embed(&["a b b a"]).await.unwrap()[0], &[0.5f32.sqrt(), 0.0, 0.0, -0.5f32.sqrt()], 1e-4);
    write("1_Pooling/config.json", br#"{"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false}"#);
    let many: Vec<_> = (0..1000).map(|at| if at % 7 == 0 { "a b" } else { "b a" }).collect();
    let vectors = embed(&many).await.unwrap();
    assert!(vectors.iter().map(|vector| if vector[1] > 0.4 { "a b" } else { "b a" }).eq(many));
    write("config_sentence_transformers.json", br#"{"prompts": {"query": "b ", "document": "a "}}"#);
    assert_close(&embed(&["a"]).await.unwrap()[0], &[0.5, -0.5, 0.5, -0.5], 1e-4);
    assert!(embed(&["c"]).await.unwrap_err().message.contains("it cannot be run"));
    let failure = mock.models(root.path()).rerank("./tiny", "a", texts(&["b"])).await.unwrap_err();
    assert!(failure.message.contains("not a cross-encoder"), "{failure:?}");
}

/// The expected numbers are those of the models' reference implementation.
#[tokio::test]
#[ignore = "downloads models"]
async fn real_models_give_their_known_results() {
    let cache = std::env::var_os("LEAT_TEST_MODELS").expect("LEAT_TEST_MODELS names a cache folder");
    let net = Arc::new(Net::new(Vec::new(), 1 << 20));
    let models = Models::new(Routes::default(), net, Limits::default(), ".".into(), Some(cache.into()));
    let sentences = texts(&["This is an example sentence", "Each sentence is converted"]);
    let vectors = models.embed("hf:sentence-transformers/all-MiniLM-L6-v2", sentences, Purpose::Passage).await.unwrap();
    assert_close(&vectors[0][..4], &[0.067_657, 0.063_496, 0.048_713, 0.079_305], 1e-5);
    assert_close(&vectors[1][..4], &[0.086_439, 0.102_763, 0.005_395, 0.002_044], 1e-5);
    let query = "How many people live in Berlin?";
    let passages = texts(&["Berlin is well known for its museums."]);
    let scores = models.rerank("hf:cross-encoder/ms-marco-MiniLM-L6-v2", query, passages).await.unwrap();
    assert_close(&scores, &[super::sigmoid(-4.320_078)], 1e-5);

    // ModernBERT's window is 128 tokens wide, and the second text has 242.
    let long = Vec::from_iter((0..30).map(|number| format!("Parcel {number} left the depot."))).join(" ");
    let modern_bert = [[0.004_735, 0.028_434, -0.012_868, 0.040_979], [0.025_412, -0.007_752, -0.011_021, 0.038_967]];
    let roberta = [[0.015_933, 0.027_388, 0.036_431, 0.013_819], [0.025_989, 0.018_343, 0.086_47, 0.016_586]];
    for (model, expected) in [("small-english-r2", modern_bert), ("107m-multilingual", roberta)] {
        let model = format!("hf:ibm-granite/granite-embedding-{model}");
        let vectors =
            models.embed(&model, texts(&["This is an example sentence", &long]), Purpose::Passage).await.unwrap();
        assert_close(&vectors[0][..4], &expected[0], 2e-5);
        assert_close(&vectors[1][..4], &expected[1], 2e-5);
    }
}
