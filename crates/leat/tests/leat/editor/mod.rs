//! `leat lsp`, through its pipes, and the commands for coding agents.

mod agents;
mod completion;
mod diagnostics;
mod navigation;
mod neovim;

use serde_json::{Value, json};

use crate::support::editor::Editor;
use crate::support::{Folder, assert_has};

const FLOW: &str = r#"kind: chatflow
name: shop
inputs:
  city: {type: string, description: Where they live}
greeting: Hello from {{ inputs.city }}
steps:
  - id: triage
    type: llm
    prompt: "triage this 😀 {{ sys.query }} in {{ inputs.city }}"
    schema:
      type: object
      properties:
        intent: {enum: [refund, other]}
        order: {type: object, properties: {lines: {type: array, items: {type: object, properties: {sku: {type: string}}}}}}
  - id: reply
    type: llm
    needs: [triage]
    if: triage.data.intent == 'other'
    prompt: {file: prompts/reply.md}
  - {id: pay, type: flow, flow: pay.yaml, inputs: {amount: 1}}
answer: "{% if reply.text %}triage.text says {{ triage.text }}{% endif %}"
"#;

const PAY: &str = r#"kind: workflow
name: pay
inputs: {amount: {type: number}}
steps: [{id: bank, type: http, url: "https://bank.example/{{ inputs.amount }}"}]
outputs: {said: "{{ bank.body }}"}
"#;

const TEST: &str = "flow: flow.yaml
cases:
  - name: triage comes first
    inputs: {city: Oslo}
    query: hi
    mocks:
      triage: {data: {intent: refund}}
      pay/bank: {body: ok}
    expect: {ran: [triage], skipped: [reply]}
";

const EVAL: &str = r#"kind: eval
flow: flow.yaml
data: rows.csv
scores:
  right: triage.data.intent == row.intent and row.city in answer
  first: "'triage' in ran"
"#;

fn shop() -> Folder {
    Folder::new()
        .file("leat.toml", "[env]\nAPI = 'https://shop.example'\n[knowledge.handbook]\npaths = ['prompts']")
        .file("flow.yaml", FLOW)
        .file("pay.yaml", PAY)
        .file("prompts/reply.md", "你好 😀 {{ triage.data.intent }} from {{ inputs.city }}\n")
        .file("flow.test.yaml", TEST)
        .file("flow.eval.yaml", EVAL)
        .file("rows.csv", "query,city,intent\nWhich city?,Oslo,other\n")
}
