//! A model step's prompts and model as its file has them, and the file's text with others in their place.

use std::sync::Arc;

use leat_core::effect::ModelName;
use leat_core::step::Step;
use leat_core::{Name, Source, Value};
use leat_yaml::{Data, Entry, Yaml, edit};

use crate::flow::Flow;
use crate::project::Project;

/// The keys that hold a prompt: in flows, in agents, and in Dify's apps.
const PROMPT_KEYS: [&str; 6] = ["soul", "task", "system", "instruction", "pre_prompt", "prompt"];

/// Where a step is written.
pub struct StepText {
    source: Arc<Source>,
    keys: Yaml,
    pub prompts: Vec<Prompt>,
}

pub struct Prompt {
    /// Its key, or the role of its message.
    pub name: Name,
    pub text: Name,
    place: Place,
}

enum Place {
    Inline(Entry),
    File(Source),
    /// The step may have it, and has none.
    Absent,
}

impl Project {
    /// `path` has the id of a step of the flow, then of a step of the flow that it calls, and so on. `None` where the
    /// step is in no file that the flow names, as in an agent that is called by its name.
    pub fn step_text(&self, flow: &Flow, path: &[Name]) -> Option<StepText> {
        let (id, inner) = path.split_first()?;
        let node = flow.graph.nodes.iter().find(|node| node.id == *id)?;
        match &node.step {
            Step::Flow(call) => {
                let callee = self.called_flow(&flow.source, &call.flow).ok()?;
                return self.step_text(&*self.load_source(callee.clone(), callee.path).ok()?, inner);
            }
            Step::Agent(call) if call.inline.is_none() => return None,
            Step::Tool(_) if !inner.is_empty() => return None,
            _ => {}
        }
        let root = leat_yaml::parse(&flow.source, &self.settings.limits, &mut Vec::new())?;
        let keys = if flow.agent.is_some() { &root } else { find_step(&root, id).or(root.get("model_config"))? };
        let inline_agent = keys.get("agent").filter(|it| !it.entries().is_empty());
        let keys = keys.get("data").or(inline_agent).unwrap_or(keys).clone();
        let prompts = self.prompts_in(&keys, &flow.source);
        Some(StepText { source: flow.source.clone(), keys, prompts })
    }

    fn prompts_in(&self, keys: &Yaml, source: &Source) -> Vec<Prompt> {
        let own = PROMPT_KEYS.into_iter().filter_map(|key| Some((Name::from(key), keys.entry(key)?)));
        let list = keys.get("prompt_template");
        let messages = list
            .iter()
            .flat_map(|list| if list.items().is_empty() { std::slice::from_ref(*list) } else { list.items() });
        let of_messages = messages.filter_map(|message| {
            let spelling = |key| message.get(key).and_then(Yaml::spelling);
            let is_jinja = spelling("edition_type").is_some_and(|it| &**it == "jinja2");
            let role = spelling("role").cloned().unwrap_or("prompt".into());
            Some((role, message.entry(if is_jinja { "jinja2_text" } else { "text" })?))
        });
        let prompt = |(name, entry): (Name, &Entry)| match entry.value.get("file").and_then(Yaml::spelling) {
            Some(path) => {
                let file = self.included_file(source, path).ok()?;
                Some(Prompt { name, text: file.text.replace("\r\n", "\n").into(), place: Place::File(file) })
            }
            None => Some(Prompt { name, text: entry.value.spelling()?.clone(), place: Place::Inline(entry.clone()) }),
        };
        let optional: &[&str] = match keys.get("type").or(keys.get("kind")).and_then(Yaml::spelling).map(|it| &**it) {
            Some("agent") => &["soul", "task"],
            Some("classify" | "extract-values") => &["instruction"],
            _ => &[],
        };
        let absent = optional.iter().filter(|key| keys.get(key).is_none());
        let absent = absent.map(|key| Prompt { name: (*key).into(), text: Name::default(), place: Place::Absent });
        own.chain(of_messages).filter_map(prompt).chain(absent).collect()
    }
}

fn find_step<'y>(yaml: &'y Yaml, id: &str) -> Option<&'y Yaml> {
    let is_step = ["type", "data"].iter().any(|key| yaml.get(key).is_some());
    if is_step && yaml.get("id").and_then(Yaml::spelling).is_some_and(|it| **it == *id) {
        return Some(yaml);
    }
    yaml.items().iter().chain(yaml.entries().iter().map(|entry| &entry.value)).find_map(|inner| find_step(inner, id))
}

