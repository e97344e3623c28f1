use super::*;
use crate::support::repository;

fn offers(editor: &mut Editor, name: &str, text: &str) -> Vec<String> {
    let at = editor.type_in(name, text);
    let items = editor.ask("textDocument/completion", at).unwrap();
    items.as_array().into_iter().flatten().map(|item| item["label"].as_str().unwrap().to_owned()).collect()
}

/// Each case is a text, what has to be offered, and what may not be.
fn check(name: &str, before: &str, cases: &[(&str, &str, &str)]) {
    let mut editor = Editor::on(shop());
    for (text, wanted, unwanted) in cases {
        let offered = offers(&mut editor, name, &format!("{before}{text}"));
        let is_offered = |word: &str| offered.iter().any(|it| it == word);
        let is_right = wanted.split_whitespace().all(is_offered) && !unwanted.split_whitespace().any(is_offered);
        assert!(is_right, "{text}\n{:?}", &offered[..offered.len().min(40)]);
    }
}

fn beginning() -> &'static str {
    &FLOW[..FLOW.find("  - id: reply").unwrap()]
}

#[test]
fn keys_and_values_follow_the_step_and_the_project() {
    check(
        "flow.yaml",
        beginning(),
        &[
            ("‸", "answer outputs triggers", "steps kind prompt"),
            ("  - ‸", "id type switch iterate", "prompt"),
            ("  - id: a\n    ty‸\nanswer: x", "type if needs", "id url"),
            ("  - id: a\n    type: ‸", "llm http knowledge-retrieval", "id"),
            ("  - id: a\n    type: http\n    ‸\n    url: x", "method json retry", "url prompt switch"),
            ("  - {id: a, type: llm, pro‸", "prompt system", "url"),
            ("  - {id: a, type: http, method: ‸}", "GET POST", ""),
            ("  - id: a\n    iterate:\n      ‸", "over steps output", "until"),
            ("  - {id: a, type: llm, model: \"openai/gp‸", "openai/gpt-4o ollama/", ""),
            ("  - id: a\n    type: llm\n    model: [openai/x, ‸]", "openai/gpt-4o", ""),
            ("  - id: a\n    type: tool\n    toolType: ‸", "calculator url_reader", ""),
            ("  - id: a\n    type: tool\n    toolType: calculator\n    inputs:\n      ‸", "expression", "amount"),
            ("  - {id: a, type: flow, flow: ‸}", "pay.yaml", "flow.yaml"),
            ("  - {id: a, type: flow, flow: pay.yaml, inputs: {‸}}", "amount", "city"),
            ("  - {id: a, type: knowledge-retrieval, dataset_ids: [‸", "handbook", ""),
            ("  - {id: a, needs: [‸]}\n  - {id: later}", "triage", "a later"),
            ("  - id: a\n    type: llm\n    prompt: |\n      Tell me ‸", "", "type model triage"),
        ],
    );
    check(
        "desk.yaml",
        "",
        &[
            ("‸", "kind", ""),
            ("kind: agent\nname: a\ntools: [‸]\n", "datetime", ""),
            ("kind: agent\nso‸\nname: a", "soul", ""),
        ],
    );
}

#[test]
fn an_expression_is_offered_only_what_can_be_read_there() {
    let each =
        "  - id: each\n    iterate:\n      over: '{{ triage.data.order.lines }}'\n      output: '{{ inner.text }}'
      steps:\n        - {id: inner, type: llm, prompt: 'x'}\n";
    let [in_round, after_round] =
        ["        - {id: b, type: llm, prompt: '{{ each.", "answer: '{{ each."].map(|it| format!("{each}{it}"));
    check(
        "flow.yaml",
        beginning(),
        &[
            (
                "  - id: a\n    type: llm\n    prompt: \"😀 {{ ‸\n  - {id: later, type: llm, prompt: x}",
                "triage inputs sys env",
                "a later",
            ),
            ("answer: {{ triage.‸", "text data usage", "body"),
            ("answer: \"{{ triage.data.‸ }}\"", "intent order", "text"),
            ("answer: |\n  Hi {{ 1 + triage.data.order.lines[0].‸", "sku", ""),
            ("answer: |\n  {% for line in triage.data.order.lines %}\n  {{ line.‸ }}\n  {% endfor %}", "sku", ""),
            ("answer: |\n  {% for line in triage.data.order.lines %}{% endfor %}{{ ‸", "triage", "line loop"),
            ("answer: '{{ triage.text | tr‸ }}'", "trim from_json", "triage"),
            ("answer: '{{ env.‸'", "API", ""),
            ("  - id: a\n    if: not triage.data.‸\n    type: end", "intent", ""),
            ("  - id: a\n    type: http\n    url: https://a.example/{{ inputs.‸", "city", ""),
            ("  - broken: [\n  - id: a\n    type: llm\n    prompt: \"{{ triage.‸", "text", ""),
            ("description: '{{ ‸ }}'", "", "triage"),
            (&format!("{in_round}‸"), "item index", "output"),
            (&format!("{in_round}item.‸"), "sku", ""),
            (&format!("{after_round}‸"), "output", "item index"),
            (&format!("{each}answer: '{{{{ ‸"), "each", "inner"),
            (
                "  - id: p\n    parallel:\n      branches:\n        - [{id: left, type: llm, prompt: x}]\n        - [{id: b, type: llm, prompt: '{{ ‸ }}'}]",
                "triage",
                "left",
            ),
        ],
    );
    check(
        "prompts/reply.md",
        "",
        &[("你好 {{ ‸", "triage inputs", "reply pay"), ("{{ triage.data.‸ }}", "intent", "")],
    );
}

