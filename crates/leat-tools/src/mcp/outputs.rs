//! A tool's result, as the fields of a step.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use leat_core::effect::{Failure, FailureKind};
use leat_core::{Map, Value, map, print};
use leat_store::Files;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};

/// A part of a result that holds bytes.
struct Attachment<'a> {
    name: &'a str,
    media_type: Option<&'a str>,
    base64: &'a str,
}

pub async fn outputs(tool: &str, reply: CallToolResult, store: &Files) -> Result<Map, Failure> {
    let parts: Vec<_> = reply.content.iter().filter_map(|part| Some(part.as_text()?.text.as_str())).collect();
    let text = parts.join("\n");
    let structured = reply.structured_content.map(Value::from);
    if reply.is_error == Some(true) {
        let said = structured.filter(|_| text.is_empty()).map_or(text, |data| data.to_string());
        return Err(Failure::new(FailureKind::Fault, format!("`{tool}` failed: {}", print::excerpt(&said, 4000))));
    }
    let data = structured.or_else(|| Value::from_json(&text).ok());
    let mut files = Vec::new();
    for part in &reply.content {
        if let Some(attachment) = Attachment::of(part) {
            files.push(attachment.save(tool, store).await?);
        }
    }
    let files = Value::from_iter(files);
    Ok(map! { "text" => text, "data" => data, "content" => Value::of(&reply.content), "files" => files })
}

impl Attachment<'_> {
    fn of(part: &ContentBlock) -> Option<Attachment<'_>> {
        match part {
            ContentBlock::Image(image) => {
                Some(Attachment { name: "image", media_type: Some(&image.mime_type), base64: &image.data })
            }
            ContentBlock::Audio(audio) => {
                Some(Attachment { name: "audio", media_type: Some(&audio.mime_type), base64: &audio.data })
            }
            ContentBlock::Resource(embedded)
                if let ResourceContents::BlobResourceContents { uri, mime_type, blob, .. } = &embedded.resource =>
            {
                let name = uri.split(['?', '#']).next().and_then(|path| path.rsplit('/').find(|name| !name.is_empty()));
                Some(Attachment { name: name.unwrap_or("file"), media_type: mime_type.as_deref(), base64: blob })
            }
            _ => None,
        }
    }

    async fn save(&self, tool: &str, store: &Files) -> Result<Value, Failure> {
        // Some servers break the lines, leave the padding out, or send a whole `data:` URL.
        let base64 = self.base64.rsplit(',').next().unwrap_or_default().replace(['\r', '\n', '='], "");
        let bytes = BASE64_STANDARD_NO_PAD.decode(base64).map_err(|_| {
            Failure::new(FailureKind::Fault, format!("`{tool}` gave `{}`, whose data is not base64", self.name))
                .hint("the fault is the server's")
        })?;
        store.put(self.name, self.media_type, bytes).await.map(Value::from)
    }
}
