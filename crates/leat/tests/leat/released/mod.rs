//! What users stored with a release opens, whole, in every later release.
//!
//! `scripts/write-store-fixtures` had a released binary fill each store, in a copy of `fixtures/stored-project/`. There
//! the shop answered `old PATH`, and here it answers `new PATH`, so a result shows which calls were made again.

mod reasoning;
mod runs;
mod serving;

use std::fs;
use std::path::PathBuf;

use postgres::NoTls;
use serde_json::{Value, json};

use crate::support::server::Reply;
use crate::support::{Folder, Request, Server, copy_folder, repository};

/// Makes a test of each check, on its own copy of a store.
macro_rules! store_tests {
    ($store:ident, $open:expr $(, #[$attribute:meta])?) => {
        mod $store {
            use super::*;

            store_tests!(@each $open, [$(#[$attribute])?],
                runs::every_run_is_listed_as_it_was_left,
                runs::a_finished_run_shows_its_steps_and_outputs,
                runs::a_failed_run_goes_on_from_its_failed_step,
                runs::an_interrupted_run_repeats_no_finished_call,
                runs::a_post_that_was_in_flight_fails_before_it_is_sent_again,
                runs::a_post_that_may_have_been_sent_is_sent_again_on_resume,
                runs::a_corrected_file_reuses_the_models_replies,
                runs::a_paused_run_takes_its_token_once,
                runs::a_run_paused_in_a_called_flow_goes_on_in_both,
                reasoning::anthropic_gets_its_thinking_blocks_back,
                reasoning::gemini_gets_its_thought_signature_back,
                reasoning::deepseek_gets_its_reasoning_back,
                serving::keys_open_what_they_opened,
                serving::a_conversation_keeps_its_turns_variables_and_file,
                serving::a_runs_file_has_an_address_wherever_the_store_has_gone,
                serving::an_upload_can_be_fetched,
                serving::a_paused_run_is_for_staff_to_answer,
                serving::a_link_knows_its_visitor,
                serving::an_agent_keeps_its_patch_and_revisions,
                serving::a_server_resumes_its_interrupted_run,
                serving::a_schedule_makes_up_for_missed_times,
                serving::a_base_is_searched_by_its_stored_vectors_and_words
            );
        }
    };
    (@each $open:expr, $attributes:tt, $($module:ident::$check:ident),+) => {
        $(store_tests!(@one $open, $attributes, $module::$check);)+
    };
    (@one $open:expr, [$($attribute:tt)*], $module:ident::$check:ident) => {
        #[test]
        $($attribute)*
        fn $check() {
            $module::$check($open);
        }
    };
}

store_tests!(sqlite_6, Store::sqlite("sqlite-6"));
store_tests!(postgres_3, Store::postgres("postgres-3"), #[ignore = "needs PostgreSQL"]);

/// A copy of a released store, with its project.
struct Store {
    folder: Folder,
    shop: Server,
    models: Server,
    /// The ids, tokens and keys that its user kept.
    manifest: Value,
}

impl Store {
    fn sqlite(name: &str) -> Store {
        let store = Store::new(name, "");
        copy_folder(&fixture(name).join("home"), &store.folder.path("home"));
        store
    }

    /// A dump names its schema, so each copy is a database of its own.
    fn postgres(name: &str) -> Store {
        let server = crate::support::required("LEAT_TEST_POSTGRES");
        let database = format!("test_{}", fastrand::u64(..));
        let execute = |url: &str, sql: &str| postgres::Client::connect(url, NoTls).unwrap().batch_execute(sql).unwrap();
        execute(&server, &format!("CREATE DATABASE {database}"));
        let url = format!("{}/{database}?sslmode=disable", server.rsplit_once('/').unwrap().0);
        execute(&url, &fs::read_to_string(fixture(name).join("dump.sql")).unwrap());
        Store::new(name, &url)
    }

    fn new(name: &str, database_url: &str) -> Store {
        let shop = Server::start(|request, reply| reply.text(200, &format!("new {}", request.path)));
        let models = Server::start(answer_as_provider);
        let mut folder = Folder::new()
            .env("LEAT_DATABASE_URL", database_url)
            .env("LEAT_ENV_API", &shop.url)
            // The stored runs' `env.API` holds this secret by name, which leads them to the new port.
            .env("LEAT_SECRET_SHOP_HOST", shop.url.strip_prefix("http://").unwrap())
            .env("LEAT_SECRET_SHOP_KEY", "new-shop-key");
        for provider in ["openai", "anthropic", "gemini", "deepseek"] {
            let prefix = provider.to_uppercase();
            folder = folder
                .env(&format!("{prefix}_BASE_URL"), &format!("{}/{provider}", models.url))
                .env(&format!("{prefix}_API_KEY"), "new-model-key");
        }
        copy_folder(&fixture("stored-project"), &folder.path(""));
        let manifest = serde_json::from_slice(&fs::read(fixture(name).join("manifest.json")).unwrap()).unwrap();
        Store { folder, shop, models, manifest }
    }

    fn kept(&self, name: &str) -> &str {
        self.manifest[name].as_str().expect(name)
    }

    fn run_id(&self, run: &str) -> &str {
        self.manifest["runs"][run].as_str().expect(run)
    }

    fn token(&self, run: &str) -> &str {
        self.manifest["tokens"][run].as_str().expect(run)
    }

    fn show(&self, run: &str) -> Value {
        self.folder.json(&["runs", "show", self.run_id(run)])
    }

    fn resume(&self, run: &str) -> Value {
        self.folder.json(&["runs", "resume", self.run_id(run)])
    }

    fn approve(&self, run: &str) -> Value {
        self.folder.json(&["runs", "answer", self.token(run), "--action", "approve", "-i", "note=fine"])
    }

    /// The body of the one request that a model has had.
    #[track_caller]
    fn model_request(&self) -> Value {
        let requests = self.models.requests();
        assert_eq!(requests.len(), 1, "{requests:#?}");
        requests[0].json()
    }
}

fn fixture(name: &str) -> PathBuf {
    repository().join("crates/leat/tests/leat/fixtures").join(name)
}

const REPLY: &str = "A new reply.";

/// Says [`REPLY`] in the protocol of the provider that the path begins with.
fn answer_as_provider(request: &Request, reply: Reply) {
    if request.path.ends_with("/embeddings") {
        return reply.json(&json!({"data": [{"index": 0, "embedding": [1, 0, 0]}]}));
    }
    let mut stream = reply.stream();
    if request.path.starts_with("/anthropic/") {
        let usage = json!({"input_tokens": 7, "output_tokens": 3});
        for event in [
            json!({"type": "message_start", "message": {"role": "assistant", "content": [], "usage": usage}}),
            json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
            json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": REPLY}}),
            json!({"type": "content_block_stop", "index": 0}),
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}),
            json!({"type": "message_stop"}),
        ] {
            stream.raw(&format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()));
        }
    } else if request.path.starts_with("/gemini/") {
        let content = |text: &str| json!({"role": "model", "parts": [{"text": text}]});
        stream.event(&json!({"candidates": [{"content": content(REPLY)}]}));
        stream.event(&json!({"candidates": [{"content": content(""), "finishReason": "STOP"}]}));
    } else {
        stream.say(REPLY);
        stream.event(&json!({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}));
        stream.finish();
    }
}
