//! Values as YAML that reads back the same, here and in YAML 1.1.

use leat_core::{Value, print};

pub fn write(value: &Value) -> String {
    let mut out = String::new();
    block(&mut out, value, 0);
    out
}

/// Writes from where the line now stands. Later lines are indented by `indent`.
fn block(out: &mut String, value: &Value, indent: usize) {
    let margin =
        |out: &mut String, index: usize| out.extend(std::iter::repeat_n(' ', if index > 0 { indent } else { 0 }));
    match value {
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                margin(out, index);
                out.push_str("- ");
                block(out, item, indent + 2);
            }
        }
        Value::Object(map) if !map.is_empty() => {
            for (index, (key, item)) in map.iter().enumerate() {
                margin(out, index);
                let nested = matches!(item, Value::Array(_) | Value::Object(_)) && !item.is_empty();
                out.extend([one_line(key), if nested { format!(":\n{:1$}", "", indent + 2) } else { ": ".into() }]);
                block(out, item, indent + 2);
            }
        }
        Value::String(text) if suits_a_block(text) => {
            out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
            text.lines().for_each(|line| {
                out.push_str(&format!("{:1$}{line}\n", "", if line.is_empty() { 0 } else { indent.max(2) }))
            });
        }
        Value::String(text) => out.extend([one_line(text), "\n".into()]),
        // YAML 1.1 wants a point before the exponent.
        Value::Number(number) => {
            let digits = print::number(number);
            out.extend([if digits.contains('.') { digits } else { digits.replace('e', ".0e") }, "\n".into()]);
        }
        other => out.extend([other.to_string(), "\n".into()]),
    }
}

pub(crate) fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn suits_a_block(text: &str) -> bool {
    text.trim_end().contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && !text.lines().any(|line| !line.is_empty() && line.trim().is_empty())
        && !text.contains(|c| c != '\n' && needs_escape(c))
}

pub(crate) fn one_line(text: &str) -> String {
    const WORDS: [&str; 9] = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];
    let plain = text.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && !text.ends_with(' ')
        && text.chars().all(|c| c.is_alphanumeric() || " _-./,'?!()".contains(c))
        && !WORDS.contains(&text.to_lowercase().as_str());
    if plain {
        return text.to_owned();
    }
    let escape = |c: char| if needs_escape(c) { format!("\\u{:04x}", c as u32) } else { c.to_string() };
    Value::from(text).to_string().chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use leat_core::{Limits, Source};

    use super::*;
    use crate::{Reader, parse};

    #[test]
    fn what_is_written_reads_back_the_same() {
        let texts = [
            "",
            "no",
            "12",
            "a: b",
            "a\nb",
            "a\n\n  b\n",
            " a\nb",
            "a\n \nb",
            "a\r\nb",
            "#",
            "é\u{85}",
            "{{ a.b }}",
            "<<",
        ];
        let texts: Value = texts.map(|text| Value::from(leat_core::map! { text => text })).into_iter().collect();
        let others =
            Value::from_json(r#"[[], {}, [[1, 1e-5], [null]], {"a": {"b": [true, "x\ny"]}}, "x\ny"]"#).unwrap();
        for value in [texts, others] {
            let source = Source::new("", write(&value));
            let yaml = parse(&source, &Limits::default(), &mut Vec::new()).unwrap();
            assert_eq!(Reader::new(&source, Vec::new()).value(&yaml), Some(value), "{}", source.text);
        }
    }
}
