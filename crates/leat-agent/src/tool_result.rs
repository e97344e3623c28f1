//! What the model is shown of a tool's outputs.

use base64::prelude::{BASE64_STANDARD, Engine};
use leat_core::file::File;
use leat_core::{Map, Value};

/// The kinds of file that every provider takes.
const VIEWABLE: [&str; 5] = ["image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"];

pub struct ToolResult {
    pub text: String,
    pub files: Vec<File>,
}

impl ToolResult {
    pub fn of(outputs: Map) -> ToolResult {
        let has_only = |keys: &[&str]| outputs.keys().all(|key| keys.contains(&&**key));
        let parts = outputs.get("content").and_then(Value::as_array);
        let is_mcp = |parts: &&[Value]| {
            has_only(&["text", "data", "content", "files"])
                && outputs.contains_key("text")
                && parts.iter().all(|part| part.get("type").is_some())
        };
        if let Some(parts) = parts.filter(is_mcp) {
            return ToolResult::of_mcp(parts, &outputs);
        }
        let text = outputs.get("text").and_then(Value::as_str);
        let text = text.filter(|text| !text.is_empty() && has_only(&["text", "data", "content"])).map(str::to_owned);
        ToolResult { text: text.unwrap_or_else(|| Value::from(outputs).to_string()), files: Vec::new() }
    }

    fn of_mcp(parts: &[Value], outputs: &Map) -> ToolResult {
        let mut pieces: Vec<_> = parts.iter().map(describe).collect();
        // Servers often repeat the structured result in the text. The model is sent only one copy.
        let text = outputs.get("text").and_then(Value::as_str).unwrap_or_default();
        let data = outputs.get("data").filter(|data| !data.is_null() && !is_repeated(data, text, &pieces));
        pieces.extend(data.map(Value::to_string));
        pieces.retain(|piece| !piece.is_empty());
        let mut files = outputs.get("files").and_then(File::all_in).unwrap_or_default();
        files.retain(|file| VIEWABLE.contains(&&*file.mime_type));
        ToolResult { text: if pieces.is_empty() { "[no content]".into() } else { pieces.join("\n") }, files }
    }
}

fn is_repeated(data: &Value, text: &str, pieces: &[String]) -> bool {
    let encodes = |text: &str, value: &Value| {
        value.as_str() == Some(text) || Value::from_json(text).is_ok_and(|parsed| parsed == *value)
    };
    let lists = |items: &[Value]| {
        !items.is_empty()
            && items.len() == pieces.len()
            && pieces.iter().zip(items).all(|(piece, item)| encodes(piece, item))
    };
    // The official SDKs wrap what is not an object, and give a list as one part for each item.
    let wrapped = data.as_object().filter(|data| data.len() == 1).and_then(|data| data.get("result"));
    encodes(text, data)
        || pieces.iter().any(|piece| encodes(piece, data))
        || wrapped.is_some_and(|result| encodes(text, result) || result.as_array().is_some_and(lists))
}

/// One part of an MCP result. Binary content is described, not included.
fn describe(part: &Value) -> String {
    match field(part, "type") {
        "text" => field(part, "text").to_owned(),
        "resource" if let Some(resource) = part.get("resource") => {
            let heading = label("resource", resource, &["uri", "mimeType"]);
            text_of(resource).map_or(heading.clone(), |text| format!("{heading}\n{text}"))
        }
        "resource_link" => label("link", part, &["uri", "name", "mimeType", "description"]),
        other => label(other, part, &["mimeType"]),
    }
}

/// Some servers send every file as a blob, even one that is text.
fn text_of(resource: &Value) -> Option<String> {
    if let Some(text) = resource.get("text").and_then(Value::as_str) {
        return Some(text.to_owned());
    }
    let text = String::from_utf8(BASE64_STANDARD.decode(field(resource, "blob")).ok()?).ok()?;
    (!text.contains('\0') && !VIEWABLE.contains(&field(resource, "mimeType"))).then_some(text)
}

fn label(kind: &str, part: &Value, keys: &[&str]) -> String {
    let details: Vec<_> = keys.iter().map(|key| field(part, key)).filter(|detail| !detail.is_empty()).collect();
    format!("[{kind}: {}]", details.join(", "))
}

fn field<'a>(part: &'a Value, key: &str) -> &'a str {
    part.get(key).and_then(Value::as_str).unwrap_or_default()
}
