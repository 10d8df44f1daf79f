//! Serving the files of a web page.

use axum::{
    http::header,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use mime_guess::mime;

/// The response for one file. A browser must ask again before it reuses the file, so that a new
/// version shows at once.
pub fn file_response(path: &str, contents: Bytes) -> Response {
    let guess = mime_guess::from_path(path).first_or_octet_stream();
    let mut media_type = guess.to_string();
    if guess.type_() == mime::TEXT {
        media_type += "; charset=utf-8";
    }
    let headers = [
        (header::CONTENT_TYPE, media_type.as_str()),
        (header::CACHE_CONTROL, "no-cache"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, contents).into_response()
}
