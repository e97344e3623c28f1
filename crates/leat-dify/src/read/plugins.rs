//! Plugins: the built-in tools that stand in for the common ones, and the project's bindings for the others.

use leat_core::expr::{Bindings, Expr, Ref, View};
use leat_core::plugin::{PluginCall, PluginTarget};
use leat_core::step::Step;
use leat_core::{NodeId, Value, print};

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

pub fn read(lowering: &mut Lowering<'_>, data: Data<'_>, id: NodeId) -> Step {
    let given = data.get("tool_configurations").entries().chain(data.get("tool_parameters").entries());
    let call = lowering.plugin_call(data, given.map(|(name, it)| (name, lowering.parameter(it))).collect());
    lowering.graph[id].fields = None;
    Step::Tool(Box::new(call.into_step(id, data.span)))
}

/// What the project binds to a plugin, or else a built-in tool, or else the tool of an MCP server of that name.
pub fn plugin_call(bindings: &dyn super::Bindings, name: &str, mut parameters: Bindings) -> PluginCall {
    parameters.retain(|(_, value)| !matches!(value, Expr::Value(it) if it.is_null() || *it == "".into()));
    let Some(Binding { tool, inputs }) = bindings.plugin(name) else {
        return substitute_call(name, &parameters).unwrap_or_else(|| {
            let is_served = name.split('/').next().is_some_and(|server| bindings.has_mcp_server(server));
            let target =
                if is_served { PluginTarget::Tool } else { PluginTarget::Unbound(how_to_bind(name, &parameters)) };
            PluginCall { tool: name.into(), inputs: parameters, target }
        });
    };
    // Only an endpoint keeps the plugin's name.
    let target = if *tool == *name { PluginTarget::Endpoint } else { PluginTarget::Tool };
    if !inputs.is_empty() {
        let inputs = renamed(&parameters, inputs.iter().map(|(input, from)| (&**input, &**from)));
        return PluginCall { tool, inputs, target };
    }
    if let Some(spec) = bindings.tool_spec(&tool) {
        parameters.retain(|(name, _)| spec.properties().is_none_or(|known| known.contains_key(name)));
    }
    PluginCall { tool, inputs: parameters, target }
}

/// The call of a built-in tool that does what the plugin does, if there is one.
pub fn substitute_call(name: &str, parameters: &Bindings) -> Option<PluginCall> {
    let replaces_values = !parameters
        .iter()
        .any(|(key, it)| &**key == "replace_model" && !matches!(it, Expr::Value(model) if *model == "value".into()));
    SUBSTITUTES.iter().find(|it| it.plugins.contains(&name) && replaces_values).map(|it| it.call(parameters))
}

fn how_to_bind(name: &str, parameters: &Bindings) -> String {
    let takes = print::list(parameters.iter().map(|(name, _)| name), "and");
    let takes = if takes.is_empty() { takes } else { format!("\nIt is given {takes}.") };
    let other = "or tool = \"…\", for a flow, a built-in tool or SERVER/TOOL";
    format!("add to leat.toml:\n[plugins.{}]\nurl = \"…\"  # {other}{takes}", Value::from(name))
}

/// `provider/tool`. Tools that were made in Dify have an id that means nothing elsewhere, and a name.
fn plugin_name(tool: Data<'_>) -> String {
    let provider = ["provider_name", "provider_id", "provider"]
        .into_iter()
        .find_map(|key| tool.get(key).filled())
        .unwrap_or_default();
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
    pub(super) fn plugin_call(&self, data: Data<'_>, parameters: Bindings) -> PluginCall {
        let call = plugin_call(self.bindings, &plugin_name(data), parameters);
        call.warning(data.get("tool_name").span).into_iter().for_each(|warning| self.read.report(warning));
        call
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
    fn call(&self, parameters: &Bindings) -> PluginCall {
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
        let constant = |text: &str| Expr::Value(Value::parse_exact_number(text).unwrap_or_else(|| text.into()));
        inputs.extend(fixed.iter().map(|(name, value)| ((*name).into(), constant(value))));
        PluginCall { tool: (*tool).into(), inputs, target: PluginTarget::Tool }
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
