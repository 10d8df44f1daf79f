//! A span for each gRPC call that is part of a sampled trace.

use std::task::{Context, Poll};

use axum::http::{Request, Response};
use futures_util::future::BoxFuture;
use tower::{Layer, Service};

use super::{Scope, TRACEPARENT, Trace, Tracer};

#[derive(Clone)]
pub(crate) struct TraceLayer(Tracer);

impl TraceLayer {
    pub(crate) fn new(tracer: Tracer) -> Self {
        Self(tracer)
    }
}

impl<S> Layer<S> for TraceLayer {
    type Service = Traced<S>;

    fn layer(&self, inner: S) -> Traced<S> {
        Traced {
            tracer: self.0.clone(),
            inner,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Traced<S> {
    tracer: Tracer,
    inner: S,
}

impl<S, In, Out> Service<Request<In>> for Traced<S>
where
    S: Service<Request<In>, Response = Response<Out>, Future: Send + 'static>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<S::Response, S::Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, mut request: Request<In>) -> Self::Future {
        let header = request.headers().get(TRACEPARENT);
        let parent = header.and_then(|header| Trace::from_traceparent(header.to_str().ok()?));
        let method = request.uri().path().trim_start_matches('/');
        let short_name = method.rsplit('.').next().unwrap_or_default();
        let mut span = self
            .tracer
            .child(&parent.unwrap_or_default(), short_name)
            .of_server()
            .with("rpc.system.name", || "grpc")
            .with("rpc.method", || method.to_owned());
        let scope = Scope::new(&self.tracer, [span.trace()]);
        request.extensions_mut().insert(span.trace());

        let response = scope.enter(self.inner.call(request));
        Box::pin(async move {
            let response = response.await?;
            if let Some(status) = tonic::Status::from_header_map(response.headers())
                && is_servers_fault(status.code())
            {
                span.fail(&format!("{:?}", status.code()));
            }
            Ok(response)
        })
    }
}

/// By OpenTelemetry's conventions, only these codes mark a server's span as failed. The others are
/// answers, such as a pathfinding pod's request for a grid that it lacks.
fn is_servers_fault(code: tonic::Code) -> bool {
    use tonic::Code::{DataLoss, DeadlineExceeded, Internal, Unavailable, Unimplemented, Unknown};

    matches!(
        code,
        Unknown | DeadlineExceeded | Unimplemented | Internal | Unavailable | DataLoss
    )
}
