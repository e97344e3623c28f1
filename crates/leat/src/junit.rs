//! Results as JUnit XML.

use std::fmt::Write;

use crate::output;

pub struct Suite {
    pub name: String,
    pub cases: Vec<Case>,
}

pub struct Case {
    pub name: String,
    pub seconds: f64,
    /// A message, and the whole text.
    pub failure: Option<(String, String)>,
}

pub fn report(suites: impl Iterator<Item = Suite>) -> String {
    let mut xml = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n");
    for Suite { name, cases } in suites {
        let suite = escape(&name);
        let failures = cases.iter().filter(|case| case.failure.is_some()).count();
        let _ = writeln!(xml, "  <testsuite name=\"{suite}\" tests=\"{}\" failures=\"{failures}\">", cases.len());
        for Case { name, seconds, failure } in cases {
            let _ =
                write!(xml, "    <testcase classname=\"{suite}\" name=\"{}\" time=\"{seconds:.3}\">", escape(&name));
            if let Some((message, text)) = failure {
                let plain = anstream::adapter::strip_str(&text).to_string();
                let _ = write!(xml, "<failure message=\"{}\">{}</failure>", escape(&message), escape(&plain));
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
