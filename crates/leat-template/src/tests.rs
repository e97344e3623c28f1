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

fn render(text: &str, fuel: u64, variables: Map) -> Result<String, Failure> {
    let limits = Limits { template_fuel: fuel, ..Limits::default() };
    super::compile(text.into(), Span { start: 0, end: 0 }, &limits).compiled.render(&Arc::new(variables))
}

fn failure_of(text: &str) -> Failure {
    render(text, 500_000, Map::new()).expect_err(&leat_core::print::excerpt(text, 200))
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
        (&repeated("{% set ns.a = [ns.a][:1] %}"), "levels deep"),
        (&repeated("{% set ns.a = (ns.a,) %}"), "levels deep"),
        (&repeated("{% set b = [] %}{% set _ = ns.a.append(b) %}{% set ns.a = b %}"), "levels deep"),
        (
            &repeated("{% set b = namespace() %}{% set last = ns.a or ns %}{% set last.next = b %}{% set ns.a = b %}"),
            "levels deep",
        ),
        (&repeated("{% set ns.a = cycler([ns.a]) %}"), "cannot be put into"),
        (&repeated("{% set ns.a = ns.a + [ns] %}"), "hold itself"),
        ("{% set ns = namespace() %}{% set ns.me = ns %}", "hold itself"),
        ("{% set a = namespace() %}{% set b = namespace(a=[a]) %}{% set a.b, c = b, 1 %}", "hold itself"),
        (&format!("{{{{ 1{} }}}}", " + 1".repeat(200_000)), "too long an expression"),
        (&format!("{{% set a = [] %}}{}{{{{ a }}}}", "{% set a = [a, a] %}".repeat(60)), "fuel"),
        (&format!("{{% set a = [] %}}{}{{{{ a|tojson }}}}", "{% set a = [a, a] %}".repeat(60)), "fuel"),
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
fn deep_templates_and_values_are_given_the_stack_that_they_need() {
    let wrap = |name: &str| format!("{{% set {name} = [{name}] %}}").repeat(4000);
    let recursive = "{% macro f(a, b, n) %}{{ f([[[[a]]]], [[[[b]]]], n - 1) if n else a == b }}{% endmacro %}";
    let sliced = "{% set ns = namespace(a=[1]) %}{% for i in range(50000) %}{% set ns.a = ns.a[:1] %}{% endfor %}";
    for (text, expected) in [
        (format!("{{{{ 1{} }}}}", " + one".repeat(20_000)), "20001"),
        (format!("{{% if 0 %}}{}{{% else %}}last{{% endif %}}", "{% elif one == 0 %}".repeat(100)), "last"),
        (format!("{{% set a, b = [], [] %}}{}{}{{{{ a == b }}}}", wrap("a"), wrap("b")), "True"),
        (format!("{{{{ [1]{}|length }}}}", "|batch(1)".repeat(10_000)), "1"),
        (format!("{recursive}{{{{ f(1, 1, 70) }}}}"), "True"),
        (format!("{sliced}{{{{ ns.a }}}}"), "[1]"),
    ] {
        assert_eq!(render(&text, 5_000_000, leat_core::map! { "one" => 1_u64 }).as_deref(), Ok(expected));
    }
}

#[test]
fn collecting_costs_the_same_fuel_for_each_item() {
    const ITEMS: u64 = 20_000;
    for (first, step, length) in [
        ("[]", "ns.a + [{'i': i}]", ITEMS),
        ("[]", "ns.a + [i] + [ns.a|length]", 2 * ITEMS),
        ("''", "ns.a ~ 'ab' ~ 'c'|upper", 3 * ITEMS),
        ("''", "ns.a + 'abcd'", 4 * ITEMS),
    ] {
        let start = format!("{{% set ns = namespace(a={first}) %}}{{% for i in range({ITEMS}) %}}");
        let text = format!("{start}{{% set ns.a = {step} %}}{{% endfor %}}{{{{ ns.a|length }}}}");
        assert_eq!(render(&text, 50 * ITEMS, Map::new()), Ok(length.to_string()), "{step}");
    }
}

#[test]
fn work_inside_values_is_paid_for() {
    let rows = || (0..1000_u64).map(leat_core::Value::from).collect::<leat_core::Value>();
    let variables = leat_core::map! { "a" => rows(), "b" => rows(), "text" => "x".repeat(100_000) };
    for work in ["[a] == [b]", "a|string", "a|tojson", "a.copy()", "text.swapcase()", "text.index('x')", "a.index(999)"]
    {
        let text = |times| format!("{{% for i in range({times}) %}}{{% if {work} %}}{{% endif %}}{{% endfor %}}");
        assert!(render(&text(1), 100_000, variables.clone()).is_ok(), "{work}");
        let failure = render(&text(2000), 100_000, variables.clone()).expect_err(work);
        assert!(failure.message.contains("fuel"), "{work}: {failure:?}");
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
fn finds_unknown_filters_and_tests_in_strings() {
    let template = compile("{{ x|map('strng')|select(\"evn\") }}\n{{ x|rejectattr('a', 'eqq', 1) }}");
    let found: Vec<_> = template.unknown_names().iter().map(|it| (it.kind, it.name, it.line, it.nearest)).collect();
    let expected = [
        (NameKind::Filter, "strng", 1, Some("string")),
        (NameKind::Test, "evn", 1, Some("even")),
        (NameKind::Test, "eqq", 2, Some("eq")),
    ];
    assert_eq!(found, expected);
    for call in [
        "map(attribute='a')",
        "map('up' ~ 'per')",
        "map(name)",
        "select",
        "select('>', 1)",
        "selectattr('a')",
        "selectattr('a', '==', 'b')",
        "selectattr('a', 'in', ['b'])",
    ] {
        let template = compile(&format!("{{{{ x|{call} }}}}"));
        assert!(template.syntax_error().is_none(), "{call}");
        assert_eq!(template.unknown_names(), [], "{call}");
    }
}

#[test]
fn loop_is_defined_only_in_the_body_of_a_for() {
    let text = "{% for x in loop.a if loop.b %}{% if x %}{{ loop.c }}{% else %}{{ loop.d }}{% endif %}\
        {% for y in loop.e %}{% else %}{{ loop.f }}{% endfor %}{% else %}{{ loop.g }}{% endfor %}{{ loop.h }}";
    let paths = reads::paths(text).into_iter().filter(|path| path.origin == reads::Origin::Loop);
    let found: Vec<_> = paths.map(|path| &text[path.start..path.end()]).collect();
    assert_eq!(found, ["loop.c", "loop.d", "loop.e", "loop.f"]);
}

#[test]
fn every_attribute_of_loop_is_listed() {
    let listed = render("{% for x in [1] %}{{ loop|join(' ') }}{% endfor %}", 1000, Map::new()).unwrap();
    assert!(listed.split(' ').all(|name| reads::LOOP_ATTRIBUTES.contains(&name)), "{listed}");
}

#[test]
fn a_number_that_is_not_finite_cannot_become_json() {
    for text in ["{{ 1e308 * 10 }}", "{{ {'a': [-1e308 * 10]} }}", "{{ 'nan'|float }}", "{{ (1e308 * 10)|tojson }}"] {
        let template = compile_as(Dialect::Expression, text.into(), Span::default(), &Limits::default());
        let Err(failure) = template.compiled.pieces(&Arc::default()) else { panic!("{text} has a value") };
        assert!(failure.message.contains("infinite or NaN"), "{text}: {failure:?}");
    }
    // Jinja2 prints one, and compares it.
    assert_eq!(render("{{ 1e308 * 10 }} {{ 1 < 'inf'|float }}", 1000, Map::new()).as_deref(), Ok("inf True"));
}

#[test]
fn every_suggestion_exists() {
    let filters = unknown::FILTERS.split(' ').map(|name| format!("{{{{ x|{name} }}}}"));
    let tests = unknown::TESTS.split(' ').map(|name| format!("{{{{ x is {name} }}}}"));
    let template = compile(&filters.chain(tests).collect::<String>());
    assert!(template.syntax_error().is_none());
    assert_eq!(template.unknown_names(), []);
}

#[test]
fn a_broken_template_whose_rewrites_overlap_has_a_syntax_error() {
    let message = failure_of("{% set 'a' % b.c %}").message;
    assert!(message.starts_with("syntax error"), "{message}");
}
