//! How gRPC calls get from node to node: over TCP, or through a simulator.

use std::{sync::Arc, time::Duration};

use axum::http::{HeaderValue, Request, Response};
use cellmesh_proto::mesh::Member;
use tonic::{Status, body::Body, service::Routes, transport::Endpoint};
use tower::{ServiceExt, util::BoxCloneSyncService};

use crate::Signer;

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// A peer that does not answer a ping loses its connection, and with it every call that waits on it.
const PING_PERIOD: Duration = Duration::from_secs(2);
const PING_TIMEOUT: Duration = Duration::from_secs(5);
pub(crate) const WINDOW_BYTES: u32 = 8 << 20;

/// The way to one member.
pub type Channel = BoxCloneSyncService<Request<Body>, Response<Body>, Status>;

/// What stands in for one node's sockets.
pub trait Network: Send + Sync {
    /// The way to a member.
    fn connect(&self, member: &Member) -> Channel;

    /// Takes the services that this node answers with.
    fn serve(&self, routes: Routes);
}

/// A caller shows a signature of the callee's id. So whoever takes over a dead pod's address learns nothing of use.
pub(crate) const CREDENTIAL: &str = "cellmesh-credential";

pub(crate) fn connect(network: Option<&Arc<dyn Network>>, signer: &Signer, member: &Member) -> Result<Channel, Status> {
    if let Some(network) = network {
        return Ok(network.connect(member));
    }
    let endpoint = Endpoint::from_shared(format!("http://{}", member.address))
        .map_err(|_| Status::unavailable(format!("{} announces a bad address", member.name)))?
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(PING_PERIOD)
        .keep_alive_timeout(PING_TIMEOUT)
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES * 2);
    let credential = hex::encode(signer.sign(CREDENTIAL, &member.id.to_be_bytes()));
    let mut credential = HeaderValue::try_from(credential).expect("hex digits fit in a header");
    credential.set_sensitive(true);
    let channel = endpoint.connect_lazy().map_request(move |mut request: Request<Body>| {
        request.headers_mut().insert(CREDENTIAL, credential.clone());
        request
    });
    Ok(Channel::new(channel.map_err(|error| Status::from_error(error.into()))))
}
