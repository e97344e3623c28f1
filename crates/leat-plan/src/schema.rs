//! The format's rules that do not bear on running a plan.

use std::sync::LazyLock;

use leat_core::schema::Schema;
use leat_core::{Limits, Source, Value};

static SCHEMAS: LazyLock<[Schema; 3]> = LazyLock::new(|| {
    let source = Source::new("", include_str!("schema.yaml"));
    let yaml = leat_yaml::parse(&source, &Limits::default(), &mut Vec::new());
    let all = yaml.and_then(|yaml| leat_yaml::Reader::new(&source, Vec::new()).value(&yaml)).unwrap_or_default();
    ["overview", "fix", "task"].map(|name| {
        Schema::compile(all.get(name).cloned().unwrap_or_default()).expect("the built-in schemas are valid")
    })
});

/// Each fault, after its JSON Pointer.
pub fn of_overview(overview: &Value) -> Vec<(String, String)> {
    let is_fix = overview.get("_metadata").and_then(|it| it.get("plan_type")?.as_str()) == Some("fix");
    SCHEMAS[..if is_fix { 2 } else { 1 }].iter().flat_map(|schema| schema.faults(overview)).collect()
}

pub fn of_task(task: &Value) -> Vec<(String, String)> {
    SCHEMAS[2].faults(task)
}
