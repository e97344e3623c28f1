//! What the fuzzer feeds. A target may refuse any text, but must not panic or hang.
//!
//! `cases/TARGET/` holds each target's seeds, and every input that once broke it. The tests replay them all.

mod provider;

use std::io::{Cursor, Write};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use leat_core::effect::ToolRequest;
use leat_core::fence::{FenceFilter, REASONING};
use leat_core::{Diagnostic, Limits, Map, Source, Span, Status, Value, map, reply};
use leat_project::{ImportOptions, Project};
use leat_runtime::watch::Silent;
use leat_runtime::{Overrides, RunRequest, Runs};
use serde_json::json;
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

pub type Target = fn(&str);

pub const TARGETS: &[(&str, Target)] = &[
    ("references", references),
    ("templates", template),
    ("flows", file),
    ("dify", file),
    ("plans", plan),
    ("calculator", calculator),
    ("dates", dates),
    ("replies", model_reply),
    ("docx", docx),
    ("streams", model_stream),
    ("evals", eval),
    ("imports", import),
    ("packages", package),
];

const ASKING: &str = "kind: chatflow\nname: asking\nretry: false
steps: [{id: ask, type: llm, prompt: '{{ sys.query }}'}]\nanswer: '{{ ask.text }}'";

struct Bench {
    runs: Arc<Runs>,
    runtime: Runtime,
    _folder: tempfile::TempDir,
}

static BENCH: LazyLock<Bench> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    // Low, so that a text which only asks for much work is not taken for one that hangs.
    let limits = "[limits]\ntemplate_fuel = 20_000\ntext_bytes = 100_000\nalias_bytes = 100_000";
    std::fs::write(folder.path().join("leat.toml"), format!("{limits}\n{}", provider::start())).unwrap();
    std::fs::write(folder.path().join("flow.yaml"), ASKING).unwrap();
    let overrides = Overrides { no_history: true, ..Overrides::default() };
    let runs = Runs::new(leat_runtime::Runtime::open(folder.path(), overrides).unwrap());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    Bench { runs, runtime, _folder: folder }
});

fn show(diagnostics: &[Diagnostic], source: &Source) {
    for diagnostic in diagnostics.iter().take(20) {
        assert!(diagnostic.locate(source).line > 0 && !diagnostic.render(source).is_empty());
    }
}

/// A flow, an agent or a Dify app. One that is sound is also drawn, compiled and dry-run.
fn file(text: &str) {
    let Bench { runs, runtime, .. } = &*BENCH;
    let project = runs.runtime().project;
    let flow = match project.load_source(Source::new("flow.yaml", text), Default::default()) {
        Ok(flow) => flow,
        Err(checked) => return show(&checked.diagnostics, &checked.source),
    };
    show(&flow.warnings, &flow.source);
    flow.diagram().mermaid();
    if let Ok(app) = project.compile(&flow) {
        let written = Source::new("app.yaml", leat_yaml::write(&app));
        assert!(leat_yaml::parse(&written, &Limits::default(), &mut Vec::new()).is_some(), "{}", written.text);
    }
    let request = RunRequest { dry: true, ..RunRequest::default() };
    let stop = CancellationToken::new();
    runtime.block_on(runs.run(&flow, request, &mut Silent, &stop));
}

/// The text in each kind of place that takes references.
fn references(text: &str) {
    let flow = json!({
        "kind": "chatflow",
        "name": "references",
        "inputs": {"name": {"type": "string"}, "items": {"type": "array[object]"}},
        "steps": [
            {"id": "get", "type": "http", "method": "GET", "url": "https://example.com/"},
            {"id": "post", "type": "http", "method": "POST", "url": format!("https://example.com/{text}")},
            {"id": "pick", "type": "template-transform", "template": "{{ it }}", "variables": {"it": text}},
        ],
        "answer": text,
    });
    file(&flow.to_string());
}

fn template(text: &str) {
    let limits = &BENCH.runs.runtime().project.settings.limits;
    let template = leat_template::compile(text.into(), Span::default(), limits).compiled;
    template.unknown_names();
    let values = json!({"s": " é b😀,c ", "n": -7, "f": 2.5, "l": [3, 1, 2], "d": {"a": [{"b": null}], "c": true}});
    let Value::Object(variables) = values.into() else { unreachable!("it is an object") };
    assert!(template.render(&variables).map_or(0, |text| text.len()) <= limits.text_bytes);
}

