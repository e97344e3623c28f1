//! Plugins: the built-in tools that stand in for the common ones, and the project's bindings for the others.

use leat_core::expr::{Bindings, Expr, Ref, Root, View};
use leat_core::step::{Step, Tool};
use leat_core::{Code, Name, NodeId, Value, print};

use super::{Binding, Data, Lowering};

/// A built-in tool that replaces some of Dify's plugins.
struct Substitute {
    tool: &'static str,
    plugins: &'static [&'static str],
    /// Each input of the tool, with the plugin's parameter that fills it.
    inputs: &'static [(&'static str, &'static str)],
    /// Inputs with constant values.
    fixed: &'static [(&'static str, &'static str)],
}

const SEARCHES: &[&str] = &[
    "tavily/tavily_search",
    "duckduckgo/ddgo_search",
    "duckduckgo/duckduckgo_search",
    "google/google_search",
    "bing/bing_web_search",
    "brave/brave_search",
    "searxng/searxng_search",
    "serper/serper",
    "searchapi/google_search_api",
    "jina/jina_search",
    "bocha/bocha_web_search",
    "bocha/BochaWebSearch",
];
const READERS: &[&str] = &["webscraper/webscraper", "jina/jina_reader", "firecrawl/scrape", "tavily/tavily_extract"];
const JSON_INPUTS: &[(&str, &str)] = &[
    ("content", "content"),
    ("path", "json_filter"),
    ("path", "query"),
    ("value", "new_value"),
    ("value", "replace_value"),
];

const SUBSTITUTES: &[Substitute] = &[
    Substitute {
        tool: "datetime",
        plugins: &["time/current_time"],
        inputs: &[("format", "format"), ("timezone", "timezone")],
        fixed: &[],
    },
    Substitute {
        tool: "calculator",
        plugins: &["maths/eval_expression"],
        inputs: &[("expression", "expression")],
        fixed: &[],
    },
    Substitute {
        tool: "url_reader",
        plugins: READERS,
        inputs: &[("url", "url"), ("url", "urls")],
        fixed: &[("maxLength", "50000")],
    },
    Substitute {
        tool: "web_search",
        plugins: SEARCHES,
        inputs: &[("query", "query"), ("maxResults", "max_results")],
        fixed: &[],
    },
    Substitute { tool: "json", plugins: &["json_process/parse"], inputs: JSON_INPUTS, fixed: &[("operation", "get")] },
    Substitute {
        tool: "json",
        plugins: &["json_process/json_insert"],
        inputs: JSON_INPUTS,
        fixed: &[("operation", "insert")],
    },
    Substitute {
        tool: "json",
        plugins: &["json_process/json_delete"],
        inputs: JSON_INPUTS,
        fixed: &[("operation", "delete")],
    },
    Substitute {
        tool: "json",
        plugins: &["json_process/json_replace"],
        inputs: JSON_INPUTS,
        fixed: &[("operation", "replace")],
    },
];

/// The fields of a tool that may serve as a plugin's `text`, best first. If it has none, `text` is all its fields as
/// JSON.
const TEXTS: [&str; 4] = ["text", "answer", "formatted", "content"];

/// A call of a plugin, as a call of a tool.
pub struct Call {
    pub tool: Name,
    pub inputs: Bindings,
}

pub fn read(lowering: &mut Lowering<'_>, data: Data<'_>, id: NodeId) -> Step {
    let given = data.get("tool_configurations").entries().chain(data.get("tool_parameters").entries());
    let Call { tool, inputs } =
        lowering.plugin_call(data, given.map(|(name, it)| (name, lowering.parameter(it))).collect());
    let own = |field: &str, view| Ref { view, ..Ref::new(Root::Step(id), field, data.span) };
    let texts = TEXTS.into_iter().chain((&*tool == "calculator").then_some("result")).chain([Ref::ALL_FIELDS]);
    let custom = vec![
        ("json".into(), Expr::First(vec![own("json", View::Plain), own(Ref::ALL_FIELDS, View::Listed)])),
        ("text".into(), Expr::First(texts.map(|field| own(field, View::Text)).collect())),
        ("files".into(), Expr::Ref(own("files", View::Listed))),
    ];
    lowering.graph[id].fields = None;
    Step::Tool(Box::new(Tool { name: tool, inputs, custom, ..Tool::default() }))
}

/// `provider/tool`. Tools that were made in Dify have an id that means nothing elsewhere, and a name.
pub fn plugin_name(tool: Data<'_>) -> String {
    let provider = tool.get("provider_name").filled().unwrap_or_else(|| tool.get("provider_id").name());
    format!("{}/{}", provider.rsplit('/').next().unwrap_or_default(), tool.get("tool_name").text())
}

