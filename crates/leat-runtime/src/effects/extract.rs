//! The text of documents.

use leat_core::Value;
use leat_core::effect::Failure;
use leat_core::file::File;

use crate::runtime::Runtime;

/// Gives a list of texts, one for each file.
pub async fn texts(runtime: &Runtime, files: &[File]) -> Result<Value, Failure> {
    let mut texts = Vec::new();
    for file in files {
        texts.push(text(runtime, file).await?.into());
    }
    Ok(texts.into())
}

async fn text(runtime: &Runtime, file: &File) -> Result<String, Failure> {
    let has_extension = file.name.to_lowercase().ends_with(&*file.extension);
    let name = format!("{}{}", file.name, if has_extension { "" } else { &file.extension });
    let bytes = runtime.services.stores.files.get(file).await?;
    let max_bytes = runtime.project.settings.limits.text_bytes;
    let extract = move || {
        let documents = leat_documents::extract(&name, &bytes, max_bytes);
        documents.map_err(|failure| Failure { message: format!("{name}: {}", failure.message), ..failure })
    };
    let documents = tokio::task::spawn_blocking(extract).await.map_err(|error| Failure::fatal(error.to_string()))??;
    Ok(documents.into_iter().map(|document| document.text).collect::<Vec<_>>().join("\n\n"))
}
