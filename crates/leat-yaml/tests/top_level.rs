//! The top-level keys of sound and of broken files.

use leat_core::Source;

/// Each pair as `key=value`, or as `key` if it has no scalar value.
fn pairs(text: &str) -> Vec<String> {
    let show = |(key, value): (String, Option<String>)| match value {
        Some(value) => format!("{key}={value}"),
        None => key,
    };
    leat_yaml::top_level(&Source::new("test.yaml", text)).into_iter().map(show).collect()
}

#[test]
fn gives_the_keys_with_their_scalar_values() {
    let text = "# note\n---\n'kind': \"chatflow\" # note\nsteps:\n  - kind: inner\nempty:\nn: &n 1\nalias: *n\n";
    assert_eq!(pairs(text), ["kind=chatflow", "steps", "empty", "n=1", "alias"]);
    assert_eq!(pairs("\u{feff}kind: agent\r\nname: a\r\n"), ["kind=agent", "name=a"]);
    assert_eq!(pairs(r#"{"app": {"kind": "inner"}, "kind": "workflow"}"#), ["app", "kind=workflow"]);
    assert_eq!(pairs("? [a, b]\n: c\nkind: agent"), ["kind=agent"]);
}

#[test]
fn only_a_map_has_keys() {
    for text in ["", "kind", "- kind: agent", "[kind, agent]", "- a: \"\n- kind: agent"] {
        assert_eq!(pairs(text), [""; 0], "{text}");
    }
}

#[test]
fn later_documents_are_ignored() {
    assert_eq!(pairs("a: 1\n---\nkind: agent\n"), ["a=1"]);
    assert_eq!(pairs("a: 1\nb: [\n---\nkind: agent\n"), ["a=1", "b"]);
}

#[test]
fn a_broken_file_keeps_its_kind() {
    for text in [
        "kind: workflow\nsteps: [\n",
        "kind: workflow\n  name: indented\n",
        "kind:\n  workflow\nname: a: b\n",
        "name: \"unclosed\nkind: workflow\n",
        "steps:\n\t- id: a\n  kind: inner\n b: [\nkind: workflow # note\n",
        "  name: a: b\n  kind: workflow\n",
        r#"{"kind": "workflow", "steps": [}"#,
        "{\n  \"name\": \"a\" \"b\",\n  \"app\": {\n    \"kind\": \"inner\"\n  },\n  \"kind\": \"workflow\",\n}",
    ] {
        let kinds: Vec<_> = pairs(text).into_iter().filter(|pair| pair.starts_with("kind")).collect();
        assert_eq!(kinds, ["kind=workflow"], "{text}");
    }
}

#[test]
fn a_broken_file_keeps_the_keys_of_its_containers() {
    assert_eq!(pairs("name: a: b\nsteps:\n  - id: a\noutputs: {\n")[1..], ["steps", "outputs"]);
}
