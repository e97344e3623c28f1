//! The steps in which a model judges a text: `classify` and `extract-values`.

use leat_core::expr::Template;
use leat_core::step::Step;
use leat_core::{Code, Node, map};
use leat_yaml::Keys;

use crate::Lowering;

pub fn read_classify(lowering: &mut Lowering<'_>, keys: &mut Keys<'_, '_>, node: &mut Node) -> Step {
    let read = lowering.read;
    let llm = lowering.model_call(keys, node);
    let listed = keys.required("classes");
    let entries = listed.map_or(&[][..], |it| read.entries(it));
    if let Some(empty) = listed.filter(|_| entries.is_empty()) {
        read.refuse::<()>(Code::BadValue, empty.span, "there is no class", "write `ID: what belongs in it` for each");
    }
    let classes = entries.iter().map(|entry| (entry.key.clone(), lowering.template(&entry.value))).collect();
    let route = |(number, entry): (usize, &leat_yaml::Entry)| {
        let name = entry.value.spelling().cloned();
        map! { "class_name" => name, "class_id" => entry.key.clone(), "class_label" => format!("CLASS {number}") }
    };
    node.routes = (1..).zip(entries).map(route).collect();
    let (instruction, query) = lowering.instruction_and_query(keys);
    Step::Llm(Box::new(llm.classifying(classes, instruction, query)))
}

pub fn read_extract_values(lowering: &mut Lowering<'_>, keys: &mut Keys<'_, '_>, node: &mut Node) -> Step {
    let llm = lowering.model_call(keys, node);
    let entries = keys.required("values").map_or(&[][..], |it| lowering.read.entries(it));
    let wanted = entries.iter().map(|entry| lowering.input(entry)).collect();
    let (instruction, query) = lowering.instruction_and_query(keys);
    Step::Llm(Box::new(llm.extracting(wanted, instruction, query)))
}

impl Lowering<'_> {
    fn instruction_and_query(&mut self, keys: &mut Keys<'_, '_>) -> (Template, Template) {
        let instruction = keys.optional("instruction").map(|it| self.prompt(it)).unwrap_or_default();
        (instruction, keys.required("query").map(|it| self.prompt(it)).unwrap_or_default())
    }
}
