//! HTTP requests, with the files that they send and fetch.

use leat_core::effect::{Failure, HttpBody, HttpRequest, HttpResponse};
use leat_core::file::File;
use leat_core::{Name, Value, print};
use leat_net::Part;
use leat_store::Files;

use crate::runtime::Runtime;

pub async fn send(runtime: &Runtime, request: &HttpRequest, files: &Files) -> Result<HttpResponse, Failure> {
    let body = match &request.body {
        Some(HttpBody::Multipart(parts)) => Some(encode_form(files, parts).await?),
        Some(HttpBody::File(file)) => {
            Some(HttpBody::Bytes { media_type: file.mime_type.clone(), bytes: files.get(file).await?.into() })
        }
        _ => None,
    };
    let encoded = body.map(|body| HttpRequest { body: Some(body), ..request.clone() });
    let mut reply = runtime.services.net.send(encoded.as_ref().unwrap_or(request)).await?;
    let is_binary = reply.is_binary();
    if !is_binary && !reply.is_download() {
        return Ok(reply.response(Vec::new()));
    }
    // A download that is text is both a file and the body.
    let bytes = if is_binary { std::mem::take(&mut reply.bytes) } else { reply.bytes.clone() };
    let media_type = reply.media_type();
    let file = files.put(&reply.file_name(), media_type.as_ref().map(AsRef::as_ref), bytes).await?;
    Ok(reply.response(vec![file.into()]))
}

async fn encode_form(files: &Files, parts: &[(Name, Value)]) -> Result<HttpBody, Failure> {
    let mut contents = Vec::new();
    for (_, value) in parts {
        contents.push(match File::of(value) {
            Some(file) => (files.get(&file).await?, Some(file)),
            None => (print::text(value).as_bytes().to_vec(), None),
        });
    }
    let parts = parts.iter().zip(&contents).map(|((name, _), (bytes, file))| Part {
        name,
        bytes,
        file: file.as_ref().map(|it| (&*it.name, &*it.mime_type)),
    });
    Ok(leat_net::multipart(&parts.collect::<Vec<_>>()))
}
