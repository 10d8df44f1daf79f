//! The admin port's sockets. A socket counts as in use only while one of its requests is being
//! answered, so silent sockets can be evicted.

use std::{sync::Arc, time::Duration};

use axum::{Router, extract::Request};
use cellmesh_mesh::{
    Node,
    sockets::{Budget, Slot},
    tls::Certificate,
};
use futures_util::future::OptionFuture;
use hyper::{
    body::Incoming,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto,
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    time,
};

/// The timeout for the TLS handshake, and for the head of each request, including idle time before
/// it.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
/// A request protects its socket from eviction for at most this long, in case its body never comes.
const IN_USE_MAX: Duration = Duration::from_secs(1);
const PING_PERIOD: Duration = Duration::from_secs(20);

pub(crate) async fn serve(
    node: Node,
    listener: TcpListener,
    tls: Option<Certificate>,
    routes: Router,
) {
    let sockets = node.health().sockets("admin", Budget::of_process().admin);
    let accept = async {
        loop {
            let (socket, _, slot) = sockets.accept(&listener).await;
            let acceptor = tls.as_ref().map(Certificate::acceptor);
            let routes = routes.clone();
            tokio::spawn(async move {
                let serving = async {
                    let Some(acceptor) = acceptor else {
                        return serve_http(socket, &slot, routes).await;
                    };
                    if let Ok(Ok(socket)) =
                        time::timeout(HEAD_TIMEOUT, acceptor.accept(socket)).await
                    {
                        serve_http(socket, &slot, routes).await;
                    }
                };
                slot.unless_evicted(serving).await
            });
        }
    };
    let ((), _) = tokio::join!(
        accept,
        OptionFuture::from(tls.as_ref().map(Certificate::keep_current))
    );
}

async fn serve_http(
    socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    slot: &Arc<Slot>,
    routes: Router,
) {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(|request: Request<Incoming>| {
        let in_use = slot.in_use();
        let mut answering = Box::pin(routes.call(request));
        async move {
            if let Ok(response) = time::timeout(IN_USE_MAX, &mut answering).await {
                return response;
            }
            drop(in_use);
            answering.await
        }
    });

    let mut http = auto::Builder::new(TokioExecutor::new());
    http.http1()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT);
    http.http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(PING_PERIOD);
    let _ = http.serve_connection(TokioIo::new(socket), service).await;
}
