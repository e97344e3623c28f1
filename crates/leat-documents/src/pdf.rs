//! The text layer of a PDF.

use leat_core::effect::Failure;
use pdf_oxide::converters::ConversionOptions;
use pdf_oxide::optional_content::decode_pdf_text_string;
use pdf_oxide::{Error, PdfDocument};

use crate::Document;
use crate::markdown::{Markdown, first_heading};

pub fn read(bytes: &[u8], limit: usize) -> Result<Document, Failure> {
    let pdf = PdfDocument::from_bytes(bytes.to_vec()).map_err(unreadable)?;
    if pdf.is_encrypted() && !pdf.is_authenticated() {
        return Err(locked());
    }
    let options = ConversionOptions::default();
    let mut markdown = Markdown::new(limit);
    let mut heading = None;
    for page in 0..pdf.page_count().map_err(unreadable)? {
        let text = pdf.to_markdown(page, &options).map_err(unreadable)?;
        // A heading on a later page names a section, not the document.
        if markdown.text.is_empty() {
            heading = first_heading(&text);
        }
        markdown.paragraph(&text)?;
    }
    if markdown.text.is_empty() {
        return Err(Failure::fatal("the PDF has no text layer, so it may be a scan")
            .hint("add one with an OCR program, such as ocrmypdf"));
    }
    Ok(Document::new(heading.or_else(|| title_property(&pdf)), markdown.text))
}

fn title_property(pdf: &PdfDocument) -> Option<String> {
    let info = pdf.resolve_object(pdf.trailer().as_dict()?.get("Info")?).ok()?;
    let title = pdf.resolve_object(info.as_dict()?.get("Title")?).ok()?;
    title.as_string().map(decode_pdf_text_string)
}

fn locked() -> Failure {
    Failure::fatal("the PDF is protected by a password").hint("save a copy with no password")
}

fn unreadable(error: Error) -> Failure {
    match error {
        Error::EncryptedPdf => locked(),
        error => Failure::fatal(format!("the file cannot be read as a PDF: {error}"))
            .hint("open it and save it again as .pdf, with no password"),
    }
}
