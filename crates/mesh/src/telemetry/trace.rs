//! Trace contexts, as they travel between pods.

use bytes::Bytes;
use cellmesh_proto::TraceContext;

/// The header of W3C's Trace Context.
pub const TRACEPARENT: &str = "traceparent";

/// An encoded [`TraceContext`]. Empty if the trace is not sampled.
#[derive(Clone, Debug, Default)]
pub struct Trace(pub Bytes);

impl Trace {
    /// Whether this is part of a sampled trace.
    pub fn is_sampled(&self) -> bool {
        self.context().is_some()
    }

    /// The trace id in hex, for a log line.
    pub fn id(&self) -> Option<String> {
        Some(hex::encode(self.context()?.trace_id))
    }

    /// The trace that a gRPC request is being served in.
    pub fn of<T>(request: &tonic::Request<T>) -> Self {
        request.extensions().get().cloned().unwrap_or_default()
    }

    /// A gRPC request that continues this trace.
    pub fn request<T>(&self, message: T) -> tonic::Request<T> {
        let mut request = tonic::Request::new(message);
        if let Some(Ok(header)) = self.traceparent().map(|header| header.parse()) {
            request.metadata_mut().insert(TRACEPARENT, header);
        }
        request
    }

    /// The value of the [`TRACEPARENT`] header.
    pub fn traceparent(&self) -> Option<String> {
        let context = self.context()?;
        let trace_id = hex::encode(context.trace_id);
        Some(format!("00-{trace_id}-{}-01", hex::encode(context.span_id)))
    }

    pub(super) fn from_traceparent(header: &str) -> Option<Self> {
        let [_, trace_id, span_id, flags] = header.split('-').collect::<Vec<_>>()[..] else {
            return None;
        };
        let is_sampled = u8::from_str_radix(flags, 16).ok()? & 1 == 1;
        let context = TraceContext {
            trace_id: hex::FromHex::from_hex(trace_id).ok()?,
            span_id: hex::FromHex::from_hex(span_id).ok()?,
            sent_at: 0,
            depth: 0,
            is_link: false,
        };
        is_sampled.then(|| Self(context.encode()))
    }

    pub(super) fn context(&self) -> Option<TraceContext> {
        TraceContext::decode(&self.0)
    }
}
