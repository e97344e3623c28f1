//! A tool that is named as one of Dify's plugins, for which the project's settings or a built-in tool stand in.

use crate::diagnostic::{Code, Diagnostic};
use crate::expr::{Bindings, Expr, Ref, Root, View};
use crate::graph::NodeId;
use crate::source::Span;
use crate::step::Tool;
use crate::value::Name;

/// The fields of a tool that may serve as a plugin's `text`, best first. If it has none, `text` is all its fields as
/// JSON.
const TEXTS: [&str; 4] = ["text", "answer", "formatted", "content"];

/// A call of a plugin, as a call of a tool.
pub struct PluginCall {
    pub tool: Name,
    pub inputs: Bindings,
    pub target: PluginTarget,
}

#[derive(PartialEq)]
pub enum PluginTarget {
    /// A tool that describes itself.
    Tool,
    Endpoint,
    /// Nothing is bound to it. The text says what to add to the settings.
    Unbound(String),
}

impl PluginCall {
    /// A run is refused while its file has this warning.
    pub fn warning(&self, span: Span) -> Option<Diagnostic> {
        let PluginTarget::Unbound(hint) = &self.target else { return None };
        Some(Diagnostic::warning(Code::Unbound, span, format!("plugin `{}` is not bound", self.tool)).hint(hint))
    }

    /// The step of this node, which also gives `text`, `json` and `files`, as every plugin does.
    pub fn into_step(self, node: NodeId, span: Span) -> Tool {
        let own = |field: &str, view| Ref { view, ..Ref::new(Root::Step(node), field, span) };
        let texts = TEXTS.into_iter().chain((&*self.tool == "calculator").then_some("result")).chain([Ref::ALL_FIELDS]);
        let custom = vec![
            ("json".into(), Expr::First(vec![own("json", View::Plain), own(Ref::ALL_FIELDS, View::Listed)])),
            ("text".into(), Expr::First(texts.map(|field| own(field, View::Text)).collect())),
            ("files".into(), Expr::Ref(own("files", View::Listed))),
        ];
        Tool { name: self.tool, inputs: self.inputs, custom, ..Tool::default() }
    }
}
