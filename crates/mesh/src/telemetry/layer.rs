//! A span for each gRPC call that is part of a sampled trace.

use std::task::{Context, Poll};

use axum::http::{Request, Response};
use futures_util::future::BoxFuture;
use tower::{Layer, Service};

use super::{Trace, Tracer, trace::HEADER};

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
        let parent = request
            .headers()
            .get(HEADER)
            .and_then(|header| Trace::from_header(header.to_str().ok()?));
        let method = request.uri().path().rsplit('.').next().unwrap_or_default();
        let mut span = self.tracer.child(&parent.unwrap_or_default(), method);
        request.extensions_mut().insert(span.trace());

        let response = self.inner.call(request);
        Box::pin(async move {
            let response = response.await?;
            if let Some(status) = tonic::Status::from_header_map(response.headers()) {
                span.fail(status.message());
            }
            Ok(response)
        })
    }
}
