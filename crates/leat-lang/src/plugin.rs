//! Tools that are named as Dify's plugins: the `plugin` step, and an agent's `plugins`.

use leat_core::agent::Preset;
use leat_core::expr::Bindings;
use leat_core::plugin::{PluginCall, PluginTarget};
use leat_core::step::Step;
use leat_core::tool::ToolSpec;
use leat_core::{Code, Map, Node, NodeId, Span, map};
use leat_yaml::{Entry, Keys};

use crate::Lowering;

pub fn read(lowering: &mut Lowering<'_>, keys: &mut Keys<'_, '_>, node: &mut Node) -> Step {
    node.fields = None;
    let named = keys.required("plugin").and_then(|it| Some((lowering.read.filled(it)?, it.span)));
    let (name, span) = named.unwrap_or_default();
    let call = lowering.plugin_call(&name, span, keys);
    // The node is added next.
    let id = NodeId(lowering.graph.nodes.len());
    Step::Tool(Box::new(call.into_step(id, span)))
}

impl Lowering<'_> {
    fn plugin_call(&mut self, name: &str, span: Span, keys: &mut Keys<'_, '_>) -> PluginCall {
        if !name.is_empty() && !name.contains('/') {
            let hint = "write it as `provider/tool`; a built-in tool is `type: tool`";
            self.read.refuse::<()>(Code::BadName, span, format!("`{name}` cannot name a plugin"), hint);
        }
        let entries = keys.optional("inputs").map_or(&[][..], |it| self.read.entries(it));
        let parameters = entries.iter().map(|entry| (entry.key.clone(), self.expr(&entry.value))).collect();
        let call = self.catalog.plugin_call(name, parameters);
        call.warning(span).into_iter().for_each(|warning| self.read.report(warning));
        call
    }

    /// One of an agent's plugins, with the inputs that the model does not choose.
    pub(crate) fn preset(&mut self, entry: &Entry) -> Option<(Preset, Bindings)> {
        let read = self.read;
        let mut keys = read.keys(&entry.value, format!("plugin `{}`", entry.key))?;
        let PluginCall { tool, inputs, target } = self.plugin_call(&entry.key, entry.key_span, &mut keys);
        let description = keys.optional("description").and_then(|it| read.text(it)).unwrap_or_default();
        let schema = keys.optional("parameters").and_then(|it| self.schema(it));
        let spec = ToolSpec {
            name: entry.key.rsplit('/').next().unwrap_or_default().into(),
            description,
            schema: schema.map_or_else(|| map! { "type" => "object" }.into(), |schema| schema.json),
            fields: None,
        };
        Some((Preset { tool, spec: (target == PluginTarget::Endpoint).then_some(spec), fixed: Map::new() }, inputs))
    }
}
