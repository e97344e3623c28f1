use super::*;

const TYPED: &str = "inputs: {n: {type: number}}
steps: [{id: made, type: set, values: {twice: '{{ inputs.n * 2 }}', big: '{{ inputs.n > 5 }}', code: '00{{ inputs.n }}'}}]
outputs: {twice: '{{ made.twice }}', list: '{{ [1, 2] }}'}";

#[test]
fn a_cell_is_read_as_what_it_is_compared_with() {
    let passing = [
        "outputs.twice == row.twice",
        "row.twice == steps.made.twice",
        "not (outputs.twice != row.twice)",
        "row.twice == 8 and 8.0 == row.twice",
        "outputs.twice - row.twice == 0 and row.twice >= 8",
        "made.big == row.big and not row.big",
        "made.code == row.code",
        "row.big == false and (1 > 2) == row.big and (outputs.list | length) == row.two and row.two in outputs.list",
        "outputs.list == row.list and 2 in row.list and row.list[0] == 1",
        "outputs.list | length == row.two and row.two == outputs.list | length",
        "row.note is none or row.n == 4",
        "'made' in ran and usage.cost == 0",
    ];
    let scores: String =
        passing.iter().enumerate().map(|(index, score)| format!("  s{index}: \"{score}\"\n")).collect();
    let csv = "n,Twice,big,code,list,two,note\n4,8,FALSE,004,\"[1, 2]\",2,\n4,8.0,false,004,\"[1,2]\",2,x";
    let jsonl =
        json!({"n": 4, "twice": 8, "big": false, "code": "004", "list": [1, 2], "two": 2, "note": "x"}).to_string();
    for (name, rows) in [("rows.csv", csv), ("rows.jsonl", &jsonl)] {
        let folder = with_eval(
            Folder::with_flow(TYPED).file(name, rows),
            &format!("data: {name}\nscores:\n{scores}  own: row.twice / 16"),
        );
        let found = &eval(&folder, &[], 0)["variants"][0]["scores"];
        for (index, score) in passing.iter().enumerate() {
            assert_eq!(found[format!("s{index}")]["mean"], 1.0, "{score} in {name}: {found}");
        }
        assert_eq!(found["own"]["mean"], 0.5);
    }
}

#[test]
fn an_empty_cell_is_not_found_in_every_answer() {
    let folder = project(&echo(), RIGHT, 0).file("rows.csv", "query,expected\nyes,yes\nnone None,");
    assert_eq!(eval(&folder, &[], 0)["variants"][0]["scores"]["right"]["mean"], 0.5);
}

#[test]
fn check_finds_the_faults_of_an_eval_before_a_model_is_paid() {
    let server = echo();
    for (keys, wanted) in [
        ("data: rows.csv\nscores: {a: frist.text == 'x'}", "did you mean `first`?"),
        ("data: rows.csv\nscores: {a: first.txt == 'x'}", "`first` has no `txt`"),
        ("data: rows.csv\nscores: {a: outputs.x == 1}", "has an `answer`"),
        ("data: rows.csv\nscores: {a: \"'secnd' not in ran\"}", "did you mean `second`?"),
        ("data: rows.csv\nscores: {a: answer}", "neither a test nor a number"),
        ("data: rows.csv\nscores: {a: 'answer ==' }", "does not parse"),
        ("data: rows.csv\nscores: {a: answer | lenght > 1}", "did you mean `length`?"),
        ("data: rows.csv\nscores: {a: row.wanted in answer}", "no row has a value for `wanted`"),
        ("data: rows.csv\nscores: {a: {judge: 'Is it {{ rw.x }}?'}}", "did you mean `row`?"),
        ("data: rows.csv\nscores: {a: answer == ''}\nrequire: {b: 1}", "there is no score `b`"),
        ("data: rows.csv\nscores: {a: answer == ''}\nrequire: {a: 95}", "never above 1"),
        ("data: rows.csv\nscores: {a: answer == ''}\nmodels: [gpt]", "names no provider"),
        ("data: row.csv\nscores: {a: answer == ''}", "there is no file row.csv"),
        ("data: [{question: Why?}]\nscores: {a: answer == ''}", "no row can be run"),
    ] {
        let folder = project(&server, keys, 1);
        for command in ["check", "eval"] {
            assert_has(&folder.leat(&[command]).exits(3).stderr, &[wanted, "flow.eval.yaml:"]);
        }
    }
    assert_eq!(server.requests().len(), 0);
}

#[test]
fn a_decimal_comma_is_read_and_a_mark_for_thousands_is_not_guessed_at() {
    let keys = "data: rows.csv\nscores: {same: outputs.twice == row.twice, near: (row.twice | float) > 1.4}";
    let folder = with_eval(Folder::with_flow(TYPED).file("rows.csv", "n;twice\n0,75;1,5\n625;1,250"), keys);
    let rows = &eval(&folder, &[], 0)["variants"][0]["rows"];
    assert_eq!(rows[0]["scores"], json!({"same": {"value": 1.0}, "near": {"value": 1.0}}));
    assert_eq!(rows[1]["scores"].to_string().matches("mark for thousands").count(), 2);
}

#[test]
fn a_judge_that_always_fails_fails_the_eval() {
    let server = Server::model_that(|request| (request.json()["model"] == "test").then(|| request.prompt()));
    let folder = project(&server, "data: rows.csv\njudge: openai/gone\nscores: {kind: {judge: Kind?}}", 2);
    assert_has(&folder.leat(&["eval"]).exits(1).stderr, &["`kind` could not be worked out for any row"]);
}
