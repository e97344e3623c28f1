use leat_core::jinja::NameKind;
use serde::Deserialize;

use super::*;

/// What Jinja2 3.1 printed for each template, or null where it raised an error.
#[derive(Deserialize)]
struct Recorded {
    variables: Arc<Map>,
    cases: Vec<(String, Option<String>)>,
}

fn compile(text: &str) -> Arc<dyn Compiled> {
    super::compile(text.into(), Span { start: 0, end: 0 }, &Limits::default()).compiled
}

fn failure_of(text: &str) -> Failure {
    compile(text).render(&Arc::default()).expect_err(text)
}

#[test]
fn renders_as_jinja2_does() {
    let Recorded { variables, cases } = serde_json::from_str(include_str!("recorded.json")).unwrap();
    let differences = cases.iter().filter_map(|(text, expected)| {
        let template = compile(text);
        assert_eq!(template.unknown_names(), [], "{text}");
        let got = template.render(&variables).map_err(|failure| failure.message);
        (got.as_ref().ok() != expected.as_ref())
            .then(|| format!("{text}\n  Jinja2: {expected:?}\n  leat:     {got:?}\n"))
    });
    let differences: String = differences.collect();
    assert!(differences.is_empty(), "{differences}");
}

#[test]
fn runaway_values_fail() {
    let repeated = |body| format!("{{% set ns = namespace(a=[]) %}}{{% for i in range(99999) %}}{body}{{% endfor %}}");
    for (text, reason) in [
        (&*repeated("{% set ns.a = [ns.a] %}"), "levels deep"),
        (&repeated("{% set b = {'k': ns.a} %}{% set ns.a = b %}{% set ns.c = [] %}"), "levels deep"),
        (&repeated("{% set b = [] %}{% set _ = b.append(ns.a) %}{% set ns.a = b %}"), "levels deep"),
        ("{% set l = [] %}{{ l.append([l]) }}", "hold itself"),
        ("{% set d = {} %}{{ d.setdefault(d) }}", "hold itself"),
        ("{{ 'a'.zfill(10**15) }}", "fuel"),
        ("{{ 'a'.ljust(10**15) }}", "fuel"),
        ("{{ 'a'|center(10**15) }}", "fuel"),
        ("{{ 'a'|indent(10**15, true) }}", "fuel"),
        ("{{ '%999999999999999d' % 1 }}", "fuel"),
        ("{{ '{:999999999999999}'.format(1) }}", "fuel"),
        ("{{ '{:.999999999999999%}'.format(1) }}", "fuel"),
    ] {
        let message = failure_of(text).message;
        assert!(message.contains(reason), "{text}: {message}");
    }
}

#[test]
fn a_rewrite_keeps_lines_and_free_names() {
    let text = "{% set l = [\r\n] %}{{ l.append('%s' %\n x) }}\n{{ y.z }}";
    assert_eq!(failure_of(text).lines, [4]);
    assert_eq!(Vec::from_iter(compile(text).free_names()), ["x", "y"]);
}

#[test]
fn finds_unknown_filters_and_tests() {
    let template = compile("a | b {{ '|c' }}{{ x|lenght }}\n{{ x is not defnied }}{% filter random %}{% endfilter %}");
    let found: Vec<_> = template.unknown_names().iter().map(|it| (it.kind, it.name, it.line, it.nearest)).collect();
    let expected = [
        (NameKind::Filter, "lenght", 1, Some("length")),
        (NameKind::Test, "defnied", 2, Some("defined")),
        (NameKind::Filter, "random", 2, None),
    ];
    assert_eq!(found, expected);
}

#[test]
fn every_suggestion_exists() {
    let filters = unknown::FILTERS.split(' ').map(|name| format!("{{{{ x|{name} }}}}"));
    let tests = unknown::TESTS.split(' ').map(|name| format!("{{{{ x is {name} }}}}"));
    let template = compile(&filters.chain(tests).collect::<String>());
    assert!(template.syntax_error().is_none());
    assert_eq!(template.unknown_names(), []);
}
