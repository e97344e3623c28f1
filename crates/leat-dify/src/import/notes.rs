//! The notes on the canvas and the nodes' descriptions, as comments.

use std::collections::HashMap;

use leat_core::{Name, Value};

use crate::read::Data;

const WIDTH: usize = 90;

#[derive(Default)]
pub struct Notes {
    /// By the id of the nearest node.
    waiting: HashMap<Name, Vec<(usize, String)>>,
    /// Those that go above the next step that is written.
    due: Vec<(usize, String)>,
}

impl Notes {
    pub fn of(file: Data<'_>) -> Notes {
        let all = || file.get("workflow").get("graph").get("nodes").items();
        let is_note = |node: &Data<'_>| node.get("type").text() == "custom-note";
        let place = |node: Data<'_>| {
            ["x", "y"].map(|it| node.get("positionAbsolute").or(node.get("position")).get(it).number().unwrap_or(0.0))
        };
        let nodes: Vec<_> = all().filter(|it| !is_note(it)).map(|it| (it.get("id").name(), place(it))).collect();
        let mut notes = Notes::default();
        for (order, node) in all().enumerate() {
            let [x, y] = place(node);
            let distance = |(_, [other_x, other_y]): &&(Name, [f64; 2])| (x - other_x).hypot(y - other_y);
            let (owner, text) = if is_note(&node) {
                let nearest = nodes.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)));
                (nearest.map(|(id, _)| id.clone()).unwrap_or_default(), plain_text(node.get("data").get("text").text()))
            } else {
                (node.get("id").name(), node.get("data").get("desc").text().to_owned())
            };
            if !text.trim().is_empty() {
                notes.waiting.entry(owner).or_default().push((order, wrapped(&text)));
            }
        }
        notes
    }

    pub fn reach(&mut self, node: &str) {
        self.due.extend(self.waiting.remove(node).unwrap_or_default());
    }

    /// For a comment whose node needs no step.
    pub fn put_back(&mut self, comment: String) {
        self.due.push((0, comment));
    }

    pub fn take_due(&mut self) -> Option<String> {
        self.due.sort();
        (!self.due.is_empty()).then(|| self.due.drain(..).map(|(_, text)| text).collect::<Vec<_>>().join("\n"))
    }

    pub fn take_rest(&mut self) -> Option<String> {
        self.due.extend(self.waiting.drain().flat_map(|(_, notes)| notes));
        self.take_due()
    }
}

/// A note is the JSON of the Lexical editor.
fn plain_text(note: &str) -> String {
    fn add(node: &Value, text: &mut String) {
        text.push_str(node.get("text").and_then(Value::as_str).unwrap_or_default());
        node.get("children").and_then(Value::as_array).unwrap_or_default().iter().for_each(|child| add(child, text));
        if matches!(node.get("type").and_then(Value::as_str), Some("paragraph" | "listitem" | "heading" | "linebreak"))
        {
            text.push('\n');
        }
    }
    let Some(root) = Value::from_json(note).ok().and_then(|json| json.get("root").cloned()) else { return note.into() };
    let mut text = String::new();
    add(&root, &mut text);
    text
}

fn wrapped(text: &str) -> String {
    let mut lines = Vec::<String>::new();
    for paragraph in text.lines().filter(|line| !line.trim().is_empty()) {
        let first = lines.len();
        for word in paragraph.split_whitespace() {
            match lines[first..].last_mut().filter(|line| line.chars().count() + word.chars().count() < WIDTH) {
                Some(line) => line.extend([" ", word]),
                None => lines.push(word.into()),
            }
        }
    }
    lines.join("\n")
}
