//! Where a provider's calls go, and with which key.

use super::mock::*;
use super::*;
use crate::support::{Server, assert_has, repository};

#[test]
fn every_compatible_provider_of_the_docs_takes_its_key_and_its_address() {
    let docs = std::fs::read_to_string(repository().join("docs/models.md")).unwrap();
    let table = docs.split("These speak Chat Completions:\n\n").nth(1).unwrap().split("\n\n").next().unwrap();
    let quoted = |cell: &str| cell.split('`').skip(1).step_by(2).map(str::to_owned).collect::<Vec<_>>();
    let mock = Mock::saying(OpenRouter, "Hello");
    let mut tried = 0;
    for row in table.lines() {
        let cells: Vec<_> = row.split('|').skip(1).map(quoted).collect();
        for (names, keys) in cells.chunks_exact(2).map(|pair| (&pair[0], &pair[1])) {
            for name in names {
                let folder = hello().env(&format!("{}_BASE_URL", name.to_uppercase()), &mock.server.url);
                folder.env(&keys[0], name).env("LEAT_MODEL", &format!("{name}/m")).outputs(json!({}));
                assert_eq!(mock.last().headers["authorization"], format!("Bearer {name}"));
                tried += 1;
            }
        }
    }
    assert!(tried > 30, "only {tried} providers were found in the docs");
}

#[test]
fn each_protocol_has_the_key_in_its_own_header() {
    for (provider, header, value) in [
        (Anthropic, "x-api-key", "test-key"),
        (Gemini, "x-goog-api-key", "test-key"),
        (Azure, "api-key", "test-key"),
        (Ollama, "authorization", "Bearer test-key"),
        (Bedrock, "authorization", "Bearer test-key"),
        (Vertex, "authorization", "Bearer test-key"),
    ] {
        let mock = Mock::saying(provider, "Hello");
        mock.serves(hello()).outputs(json!({}));
        let mut with_key = mock.last().headers;
        with_key.retain(|_, value| value.contains("test-key"));
        assert_eq!(Vec::from_iter(with_key), [(header.into(), value.into())]);
    }
}

#[test]
fn a_provider_that_speaks_like_a_built_in_one_has_its_quirks() {
    let mock = Mock::start(DeepSeek, &[sum(), json!("42")]);
    let settings = format!("[providers.own]\nbase_url = '{}'\nprotocol = 'deepseek'\nkey_env = 'KEY'", mock.server.url);
    let folder = agent("tools: [calculator]").file("leat.toml", settings).env("KEY", "k").env("LEAT_MODEL", "own/m");
    say(&folder, "Sum");
    assert_eq!(say(&folder, "Thanks")["answer"], "42");
    mock.assert_refused_nothing();
}

#[test]
fn remap_takes_the_first_match_and_may_keep_the_models_name() {
    let server = Server::model(&["Hello"; 3]);
    let settings = "model = 'old/large'\n[remap]\n'old/small-*' = 'openai/tiny'\n'old/*' = 'openai/*'";
    for (keys, model) in
        [("", "large"), ("provider: old, model: small-2", "tiny"), ("provider: a/b/old, model: m", "m")]
    {
        let folder = step(&format!("prompt: Hi, {keys}")).served_by(&server).env("LEAT_MODEL", "");
        folder.file("leat.toml", settings).outputs(json!({}));
        assert_eq!(server.requests().pop().unwrap().json()["model"], model);
    }
}

#[test]
fn embeddings_are_asked_for_at_each_providers_compatible_address() {
    let server = Server::start(|_, reply| reply.json(&json!({"data": [{"embedding": [1.0, 0.0]}]})));
    let add = |provider: Provider, variable: &str| {
        let folder = Mock::saying(provider, "").serves(Folder::new()).env(variable, &server.url).file("a.md", "Text.");
        folder.leat(&["kb", "add", "help", "a.md", "--model", &provider.model("modern")])
    };
    add(Ollama, "OLLAMA_HOST").exits(0);
    add(Gemini, "GOOGLE_GEMINI_BASE_URL").exits(0);
    add(Azure, "AZURE_OPENAI_ENDPOINT").exits(0);
    assert_has(&add(Bedrock, "AWS_ENDPOINT_URL_BEDROCK_RUNTIME").stderr, &["does not embed or rerank with `bedrock`"]);
    assert_has(&add(Vertex, "VERTEX_BASE_URL").stderr, &["does not embed or rerank with `vertex`"]);
    let mut paths = server.paths();
    paths.dedup();
    assert_eq!(paths, ["/v1/embeddings", "/v1beta/openai/embeddings", "/openai/v1/embeddings"]);
}
