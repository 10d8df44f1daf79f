//! A trace's context, as mail and stored calls carry it.

use bytes::{Buf, BufMut, Bytes};

use crate::Micros;

/// The byte that follows the ids, as in W3C's `traceparent`.
const SAMPLED: u8 = 1;

/// A place in a sampled trace. Work that is not traced has no context, and so empty bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceContext {
    /// The trace.
    pub trace_id: [u8; 16],
    /// The span that has caused the work.
    pub span_id: [u8; 8],
    /// When the work was caused, by that machine's clock. Zero if that is not known.
    pub sent_at: Micros,
    /// How many handlers have led here. Handlers that cause each other without end are traced only
    /// up to a depth.
    pub depth: u8,
    /// The work is a timer, which starts a trace of its own and links to this one.
    pub is_link: bool,
}

impl TraceContext {
    /// `None` for work that is not traced.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (trace_id, rest) = bytes.split_first_chunk()?;
        let (span_id, rest) = rest.split_first_chunk()?;
        // A call that was stored in format 1 may end after its flags.
        let mut rest = rest.get(1..).unwrap_or_default();
        Some(Self {
            trace_id: *trace_id,
            span_id: *span_id,
            sent_at: rest.try_get_u64().unwrap_or(0),
            depth: rest.try_get_u8().unwrap_or(0),
            is_link: rest.try_get_u8() == Ok(1),
        })
    }

    /// The reverse of [`decode`](Self::decode).
    pub fn encode(self) -> Bytes {
        let mut bytes = [&self.trace_id[..], &self.span_id, &[SAMPLED]].concat();
        bytes.put_u64(self.sent_at);
        bytes.put_u8(self.depth);
        bytes.put_u8(self.is_link.into());
        bytes.into()
    }
}
