//! From an accepted socket to a wire: a proxy's header, the limit on sockets, TLS, HTTP and
//! WebSocket's handshake.

use std::{io, net::IpAddr, sync::Arc, time::Duration};

use axum::{
    Extension, Router,
    body::Body,
    extract::{Request, State},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use cellmesh_mesh::sockets::Slot;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpStream},
    time,
};
use tokio_util::either::Either;
use tower::Layer;
use tungstenite::handshake::server::create_response_with_body;

use crate::{
    Gate,
    address::read_proxy_header,
    framing::Framing,
    handshake::Arrival,
    lifecycle,
    limits::Counted,
    wire::{Socket, Wire},
};

/// How long to wait for the complete head of each HTTP request, including idle time before it.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
const HEAD_BYTES_MAX: usize = 64 << 10;
/// An address may have twice as many sockets as player connections, plus this many: to load pages,
/// and to be told of a refusal.
const SPARE_SOCKETS: u32 = 16;

/// What the HTTP routes know about a request's socket. The socket counts against the limits for as
/// long as any clone lives.
#[derive(Clone)]
pub(crate) struct Peer {
    address: IpAddr,
    slot: Arc<Slot>,
    _counted: Arc<Counted>,
}

/// Accepts sockets for ever. Serves HTTP if `routes` is given, and otherwise the plain TCP
/// protocol.
pub(crate) async fn accept(gate: &Arc<Gate>, listener: TcpListener, routes: Option<Router>) {
    loop {
        let (socket, address, slot) = gate.sockets.accept(&listener).await;
        let admission = admit(
            Arc::clone(gate),
            socket,
            Arc::clone(&slot),
            Arrival::now(address),
            routes.clone(),
        );
        tokio::spawn(async move { slot.unless_evicted(admission).await });
    }
}

async fn admit(
    gate: Arc<Gate>,
    socket: TcpStream,
    slot: Arc<Slot>,
    mut arrival: Arrival,
    routes: Option<Router>,
) {
    let opened =
        time::timeout_at(arrival.hello_by, open(&gate, socket, &mut arrival.address)).await;
    let (socket, counted) = match opened.unwrap_or_else(|late| Err(late.into())) {
        Ok(opened) => opened,
        Err(error) => {
            gate.metrics.turned_away.inc();
            tracing::debug!(address = %arrival.address, %error, "a socket was turned away");
            return;
        }
    };

    let Some(routes) = routes else {
        let wire = Wire::new(socket, Framing::Length, &[], gate.policy.limits);
        lifecycle::spawn(gate, arrival, wire, Some(slot), counted);
        return;
    };

    let routes = Extension(Peer {
        address: arrival.address,
        slot,
        _counted: Arc::new(counted),
    })
    .layer(routes);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(HEAD_BYTES_MAX);
    let _ = http
        .serve_connection(TokioIo::new(socket), TowerToHyperService::new(routes))
        .with_upgrades()
        .await;
}

/// Handles `/ws`: upgrades the request to a WebSocket, and starts its connection.
pub(crate) async fn upgrade(
    State(gate): State<Arc<Gate>>,
    Extension(peer): Extension<Peer>,
    request: Request,
) -> Response {
    // Restart the `Hello` deadline, because a proxy may have opened this socket long ago for other
    // requests.
    let arrival = Arrival::now(
        gate.policy
            .proxies
            .client_of(peer.address, request.headers()),
    );
    let response = match create_response_with_body(&request, Body::empty) {
        Ok(response) => response,
        Err(error) => return (StatusCode::BAD_REQUEST, error.to_string()).into_response(),
    };

    tokio::spawn(async move {
        if let Ok(Ok(parts)) = hyper::upgrade::on(request)
            .await
            .map(|it| it.downcast::<TokioIo<Socket>>())
        {
            let wire = Wire::new(
                parts.io.into_inner(),
                Framing::WebSocket(None),
                &parts.read_buf,
                gate.policy.limits,
            );
            lifecycle::spawn(gate, arrival, wire, Some(Arc::clone(&peer.slot)), peer);
        }
    });
    response
}

async fn open(
    gate: &Gate,
    mut socket: TcpStream,
    address: &mut IpAddr,
) -> io::Result<(Socket, Counted)> {
    let proxies = &gate.policy.proxies;
    let limits = gate.policy.limits;
    if proxies.send_header && proxies.trusts(*address) {
        *address = read_proxy_header(&mut socket).await?.unwrap_or(*address);
    }

    let sockets_max = limits
        .connections_of(*address)
        .saturating_mul(2)
        .saturating_add(SPARE_SOCKETS);
    let counted = gate.sockets_by_address.count(
        *address,
        if proxies.trusts(*address) {
            u32::MAX
        } else {
            sockets_max
        },
    );
    let counted = counted.ok_or_else(|| {
        io::Error::other(format!("the address has {sockets_max} sockets already"))
    })?;

    Ok(match &gate.policy.tls {
        Some(tls) => (
            Either::Right(Box::new(tls.acceptor().accept(socket).await?)),
            counted,
        ),
        None => (Either::Left(socket), counted),
    })
}
