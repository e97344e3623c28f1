//! The steps that call a model once.

use leat_core::effect::{ModelName, Role};
use leat_core::expr::{Expr, Template};
use leat_core::step::{Llm, Prompt, Reading};
use leat_core::{Map, Name, Value, map};

use super::file::declarations;
use super::terms::{Term, quoted};
use super::{Importer, flag, list, one_or_list, without_empty};

impl Importer<'_> {
    /// A prompt in Jinja needs a step of its own, which is added to `before`.
    pub(super) fn model_call(&mut self, llm: &Llm, before: &mut Vec<Map>) -> Map {
        let (kind, own) = match &llm.reading {
            Reading::Class { classes, instruction } => {
                self.keep_class_labels();
                let classes: Map = classes.iter().map(|(id, name)| (id.clone(), self.text(name).into())).collect();
                ("classify", self.judging(llm, instruction, map! { "classes" => classes }))
            }
            Reading::Parameters { wanted, instruction } => {
                ("extract-values", self.judging(llm, instruction, map! { "values" => declarations(wanted) }))
            }
            _ => ("llm", self.chat(llm, before)),
        };
        let mut step = map! { "type" => kind };
        step.extend(llm.model.as_ref().map(|model| self.model(model)).unwrap_or_default());
        step.extend(without_empty(map! {
            "completion_params" => llm.params.clone(),
            "memory" => Some(llm.memory).filter(|turns| *turns > 0),
            "files" => self.files(&llm.files),
        }));
        step.into_iter().chain(own).collect()
    }

    /// A provider that leat does not know stands under a key of its own, where `check` only warns of it.
    fn model(&mut self, named: &ModelName) -> Map {
        let model = named.short();
        if self.want_model(&model) {
            map! { "model" => model.to_string() }
        } else {
            map! { "provider" => model.provider, "model" => model.model }
        }
    }

    /// Gives whether its provider is known.
    pub(super) fn want_model(&mut self, model: &ModelName) -> bool {
        let is_known = (self.options.knows_provider)(model);
        self.result.wants.models.insert(model.to_string().into());
        self.result.wants.unknown_providers.extend((!is_known).then(|| model.provider.clone()));
        is_known
    }

    pub(super) fn files(&mut self, files: &Expr) -> Value {
        let all = self.value(files);
        one_or_list(
            all.as_array().unwrap_or(std::slice::from_ref(&all)).iter().filter(|it| !it.is_null()).cloned().collect(),
        )
    }

    fn judging(&mut self, llm: &Llm, instruction: &Template, asked_for: Map) -> Map {
        let Some((_, Prompt::Text(query))) = llm.messages.last() else { unreachable!("it judges its last message") };
        let mut keys = map! { "query" => self.prompt("query", query) };
        keys.extend(asked_for);
        keys.extend((!instruction.parts.is_empty()).then(|| ("instruction".into(), self.prompt("", instruction))));
        keys
    }

    /// The flow language numbers the labels, and an app may have its own.
    fn keep_class_labels(&mut self) {
        let id = self.current;
        let text = |route: &Map, key: &str| quoted(&leat_core::print::text(&route[key]));
        let pairs =
            self.graph[id].routes.iter().map(|it| format!("{}: {}", text(it, "class_id"), text(it, "class_label")));
        let lookup = format!("{{{} }}[{}.class_id]", pairs.collect::<Vec<_>>().join(", "), self.ids.get(id));
        self.terms.insert((id, "class_label".into()), Term::Jinja(lookup));
    }

    fn chat(&mut self, llm: &Llm, before: &mut Vec<Map>) -> Map {
        let mut messages = Vec::<(Role, Value)>::new();
        for (role, prompt) in &llm.messages {
            let earlier = messages.iter().filter(|(it, _)| it == role).count();
            let name = if earlier == 0 { role.name().to_owned() } else { format!("{}_{}", role.name(), earlier + 1) };
            let text = match prompt {
                Prompt::Text(text) => Some(text.clone()),
                Prompt::Jinja(render) => self.as_text(render),
            };
            match (text, prompt) {
                (Some(text), _) if self.text(&text).is_empty() => {}
                (Some(text), _) => messages.push((*role, self.prompt(&name, &text))),
                (None, Prompt::Jinja(render)) => {
                    let id = self.ids.beside(self.current, &name);
                    messages.push((*role, format!("{{{{ {id}.output }}}}").into()));
                    before.push(map! { "id" => id }.into_iter().chain(self.render(&name, render)).collect());
                }
                (None, Prompt::Text(_)) => {}
            }
        }
        let speakers =
            |[user, assistant]: &[Name; 2]| map! { "user" => user.clone(), "assistant" => assistant.clone() };
        let mut keys = without_empty(map! {
            "mode" => llm.completion.then_some("completion"),
            "speakers" => llm.speakers.as_ref().filter(|_| llm.memory > 0).map(speakers),
            "hide_reasoning" => flag(llm.hides_reasoning),
        });
        keys.extend(match &messages[..] {
            [] => map! { "prompt" => super::values::filled(String::new()) },
            [(Role::User, prompt)] => map! { "prompt" => prompt.clone() },
            [(Role::System, system), (Role::User, prompt)] => map! { "system" => system.clone(), "prompt" => prompt.clone() },
            all => map! { "prompt_template" => list(all.iter().map(|(role, text)| map! { "role" => role.name(), "text" => text.clone() })) },
        });
        keys.extend(llm.schema.as_ref().map(|schema| ("schema".into(), schema.json.clone())));
        keys
    }
}
