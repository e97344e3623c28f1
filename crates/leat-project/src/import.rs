//! From a Dify app file to a flow or an agent.

use std::path::Path;

use leat_core::{Code, Diagnostic, Source};
use leat_dify::{ImportOptions, Imported};

use crate::problem::{Checked, Problem};
use crate::project::Project;

impl Project {
    pub fn import(&self, path: &Path, options: &ImportOptions<'_>) -> Result<Imported, Problem> {
        let source = self.source(path)?;
        let refusal = |diagnostics| Problem::from(Checked { source: source.clone().into(), diagnostics });
        let limits = &self.settings.limits;
        let mut found = Vec::new();
        let Some(yaml) = leat_yaml::parse(&source, limits, &mut found) else { return Err(refusal(found)) };
        if !leat_dify::is_app(&yaml) {
            let hint = "in Dify, open the app's menu and choose Export DSL";
            return Err(Problem::invalid(format!("{} is not a Dify app file", source.name)).hint(hint));
        }
        let import = |options| leat_dify::import(&yaml, &source, found.clone(), limits, self, options).map_err(refusal);
        let in_one_file = ImportOptions { folder: None, ..*options };
        let whole = import(&in_one_file)?;
        let faults = self.faults_of(&whole);
        if !faults.is_empty() {
            return Err(refusal(faults));
        }
        if options.folder.is_some() { import(options) } else { Ok(whole) }
    }

    /// What the flow language refuses in the result, each at the node that it came from.
    fn faults_of(&self, imported: &Imported) -> Vec<Diagnostic> {
        let flow = Source::new("", imported.text.as_str());
        let at_origin = |fault: Diagnostic| {
            let message = format!("this cannot be carried over, since in a flow {}", fault.message);
            let error = Diagnostic::error(Code::Unsupported, imported.origin(fault.span.start), message);
            error.hint("change it in Dify's editor and export again, or run the export as it is")
        };
        self.read(&flow).diagnostics.into_iter().filter(Diagnostic::is_error).map(at_origin).collect()
    }
}
