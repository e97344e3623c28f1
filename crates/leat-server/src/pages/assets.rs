//! Styles and scripts, from inside the binary.

use axum::extract::Path;
use axum::http::header;
use axum::response::IntoResponse;

use crate::error::{ApiError, Result};

macro_rules! assets {
    ($($name:literal),*) => { [("diagram.css", leat_diagram::STYLES), $(($name, include_str!(concat!("assets/", $name)))),*] };
}

pub async fn asset(Path(name): Path<String>) -> Result<impl IntoResponse> {
    let all = assets![
        "leat.css",
        "chat.css",
        "icon.svg",
        "api.js",
        "fields.js",
        "steady.js",
        "live.js",
        "documents.js",
        "operator.js",
        "replies.js",
        "chat.js",
        "embed.js"
    ];
    let (_, text) = all.into_iter().find(|(known, _)| *known == name).ok_or_else(|| ApiError::not_found("asset"))?;
    let media_type = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Ok(([(header::CONTENT_TYPE, media_type), (header::CACHE_CONTROL, "max-age=60")], text))
}
