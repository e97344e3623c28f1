//! The text of documents, in reading order, as light Markdown.

mod delimited;
mod document;
mod docx;
mod html;
mod jsonl;
mod markdown;
mod ocr;
mod office;
mod pdf;
mod plain;
pub mod reader;
mod rich;
#[cfg(test)]
mod tests;
mod xlsx;

use leat_core::charset;
use leat_core::effect::Failure;
use serde::{Deserialize, Serialize};

pub use crate::delimited::stray_quotes;
pub use crate::document::{Document, Metadata, Part};
use crate::html::Keep;
pub use crate::html::Page;
pub use crate::jsonl::records;
pub use crate::ocr::Ocr;
pub use crate::reader::Reader;
pub use crate::xlsx::cell_text;

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Text,
    Markdown,
    Restructured,
    Html,
    Csv,
    Tsv,
    JsonLines,
    Pdf,
    Docx,
    Xlsx,
    /// Slides, books and older office files, which the library reads with no help.
    Rich(anydoc::Format),
    Picture(&'static str),
}

impl Format {
    fn of(file_name: &str) -> Option<Format> {
        let (_, extension) = base_name(file_name).rsplit_once('.')?;
        Some(match extension.to_ascii_lowercase().as_str() {
            "txt" | "text" => Format::Text,
            "md" | "markdown" | "mdx" => Format::Markdown,
            "rst" => Format::Restructured,
            "html" | "htm" | "xhtml" => Format::Html,
            "csv" => Format::Csv,
            "tsv" => Format::Tsv,
            "jsonl" => Format::JsonLines,
            "pdf" => Format::Pdf,
            "docx" | "docm" => Format::Docx,
            "xlsx" | "xlsm" => Format::Xlsx,
            "png" => Format::Picture("image/png"),
            "jpg" | "jpeg" => Format::Picture("image/jpeg"),
            "webp" => Format::Picture("image/webp"),
            other => Format::Rich(anydoc::Format::from_extension(other)?),
        })
    }

    /// For a file whose name does not say, as a download's often does not.
    fn of_content(bytes: &[u8]) -> Format {
        match anydoc::Format::from_bytes(bytes) {
            Some(anydoc::Format::Pdf) => Format::Pdf,
            Some(anydoc::Format::Docx) => Format::Docx,
            other => other.map_or(Format::Text, Format::Rich),
        }
    }

    /// Whether reading it is only decoding it, which needs no child.
    fn is_plain(self) -> bool {
        matches!(self, Format::Text | Format::Markdown | Format::Restructured)
    }
}

/// How a file is to be read.
#[derive(Clone, Serialize, Deserialize)]
struct Options {
    file_name: String,
    /// The charset that came with the file.
    charset: Option<String>,
    max_text_bytes: usize,
    keep: Keep,
    /// How many scanned pages to take out for a model to read.
    scans: usize,
}

/// Whether a file found in a folder is a document. `extract` also reads pictures, and any other file that is text.
pub fn is_supported(file_name: &str) -> bool {
    !base_name(file_name).starts_with("~$") && !matches!(Format::of(file_name), None | Some(Format::Picture(_)))
}

/// As [`Reader::extract`], in this process and with no model. It is for tests and the fuzzer.
pub fn extract(file_name: &str, bytes: &[u8], max_text_bytes: usize) -> Result<Vec<Document>, Failure> {
    let keep = Keep::HeadersAndFooters;
    let options = Options { file_name: file_name.into(), charset: None, max_text_bytes, keep, scans: 0 };
    read(bytes, &options)?.into_iter().map(|document| ocr::warn_of_unread_scans(document, None)).collect()
}

fn read(bytes: &[u8], options: &Options) -> Result<Vec<Document>, Failure> {
    let limit = options.max_text_bytes;
    let charset = options.charset.as_deref();
    let decoded = || plain::decode(bytes, charset, limit);
    let document = match Format::of(&options.file_name).unwrap_or_else(|| Format::of_content(bytes)) {
        Format::Text => Document::new(None, decoded()?),
        Format::Markdown => plain::markdown(&decoded()?),
        Format::Restructured => plain::restructured(decoded()?),
        Format::Html => {
            // Markup is not text, so only what is left of it counts towards the limit.
            let markup = plain::decode(bytes, charset.or(charset::declared_in_markup(bytes)), usize::MAX)?;
            html::read(&markup, limit, options.keep)?
        }
        Format::Csv => delimited::read(&decoded()?, b"\t;,", limit)?,
        Format::Tsv => delimited::read(&decoded()?, b"\t", limit)?,
        Format::JsonLines => return jsonl::read(&decoded()?, limit),
        Format::Pdf => contain_panic("PDF", || pdf::read(bytes, limit, options.scans))?,
        Format::Docx => contain_panic("document", || docx::read(bytes, limit))?,
        Format::Xlsx => contain_panic("workbook", || xlsx::read(bytes, limit))?,
        Format::Rich(format) => contain_panic("file", || rich::read(bytes, format, limit))?,
        Format::Picture(media_type) => ocr::picture(bytes, media_type, options.scans),
    };
    Ok(vec![document])
}

fn base_name(file_name: &str) -> &str {
    file_name.rsplit(['/', '\\']).next().unwrap_or(file_name)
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
