//! The text of documents.

use leat_core::effect::{Failure, Outcome};
use leat_core::file::File;
use leat_documents::Document;

use super::CallScope;
use crate::runtime::Runtime;

/// Gives a list of texts, one for each file.
pub async fn texts(runtime: &Runtime, files: &[File], scope: &CallScope) -> Result<Outcome, Failure> {
    let mut texts = Vec::new();
    let mut warnings = Vec::new();
    for file in files {
        let has_extension = file.name.to_lowercase().ends_with(&*file.extension);
        let name = format!("{}{}", file.name, if has_extension { "" } else { &file.extension });
        let bytes = scope.files.get(file).await?;
        let documents = runtime.services.documents.extract(&name, file.charset.as_deref(), bytes, &scope.tenant).await;
        let documents = documents.map_err(|it| Failure { message: format!("{name}: {}", it.message), ..it })?;
        warnings.extend(documents.iter().flat_map(|it| &it.warnings).map(|warning| format!("{name}: {warning}")));
        texts.push(documents.iter().map(Document::text).collect::<Vec<_>>().join("\n\n").into());
    }
    Ok(Outcome::warned(texts.into(), warnings))
}
