//! `cellmesh make-secrets`, which the chart runs before an install or an upgrade.
//!
//! A Secret that is made in the cluster is in no manifest, so no `helm template` and no rollback
//! can replace it under a running world.

use std::{
    collections::BTreeMap, env, fs, net::SocketAddr, path::Path, str::FromStr, time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use cellmesh_mesh::{http, random_bytes, tls};
use reqwest::{Certificate, Client, Method, RequestBuilder, StatusCode, header::CONTENT_TYPE};
use serde_json::{Value, json};

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const DEADLINE: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A label to put on each new Secret
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = label)]
    labels: Vec<(String, String)>,
    /// A Secret's name, the key of its one value, and optionally a volume claim whose data only the
    /// old value would open
    #[arg(value_name = "NAME:KEY[:CLAIM]", required = true)]
    secrets: Vec<Wanted>,
}

#[derive(Clone)]
struct Wanted {
    name: String,
    key: String,
    claim: Option<String>,
}

impl FromStr for Wanted {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut parts = text.split(':').map(str::to_owned);
        match (parts.next(), parts.next(), parts.next(), parts.next()) {
            (Some(name), Some(key), claim, None) => Ok(Self { name, key, claim }),
            _ => Err("expected NAME:KEY or NAME:KEY:CLAIM"),
        }
    }
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .ok_or("expected KEY=VALUE")
}

pub(crate) async fn run(Args { labels, secrets }: Args) -> Result<()> {
    let api = Api::in_cluster().context("this runs in a pod with a service account")?;
    let labels = BTreeMap::from_iter(labels);
    // Without these annotations, Helm and Argo CD would delete a Secret that an earlier version of
    // the chart had in its manifest.
    let annotations = json!({ "helm.sh/resource-policy": "keep", "argocd.argoproj.io/sync-options": "Prune=false,Delete=false", "argocd.argoproj.io/compare-options": "IgnoreExtraneous" });

    for Wanted { name, key, claim } in secrets {
        let path = format!("secrets/{name}");
        if api.exists(&path).await? {
            let patch = api
                .request(Method::PATCH, &path)
                .header(CONTENT_TYPE, "application/merge-patch+json");
            send(
                patch.json(&json!({ "metadata": { "annotations": annotations } })),
                None,
            )
            .await?;
            println!("kept {name}");
            continue;
        }

        if let Some(claim) = claim {
            ensure!(
                !api.exists(&format!("persistentvolumeclaims/{claim}"))
                    .await?,
                "the volume {claim} holds data, but the Secret {name} with its {key} is gone: make that Secret again with \
                 the old {key}, or delete the volume to start a new world"
            );
        }
        let secret = json!({
            "metadata": { "name": name, "labels": labels, "annotations": annotations },
            "stringData": { key: format!("{:032x}", u128::from_be_bytes(random_bytes())) },
        });
        // A conflict means that another run has just made it.
        send(
            api.request(Method::POST, "secrets").json(&secret),
            Some(StatusCode::CONFLICT),
        )
        .await?;
        println!("made {name}");
    }
    Ok(())
}

/// A client for the pod's namespace in Kubernetes' API.
struct Api {
    client: Client,
    url: String,
    token: String,
}

impl Api {
    fn in_cluster() -> Result<Self> {
        let folder = Path::new(SERVICE_ACCOUNT);
        let read = |name: &str| {
            fs::read_to_string(folder.join(name)).with_context(|| format!("cannot read its {name}"))
        };
        let variable = |name: &str| env::var(name).with_context(|| format!("{name} is not set"));
        let address = SocketAddr::new(
            variable("KUBERNETES_SERVICE_HOST")?.parse()?,
            variable("KUBERNETES_SERVICE_PORT")?.parse()?,
        );
        let authority =
            Certificate::from_pem_bundle(&tls::read_certificates(&folder.join("ca.crt"))?)?;
        Ok(Self {
            client: http::client()
                .no_proxy()
                .tls_certs_only(authority)
                .timeout(DEADLINE)
                .build()?,
            url: format!("https://{address}/api/v1/namespaces/{}", read("namespace")?),
            token: read("token")?,
        })
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client
            .request(method, format!("{}/{path}", self.url))
            .bearer_auth(&self.token)
    }

    async fn exists(&self, path: &str) -> Result<bool> {
        Ok(
            send(self.request(Method::GET, path), Some(StatusCode::NOT_FOUND))
                .await?
                .is_success(),
        )
    }
}

/// Fails unless the status is one of success, or the tolerated one.
async fn send(request: RequestBuilder, tolerated: Option<StatusCode>) -> Result<StatusCode> {
    let response = request
        .send()
        .await
        .context("cannot reach Kubernetes' API")?;
    let status = response.status();
    if status.is_success() || Some(status) == tolerated {
        return Ok(status);
    }
    let answer: Value = response.json().await.unwrap_or_default();
    bail!(
        "Kubernetes answers {status}: {}",
        answer["message"].as_str().unwrap_or_default()
    )
}