impl Lowering<'_> {
    /// A plain value, or one with its `type` and `value`.
    pub(super) fn parameter(&self, given: Data<'_>) -> Expr {
        let value = given.get("value");
        match (given.get("type").text(), self.expr(value)) {
            _ if !wraps_a_value(given) => self.expr(given),
            ("variable", _) if value.is_list() => self.selected(value),
            ("constant" | "mixed", Expr::Ref(only)) if !self.graph.type_of(&Expr::Ref(only.clone())).holds_files() => {
                Expr::Ref(Ref { view: View::Text, ..only })
            }
            (_, inner) if has_a_kind(given) && !has_a_kind(value) => inner,
            _ => self.parameter(value),
        }
    }

    /// An unbound plugin is a warning, and a call of a tool that does not exist.
    pub(super) fn plugin_call(&self, data: Data<'_>, mut parameters: Bindings) -> Call {
        parameters.retain(|(_, value)| !matches!(value, Expr::Value(it) if it.is_null() || *it == "".into()));
        let name = plugin_name(data);
        let replaces_values = !parameters.iter().any(|(key, it)| {
            &**key == "replace_model" && !matches!(it, Expr::Value(model) if *model == "value".into())
        });
        let substitute = SUBSTITUTES.iter().find(|it| it.plugins.contains(&&*name) && replaces_values);
        let server = name.split('/').next().filter(|it| {
            data.get("provider_type").or(data.get("type")).text() == "mcp" && self.bindings.has_mcp_server(it)
        });
        let Binding { tool, inputs } = match (self.bindings.plugin(&name), substitute) {
            (Some(binding), _) => binding,
            (None, Some(substitute)) => return substitute.call(&parameters),
            (None, None) => {
                if server.is_none() {
                    let takes = print::list(parameters.iter().map(|(name, _)| name), "and");
                    let takes = if takes.is_empty() { takes } else { format!("\nIt is given {takes}.") };
                    let hint = format!(
                        "add to leat.toml:\n[plugins.{}]\nurl = \"…\"  # or tool = \"…\", for a flow, a built-in tool or SERVER/TOOL{takes}",
                        Value::from(&*name)
                    );
                    self.warn(Code::Unbound, data.get("tool_name").span, format!("plugin `{name}` is not bound"), hint);
                }
                Binding { tool: name.into(), ..Binding::default() }
            }
        };
        if !inputs.is_empty() {
            return Call { inputs: renamed(&parameters, inputs.iter().map(|(input, from)| (&**input, &**from))), tool };
        }
        if let Some(spec) = self.bindings.tool_spec(&tool) {
            parameters.retain(|(name, _)| spec.properties().is_none_or(|known| known.contains_key(name)));
        }
        Call { tool, inputs: parameters }
    }
}

fn has_a_kind(parameter: Data<'_>) -> bool {
    matches!(parameter.get("type").text(), "constant" | "variable" | "mixed")
}

/// The author's own object may have a key `value` too.
fn wraps_a_value(parameter: Data<'_>) -> bool {
    let keys = || parameter.entries().map(|(key, _)| key);
    keys().any(|key| &*key == "value")
        && (has_a_kind(parameter) || keys().all(|key| matches!(&*key, "value" | "auto" | "type")))
}

fn renamed<'a>(parameters: &Bindings, names: impl Iterator<Item = (&'a str, &'a str)>) -> Bindings {
    names
        .filter_map(|(input, from)| {
            Some((input.into(), parameters.iter().rfind(|(name, _)| &**name == from)?.1.clone()))
        })
        .collect()
}

impl Substitute {
    fn call(&self, parameters: &Bindings) -> Call {
        let Substitute { tool, inputs: names, fixed, .. } = self;
        let mut inputs = renamed(parameters, names.iter().copied());
        for (name, value) in &mut inputs {
            let Expr::Value(value) = value else { continue };
            match (&**name, Value::parse_number(&print::text(value)).and_then(|it| it.as_u64())) {
                ("format", _) => *value = day_js_format(&print::text(value)).into(),
                ("maxResults", Some(most)) => *value = most.clamp(1, 10).into(),
                _ => {}
            }
        }
        inputs.extend(fixed.iter().map(|(name, value)| ((*name).into(), Expr::Value((*value).into()))));
        Call { tool: (*tool).into(), inputs }
    }
}

/// From the format of Python's `strftime`. A directive that has no token stays as it is written.
fn day_js_format(strftime: &str) -> String {
    const TOKENS: &str = "Y=YYYY y=YY m=MM d=DD H=HH I=hh M=mm S=ss p=A A=dddd a=ddd B=MMMM b=MMM w=d z=ZZ Z=[UTC]Z f=SSS[000] F=YYYY-MM-DD T=HH:mm:ss R=HH:mm -m=M -d=D -H=H %=[%]";
    let mut format = String::new();
    let mut rest = strftime;
    while let Some(c) = rest.chars().next() {
        let tokens = TOKENS.split(' ').filter_map(|pair| pair.split_once('='));
        match tokens
            .filter(|_| c == '%')
            .find_map(|(directive, token)| Some((rest[1..].strip_prefix(directive)?, token)))
        {
            Some((after, token)) => {
                format += token;
                rest = after;
            }
            None => {
                format.push_str(&if c.is_ascii_alphabetic() { format!("[{c}]") } else { c.into() });
                rest = &rest[c.len_utf8()..];
            }
        }
    }
    format
}