impl StepText {
    /// The step's own file, and those of its prompts.
    pub fn files(&self) -> Vec<&Source> {
        let of_prompts = self.prompts.iter().filter_map(|prompt| match &prompt.place {
            Place::File(file) => Some(file),
            Place::Inline(_) | Place::Absent => None,
        });
        std::iter::once(&*self.source).chain(of_prompts).collect()
    }

    /// As `provider/model`, if the step names one.
    pub fn model(&self) -> Option<String> {
        let model = self.keys.get("model").filter(|it| !it.is_null())?;
        let text = |yaml: Option<&Yaml>| yaml?.spelling().cloned();
        let (provider, model) = match &model.data {
            Data::Map(_) => (text(model.get("provider"))?, text(model.get("name"))?),
            Data::List(all) => return text(all.first()).map(|first| first.to_string()),
            _ if let Some(provider) = text(self.keys.get("provider")) => (provider, text(Some(model))?),
            _ => return text(Some(model)).map(|model| model.to_string()),
        };
        Some(ModelName { provider, model }.short().to_string())
    }

    /// The files that change, with one text for each prompt and perhaps another model.
    pub fn edited(&self, texts: &[String], model: Option<&ModelName>) -> Vec<Source> {
        let old = &*self.source.text;
        let mut files = Vec::new();
        let mut changes = model.map(|model| self.model_changes(model)).unwrap_or_default();
        for (prompt, text) in self.prompts.iter().zip(texts).filter(|(prompt, text)| *prompt.text != ***text) {
            match &prompt.place {
                Place::Inline(entry) => changes.push(edit::set(old, entry, &text.as_str().into())),
                Place::File(file) => files.push(with_text(file, text.clone())),
                Place::Absent => changes.extend(self.add(&prompt.name, &text.as_str().into())),
            }
        }
        files.extend((!changes.is_empty()).then(|| with_text(&self.source, edit::apply(old, changes))));
        files
    }

    fn model_changes(&self, model: &ModelName) -> Vec<edit::Change> {
        let text = &*self.source.text;
        let whole = Value::from(model.to_string());
        let apart = |keys: &Yaml, model_key| {
            let parts = [("provider", &model.provider), (model_key, &model.model)];
            parts
                .into_iter()
                .filter_map(|(key, part)| Some(edit::set(text, keys.entry(key)?, &part.clone().into())))
                .collect()
        };
        match self.keys.entry("model") {
            Some(entry) if entry.value.get("provider").is_some() => apart(&entry.value, "name"),
            Some(_) if self.keys.get("provider").is_some() => apart(&self.keys, "model"),
            Some(entry) if let [_, fallbacks @ ..] = entry.value.items() => {
                let fallbacks = fallbacks.iter().filter_map(Yaml::scalar).filter(|it| *it != whole);
                vec![edit::set(text, entry, &std::iter::once(whole.clone()).chain(fallbacks).collect())]
            }
            Some(entry) => vec![edit::set(text, entry, &whole)],
            None => Vec::from_iter(self.add("model", &whole)),
        }
    }

    fn add(&self, key: &str, value: &Value) -> Option<edit::Change> {
        self.keys.entries().last().map(|last| edit::insert_before(&self.source.text, last, key, value))
    }

    /// The files that change if this step is changed as another was, from `old` to `new`.
    pub fn edited_like(&self, old: &StepText, new: &StepText) -> Vec<Source> {
        let text = |(index, own): (usize, &Prompt)| {
            let nth = self.prompts[..index].iter().filter(|it| it.name == own.name).count();
            let [before, after] =
                [old, new].map(|step| step.prompts.iter().filter(|it| it.name == own.name).nth(nth).map(|it| &it.text));
            after.filter(|_| before != after).unwrap_or(&own.text).to_string()
        };
        let model = new.model().filter(|_| new.model() != old.model()).and_then(|text| ModelName::parse(&text));
        self.edited(&Vec::from_iter(self.prompts.iter().enumerate().map(text)), model.as_ref())
    }
}

fn with_text(file: &Source, text: String) -> Source {
    Source::new(&file.name, text).at(file.path.clone())
}
