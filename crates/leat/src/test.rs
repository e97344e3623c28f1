//! `leat test`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use leat_core::{Name, print};
use leat_project::files::is_test_file;
use leat_project::{Problem, files};
use leat_testing::CaseReport;
use serde_json::json;

use crate::args::TestArgs;
use crate::junit;
use crate::output::{self, BOLD, DIM, Exit, GREEN, Output, RED, YELLOW};
use crate::projects::Projects;

struct Suite {
    file: String,
    cases: Vec<CaseReport>,
}

pub async fn test(args: TestArgs, output: Output) -> Result<Exit, Problem> {
    let paths: Vec<_> = args.paths.iter().flat_map(|path| files::under(path, is_test_file)).collect();
    if paths.is_empty() {
        return Err(Problem::invalid("there is no *.test.yaml here")
            .hint("`leat runs to-test last` makes one from your last run"));
    }
    let mut projects = Projects::with_model(args.model.model);
    let mut suites = Vec::new();
    // By flow: its name for people, and the steps that no case has reached so far.
    let mut unreached: BTreeMap<PathBuf, (String, Vec<Name>)> = BTreeMap::new();
    for path in &paths {
        let runtime = projects.of(path)?;
        let mut suite = Suite { file: path.display().to_string(), cases: Vec::new() };
        let mut report = |case: CaseReport| {
            if !output.json {
                show(&suite.file, &case);
            }
            suite.cases.push(case);
        };
        match runtime.project.load_tests(path) {
            Ok(file) => {
                leat_testing::run_tests(runtime, &file, args.live, report).await;
                let steps = file.flow.graph.nodes.iter().filter(|node| !node.implicit).map(|node| node.id.clone());
                let (_, left) = unreached
                    .entry(file.flow.path.clone())
                    .or_insert_with(|| (file.flow.source.name.clone(), steps.collect()));
                left.retain(|step| !suite.cases.iter().any(|case| case.reached.contains(step)));
            }
            Err(failures) => {
                report(CaseReport {
                    name: "(the file is invalid)".into(),
                    seconds: 0.0,
                    failures,
                    reached: BTreeSet::new(),
                });
            }
        }
        suites.push(suite);
    }
    if let Some(path) = &args.junit {
        output::to_file(path, junit::report(suites.iter().map(as_junit)))?;
    }
    let unreached: BTreeMap<_, _> = unreached.into_values().filter(|(_, steps)| !steps.is_empty()).collect();
    Ok(summarise(&suites, &unreached, output))
}

fn as_junit(suite: &Suite) -> junit::Suite {
    let case = |CaseReport { name, seconds, failures, .. }: &CaseReport| {
        let all = || failures.diagnostics.iter().map(|it| it.render(&failures.source)).collect::<Vec<_>>().join("\n\n");
        let failure = failures.diagnostics.first().map(|first| (first.message.clone(), all()));
        junit::Case { name: name.to_string(), seconds: *seconds, failure }
    };
    junit::Suite { name: suite.file.clone(), cases: suite.cases.iter().map(case).collect() }
}

fn show(file: &str, case: &CaseReport) {
    let (style, mark) = if case.passed() { (GREEN, "✓") } else { (RED, "✗") };
    output::line(format_args!("{style}{mark}{style:#} {DIM}{file}{DIM:#} {}", output::printable(&case.name)));
    case.failures
        .diagnostics
        .iter()
        .for_each(|failure| output::line(format_args!("{}\n", failure.render(&case.failures.source))));
}

fn summarise(suites: &[Suite], unreached: &BTreeMap<String, Vec<Name>>, output: Output) -> Exit {
    let cases = || suites.iter().flat_map(|suite| suite.cases.iter().map(move |case| (suite, case)));
    let failed = cases().filter(|(_, case)| !case.passed()).count();
    let passes = cases().count() - failed;
    let details = cases().map(|(suite, case)| {
        json!({
            "file": suite.file,
            "name": case.name,
            "passed": case.passed(),
            "failures": Vec::from_iter(case.failures.located()),
        })
    });
    output.result(
        &json!({ "passed": passes, "failed": failed, "cases": Vec::from_iter(details), "unreached": unreached }),
        || {
            for (flow, steps) in unreached {
                output::line(format_args!(
                    "{YELLOW}!{YELLOW:#} no case reached {} in {flow}",
                    print::list(steps, "or")
                ));
            }
            output::line(format_args!("\n{BOLD}{passes} passed, {failed} failed{BOLD:#}"));
            if failed > 0 {
                output::note(format_args!("{RED}error{RED:#}: {} failed", print::count(failed, "case")));
            }
        },
    );
    if failed == 0 { Exit::Done } else { Exit::Failed }
}
