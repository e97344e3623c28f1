//! `multipart/form-data` as bytes, which unlike a stream can be sent again after a redirect.

use leat_core::effect::HttpBody;
use leat_core::print;

pub struct Part<'a> {
    pub name: &'a str,
    /// A file's name and media type.
    pub file: Option<(&'a str, &'a str)>,
    pub bytes: &'a [u8],
}

pub fn multipart(parts: &[Part<'_>]) -> HttpBody {
    // No content can hold its own hash.
    let boundary = print::sha256(parts.iter().map(|part| print::sha256(part.bytes)).collect::<String>());
    let quoted = |text: &str| text.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
    let mut bytes = Vec::new();
    for Part { name, file, bytes: content } in parts {
        let file = file.map(|(name, media_type)| {
            format!("; filename=\"{}\"\r\nContent-Type: {}", quoted(name), quoted(media_type))
        });
        let head = format!(
            "--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"{}\r\n\r\n",
            quoted(name),
            file.unwrap_or_default()
        );
        bytes.extend([head.as_bytes(), content, b"\r\n"].concat());
    }
    bytes.extend(format!("--{boundary}--\r\n").bytes());
    HttpBody::Bytes { media_type: format!("multipart/form-data; boundary={boundary}").into(), bytes: bytes.into() }
}
