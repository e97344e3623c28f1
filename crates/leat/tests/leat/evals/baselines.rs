use std::fs;

use super::*;

/// The model `poor-N` is wrong on the first N rows.
fn models() -> Server {
    Server::model_that(|request| {
        let wrong: usize = request.json()["model"].as_str()?.trim_start_matches("poor-").parse().ok()?;
        let row = request.prompt().trim_matches(['q', '!']).parse().unwrap_or(0);
        Some(if row < wrong { "<b>no</b> @all".into() } else { request.prompt() })
    })
}

#[test]
fn a_fall_beyond_noise_fails_and_names_its_rows() {
    let folder = project(&models(), RIGHT, 20);
    eval(&folder, &["--model", "openai/poor-0", "--save", "base.json"], 0);
    let slight = eval(&folder, &["--model", "openai/poor-2", "--baseline", "base.json"], 0);
    let compared = &slight["variants"][0]["scores"]["right"]["baseline"];
    assert_eq!(
        [&compared["change"], &compared["mean"], &compared["p"]].map(|it| (it.as_f64().unwrap() * 100.0).round()),
        [-10.0, 100.0, 25.0]
    );

    // Rows are paired by what they give the flow, wherever they stand.
    let rows = fs::read_to_string(folder.path("rows.csv")).unwrap();
    folder.write(
        "rows.csv",
        ["query,expected"]
            .into_iter()
            .chain(rows.lines().skip(1).collect::<Vec<_>>().into_iter().rev())
            .collect::<Vec<_>>()
            .join("\n"),
    );
    let flags =
        ["eval", "--model", "openai/poor-6", "--baseline", "base.json", "--junit", "out.xml", "--markdown", "out.md"];
    let done = folder.leat(&flags).exits(1);
    assert_has(&done.stdout, &["0.70 (0.48–0.85) -0.30", "got worse in 6 of 20 rows", "row 21, “q0”: was “q0!”"]);
    assert_has(&done.stderr, &["`right` fell by 0.300"]);
    assert_has(&fs::read_to_string(folder.path("out.xml")).unwrap(), &["failures=\"1\"", "&lt;b&gt;no"]);
    let markdown = fs::read_to_string(folder.path("out.md")).unwrap();
    assert_has(&markdown, &["## Evals failed", "| openai/poor-6 | 0.70", "\\<b\\>no"]);
    assert!(!markdown.contains("@all"), "{markdown}");
}

#[test]
fn a_requirement_is_met_at_its_very_value() {
    let folder = project(&models(), &format!("{RIGHT}\nrequire: {{right: 0.95}}"), 20);
    eval(&folder, &["--model", "openai/poor-1"], 0);
    assert_has(
        &eval(&folder, &["--model", "openai/poor-2"], 1)["failures"].to_string(),
        &["is 0.900, and 0.95 is required"],
    );
}

#[test]
fn a_baseline_that_shares_no_row_does_not_pass() {
    let folder = project(&echo(), RIGHT, 2);
    eval(&folder, &["--save", "base.json"], 0);
    folder.write("rows.csv", "query,expected\nnew,new");
    assert_has(&folder.leat(&["eval", "--baseline", "base.json"]).exits(1).stderr, &["nothing could be compared"]);
    assert_has(
        &folder.leat(&["eval", "--baseline", "rows.csv"]).exits(3).stderr,
        &["cannot read rows.csv as a baseline"],
    );
}

#[test]
fn a_baseline_cannot_be_passed_by_losing_its_rows_its_model_or_its_file() {
    let folder = project(&models(), &format!("{RIGHT}\nmodels: [openai/poor-0, openai/poor-1]"), 12);
    eval(&folder, &["--save", "base.json"], 0);
    let folder = with_eval(folder, &format!("{RIGHT}\nmodels: [openai/poor-0, openai/poor-12]"));
    for _ in 0..2 {
        assert_has(
            &folder.leat(&["eval", "--baseline", "base.json", "--save", "./base.json"]).exits(1).stderr,
            &["fell by"],
        );
    }
    folder.write("rows.csv", "query,expected\nq0,q0\nq20,q20\nq21,q21");
    assert_has(&folder.leat(&["eval", "--baseline", "base.json"]).exits(1).stderr, &["only 1 of its 3 rows"]);
}

#[test]
fn an_eval_is_compared_with_its_own_projects_results() {
    let right = "right: row.expected in answer";
    let folder = with_project(with_project(Folder::new(), "a", "yes", right), "b", "no", right);
    eval(&folder, &["a", "b", "--save", "base.json"], 0);
    let earlier_means = |paths: &[&str]| -> Value {
        let report = eval(&folder, &[paths, &["--baseline", "base.json"]].concat(), 0);
        let variants = report["variants"].as_array().unwrap().iter();
        variants.map(|it| it["scores"]["right"]["baseline"]["mean"].clone()).collect()
    };
    assert_eq!(earlier_means(&["a", "b"]), json!([1.0, 0.0]));
    assert_eq!(earlier_means(&["b"]), json!([0.0]));
}
