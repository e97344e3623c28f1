//! Times the real binary: `cargo bench -p leat --bench speed`. `LEAT_BIN` names another binary.
#![allow(clippy::print_stdout)]

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Instant;

static LEAT: LazyLock<String> =
    LazyLock::new(|| std::env::var("LEAT_BIN").unwrap_or_else(|_| env!("CARGO_BIN_EXE_leat").into()));

/// The median wall time of a command, in milliseconds. `None` if it is not installed.
fn time(folder: &Path, repeats: usize, command: &[&str], stdin: &str) -> Option<f64> {
    let once = || {
        let began = Instant::now();
        let mut process = Command::new(command[0]);
        process.args(&command[1..]).current_dir(folder).env("LEAT_HOME", folder.join("home"));
        let mut child = process.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().ok()?;
        child.stdin.take()?.write_all(stdin.as_bytes()).ok()?;
        assert!(child.wait().ok()?.success(), "{command:?} failed");
        Some(began.elapsed().as_secs_f64() * 1000.0)
    };
    let mut times = (0..repeats).map(|_| once()).collect::<Option<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Some(times[repeats / 2])
}

/// One more run in a warm process: the slope between a batch of 1 and a longer one.
fn warm(folder: &Path, steps: &str, runs: usize, flags: &[&str]) -> Option<f64> {
    fs::write(folder.join("flow.yaml"), format!("kind: workflow\nname: bench\nsteps: [{steps}]\noutputs: {{}}"))
        .ok()?;
    let batch = |rows: usize| {
        fs::write(folder.join("rows.jsonl"), "{}\n".repeat(rows)).ok()?;
        let command = [LEAT.as_str(), "run", "flow.yaml", "--json", "--batch", "rows.jsonl", "--concurrency", "1"];
        time(folder, 5, &[&command, flags].concat(), "")
    };
    Some((batch(runs + 1)? - batch(1)?) / runs as f64)
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let row = |name: &str, ms: Option<f64>| {
        println!("{name:<44}{}", ms.map_or("not installed".into(), |ms| format!("{ms:8.3} ms")))
    };

    let link = |n| {
        let step = "{id: THIS, type: template-transform, template: '{{ x }}!', variables: {x: '{{ LAST.output }}'}}";
        step.replace("THIS", &format!("s{n}")).replace("LAST", &format!("s{}", n - 1))
    };
    let first = "{id: s0, type: template-transform, template: '{{ x }}', variables: {x: '{{ sys.run_id }}'}}";
    let chain = (1..50).map(link).fold(first.to_owned(), |steps, step| steps + ", " + &step);
    row("50 templates in a row, warm", warm(folder, &chain, 2000, &["--no-history"]));
    row("the same, with history", warm(folder, &chain, 500, &[]));
    row("the same, as a whole process", time(folder, 51, &[LEAT.as_str(), "run", "flow.yaml", "--no-history"], ""));

    row("`leat code`, cold", time(folder, 51, &[LEAT.as_str(), "code"], r#"{"code": "return input + 1", "input": 1}"#));
    row("a JavaScript step, warm", warm(folder, "{id: a, type: code, code: 'return 1 + 1'}", 500, &["--no-history"]));
    row("`node -e`", time(folder, 21, &["node", "-e", "1 + 1"], ""));
    let python = r#"{id: a, type: code, language: python3, code: "def main(): return {'n': 1 + 1}", outputs: {n: {type: number}}}"#;
    row("a Python step, warm", warm(folder, python, 300, &["--no-history"]));
    // The interpreter itself, not a version manager's shim.
    let found = Command::new("python3").args(["-c", "import sys; print(sys.executable, end='')"]).output();
    let interpreter = found.map(|found| String::from_utf8_lossy(&found.stdout).into_owned()).unwrap_or_default();
    row("`python3 -c pass`", time(folder, 21, &[&interpreter, "-c", "pass"], ""));
    row("`python3 -c 'import json'`", time(folder, 21, &[&interpreter, "-c", "import json"], ""));
}
