//! Which failures are tried again, and when.

use super::mock::*;
use super::*;
use crate::support::{Server, assert_has};

#[test]
fn a_busy_provider_is_tried_again_after_the_delay_that_it_asks_for() {
    let retry_info = json!({"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.4s"});
    let per_minute = json!({"error": {"message": "You exceeded your current quota.", "details": [retry_info]}});
    for (provider, busy, least_ms) in [
        (Anthropic, json!({"status": 529, "header": "retry-after: 1", "body": "Overloaded"}), 1000),
        (Azure, json!({"status": 429, "header": "retry-after-ms: 400", "body": "Busy"}), 400),
        (Gemini, json!({"status": 429, "body": per_minute}), 400),
        (Groq, error(429, "Please try again in 400ms. Upgrade at https://console.groq.com/settings/billing"), 400),
        (Bedrock, json!({"status": 429, "body": {"message": "Too many tokens, please wait before trying again."}}), 0),
        (Bedrock, json!({"status": 424, "body": {"message": "The model failed."}}), 0),
    ] {
        let mock = Mock::start(provider, &[busy, json!("Hello")]);
        assert_eq!(mock.serves(hello()).outputs(json!({}))["text"], "Hello");
        assert!(mock.pause_ms() >= least_ms, "{provider:?} was asked again after {} ms", mock.pause_ms());
    }
}

#[test]
fn what_waiting_cannot_mend_fails_at_once() {
    let no_quota = json!({"message": "You exceeded your current quota.", "code": "insufficient_quota"});
    let per_day =
        json!({"message": "Quota exceeded.", "details": [{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}]});
    let spend_limit = json!({"type": "rate_limit_error", "message": "No.", "details": {"error_code": "enforced_spend_limit_reached"}});
    for (provider, reply) in [
        (OpenAi, json!({"status": 429, "body": {"error": no_quota}})),
        (OpenAiResponses, stream_of(&[json!({"type": "error", "error": no_quota})])),
        (Gemini, json!({"status": 429, "body": [{"error": per_day}]})),
        (Anthropic, json!({"status": 429, "body": {"error": spend_limit}})),
        (Anthropic, error(400, "Your credit balance is too low to access the Anthropic API.")),
        (Groq, error(429, "Rate limit reached on tokens per day (TPD). Please try again in 13m45.6s.")),
        (OpenRouter, error(402, "This request requires more credits, or fewer max_tokens.")),
    ] {
        let mock = Mock::start(provider, &[reply]);
        assert_has(&mock.serves(hello()).error(json!({})), &["credit or allowance has run out"]);
        assert_eq!(mock.taken().len(), 1, "{provider:?}");
    }
}

#[test]
fn kb_add_tries_a_busy_provider_again_and_not_one_that_is_out_of_credit() {
    // The third request measures the base's noise.
    for (code, exit, requests) in [("rate_limit_exceeded", 0, 3), ("insufficient_quota", 1, 1)] {
        let server = Server::start(move |request, reply| match request.index {
            0 => reply.text(429, &json!({"error": {"message": "No.", "code": code}}).to_string()),
            _ => reply.json(&json!({"data": [{"index": 0, "embedding": [1.0, 0.0]}]})),
        });
        let folder = Folder::new().served_by(&server).file("a.md", "Parcels leave on weekdays.");
        folder.leat(&["kb", "add", "help", "a.md", "--model", "openai/embedder"]).exits(exit);
        assert_eq!(server.paths(), vec!["/v1/embeddings"; requests]);
    }
}
