//! Mermaid's flowchart syntax.

use crate::{Diagram, Family};

/// Anything that could be syntax or markup becomes an entity.
fn escaped(text: &str) -> String {
    let plain = |c: char| match c {
        _ if c.is_whitespace() || c.is_control() => " ".into(),
        _ if c.is_ascii_punctuation() && !".,-_/:?!".contains(c) => format!("#{};", c as u32),
        _ => c.to_string(),
    };
    text.chars().map(plain).collect()
}

impl Diagram {
    pub fn mermaid(&self) -> String {
        let mut text = "flowchart TD\n".to_owned();
        self.write("n", 1, &mut text);
        text
    }

    fn write(&self, prefix: &str, depth: usize, text: &mut String) {
        let indent = "    ".repeat(depth);
        for (index, shape) in self.shapes.iter().enumerate() {
            let id = format!("{prefix}{index}");
            let title = escaped(&shape.title);
            let note = escaped(&shape.note);
            let label = if note.is_empty() { format!("\"{title}\"") } else { format!("\"{title}<br/>{note}\"") };
            *text += &match (&shape.inside, shape.family) {
                (Some(_), _) => format!("{indent}subgraph {id} [{}]\n", label.replace("<br/>", " · ")),
                (_, Family::Choice) => format!("{indent}{id}{{{{{label}}}}}\n"),
                (_, Family::Terminal) => format!("{indent}{id}([{label}])\n"),
                _ => format!("{indent}{id}[{label}]\n"),
            };
            if let Some(inner) = &shape.inside {
                inner.write(&format!("{id}_"), depth + 1, text);
                *text += &format!("{indent}end\n");
            }
        }
        for link in &self.links {
            let label = link
                .label
                .as_ref()
                .filter(|label| !label.trim().is_empty())
                .map(|label| format!("|\"{}\"|", escaped(label)))
                .unwrap_or_default();
            *text += &format!(
                "{indent}{prefix}{} {}{label} {prefix}{}\n",
                link.from,
                if link.dashed { "-.->" } else { "-->" },
                link.to
            );
        }
    }
}
