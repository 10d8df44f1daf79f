//! Trace contexts, as they travel between pods, and spans.

use bytes::Bytes;
use opentelemetry::{
    Context, KeyValue, SpanId, TraceFlags, TraceId, Value,
    trace::{Span as _, SpanContext, Status, TraceContextExt, TraceState},
};

pub(super) const HEADER: &str = "traceparent";

/// A trace context as mail carries it: the trace id, the span id and the flags. Empty if the trace
/// is not sampled.
#[derive(Clone, Debug, Default)]
pub struct Trace(pub Bytes);

impl Trace {
    /// Whether this is part of a sampled trace.
    pub fn is_sampled(&self) -> bool {
        self.ids().is_some()
    }

    /// The trace id in hex, for a log line.
    pub fn id(&self) -> Option<String> {
        self.ids().map(|(trace, _)| trace.to_string())
    }

    /// The trace that a gRPC request is being served in.
    pub fn of<T>(request: &tonic::Request<T>) -> Self {
        request.extensions().get().cloned().unwrap_or_default()
    }

    /// A gRPC request that continues this trace.
    pub fn request<T>(&self, message: T) -> tonic::Request<T> {
        let mut request = tonic::Request::new(message);
        if let Some(Ok(header)) = self
            .ids()
            .map(|(trace, span)| format!("00-{trace}-{span}-01").parse())
        {
            request.metadata_mut().insert(HEADER, header);
        }
        request
    }

    pub(super) fn from_header(header: &str) -> Option<Self> {
        let [_, trace, span, flags] = header.split('-').collect::<Vec<_>>()[..] else {
            return None;
        };
        let sampled = TraceFlags::new(u8::from_str_radix(flags, 16).ok()?).is_sampled();
        Some(Self::new(
            TraceId::from_hex(trace).ok()?,
            SpanId::from_hex(span).ok()?,
        ))
        .filter(|_| sampled)
    }

    pub(super) fn context(&self) -> Option<Context> {
        let (trace, span) = self.ids()?;
        let parent = SpanContext::new(trace, span, TraceFlags::SAMPLED, true, TraceState::NONE);
        Some(Context::new().with_remote_span_context(parent))
    }

    fn new(trace: TraceId, span: SpanId) -> Self {
        Self(
            [
                &trace.to_bytes()[..],
                &span.to_bytes(),
                &[TraceFlags::SAMPLED.to_u8()],
            ]
            .concat()
            .into(),
        )
    }

    fn ids(&self) -> Option<(TraceId, SpanId)> {
        let (trace, rest) = self.0.split_first_chunk()?;
        Some((
            TraceId::from_bytes(*trace),
            SpanId::from_bytes(*rest.first_chunk()?),
        ))
    }
}

/// A piece of work in a trace. It ends when dropped, and costs nothing if the trace is not sampled.
#[derive(Debug, Default)]
pub struct Span(pub(super) Option<Box<opentelemetry_sdk::trace::Span>>);

impl Span {
    /// The context for work that this span causes.
    pub fn trace(&self) -> Trace {
        let context = self.0.as_ref().map(|span| span.span_context());
        context
            .map(|context| Trace::new(context.trace_id(), context.span_id()))
            .unwrap_or_default()
    }

    /// Adds an attribute. The value is made only if the span is sampled.
    #[must_use]
    pub fn with<V: Into<Value>>(mut self, key: &'static str, value: impl FnOnce() -> V) -> Self {
        if let Some(span) = &mut self.0 {
            span.set_attribute(KeyValue::new(key, value()));
        }
        self
    }

    /// Marks the work as failed.
    pub fn fail(&mut self, reason: &str) {
        if let Some(span) = &mut self.0 {
            span.set_status(Status::error(reason.to_owned()));
        }
    }
}
