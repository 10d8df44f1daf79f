//! Requests that leave the mesh.

use reqwest::{Client, ClientBuilder};

/// The `User-Agent` of outgoing requests. Some services refuse a request without one.
pub const USER_AGENT: &str = concat!("cellmesh/", env!("CARGO_PKG_VERSION"));

/// A client that names itself, and follows `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`.
pub fn client() -> ClientBuilder {
    Client::builder().user_agent(USER_AGENT)
}
