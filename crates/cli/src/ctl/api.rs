//! The HTTP client for an admin port.

use std::{fmt, fs, net::IpAddr, time::Duration};

use anyhow::{Context, Result, anyhow};
use cellmesh_mesh::{Secret, http, tls};
use cellmesh_proto::digest;
use reqwest::{
    Certificate, Client, Method, RequestBuilder, Response, StatusCode, Url, redirect::Policy,
};
use serde_json::Value;

use crate::args::Remote;

const DEADLINE: Duration = Duration::from_secs(90);

/// The admin port has turned a request down, and has done nothing.
#[derive(Debug)]
pub(super) struct Rejected(String);

impl fmt::Display for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Rejected {}

pub(super) struct Api {
    client: Client,
    admin: Url,
    token: Secret,
}

impl Api {
    pub(super) fn new(
        Remote {
            admin,
            admin_ca,
            admin_token,
            token_file,
            ..
        }: &Remote,
    ) -> Result<Self> {
        let missing = || {
            format!(
                "this needs a token, in CELLMESH_ADMIN_TOKEN or --token-file; cannot read {}",
                token_file.display()
            )
        };
        let token = admin_token.clone().map_or_else(
            || {
                fs::read_to_string(token_file)
                    .map(Secret::from)
                    .with_context(missing)
            },
            Ok,
        )?;

        let mut client = http::client().redirect(Policy::none()).timeout(DEADLINE);
        // Bypass any proxy on loopback: it could not reach a port-forward, and would see the token.
        if is_loopback(admin) {
            client = client.no_proxy();
        }
        if let Some(file) = admin_ca {
            client = client.tls_certs_only(Certificate::from_pem_bundle(&tls::read_certificates(
                file,
            )?)?);
        } else if admin.scheme() != "https" {
            // Plain HTTP needs no certificates. Without this, building the client fails on a
            // machine that trusts none.
            client = client.tls_certs_only([]);
        }

        Ok(Self {
            client: client.build()?,
            admin: admin.clone(),
            token,
        })
    }

    pub(super) fn console(&self) -> String {
        let mut link = self.admin.clone();
        link.query_pairs_mut()
            .clear()
            .append_pair("token", self.token.expose());
        // The token goes in the fragment, which reaches no server and so no log.
        link.to_string().replacen('?', "#", 1)
    }

    /// A digest of a request and the token. It differs between operators, and reveals nothing of
    /// the token.
    pub(super) fn digest_of(&self, request: &Value) -> [u8; 16] {
        digest(&[
            self.token.expose().as_bytes(),
            request.to_string().as_bytes(),
        ])
    }

    pub(super) fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.admin.clone();
        for segments in url.path_segments_mut().iter_mut() {
            segments.pop_if_empty().push("v1").extend(path);
        }
        self.client
            .request(method, url)
            .bearer_auth(self.token.expose())
    }

    pub(super) async fn get(
        &self,
        path: &[&str],
        query: &[(&str, Option<String>)],
    ) -> Result<Value> {
        self.send(self.request(Method::GET, path).query(query))
            .await
    }

    pub(super) async fn post(&self, path: &[&str], body: Value) -> Result<Value> {
        self.send(self.request(Method::POST, path).json(&body))
            .await
    }

    /// Posts a request whose answer lasts for some seconds.
    pub(super) async fn open_stream(
        &self,
        path: &str,
        body: Value,
        seconds: u64,
    ) -> Result<Response> {
        let deadline = DEADLINE.saturating_add(Duration::from_secs(seconds.min(u32::MAX.into())));
        let request = self.request(Method::POST, &[path]).json(&body);
        let response = self.reach(request.timeout(deadline)).await?;
        if response.status().is_success() {
            return Ok(response);
        }
        Err(self.failure_in(response).await)
    }

    pub(super) async fn send(&self, request: RequestBuilder) -> Result<Value> {
        let response = self.reach(request).await?;
        let status = response.status();
        if !status.is_success() {
            return Err(self.failure_in(response).await);
        }
        response.json().await.map_err(|_| self.stranger(status))
    }

    async fn reach(&self, request: RequestBuilder) -> Result<Response> {
        let unreachable = || {
            format!(
                "cannot reach an admin port at {}; name one with --admin. With TLS that takes https://, and perhaps --admin-ca",
                self.admin
            )
        };
        let sent = request.send().await;
        sent.map_err(reqwest::Error::without_url)
            .with_context(unreachable)
    }

    async fn failure_in(&self, response: Response) -> anyhow::Error {
        let status = response.status();
        let answer: Value = response.json().await.unwrap_or_default();
        let Some(error) = answer["error"].as_str() else {
            return self.stranger(status);
        };
        let error = super::print::harmless(error).to_string();
        if status.is_client_error() {
            Rejected(error).into()
        } else {
            anyhow!(error)
        }
    }

    fn stranger(&self, status: StatusCode) -> anyhow::Error {
        anyhow!("{} answers {status}; is it the admin port?", self.admin)
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
}
