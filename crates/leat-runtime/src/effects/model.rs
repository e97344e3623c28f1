//! Model calls, with the files that they show the model.

use std::collections::HashMap;

use leat_core::effect::{Failure, ModelReply, ModelRequest};
use leat_core::file::File;
use leat_store::Files;

use crate::runtime::Runtime;

pub async fn call(
    runtime: &Runtime,
    request: &ModelRequest,
    files: &Files,
    on_text: impl FnMut(&str),
) -> Result<ModelReply, Failure> {
    // One that cannot be read is a fault only if it is sent.
    let mut contents = HashMap::new();
    for message in &request.messages {
        for file in message.files.iter().filter(|file| file.is_viewable()) {
            contents.insert(file.hash.clone(), files.get(file).await);
        }
    }
    let read = |file: &File| contents.get(&file.hash).cloned().unwrap_or_else(|| Err(Failure::wrong_outcome()));
    runtime.services.models.chat(request, &read, on_text).await
}
