//! Finding the result in what a model wrote.

use crate::value::Value;

const OPEN: &str = crate::fence::REASONING.0;
const CLOSE: &str = crate::fence::REASONING.1;

/// The reasoning that a reply begins with, and the rest.
pub fn split_reasoning(reply: &str) -> (String, &str) {
    let mut thoughts = Vec::new();
    let mut rest = after_unopened_reasoning(reply);
    thoughts.extend(reply[..reply.len() - rest.len()].strip_suffix(CLOSE).map(str::trim));
    while let Some((before, inside)) = rest.split_once(OPEN).filter(|(before, _)| !before.contains(['{', '['])) {
        let (thought, after) = inside.split_once(CLOSE).unwrap_or((inside, before));
        thoughts.push(thought.trim());
        rest = after;
    }
    (thoughts.join("\n"), rest)
}

/// Some servers put the opening tag in the prompt, so only the closing one comes back.
pub fn after_unopened_reasoning(reply: &str) -> &str {
    match reply.split_once(CLOSE) {
        Some((thought, after))
            if !thought.trim_start().starts_with(['{', '[', '`'])
                && !thought.contains(OPEN)
                && !thought.ends_with('`') =>
        {
            after
        }
        _ => reply,
    }
}

/// The whole text if it is JSON, or else the first JSON value that begins with `opener`. Code fences and prose are
/// skipped without being parsed, so a fence inside a string does no harm.
pub fn find_json(text: &str, opener: char) -> Option<Value> {
    if let Ok(value) = Value::from_json(text) {
        return Some(value);
    }
    let mut rest = text;
    loop {
        rest = &rest[rest.find(opener)?..];
        match serde_json::Deserializer::from_str(rest).into_iter().next()? {
            Ok(value) => return Some(value),
            // Resume after the error, so that a piece of a broken value is not mistaken for the whole value.
            Err(error) => {
                let line_start: usize =
                    rest.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
                rest = &rest[rest.ceil_char_boundary((line_start + error.column().saturating_sub(1)).max(1))..];
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn result(reply: &str) -> Option<String> {
        find_json(split_reasoning(reply).1, '{').map(|value| value.to_string())
    }

    #[test]
    fn reasoning_is_passed_over() {
        for reply in [
            r#"<think>{"n":1}</think>{"n":2}"#,
            r#"so {"n":1}</think> {"n":2}"#,
            r#"Hm. <think>{"n":1}</think>{"n":2}"#,
        ] {
            assert_eq!(result(reply).unwrap(), r#"{"n":2}"#, "{reply}");
        }
        assert_eq!(result(r#"<think>never closed {"n":1}"#), None);
    }

    #[test]
    fn tags_inside_the_result_are_kept() {
        let reply = r#"{"tip":"write <think>a</think>"}"#;
        assert_eq!(result(reply).unwrap(), reply);
    }

    #[test]
    fn braces_in_talk_are_passed_over() {
        assert_eq!(result(r#"Use {braces} like {{"a":1}}"#).unwrap(), r#"{"a":1}"#);
    }

    #[test]
    fn a_part_of_a_cut_off_value_is_not_taken() {
        assert_eq!(result(r#"{"a": {"b": 1}, "c": "#), None);
    }
}
