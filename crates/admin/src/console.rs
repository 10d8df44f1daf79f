//! The console's files. They hold no data of the world, so they need no token.

use axum::{
    Router,
    http::{HeaderValue, Method, Uri, header},
    response::Response,
};
use tower_http::set_header::SetResponseHeaderLayer;

use crate::{State, failure::Failure};

/// The content security policy. Even if a player's text became markup, it could run no inline
/// script and fetch nothing from another origin.
const POLICY: &str =
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub(crate) async fn file(admin: State, method: Method, uri: Uri) -> Result<Response, Failure> {
    let path = match uri.path().trim_start_matches('/') {
        "" => "index.html",
        path => path,
    };
    match admin.config.console.get(path) {
        Some(file) if matches!(method, Method::GET | Method::HEAD) => {
            Ok(cellmesh_mesh::file_response(path, (*file).into()))
        }
        _ => Err(Failure::not_found(
            "there is no such path; docs/admin.md lists them",
        )),
    }
}

/// Adds the headers that keep a browser safe to every response, the API's too.
pub(crate) fn with_security_headers(mut routes: Router) -> Router {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    for (name, value) in headers {
        routes = routes.layer(SetResponseHeaderLayer::overriding(
            name,
            HeaderValue::from_static(value),
        ));
    }
    routes
}
