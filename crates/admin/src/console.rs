//! The console's files. They hold no data of the world, so they need no token.

use axum::{
    http::{Method, Uri, header},
    response::{IntoResponse, Response},
};

use crate::{State, failure::Failure};

/// The content security policy. Even if a player's text became markup, it could run no inline
/// script and fetch nothing from another origin.
const POLICY: &str =
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub(crate) async fn file(admin: State, method: Method, uri: Uri) -> Result<Response, Failure> {
    let path = Some(uri.path().trim_start_matches('/'))
        .filter(|path| !path.is_empty())
        .unwrap_or("index.html");
    let file = admin
        .config
        .console
        .get(path)
        .filter(|_| matches!(method, Method::GET | Method::HEAD));
    let file = *file
        .ok_or_else(|| Failure::not_found("there is no such path; docs/admin.md lists them"))?;

    let media_type = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    };
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    Ok((headers, file).into_response())
}
