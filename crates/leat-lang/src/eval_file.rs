//! An eval file: a flow, the rows to run it on, and how each result is scored.

use leat_core::diagnostic::suggest;
use leat_core::effect::ModelName;
use leat_core::{Code, Graph, Limits, Map, Name, Span};
use leat_yaml::{Data, Entry, Reader, Yaml};

use crate::score::{self, Score};
use crate::tests_file::{self, Mock};

pub struct Eval {
    pub data: Dataset,
    pub data_span: Span,
    /// Empty if the flow's own are used.
    pub models: Vec<ModelName>,
    pub judge: Option<ModelName>,
    pub scores: Vec<Score>,
    pub mocks: Vec<Mock>,
}

pub enum Dataset {
    /// A path from the eval file's folder.
    File(Name),
    Rows(Vec<Map>),
}

/// `load` is given the path of the flow and where it is written, and says itself why it fails.
pub fn read<G: AsRef<Graph>>(
    yaml: &Yaml,
    read: &Reader<'_>,
    limits: &Limits,
    load: impl FnOnce(&str, Span) -> Option<G>,
) -> Option<(G, Eval)> {
    let mut keys = read.keys(yaml, "an eval file")?;
    keys.required("kind").and_then(|it| read.choice(it, "kind", &[("eval", ())]));
    keys.optional("description").and_then(|it| read.text(it));
    let [flow, data, scores] = ["flow", "data", "scores"].map(|key| keys.required(key));
    let [models, judge, require, mocks] = ["models", "judge", "require", "mocks"].map(|key| keys.optional(key));
    let models = models.map(|it| distinct_models(it, read)).unwrap_or_default();
    let judge = judge.and_then(|it| model(it, read));
    let dataset = data.and_then(|it| dataset(it, read));

    let flow = flow.and_then(|it| load(&read.filled(it)?, it.span))?;
    let graph = flow.as_ref();
    let mocks = mocks.map(|it| tests_file::mocks(it, read, graph)).unwrap_or_default();
    let written = scores?;
    if matches!(&written.data, Data::Map(entries) if entries.is_empty()) {
        return read.refuse(
            Code::BadValue,
            written.span,
            "there is no score",
            "add one, such as `right: row.expected in answer`",
        );
    }
    let mut scores: Vec<_> =
        read.entries(written).iter().filter_map(|it| score::read(it, read, graph, limits)).collect();
    for Entry { key, key_span, value } in require.map_or(&[][..], |it| read.entries(it)) {
        let lowest = read.number(value, f64::MIN..=f64::MAX);
        match scores.iter_mut().find(|score| score.name == *key) {
            Some(score) if score.is_pass_or_fail && lowest.is_some_and(|lowest| lowest > 1.0) => {
                let hint = "write a share from 0 to 1, such as 0.95";
                read.refuse::<()>(Code::BadValue, value.span, format!("the mean of `{key}` is never above 1"), hint);
            }
            Some(score) => score.required = lowest,
            None if written.get(key).is_some() => {}
            None => {
                let hint = suggest(key, written.entries().iter().map(|entry| &*entry.key), "the scores");
                read.refuse::<()>(Code::UnknownName, *key_span, format!("there is no score `{key}`"), hint);
            }
        }
    }
    Some((flow, Eval { data: dataset?, data_span: data?.span, models, judge, scores, mocks }))
}

fn model(yaml: &Yaml, read: &Reader<'_>) -> Option<ModelName> {
    let text = read.filled(yaml)?;
    let refuse =
        || read.refuse(Code::BadValue, yaml.span, format!("`{text}` names no provider"), "write `provider/model`");
    ModelName::parse(&text).or_else(refuse)
}

fn distinct_models(yaml: &Yaml, read: &Reader<'_>) -> Vec<ModelName> {
    let mut models = Vec::new();
    for item in if yaml.spelling().is_some() { std::slice::from_ref(yaml) } else { read.list(yaml, 1) } {
        match model(item, read) {
            Some(twice) if models.contains(&twice) => {
                let hint = "to ask a model several times, pass `--repeat`";
                read.refuse::<()>(Code::BadValue, item.span, format!("`{twice}` is listed twice"), hint);
            }
            new => models.extend(new),
        }
    }
    models
}

fn dataset(yaml: &Yaml, read: &Reader<'_>) -> Option<Dataset> {
    if yaml.spelling().is_some() {
        return read.filled(yaml).map(Dataset::File);
    }
    let field = |entry: &Entry| Some((entry.key.clone(), read.value(&entry.value)?));
    Some(Dataset::Rows(
        read.list(yaml, 1).iter().map(|row| read.entries(row).iter().filter_map(field).collect()).collect(),
    ))
}
