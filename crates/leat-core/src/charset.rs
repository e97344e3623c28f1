//! Bytes as text, by one rule for files, batches and replies.

use std::borrow::Cow;
use std::io::{self, BufRead};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

/// How much of a text that is not ASCII is enough to tell its charset.
const SAMPLE_BYTES: usize = 256 * 1024;

/// How far into a page its charset may be named.
const HEAD_BYTES: usize = 4096;

/// A byte order mark decides, then the `declared` charset, and then what the bytes look like.
pub fn decode<'a>(bytes: &'a [u8], declared: Option<&str>) -> Cow<'a, str> {
    let declared = declared.and_then(|label| Encoding::for_label_no_replacement(label.as_bytes()));
    declared.unwrap_or_else(|| detect(bytes).unwrap_or(UTF_8)).decode(bytes).0
}

/// The charset of a text that declares none.
pub fn detect(text: impl BufRead) -> io::Result<&'static Encoding> {
    let past_ascii = text.bytes().skip_while(|byte| byte.as_ref().is_ok_and(u8::is_ascii));
    let sample = past_ascii.take(SAMPLE_BYTES).collect::<io::Result<Vec<u8>>>()?;
    // One stray byte must not garble all the rest.
    let count = |(wide, stray): (usize, usize), chunk: std::str::Utf8Chunk<'_>| {
        (wide + chunk.valid().chars().filter(|c| !c.is_ascii()).count(), stray + chunk.invalid().len())
    };
    let (wide, stray) = sample.utf8_chunks().fold((0, 0), count);
    if stray * 8 <= wide {
        return Ok(UTF_8);
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, sample.len() < SAMPLE_BYTES);
    Ok(detector.guess(None, Utf8Detection::Allow))
}

/// The charset that HTML names in a `<meta>` tag, or XML in its declaration.
pub fn declared_in_markup(bytes: &[u8]) -> Option<&'static str> {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(HEAD_BYTES)]).to_ascii_lowercase();
    head.split('<').find_map(|tag| {
        let key = if tag.starts_with("?xml") { "encoding" } else { tag.starts_with("meta").then_some("charset")? };
        let value = tag.split('>').next()?.split_once(key)?.1.trim_start().strip_prefix('=')?;
        let label = value.trim_start_matches([' ', '"', '\'']).split(['"', '\'', ' ', ';', '/']).next()?;
        // A tag that could be read as ASCII is not in UTF-16, whatever it says.
        Some(Encoding::for_label(label.as_bytes())?.output_encoding().name())
    })
}
