//! The text of documents.

use leat_core::Value;
use leat_core::effect::Failure;
use leat_core::file::File;

use super::CallScope;
use crate::runtime::Runtime;

/// Gives a list of texts, one for each file.
pub async fn texts(runtime: &Runtime, files: &[File], scope: &CallScope) -> Result<Value, Failure> {
    let mut texts = Vec::new();
    for file in files {
        texts.push(text(runtime, file, scope).await?.into());
    }
    Ok(texts.into())
}

async fn text(runtime: &Runtime, file: &File, scope: &CallScope) -> Result<String, Failure> {
    let has_extension = file.name.to_lowercase().ends_with(&*file.extension);
    let name = format!("{}{}", file.name, if has_extension { "" } else { &file.extension });
    let bytes = scope.files.get(file).await?;
    let documents = runtime.services.documents.extract(&name, bytes, &scope.tenant).await;
    let documents =
        documents.map_err(|failure| Failure { message: format!("{name}: {}", failure.message), ..failure })?;
    Ok(documents.into_iter().map(|document| document.text).collect::<Vec<_>>().join("\n\n"))
}
