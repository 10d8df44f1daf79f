//! A shard's spans. Their ids are hashes, so that tracing takes none of the game's random numbers,
//! and a replay makes the same ones.

use std::time::Instant;

use cellmesh_proto::{
    Micros, TraceContext, digest,
    shard::{Id, Span, TracedReply},
};

use super::{Observation, stopwatch};
use crate::shard::{
    Shard,
    domain::{Address, NO_TRACE, Trace},
    replication::link_of,
};

/// A trace follows a chain of so many handlers.
const DEPTH_MAX: u8 = 64;
/// A timer counts as so many handlers, so that one which sets itself again is not traced for ever.
const TIMER_DEPTH: u8 = 16;
/// Further spans of one step are dropped.
const SPANS_MAX: usize = 4096;

/// The context that a timer keeps. The timer will start a trace of its own, which links to this one.
pub(crate) fn as_link(trace: &Trace) -> Trace {
    let link = |context: TraceContext| TraceContext {
        is_link: true,
        depth: context.depth.saturating_add(TIMER_DEPTH),
        ..context
    };
    TraceContext::decode(trace).map_or_else(Trace::new, |context| link(context).encode())
}

/// Tells a client's gate that a traced call has been answered.
pub(crate) fn report_reply(shard: &mut Shard, part: Address, refusal: Option<&str>, trace: &Trace) {
    if !trace.is_empty()
        && let Some(link) = link_of(&mut shard.world, part)
        && let Some(session) = link.binding().session
    {
        let replies = &mut shard.out.mail_for_gate_of(session).traced_replies;
        replies.push(TracedReply {
            connection: session.low,
            trace: trace.clone(),
            refusal: refusal.map(str::to_owned),
        });
    }
}

impl Observation {
    /// Starts a span for an entity. `None` if its cause is not traced, or is too deep.
    pub(super) fn start_span(
        &mut self,
        cause: &Trace,
        entity: Id,
        name: impl FnOnce() -> String,
    ) -> Option<Span> {
        let parent = TraceContext::decode(cause).filter(|parent| parent.depth < DEPTH_MAX)?;
        self.span_count += 1;
        let [shard, generation, version] = self.step;
        let place = [shard, generation, version, self.span_count].map(u64::to_be_bytes);
        let seed = [&cause[..], place.as_flattened()];
        let context = TraceContext {
            trace_id: if parent.is_link {
                digest(&[b"trace", seed[0], seed[1]])
            } else {
                parent.trace_id
            },
            span_id: digest(&seed),
            sent_at: self.wall_clock,
            depth: parent.depth + 1,
            is_link: false,
        };
        Some(Span {
            context: context.encode(),
            cause: cause.clone(),
            name: name(),
            start: self.time_of(stopwatch()),
            attributes: [("cellmesh.entity.id".to_owned(), entity.to_string())].into(),
            ..Span::default()
        })
    }

    /// A span with no end ends now.
    pub(super) fn end_span(&mut self, mut span: Span) {
        if span.end == 0 {
            span.end = self.time_of(stopwatch());
        }
        if self.spans.len() < SPANS_MAX {
            self.spans.push(span);
        }
    }

    pub(super) fn time_of(&self, instant: Instant) -> Micros {
        let into_step = self.began.map(|began| instant - began).unwrap_or_default();
        self.wall_clock + into_step.as_micros() as Micros
    }

    /// Shows the time for which a message has waited, if an earlier step or another pod sent it.
    pub(super) fn report_queue(&mut self, cause: &Trace, entity: Id) {
        if let Some(span) = self.span_since(cause, entity, || "queue".to_owned()) {
            self.end_span(span);
        }
    }

    /// Shows the way of a durable call or its outcome, which includes the sender's commit. Returns the
    /// trace for its handler, in which that time does not count as a queue's again.
    pub(crate) fn report_delivery(&mut self, cause: &Trace, entity: Id) -> Trace {
        let Some(context) = TraceContext::decode(cause) else {
            return cause.clone();
        };
        if let Some(span) = self.span_since(cause, entity, || "durable delivery".to_owned()) {
            self.end_span(span);
        }
        TraceContext {
            sent_at: 0,
            ..context
        }
        .encode()
    }

    /// Shows a wait that has ended with no reply. Returns the trace of what follows from that.
    pub(crate) fn report_timeout(&mut self, cause: &Trace, entity: Id, call: &str) -> Trace {
        let Some(mut span) = self.span_since(cause, entity, || format!("wait for {call}")) else {
            return cause.clone();
        };
        span.error = Some("timeout".to_owned());
        let trace = span.context.clone();
        self.end_span(span);
        trace
    }

    fn span_since(
        &mut self,
        cause: &Trace,
        entity: Id,
        name: impl FnOnce() -> String,
    ) -> Option<Span> {
        let sent = TraceContext::decode(cause)?;
        if sent.is_link || !(1..self.wall_clock).contains(&sent.sent_at) {
            return None;
        }
        Some(Span {
            start: sent.sent_at,
            ..self.start_span(cause, entity, name)?
        })
    }

    /// The trace of what follows from a message, such as its reply: that of its handler if one has
    /// just run, and else the message's own.
    pub(crate) fn after_handler(&self, cause: &Trace) -> Trace {
        match &self.last_handler {
            _ if cause.is_empty() => NO_TRACE.clone(),
            Some(last) if last.cause == *cause => last.own.clone(),
            _ => cause.clone(),
        }
    }

    /// Has a trace show the wait until this step is in SQL. A trace shows that once for a step.
    pub(crate) fn awaits_commit(&mut self, trace: &Trace) {
        let Some(context) = TraceContext::decode(trace) else {
            return;
        };
        let is_known = |known: &Trace| known.starts_with(&context.trace_id);
        if !self.commit_traces.iter().any(is_known) {
            self.commit_traces.push(trace.clone());
        }
    }
}
