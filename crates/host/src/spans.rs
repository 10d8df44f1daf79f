//! Opens a span for each traced input of a step. The shard itself only passes trace contexts on.

use std::fmt::Display;

use bytes::Bytes;
use cellmesh_mesh::telemetry::{Span, Trace, Tracer};
use cellmesh_proto::shard::{Answer, Id, Mail, MailBatch, answer, payload};
use prost::Message;

/// The spans of one step. They end when this is dropped.
pub(crate) struct Spans<'a> {
    tracer: &'a Tracer,
    shard: &'a str,
    open: Vec<Span>,
}

impl<'a> Spans<'a> {
    pub(crate) fn new(tracer: &'a Tracer, shard: &'a str) -> Self {
        Self {
            tracer,
            shard,
            open: Vec::new(),
        }
    }

    /// Returns the batch's mail, with each trace context replaced by that of a new child span.
    pub(crate) fn mail(&mut self, batch: MailBatch) -> Bytes {
        let Some(Ok(mut mail)) = batch.traced.then(|| Mail::decode(batch.mail.clone())) else {
            return batch.mail;
        };
        for envelope in &mut mail.envelopes {
            let Some(payload) = &mut envelope.payload else {
                continue;
            };
            let name = match &payload.body {
                Some(payload::Body::Call(call)) => &call.name,
                Some(payload::Body::Login(_)) => "Login",
                Some(payload::Body::Attach(_)) => "Attach",
                Some(payload::Body::Response(_)) => "reply",
                Some(payload::Body::Location(_)) => "Location",
                _ => "mail",
            };
            self.begin(
                &mut payload.trace,
                format_args!("handle {name:.64}"),
                envelope.to.and_then(|to| to.entity),
            );
        }
        for transfer in &mut mail.transfers {
            self.begin(&mut transfer.trace, "claim entity", transfer.entity);
        }
        mail.encode_to_vec().into()
    }

    pub(crate) fn answer(&mut self, mut answer: Answer) -> Answer {
        let name = match answer.body {
            Some(answer::Body::Loaded(_)) => "load entity",
            Some(answer::Body::Claimed(_)) => "admit entity",
            Some(answer::Body::InstanceStatus(_)) => "open space",
            _ => "handle PathFound",
        };
        self.begin(&mut answer.trace, name, answer.entity);
        answer
    }

    fn begin(&mut self, context: &mut Bytes, name: impl Display, entity: Option<Id>) {
        let span = self.tracer.child(&Trace(context.clone()), name);
        if span.trace().is_sampled() {
            *context = span.trace().0;
            let entity = || entity.unwrap_or_default().to_string();
            self.open.push(
                span.with("shard", || self.shard.to_owned())
                    .with("entity", entity),
            );
        }
    }
}
