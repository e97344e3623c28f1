//! From a flow to a Dify app file.

use leat_core::Value;

use crate::flow::Flow;
use crate::problem::{Checked, Problem};
use crate::project::Project;

impl Project {
    pub fn compile(&self, flow: &Flow) -> Result<Value, Problem> {
        let name = &flow.source.name;
        if flow.graph.dify_mode.is_some() {
            return Err(Problem::invalid(format!("{name} is a Dify app file already")).hint("import it as it is"));
        }
        if flow.agent.is_some() {
            let message = format!("{name} is an agent, and only a flow can be compiled");
            return Err(Problem::invalid(message).hint("name a file of `kind: chatflow` or `kind: workflow`"));
        }
        let model = self.forced_model.as_ref().or(self.settings.model.as_ref().map(|model| &model.0));
        leat_dify::compile(&flow.graph, model)
            .map_err(|diagnostics| Checked { source: flow.source.clone(), diagnostics }.into())
    }
}