/// `plan.json`, then the files of tasks `T1`, `T2` and so on, with a form feed between each two.
fn plan(text: &str) {
    let mut files = text.split('\x0c');
    let overview = Source::new(leat_plan::PLAN_FILE, files.next().unwrap_or_default());
    let (ids, tasks): (Vec<_>, Vec<_>) = (1..).map(|number| format!("T{number}")).zip(files).unzip();
    let open = |name: &str| {
        let found = ids.iter().position(|id| leat_plan::task_file(id) == name);
        found.map(|index| Source::new(name, tasks[index])).ok_or_else(|| "it is not there".to_owned())
    };
    let (plan, findings) = leat_plan::read(overview, open, &ids, false);
    findings.iter().for_each(|(source, diagnostics)| show(diagnostics, source));
    if let Some(plan) = plan {
        leat_plan_run::plan_diagram(&plan).mermaid();
        let executors = vec![Some(leat_plan::Executor::Agent(Vec::new())); plan.tasks.len()];
        let locks = vec![Vec::new(); plan.tasks.len()];
        leat_plan::lower(&plan, "plan".into(), &executors, &locks, 1, leat_plan::Verify::All);
    }
    // Writing a task's status into its file must leave the file JSON, with that status.
    for task in tasks.iter().filter(|task| Value::from_json(task).is_ok_and(|json| json.as_object().is_some())) {
        if leat_plan::json::repeated_keys(task).is_empty() {
            let edited = leat_plan::json::set(task, "", "status", &"completed".into());
            assert_eq!(Value::from_json(&edited).unwrap().get("status"), Some(&"completed".into()), "{edited}");
        }
    }
}

fn tool(name: &str, inputs: Map) -> Option<Value> {
    let request = ToolRequest::new(name.into(), inputs);
    let stop = CancellationToken::new();
    BENCH.runtime.block_on(BENCH.runs.run_tool(&request, &stop)).ok()
}

fn calculator(text: &str) {
    if let Some(outputs) = tool("calculator", map! { "expression" => text }) {
        assert!(outputs.get("result").and_then(Value::as_f64).is_some(), "{outputs}");
    }
}

/// A line each for the operation, two dates, an amount, a unit, a time zone and a format.
fn dates(text: &str) {
    let names = ["operation", "date", "targetDate", "amount", "unit", "timezone", "format"];
    let given = names.into_iter().zip(text.split('\n')).filter(|(_, line)| !line.is_empty());
    tool("datetime", given.map(|(name, line)| (name.into(), line.into())).collect());
}

fn model_reply(text: &str) {
    let rest = reply::split_reasoning(text).1;
    for found in ['{', '['].into_iter().filter_map(|opener| reply::find_json(rest, opener)) {
        assert!(Value::from_json(&found.to_string()).is_ok(), "{found}");
    }
    // However a reply is cut into pieces, what is streamed is the start of what is kept.
    let mut filter = FenceFilter::new(&[REASONING]);
    let streamed: String = text.split_inclusive(|_| true).map(|piece| filter.push(piece)).collect();
    let whole = FenceFilter::split(&[REASONING], text).0;
    assert!(whole.starts_with(streamed.trim_end()), "{streamed:?} was streamed of {whole:?}");
}

/// The XML of a document, its styles and its numbering, with a form feed between each two.
fn docx(text: &str) {
    let archive = zipped(&["word/document.xml", "word/styles.xml", "word/numbering.xml"], text);
    let _ = leat_documents::extract("it.docx", &archive, 100_000);
}

/// A Dify package's manifest, a form feed, and its app.
fn package(text: &str) {
    let archive = zipped(&["manifest.yaml", "app.yaml"], text);
    if let Ok(app) = leat_dify::package::app_of(Cursor::new(&archive), archive.len() as u64) {
        import(&String::from_utf8_lossy(&app));
    }
}

fn zipped(names: &[&str], text: &str) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, part) in names.iter().zip(text.split('\x0c')) {
        archive.start_file(*name, stored).unwrap();
        archive.write_all(part.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// The project with one more file, and that file's path.
fn with_file(name: &str, text: &str) -> (Arc<Project>, PathBuf) {
    let project = BENCH.runs.runtime().project;
    let path = project.root.join(name);
    (project.with_texts([(path.clone(), text.into())].into()), path)
}

fn import(text: &str) {
    let (project, path) = with_file("app.yml", text);
    if let Ok(imported) = project.import(&path, &ImportOptions { folder: None, knows_provider: &|_| true }) {
        file(&imported.text);
    }
}

fn eval(text: &str) {
    let (project, path) = with_file("flow.eval.yaml", text);
    project.load_eval(&path).err().inspect(|checked| show(&checked.diagnostics, &checked.source));
}

/// A protocol's name on the first line, and then what a provider streams.
fn model_stream(text: &str) {
    let Some((protocol, body)) = text.split_once('\n').filter(|(it, _)| provider::PROTOCOLS.contains(it)) else {
        return;
    };
    let Bench { runs, runtime, .. } = &*BENCH;
    *provider::REPLY.lock().unwrap() = body.into();
    let flow = ASKING.replace("type: llm", &format!("type: llm, model: own_{protocol}/m"));
    let flow = runs.runtime().project.load_source(Source::new("flow.yaml", flow), Default::default()).ok().unwrap();
    let request = RunRequest { query: Some("Hi".into()), ..RunRequest::default() };
    let result = runtime.block_on(runs.run(&flow, request, &mut Silent, &CancellationToken::new()));
    assert!(result.status != Status::Invalid, "{:?}", result.error);
}

#[cfg(test)]
mod tests {
    use std::fs;

    #[test]
    fn no_case_breaks_its_target() {
        for (name, target) in super::TARGETS {
            for case in fs::read_dir(format!("{}/cases/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap() {
                let path = case.unwrap().path();
                let text = fs::read_to_string(&path).unwrap();
                assert!(std::panic::catch_unwind(|| target(&text)).is_ok(), "{}", path.display());
            }
        }
    }
}
