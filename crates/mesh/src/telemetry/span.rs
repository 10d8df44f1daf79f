//! Spans. They are built here and not by the SDK's tracer, because a shard chooses its spans' ids
//! itself, and reports them only when they have ended.

use std::{
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use cellmesh_proto::{Micros, TraceContext, shard};
use opentelemetry::{
    InstrumentationScope, KeyValue, SpanId, TraceFlags, TraceId, Value,
    trace::{Event, Link, SpanContext, SpanKind, Status, TraceState},
};
use opentelemetry_sdk::trace::{BatchSpanProcessor, SpanData, SpanProcessor};

use super::Trace;

/// A piece of work in a trace. It ends when dropped, and costs nothing if the trace is not sampled.
#[derive(Debug, Default)]
pub struct Span(Option<Box<Open>>);

#[derive(Debug)]
struct Open {
    context: TraceContext,
    data: SpanData,
    processor: Arc<BatchSpanProcessor>,
}

/// The machine's own time, which spans go by.
pub fn wall_clock() -> Micros {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as Micros
}

impl Span {
    pub(super) fn start(
        processor: &Arc<BatchSpanProcessor>,
        context: TraceContext,
        parent: Option<TraceContext>,
        name: String,
    ) -> Self {
        Self(Some(Box::new(Open {
            context,
            data: new_data(context, parent, name),
            processor: Arc::clone(processor),
        })))
    }

    /// Whether the span will be exported.
    pub fn is_sampled(&self) -> bool {
        self.0.is_some()
    }

    /// The context for work that this span causes now.
    pub fn trace(&self) -> Trace {
        let Some(open) = &self.0 else {
            return Trace::default();
        };
        let context = TraceContext {
            sent_at: wall_clock(),
            ..open.context
        };
        Trace(context.encode())
    }

    /// Whether an encoded context is in the same trace.
    pub fn is_in(&self, trace: &[u8]) -> bool {
        let open = self.0.as_ref();
        open.is_some_and(|open| trace.starts_with(&open.context.trace_id))
    }

    /// Adds an attribute. The value is made only if the span is sampled.
    #[must_use]
    pub fn with<V: Into<Value>>(mut self, key: &'static str, value: impl FnOnce() -> V) -> Self {
        if let Some(open) = &mut self.0 {
            open.data.attributes.push(KeyValue::new(key, value()));
        }
        self
    }

    /// Marks the span as that of a request which this process serves.
    #[must_use]
    pub fn of_server(self) -> Self {
        self.of_kind(SpanKind::Server)
    }

    /// Marks the span as that of a request which this process makes.
    #[must_use]
    pub fn of_client(self) -> Self {
        self.of_kind(SpanKind::Client)
    }

    fn of_kind(mut self, kind: SpanKind) -> Self {
        if let Some(open) = &mut self.0 {
            open.data.span_kind = kind;
        }
        self
    }

    /// Marks the work as failed. `code` is exported, so it must hold nothing that a player has sent.
    pub fn fail(&mut self, code: &str) {
        if let Some(open) = &mut self.0 {
            mark_failed(&mut open.data, code);
        }
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        if let Some(mut open) = self.0.take() {
            open.data.end_time = SystemTime::now();
            open.processor.on_end(open.data);
        }
    }
}

/// A shard's span, as the SDK exports it.
pub(super) fn from_shard(span: shard::Span) -> Option<SpanData> {
    let time = |micros| UNIX_EPOCH + Duration::from_micros(micros);
    let context = TraceContext::decode(&span.context)?;
    let cause = TraceContext::decode(&span.cause)?;

    let mut data = new_data(context, (!cause.is_link).then_some(cause), span.name);
    if cause.is_link {
        data.links
            .links
            .push(Link::with_context(sdk_context(cause)));
    }
    data.start_time = time(span.start);
    data.end_time = time(span.end);
    for (key, value) in span.attributes {
        data.attributes.push(KeyValue::new(key, value));
    }
    for line in span.events {
        let event = Event::new(line, data.end_time, Vec::new(), 0);
        data.events.events.push(event);
    }
    if let Some(code) = &span.error {
        mark_failed(&mut data, code);
    }
    Some(data)
}

fn new_data(context: TraceContext, parent: Option<TraceContext>, name: String) -> SpanData {
    let now = SystemTime::now();
    SpanData {
        span_context: sdk_context(context),
        parent_span_id: parent.map_or(SpanId::INVALID, |parent| SpanId::from_bytes(parent.span_id)),
        parent_span_is_remote: false,
        span_kind: SpanKind::Internal,
        name: name.into(),
        start_time: now,
        end_time: now,
        attributes: Vec::new(),
        dropped_attributes_count: 0,
        events: Default::default(),
        links: Default::default(),
        status: Status::Unset,
        instrumentation_scope: InstrumentationScope::builder("cellmesh").build(),
    }
}

fn sdk_context(context: TraceContext) -> SpanContext {
    SpanContext::new(
        TraceId::from_bytes(context.trace_id),
        SpanId::from_bytes(context.span_id),
        TraceFlags::SAMPLED,
        false,
        TraceState::NONE,
    )
}

fn mark_failed(data: &mut SpanData, code: &str) {
    data.status = Status::error(code.to_owned());
    let attribute = KeyValue::new("error.type", code.to_owned());
    data.attributes.push(attribute);
}
