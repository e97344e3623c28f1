//! The text of documents, in reading order, as light Markdown.

mod delimited;
mod docx;
mod html;
mod jsonl;
mod markdown;
mod office;
mod pdf;
mod plain;
pub mod reader;
#[cfg(test)]
mod tests;
mod xlsx;

use leat_core::effect::Failure;
use serde::{Deserialize, Serialize};

pub use crate::delimited::stray_quotes;
use crate::html::Keep;
pub use crate::html::Page;
pub use crate::jsonl::records;
pub use crate::reader::Reader;
pub use crate::xlsx::cell_text;

const EXTENSIONS: [&str; 14] =
    ["md", "markdown", "mdx", "txt", "text", "rst", "html", "htm", "pdf", "docx", "xlsx", "csv", "tsv", "jsonl"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Document {
    /// Set for a record of a file that holds many documents.
    pub id: Option<String>,
    pub title: Option<String>,
    pub text: String,
}

impl Document {
    fn new(title: Option<String>, text: String) -> Document {
        let title = title.map(|title| markdown::one_line(&title)).filter(|title| !title.is_empty());
        Document { id: None, title, text }
    }
}

/// Whether a file found in a folder is a document. `extract` also reads any other file that is text.
pub fn is_supported(file_name: &str) -> bool {
    !base_name(file_name).starts_with("~$") && EXTENSIONS.contains(&extension(file_name).as_str())
}

/// As [`Reader::extract`], in this process. It is for tests and the fuzzer.
pub fn extract(file_name: &str, bytes: &[u8], max_text_bytes: usize) -> Result<Vec<Document>, Failure> {
    read(file_name, bytes, max_text_bytes, Keep::HeadersAndFooters)
}

/// Whether reading it is only decoding it, which needs no child.
fn is_plain_text(file_name: &str) -> bool {
    ["txt", "text", "md", "markdown", "mdx", "rst"].contains(&extension(file_name).as_str())
}

fn read(file_name: &str, bytes: &[u8], max_text_bytes: usize, keep: Keep) -> Result<Vec<Document>, Failure> {
    let decoded = || plain::decode(bytes, max_text_bytes);
    let document = match extension(file_name).as_str() {
        "jsonl" => return records(decoded()?.as_bytes(), max_text_bytes).collect(),
        "md" | "markdown" | "mdx" => plain::markdown(&decoded()?),
        "rst" => plain::restructured(decoded()?),
        // Markup is not text, so only what is left of it counts towards the limit.
        "html" | "htm" => html::read(&plain::decode(bytes, usize::MAX)?, max_text_bytes, keep)?,
        "csv" => delimited::read(&decoded()?, b"\t;,", max_text_bytes)?,
        "tsv" => delimited::read(&decoded()?, b"\t", max_text_bytes)?,
        "pdf" => contain_panic("PDF", || pdf::read(bytes, max_text_bytes))?,
        "docx" => docx::read(bytes, max_text_bytes)?,
        "xlsx" => contain_panic("workbook", || xlsx::read(bytes, max_text_bytes))?,
        other @ ("doc" | "odt" | "rtf") => return Err(unsupported(other, ".docx")),
        other @ ("xls" | "xlsb" | "ods") => return Err(unsupported(other, ".xlsx")),
        other @ ("ppt" | "pptx" | "odp") => return Err(unsupported(other, ".pdf")),
        _ => Document::new(None, decoded()?),
    };
    Ok(vec![document])
}

fn base_name(file_name: &str) -> &str {
    file_name.rsplit(['/', '\\']).next().unwrap_or(file_name)
}

fn extension(file_name: &str) -> String {
    base_name(file_name).rsplit_once('.').map_or_else(String::new, |(_, extension)| extension.to_ascii_lowercase())
}

fn unsupported(extension: &str, instead: &str) -> Failure {
    Failure::fatal(format!(".{extension} files cannot be read")).hint(format!("save it as {instead}"))
}

/// Parsers of large formats may panic on a damaged file, which must not end the work on other files.
fn contain_panic(
    kind: &str,
    read: impl FnOnce() -> Result<Document, Failure> + std::panic::UnwindSafe,
) -> Result<Document, Failure> {
    std::panic::catch_unwind(read).unwrap_or_else(|_| {
        Err(Failure::fatal(format!("the {kind} is damaged, or uses a feature that cannot be read"))
            .hint("open it and save it again"))
    })
}
