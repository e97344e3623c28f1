//! What ten times the size costs: `cargo bench -p leat --bench scale`. `LEAT_BIN` names another binary.
#![allow(clippy::print_stdout)]

use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::json;
use tempfile::TempDir;

const STEP: &str = "{id: THIS, type: template-transform, template: '{{ x }}', variables: {x: '{{ SOURCE }}'}}";

struct Project(TempDir);

impl Project {
    /// With `flow.yaml`, given without its first lines.
    fn new(flow: &str) -> Project {
        Project(tempfile::tempdir().unwrap()).with("flow.yaml", &format!("kind: workflow\nname: bench\n{flow}"))
    }

    fn with(self, file: &str, text: &str) -> Project {
        fs::write(self.0.path().join(file), text).unwrap();
        self
    }

    /// The wall time of a command, in milliseconds.
    fn time(&self, arguments: &str) -> f64 {
        let leat = std::env::var("LEAT_BIN").unwrap_or_else(|_| env!("CARGO_BIN_EXE_leat").into());
        let mut command = Command::new(leat);
        command.args(arguments.split(' ')).current_dir(&self.0).env("LEAT_HOME", self.0.path().join("home"));
        let began = Instant::now();
        let done = command.stdout(Stdio::null()).output().unwrap();
        assert!(done.status.success(), "`leat {arguments}` failed: {}", String::from_utf8_lossy(&done.stderr));
        began.elapsed().as_secs_f64() * 1000.0
    }

    fn median_time(&self, arguments: &str) -> f64 {
        let mut times = [(); 3].map(|()| self.time(arguments));
        times.sort_by(f64::total_cmp);
        times[1]
    }
}

fn step(id: &str, source: &str) -> String {
    STEP.replace("THIS", id).replace("SOURCE", source)
}

fn chain(steps: usize) -> Project {
    let link = |n: usize| step(&format!("s{n}"), &format!("s{}.output", n - 1));
    let all = [step("s1", "sys.run_id")].into_iter().chain((2..=steps).map(link)).collect::<Vec<_>>().join("\n  - ");
    Project::new(&format!("steps:\n  - {all}\noutputs: {{last: '{{{{ s{steps}.output }}}}'}}"))
}

fn lanes(steps: usize) -> Project {
    let all: Vec<_> = (0..steps).map(|n| format!("[{}]", step(&format!("s{n}"), "sys.run_id"))).collect();
    Project::new(&format!("steps: [{{id: all, parallel: {{branches: [{}]}}}}]\noutputs: {{}}", all.join(",\n  ")))
}

fn iteration(items: usize, variables: &str, body: &str) -> Project {
    let flow = "inputs: {items: {type: 'array[number]'}}
steps: [{id: each, iterate: {over: '{{ inputs.items }}', steps: [BODY], output: '{{ each.index }}'}}]
outputs: {all: '{{ each.output }}'}";
    let inputs = json!({ "items": Vec::from_iter(0..items) });
    Project::new(&format!("{variables}\n{}", flow.replace("BODY", body))).with("inputs.json", &inputs.to_string())
}

fn templates(items: usize) -> Project {
    iteration(items, "", &step("show", "each.item"))
}

fn appends(items: usize) -> Project {
    let body = "{id: keep, type: assign, append: {seen: '{{ each.item }}'}}";
    iteration(items, "conversation: {seen: {type: 'array[number]'}}", body)
}

fn readers_of_all(items: usize) -> Project {
    let variables = "{all: '{{ inputs.items }}'}";
    iteration(
        items,
        "",
        &format!("{{id: t, type: template-transform, template: '{{{{ all|length }}}}', variables: {variables}}}"),
    )
}

fn collector(items: usize) -> Project {
    let flow = "steps: [{id: t, type: template-transform, variables: {n: COUNT}, template:
  '{% set ns = namespace(l=[]) %}{% for i in range(n|int) %}{% set ns.l = ns.l + [i] %}{% endfor %}{{ ns.l|length }}'}]
outputs: {}";
    Project::new(&flow.replace("COUNT", &format!("'{items}'")))
}

fn growing_text(rounds: usize) -> Project {
    let flow =
        "steps: [{id: again, loop: {max: COUNT, output: '{{ t.output }}', steps: [{id: t, type: template-transform,
  template: '{{ text }}{{ \"word \" * 20 }}', variables: {text: '{{ again.previous }}'}}]}}]
outputs: {}";
    Project::new(&flow.replace("COUNT", &rounds.to_string()))
}

fn batch(rows: usize) -> Project {
    let flow = format!("inputs: {{n: {{type: number}}}}\nsteps: [{}]\noutputs: {{}}", step("show", "inputs.n"));
    Project::new(&flow).with("rows.csv", &(0..rows).fold("n\n".to_owned(), |text, n| text + &format!("{n}\n")))
}

/// Times each command on one project of the usual size, and on one of ten times that.
fn compare(what: &str, usual: usize, make: fn(usize) -> Project, time: fn(&Project, &str) -> f64, commands: &[&str]) {
    let projects = [usual, usual * 10].map(make);
    println!("{usual} and {} {what}", usual * 10);
    for command in commands {
        let [small, large] = projects.each_ref().map(|project| time(project, command));
        println!("  {command:<52}{small:9.1} ms{large:10.1} ms{:7.1} times", large / small);
    }
}

fn main() {
    let of_steps = ["check flow.yaml", "run flow.yaml --no-history", "run flow.yaml"];
    compare("steps in a row", 500, chain, Project::median_time, &of_steps);
    compare("steps side by side", 500, lanes, Project::median_time, &of_steps);
    let of_items = ["run flow.yaml --inputs @inputs.json --no-history", "run flow.yaml --inputs @inputs.json"];
    compare("items, each with a template", 10_000, templates, Project::median_time, &of_items);
    compare("items, each appended to a list", 10_000, appends, Project::median_time, &of_items);
    compare("items, each reading the whole list", 10_000, readers_of_all, Project::median_time, &of_items[1..]);
    compare("items that a template collects", 10_000, collector, Project::median_time, &of_steps[2..]);
    compare("rounds that each add 100 bytes to a text", 500, growing_text, Project::median_time, &of_steps[2..]);
    // The second command stores the runs that the later ones find, so none is repeated.
    let of_rows = [
        "run flow.yaml --batch rows.csv --no-history",
        "run flow.yaml --batch rows.csv",
        "run flow.yaml -i n=1",
        "runs list",
        "runs show last",
        "runs prune --all",
    ];
    compare("rows, and then stored runs", 10_000, batch, Project::time, &of_rows);
}
