//! `leat doctor --models`.

use super::mock::*;
use super::*;
use crate::support::serving::assert_like;
use crate::support::{Server, assert_has};

#[test]
fn each_model_of_the_project_gets_one_tiny_call_and_only_if_asked() {
    let anthropic = Mock::saying(Anthropic, "OK");
    let gemini = Mock::start(Gemini, &[error(404, "No such model")]);
    let embedder = Server::start(|_, reply| reply.json(&json!({"data": [{"embedding": [1.0, 0.0]}]})));
    let folder = step("provider: anthropic, model: modern, prompt: Hi")
        .file("desk.yaml", "kind: agent\nname: desk\nmodel: gemini/modern")
        .file("docs/a.md", "Text.")
        .file("leat.toml", "model = 'anthropic/modern'\n[remap]\n'old/*' = 'groq/m'\n[knowledge.help]\npaths = ['docs']\nmodel = 'openai/e'");
    let folder = gemini.serves(anthropic.serves(folder.served_by(&embedder))).env("LEAT_MODEL", "");
    folder.leat(&["doctor"]).exits(0);
    assert!(anthropic.taken().is_empty());

    let models = folder.leat(&["doctor", "--models", "--json"]).exits(1).json()["models"].take();
    let expected = json!([
        {"name": "anthropic/modern", "ok": true},
        {"name": "gemini/modern", "ok": false, "hint": "check the model's name, and the provider's base URL"},
        {"name": "groq/m", "ok": false, "hint": "set GROQ_API_KEY in the environment or in `.env`"},
        {"name": "openai/e", "ok": true, "detail": "embeds in 2 dimensions"},
    ]);
    assert_like(&models, expected);
    assert_eq!(anthropic.taken().len(), 1);
    assert_eq!(anthropic.last().json()["max_tokens"], 16);
}

#[test]
fn a_fallback_is_tried_too() {
    let done = step("model: [groq/a, groq/b], prompt: Hi").leat(&["doctor", "--models"]).exits(1);
    assert_has(&done.stdout, &["groq/a", "groq/b"]);
}

#[test]
fn a_model_that_spends_its_few_tokens_on_reasoning_works() {
    let mock = Mock::start(OpenAiResponses, &[json!({"finish": "max_output_tokens"})]);
    let done = mock.serves(Folder::new()).leat(&["doctor", "--models"]).exits(0);
    assert_has(&done.stdout, &["✓ openai_responses/modern", "answered in"]);
}

#[test]
fn a_project_without_a_model_is_told_how_to_name_one() {
    assert_has(&Folder::new().leat(&["doctor", "--models"]).exits(3).stderr, &["names no model", "LEAT_MODEL"]);
}
