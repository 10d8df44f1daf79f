//! How gRPC calls get from node to node: over TCP, or through a simulator.

use std::{io, sync::Arc, time::Duration};

use axum::http::{HeaderValue, Request, Response, Uri};
use cellmesh_proto::mesh::Member;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tonic::{Status, body::Body, service::Routes, transport::Endpoint};
use tower::{ServiceExt, service_fn, util::BoxCloneSyncService};

use crate::{Signer, identity::Identity};

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// A peer that does not answer a ping loses its connection, which fails every call that waits on
/// that connection.
const PING_PERIOD: Duration = Duration::from_secs(2);
const PING_TIMEOUT: Duration = Duration::from_secs(5);
pub(crate) const WINDOW_BYTES: u32 = 8 << 20;

/// A gRPC channel to one member.
pub type Channel = BoxCloneSyncService<Request<Body>, Response<Body>, Status>;

/// A simulated network, which replaces one node's sockets.
pub trait Network: Send + Sync {
    /// Opens a channel to a member.
    fn connect(&self, member: &Member) -> Channel;

    /// Starts serving this node's gRPC services.
    fn serve(&self, routes: Routes);
}

/// The header in which a caller names the member that it wants, because a dead pod's address may
/// have passed to another pod.
pub(crate) const CALLEE: &str = "cellmesh-callee";

/// Makes a node's connections to other members.
#[derive(Clone)]
pub(crate) struct Connector {
    pub(crate) network: Option<Arc<dyn Network>>,
    /// Absent in a mesh without a secret, which is all on loopback.
    pub(crate) identity: Option<Identity>,
}

impl Connector {
    pub(crate) fn new(network: Option<Arc<dyn Network>>, signer: &Signer) -> Self {
        Self {
            network,
            identity: Identity::derive(signer),
        }
    }

    /// The channel connects on first use, and again when its connection breaks.
    pub(crate) fn connect(&self, member: &Member) -> Result<Channel, Status> {
        if let Some(network) = &self.network {
            return Ok(network.connect(member));
        }

        let endpoint = Endpoint::from_shared(format!("http://{}", member.address))
            .map_err(|_| Status::unavailable(format!("{} announces a bad address", member.name)))?
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(PING_PERIOD)
            .keep_alive_timeout(PING_TIMEOUT)
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES * 2);
        let channel = match self.identity.clone() {
            None => endpoint.connect_lazy(),
            Some(identity) => endpoint.connect_with_connector_lazy(service_fn(move |uri: Uri| {
                let identity = identity.clone();
                async move {
                    let socket =
                        TcpStream::connect(uri.authority().map_or("", |it| it.as_str())).await?;
                    socket.set_nodelay(true)?;
                    io::Result::Ok(TokioIo::new(identity.connect(socket).await?))
                }
            })),
        };

        let callee = HeaderValue::from(member.id);
        Ok(boxed(channel.map_request(
            move |mut request: Request<Body>| {
                request.headers_mut().insert(CALLEE, callee.clone());
                request
            },
        )))
    }
}

/// Erases the type of a tonic channel.
pub(crate) fn boxed<S>(channel: S) -> Channel
where
    S: tower::Service<
            Request<Body>,
            Response = Response<Body>,
            Error = tonic::transport::Error,
            Future: Send + 'static,
        >,
    S: Clone + Send + Sync + 'static,
{
    Channel::new(channel.map_err(|error| Status::from_error(error.into())))
}
