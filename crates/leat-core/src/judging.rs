//! Model calls that judge a text and do not answer it: they put it in a class, or extract values from it.

use crate::effect::Role;
use crate::expr::{Part, Template};
use crate::input::Input;
use crate::map;
use crate::step::{Llm, Prompt, Reading};
use crate::value::{Map, Name, Value};

impl Llm {
    /// Each class has an id, and a name that says what belongs in it.
    pub fn classifying(self, classes: Vec<(Name, Template)>, instruction: Template, text: Template) -> Llm {
        let mut task = vec![Part::Text(include_str!("prompts/classify.txt").into())];
        for (id, name) in &classes {
            task.push(Part::Text(format!("\n- id {}: ", Value::from(id.clone())).into()));
            task.extend(name.parts.iter().cloned());
        }
        Llm { messages: messages(task, &instruction, text), reading: Reading::Class { classes, instruction }, ..self }
    }

    pub fn extracting(self, wanted: Vec<Input>, instruction: Template, text: Template) -> Llm {
        let properties: Map = wanted.iter().map(|it| (it.name.clone(), it.json_schema())).collect();
        let required: Value = wanted.iter().filter(|it| it.required).map(|it| it.name.clone().into()).collect();
        let schema = Value::from(map! { "type" => "object", "properties" => properties, "required" => required });
        let task = vec![Part::Text(format!("{}{schema}", include_str!("prompts/extract.txt")).into())];
        Llm {
            messages: messages(task, &instruction, text),
            reading: Reading::Parameters { wanted, instruction },
            ..self
        }
    }
}

/// The stock task and then the author's instruction, about the text.
fn messages(mut task: Vec<Part>, instruction: &Template, text: Template) -> Vec<(Role, Prompt)> {
    task.extend((!instruction.parts.is_empty()).then(|| Part::Text("\n\n".into())));
    task.extend(instruction.parts.iter().cloned());
    let system = Template { parts: task, span: instruction.span };
    vec![(Role::System, Prompt::Text(system)), (Role::User, Prompt::Text(text))]
}
