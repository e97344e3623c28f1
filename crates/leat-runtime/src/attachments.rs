//! Files that come with a run, from this machine or from an address, put in the store as file values.

use std::path::Path;

use leat_core::effect::HttpRequest;
use leat_core::input::Input;
use leat_core::{Map, Type, Value, limits};
use leat_project::Problem;
use tokio::io::AsyncReadExt;

use crate::runtime::Runtime;

/// Reads the files that inputs name, from `folder`. Only for paths that the person at this machine gave.
pub async fn attach_inputs(
    runtime: &Runtime,
    declared: &[Input],
    inputs: &mut Map,
    folder: &Path,
) -> Result<(), Problem> {
    for input in declared.iter().filter(|input| input.ty.holds_files()) {
        let Some(given) = inputs.get_mut(&input.name) else { continue };
        let is_list = matches!((&*given, &input.ty), (Value::Array(_), _) | (Value::String(_), Type::Array(_)));
        let mut files = Vec::new();
        for value in given.as_array().unwrap_or(std::slice::from_ref(given)) {
            files.push(match value.as_str() {
                Some(path) => attach(runtime, &folder.join(path.strip_prefix('@').unwrap_or(path))).await?,
                None => value.clone(),
            });
        }
        *given = if is_list { files.into() } else { files.remove(0) };
    }
    Ok(())
}

/// Fetches a file whose address came from data.
pub async fn attach_url(runtime: &Runtime, url: &str) -> Result<Value, Problem> {
    let request = HttpRequest { url: url.into(), ..HttpRequest::default() };
    let reply = runtime.services.net.send(&request).await.map_err(Problem::invalid_from)?;
    if !(200..300).contains(&reply.status) {
        return Err(Problem::invalid(format!("{request} answered {}", reply.status)));
    }
    let name = reply.file_name();
    let media_type = reply.media_type();
    let files = &runtime.services.stores.files;
    Ok(files.put(&name, media_type.as_ref().map(|it| it.essence_str()), reply.bytes).await?.into())
}

pub async fn attach(runtime: &Runtime, path: &Path) -> Result<Value, Problem> {
    let unreadable =
        |error| Problem::invalid(format!("cannot read {}: {error}", path.display())).hint("check the path");
    let most = runtime.project.settings.limits.document_bytes as u64;
    let file = tokio::fs::File::open(path).await.map_err(unreadable)?;
    let mut bytes = Vec::new();
    if file.metadata().await.map_err(unreadable)?.len() > most
        || file.take(most.saturating_add(1)).read_to_end(&mut bytes).await.map_err(unreadable)? as u64 > most
    {
        let message = format!("{} is larger than {most} bytes", path.display());
        return Err(Problem::invalid(message).hint(limits::raise("document_bytes")));
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Ok(runtime.services.stores.files.put(&name, None, bytes).await?.into())
}