#[test]
fn tests_and_evals_are_offered_their_flows_names() {
    check(
        "flow.test.yaml",
        "flow: flow.yaml\ncases:\n  - name: a\n",
        &[
            ("    ‸", "mocks expect", "name"),
            ("    mocks:\n      ‸", "triage reply pay", "answer"),
            ("    mocks: {triage: {‸}}", "text data", "body"),
            ("    inputs: {‸", "city", ""),
            ("    expect:\n      ran: [‸]", "triage", ""),
        ],
    );
    check(
        "flow.eval.yaml",
        "kind: eval\nflow: flow.yaml\n",
        &[
            ("scores:\n  a: ‸", "row answer triage", "inputs"),
            ("scores:\n  a: triage.data.‸", "intent", ""),
            ("judge: ‸", "openai/gpt-4o", ""),
        ],
    );
}

#[test]
fn a_dify_node_is_offered_what_leads_to_it() {
    let app = "app: {name: a, mode: advanced-chat}\nworkflow:\n  graph:
    edges: [{source: '1', target: '2'}, {source: '2', target: '3'}, {source: '1', target: '4'}]
    nodes:
      - {id: '1', data: {type: start, title: S, variables: [{variable: city, type: text-input}]}}
      - {id: '2', data: {type: template-transform, title: T, template: x, variables: []}}
      - {id: '4', data: {type: template-transform, title: U, template: x, variables: []}}
      - id: '3'\n        data:\n          type: answer\n          title: A\n          answer: ";
    check("app.yml", app, &[("'{{#‸", "1 2 sys", "3 4"), ("'{{#1.‸#}}'", "city", ""), ("'{{#2.‸'", "output", "")]);
}

#[test]
fn no_cut_of_an_example_brings_the_server_down() {
    let folder = Folder::new();
    crate::support::copy_folder(&repository().join("examples"), &folder.path(""));
    let names = ["", "support-bot"].iter().flat_map(|inner| std::fs::read_dir(folder.path(inner)).unwrap());
    let names = names.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "yaml"));
    let mut names = Vec::from_iter(names.map(|path| path.strip_prefix(folder.path("")).unwrap().display().to_string()));
    names.sort();
    let mut editor = Editor::on(folder);
    let mut random = fastrand::Rng::with_seed(7);
    let mut answered = 0;
    for _ in 0..std::env::var("LEAT_TEST_CUTS").map_or(300, |count| count.parse().unwrap()) {
        let name = &names[random.usize(..names.len())];
        let text = editor.read(name).replace("the ", "的😀 ").replace('\n', ["\n", "\r\n"][random.usize(..2)]);
        let cut = text.floor_char_boundary(random.usize(..text.len()));
        let resumed = [cut, text.floor_char_boundary(cut + random.usize(..40)), text.len()][random.usize(..3)];
        let typed = format!("{}‸{}", &text[..cut], &text[resumed..]);
        answered += usize::from(!offers(&mut editor, name, &typed).is_empty());
        let at = editor.type_in(name, &typed);
        for method in ["hover", "definition", "prepareRename", "documentSymbol"] {
            editor.ask(&format!("textDocument/{method}"), at.clone()).unwrap();
        }
    }
    assert!(answered > 50, "{answered}");
}
