//! A real Ollama at `LEAT_TEST_OLLAMA`, whose model `smol` is SmolLM2.

use super::*;
use crate::support::assert_has;

const PROTOCOLS: [&str; 4] = ["ollama", "openai", "openai_responses", "anthropic"];

/// Makes `real/smol` take every call.
fn on_ollama(folder: Folder, protocol: &str) -> Folder {
    let url = crate::support::required("LEAT_TEST_OLLAMA");
    let path = if protocol == "ollama" { "" } else { "/v1" };
    let settings = format!("[providers.real]\nbase_url = '{url}{path}'\nprotocol = '{protocol}'");
    folder.file("leat.toml", settings).env("LEAT_MODEL", "real/smol")
}

/// Some 200 tokens.
fn minutes() -> String {
    "The meeting went on. ".repeat(40)
}

#[test]
#[ignore = "needs Ollama"]
fn it_answers_through_each_protocol() {
    let keys = "completion_params: {temperature: 0, max_tokens: 60}, prompt_template: [
      {role: user, text: 'What is the capital of Italy?'}, {role: assistant, text: Rome.},
      {role: user, text: 'What is the capital of Spain?'}, {role: assistant, text: Madrid.},
      {role: user, text: 'What is the capital of France?'}]";
    for protocol in PROTOCOLS {
        let outputs = on_ollama(step(keys), protocol).outputs(json!({}));
        assert_has(outputs["text"].as_str().unwrap(), &["Paris"]);
        assert_eq!([&outputs["model"], &outputs["finish_reason"]], ["real/smol", "stop"], "{protocol}: {outputs}");
        for (count, least) in [("prompt_tokens", 40), ("completion_tokens", 2)] {
            assert!(outputs["usage"][count].as_u64() >= Some(least), "{protocol}: {outputs}");
        }
    }
}

#[test]
#[ignore = "needs Ollama"]
fn it_fills_a_schema() {
    let keys = "prompt: 'Ann is 34 years old. Give her name and age.', completion_params: {temperature: 0, max_tokens: 60},
      schema: {type: object, properties: {name: {enum: [Bob, Ann]}, age: {type: integer}}, required: [name, age], additionalProperties: false}";
    for protocol in ["ollama", "openai", "openai_responses"] {
        let outputs = on_ollama(step(keys), protocol).outputs(json!({}));
        assert_eq!(outputs["data"], json!({"name": "Ann", "age": 34}), "{protocol}");
    }
}

#[test]
#[ignore = "needs Ollama"]
fn a_reply_at_the_token_limit_says_so() {
    for protocol in ["ollama", "openai", "anthropic"] {
        let folder = step("prompt: Tell a long story., completion_params: {temperature: 0, max_tokens: 4}");
        assert_eq!(on_ollama(folder, protocol).outputs(json!({}))["finish_reason"], "length", "{protocol}");
    }
}

#[test]
#[ignore = "needs Ollama"]
fn a_prompt_past_num_ctx_is_refused_and_a_conversation_loses_its_oldest_turns() {
    let flow = "steps: [{id: a, type: llm, prompt: '{{ sys.query }}', memory: 9, completion_params: {num_ctx: 512, max_tokens: 4}}]
answer: '{{ a.text }}'";
    let folder = on_ollama(Folder::with_flow(flow), "ollama");
    let refused = folder.leat(&["run", "flow.yaml", "--query", &minutes().repeat(3)]).exits(1);
    assert_has(&refused.stderr, &["context length", "raise `num_ctx`"]);

    let left_out = [(); 3].map(|()| warnings(&say(&folder, &minutes())).contains("its oldest turns were left out"));
    assert_eq!(left_out, [false, false, true]);
}

#[test]
#[ignore = "needs Ollama"]
#[expect(clippy::print_stderr, reason = "the tables are worth seeing")]
fn an_eval_of_two_prompts_pays_only_for_what_changed() {
    let flow = |last: &str| {
        format!(
            "kind: chatflow\nname: capitals\ninputs: {{country: {{type: string}}}}\nsteps:
  - id: recall
    type: llm
    prompt: 'What is the capital of {{{{ inputs.country }}}}?'
    completion_params: &params {{temperature: 0, max_tokens: 12}}
  - {{id: say, type: llm, prompt: '{last}', completion_params: *params}}\nanswer: '{{{{ say.text }}}}'"
        )
    };
    let capitals = "France Paris,Spain Madrid,Italy Rome,Germany Berlin,Japan Tokyo,China Beijing,Russia Moscow,Egypt Cairo,\
        Greece Athens,Norway Oslo,Sweden Stockholm,Finland Helsinki,Denmark Copenhagen,Poland Warsaw,Austria Vienna,\
        Hungary Budapest,Portugal Lisbon,Ireland Dublin,Belgium Brussels,Peru Lima,Chile Santiago,Cuba Havana,Kenya Nairobi,\
        Canada Ottawa,Australia Canberra,Turkey Ankara,Iran Tehran,Iraq Baghdad,Thailand Bangkok,Vietnam Hanoi,Nepal Kathmandu,\
        Ghana Accra,Senegal Dakar,Morocco Rabat,Jordan Amman,Latvia Riga,Estonia Tallinn,Croatia Zagreb,Serbia Belgrade,Ecuador Quito";
    let folder = on_ollama(Folder::new(), "ollama")
        .file("flow.yaml", flow("Write a poem about this: {{ recall.text }}"))
        .file("rows.csv", format!("country,capital\n{}", capitals.replace(',', "\n").replace(' ', ",")))
        .file("flow.eval.yaml", "kind: eval\nflow: flow.yaml\ndata: rows.csv\nscores: {right: row.capital in answer}");
    let eval = |flags: &[&str], wanted: &str| {
        let done = folder.leat(&[&["eval", "--concurrency", "1"], flags].concat());
        eprintln!("{}", done.stdout);
        assert_has(&done.stdout, &[wanted]);
    };
    eval(&["--save", "first.json"], "80 model calls made");
    eval(&[], "0 model calls made, and 80 from the cache");
    folder.write("flow.yaml", flow("{{ recall.text }} Which city is named here?"));
    eval(&["--baseline", "first.json"], "40 model calls made");
}
