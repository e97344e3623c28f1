//! The flows and agents that a flow calls.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use leat_core::Source;
use leat_core::lock;

use crate::flow::Flow;
use crate::problem::Problem;
use crate::project::Project;

/// The texts of files, by their paths from the project's root.
pub type Texts = BTreeMap<String, Arc<str>>;

impl Project {
    /// The name under which a called file is stored with a run.
    pub fn name_of(&self, source: &Source, path: &Path) -> String {
        path.strip_prefix(&self.root).map_or(source.name.clone(), |relative| relative.display().to_string())
    }

    /// A flow that is called in a loop is read once.
    pub fn load_called(&self, file: &str, text: &Arc<str>) -> Result<Arc<Flow>, Problem> {
        let called = || lock(&self.called);
        if let Some(flow) = called().get(file).filter(|flow| flow.source.text == *text) {
            return Ok(flow.clone());
        }
        let flow = self.load_source(Source::new(file, text.clone()), self.root.join(file)).map_err(|checked| {
            let error = Problem::from(checked).error;
            Problem::invalid(format!("{file}:{} is invalid: {}", error.line.unwrap_or(1), error.message))
                .hint(format!("run `leat check {file}`"))
        })?;
        called().insert(file.to_owned(), flow.clone());
        Ok(flow)
    }

    /// The files that a flow names to be called, those that they name, and the skills of them all.
    pub fn texts_called_by(&self, flow: &Flow) -> Texts {
        let mut texts = self.texts_read_by(flow);
        let mut unread = self.called_directly(flow);
        while let Some((file, text)) = unread.pop() {
            if texts.insert(file.clone(), text.clone()).is_none()
                && let Ok(called) = self.load_called(&file, &text)
            {
                texts.extend(self.texts_read_by(&called));
                unread.extend(self.called_directly(&called));
            }
        }
        texts
    }

    /// The skills that a flow names, and the files that it includes.
    pub fn texts_read_by(&self, flow: &Flow) -> Texts {
        let included =
            flow.source.included().into_iter().map(|file| (self.name_of(&file, &file.path), file.text.clone()));
        self.skill_texts(flow).into_iter().chain(included).collect()
    }

    fn called_directly(&self, flow: &Flow) -> Vec<(String, Arc<str>)> {
        let flows = flow.needs.tools.iter().filter_map(|tool| self.published_flow(tool));
        let flows = flows.map(|flow| (self.name_of(&flow.source, &flow.path), flow.source.text.clone()));
        let agents = flow.needs.agents.iter().filter(|named| Project::names_a_file(named)).filter_map(|named| {
            let path = flow.path.with_file_name("").join(&**named);
            self.source(&path).ok().map(|source| (self.name_of(&source, &path), source.text))
        });
        let called = flow.needs.flows.iter().filter_map(|named| self.called_flow(&flow.source, named).ok());
        flows.chain(agents).chain(called.map(|source| (self.name_of(&source, &source.path), source.text))).collect()
    }

    /// Whether a run of the flow may wait for a person.
    pub fn may_pause(&self, flow: &Flow) -> bool {
        let calls_flows = flow.needs.other_tools || flow.needs.tools.iter().any(|tool| self.may_be_a_flow(tool));
        flow.needs.approval
            || !flow.needs.agents.is_empty()
            || flow
                .needs
                .flows
                .iter()
                .any(|named| self.called_flow(&flow.source, named).is_ok_and(|it| self.calls_or_asks(&it)))
            || (calls_flows && self.published().iter().any(|flow| flow.may_pause))
    }

    fn calls_or_asks(&self, source: &Source) -> bool {
        let needs = self.read_alone(source).graph.as_ref().map(crate::needs::Needs::of).unwrap_or_default();
        needs.approval || !(needs.agents.is_empty() && needs.flows.is_empty() && needs.tools.is_empty())
    }

    /// Whether what stands for an agent is the path of a file, and not a name.
    pub fn names_a_file(named: &str) -> bool {
        named.contains('/') || [".yaml", ".yml", ".json"].iter().any(|ending| named.to_lowercase().ends_with(ending))
    }
}
