//! Test results as JUnit XML.

use std::fmt::Write;

use leat_project::Checked;

use crate::output;
use crate::test::Suite;

pub fn report(suites: &[Suite]) -> String {
    let mut xml = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n");
    for Suite { file, cases, .. } in suites {
        let file = escape(file);
        let failures = cases.iter().filter(|case| !case.passed()).count();
        let _ = writeln!(xml, "  <testsuite name=\"{file}\" tests=\"{}\" failures=\"{failures}\">", cases.len());
        for case in cases {
            let _ = write!(
                xml,
                "    <testcase classname=\"{file}\" name=\"{}\" time=\"{:.3}\">",
                escape(&case.name),
                case.seconds
            );
            let Checked { source, diagnostics } = &case.failures;
            if let Some(first) = diagnostics.first() {
                let all = diagnostics.iter().map(|it| it.render(source)).collect::<Vec<_>>().join("\n\n");
                let plain = anstream::adapter::strip_str(&all).to_string();
                let _ = write!(xml, "<failure message=\"{}\">{}</failure>", escape(&first.message), escape(&plain));
            }
            xml.push_str("</testcase>\n");
        }
        xml.push_str("  </testsuite>\n");
    }
    xml + "</testsuites>\n"
}

/// XML cannot hold control characters even as references.
fn escape(text: &str) -> String {
    let text = output::printable(text).replace(['\u{fffe}', '\u{ffff}'], "");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
