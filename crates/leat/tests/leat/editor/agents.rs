//! The guide, `check --fix` and `check --format github`.

use std::fs;

use super::*;

#[test]
fn the_guide_is_short_and_names_every_step_and_its_examples_pass() {
    let folder = Folder::new();
    let guide = folder.leat(&["guide"]).exits(0).stdout;
    assert!(guide.split_whitespace().count() < 3000);
    for block in guide.split("```").skip(1).step_by(2) {
        let text = block.split_once('\n').unwrap().1;
        folder.write(text.split_whitespace().nth(1).unwrap(), text);
    }
    assert_has(&folder.leat(&["check", "--strict"]).exits(0).stdout, &["in 7 files"]);
    assert_eq!(folder.leat(&["test", "--json"]).exits(0).json()["passed"], 4);
    for kind in folder.json(&["schema", "flow"])["$defs"].as_object().unwrap().values() {
        kind["properties"]["type"]["const"].as_str().inspect(|name| assert_has(&guide, &[&format!("| `{name}` |")]));
    }
}

#[test]
fn init_adds_to_the_instructions_that_a_repository_has() {
    let folder = Folder::new().file("AGENTS.md", "Be brief.\n");
    folder.leat(&["init"]).exits(0);
    assert_has(&fs::read_to_string(folder.path("AGENTS.md")).unwrap(), &["Be brief.\n", "leat guide"]);
}

#[test]
fn slips_are_fixed_and_everything_else_stays_as_it_was_saved() {
    let good = format!("\u{feff}{}", FLOW.replace('\n', "\r\n"));
    let slips = [
        ("sys.query", "sys.qeury"),
        ("needs:", "neds:"),
        ("in {{ inputs.city", "in {{ city"),
        ("type: flow", "type: flwo"),
    ];
    let bad = slips.iter().fold(good.clone(), |text, (right, wrong)| text.replace(right, wrong));
    let folder = shop().file("flow.yaml", bad).file("prompts/reply.md", "triag {{ triag.txt | uper }}");
    assert_has(&folder.leat(&["check", "--fix"]).exits(0).stderr, &["flow.yaml:9: `qeury` is now `query`"]);
    assert_eq!(fs::read_to_string(folder.path("flow.yaml")).unwrap(), good);
    assert_eq!(fs::read_to_string(folder.path("prompts/reply.md")).unwrap(), "triag {{ triage.text | upper }}");
}

#[test]
fn a_guess_is_not_applied() {
    let steps = ["step1", "reply_a", "cart", "card", "summary"].map(|id| format!("{{id: {id}, type: llm, prompt: x}}"));
    let flow = format!(
        "steps: [{}]\nanswer: '{{{{ step2.text }}}}{{{{ reply_b.text }}}}{{{{ carp.text }}}}{{{{ sum.text }}}}'",
        steps.join(", ")
    );
    let folder = Folder::with_flow(&flow);
    assert_has(&folder.leat(&["check", "--fix"]).exits(3).stderr, &["did you mean `cart` or `card`?", "4 errors"]);
    assert!(fs::read_to_string(folder.path("flow.yaml")).unwrap().ends_with(&flow));
}

#[test]
fn an_annotation_has_its_path_from_the_repository_and_stays_one_line() {
    let folder = Folder::new().file("flows/a,b.yaml", "kind: chatflow\nname: a\n\"100%\\n::error::x\": 1\nanswer: hi");
    let root = folder.path("").display().to_string();
    let mut command = folder.command(&["check", "--format", "github"]);
    let done = crate::support::finish(
        command.current_dir(folder.path("flows")).env("GITHUB_WORKSPACE", root).spawn().unwrap(),
    )
    .exits(3);
    assert!(
        done.stdout
            .starts_with("::error file=flows/a%2Cb.yaml,line=3,col=1,title=unknown-key::a flow has no key `100%25%0A"),
        "{}",
        done.stdout
    );
    assert_eq!(done.stdout.lines().count(), 1);
    assert!(!done.stderr.lines().any(|line| line.trim_start().starts_with("::")), "{}", done.stderr);
}

#[test]
fn a_name_that_may_be_right_is_left_alone() {
    let unread =
        "steps: [{id: draft, type: llm, prompt: x}, {idd: drafts, type: llm, prompt: x}]\nanswer: '{{ drafts.text }}'";
    let itself = "steps: [{id: order, type: llm, prompt: '{{ orders.text }}'}]\nanswer: x";
    let sharing =
        |input| format!("kind: chatflow\nname: a\ninputs: {{{input}: {{type: string}}}}\nanswer: {{file: p.md}}");
    let shared = Folder::new()
        .file("p.md", "{{ inputs.city }}")
        .file("a.yaml", sharing("city"))
        .file("b.yaml", sharing("citys"));
    for folder in [Folder::with_flow(unread), Folder::with_flow(itself), shared] {
        assert!(!folder.leat(&["check", "--fix"]).exits(3).stderr.contains("fixed"));
    }
}
