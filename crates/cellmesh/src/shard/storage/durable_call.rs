//! What a durable call's row in SQL holds.

use bytes::Bytes;
use cellmesh_proto::shard::{self as wire, Id, Part, Purpose};

use crate::{
    message::Topic,
    shard::{
        domain::{Address, Call, Malformed, Trace, optional, required},
        execution::{Asker, CallResult, result_from_wire, result_to_wire},
    },
};

#[derive(Clone)]
pub(crate) struct DurableCall {
    pub(crate) id: Id,
    pub(crate) from: Address,
    pub(super) to: Address,
    pub(super) kind: DurableKind,
    /// What the receiver gets, and what the handler of the outcome gets back.
    pub(super) call: Call,
    /// Whether the sender handles the outcome. A refusal goes back even if not.
    pub(super) wants_reply: bool,
    /// Who else waits for the outcome.
    pub(crate) relay: Option<Asker>,
    /// The function that sent it also changed its entity or a resource, which may be its payment.
    pub(crate) is_paid: bool,
    pub(crate) trace: Trace,
    /// Present on the way back.
    pub(super) outcome: Option<Outcome>,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum DurableKind {
    /// To a handler, from an entity or an operator.
    Call,
    /// From a base part to itself. No fetch shows its row until it is due.
    Timer,
    /// Makes the receiver. The call's arguments are the new entity's record.
    Creation,
    /// An encoded external request, which the persistence service answers.
    External(Bytes),
    /// An operator ends an account's session. The call's arguments are an encoded `Close`.
    Kick,
    /// An operator destroys the receiver.
    Erasure,
}

#[derive(Clone)]
pub(super) struct Outcome {
    /// For an external request, the reply is an encoded `ExternalResult`.
    pub(super) result: CallResult,
    /// The sender's base part has passed it on to the cell part.
    pub(super) is_for_cell: bool,
    /// The paths of the handlers that have taken it, while another has failed to.
    pub(super) handled_by: Vec<String>,
}

impl DurableCall {
    pub(crate) fn new(id: Id, from: Address, to: Address, kind: DurableKind, call: Call) -> Self {
        Self {
            id,
            from,
            to,
            kind,
            call,
            wants_reply: false,
            relay: None,
            is_paid: false,
            trace: Trace::new(),
            outcome: None,
        }
    }

    /// The part that the row is on its way to. An outcome goes first to the sender's base part, if
    /// the sender has one.
    pub(crate) fn destination(&self) -> Address {
        match &self.outcome {
            None => self.to,
            Some(outcome) if self.from.id.has_base() && !outcome.is_for_cell => {
                Address::new(self.from.id, Part::Base)
            }
            Some(_) => Address::cell(self.from.id),
        }
    }

    /// About how many bytes it takes.
    pub(crate) fn size(&self) -> usize {
        let request = if let DurableKind::External(request) = &self.kind {
            request.len()
        } else {
            0
        };
        let reply = self
            .outcome
            .as_ref()
            .and_then(|outcome| outcome.result.as_ref().ok());
        self.call.size() + request + reply.map_or(0, Bytes::len)
    }

    /// Whether the persistence service is to act on it.
    pub(super) fn is_for_outside(&self) -> bool {
        matches!(self.kind, DurableKind::External(_)) && self.outcome.is_none()
    }

    /// What handles its outcome.
    pub(super) fn outcome_topic(&self) -> Topic {
        if self.kind == DurableKind::Creation {
            Topic::Created
        } else {
            Topic::Reply
        }
    }

    /// Turns it round.
    pub(super) fn with_result(self, result: CallResult) -> Self {
        Self {
            outcome: Some(Outcome {
                result,
                is_for_cell: false,
                handled_by: Vec::new(),
            }),
            ..self
        }
    }

    /// Addresses its outcome to the sender's cell part, or else to the base part.
    pub(super) fn for_cell(mut self, is_for_cell: bool) -> Self {
        if let Some(outcome) = &mut self.outcome {
            outcome.is_for_cell = is_for_cell;
        }
        self
    }
}

impl TryFrom<wire::DurableCall> for DurableCall {
    type Error = Malformed;

    fn try_from(row: wire::DurableCall) -> Result<Self, Malformed> {
        let call: wire::Call = required(row.call, "a durable call's call")?;
        let kind = match call.purpose() {
            _ if row.is_timer => DurableKind::Timer,
            _ if !row.external_request.is_empty() => DurableKind::External(row.external_request),
            Purpose::Creation => DurableKind::Creation,
            Purpose::Kick => DurableKind::Kick,
            Purpose::Erasure => DurableKind::Erasure,
            _ => DurableKind::Call,
        };
        let outcome = match row.response {
            Some(response) => Some(Outcome {
                result: result_from_wire(response.outcome)?,
                is_for_cell: row.is_for_cell,
                handled_by: row.handled_by,
            }),
            None => None,
        };
        Ok(Self {
            id: required(row.id, "a durable call's id")?,
            from: required(row.from, "a durable call's sender")?,
            to: required(row.to, "a durable call's receiver")?,
            kind,
            wants_reply: call.wants_reply,
            call: call.into(),
            relay: optional(row.relay)?,
            is_paid: row.is_paid,
            trace: row.trace,
            outcome,
        })
    }
}

impl From<DurableCall> for wire::DurableCall {
    fn from(durable: DurableCall) -> Self {
        let mut row = Self {
            id: Some(durable.id),
            from: Some(durable.from.into()),
            to: Some(durable.to.into()),
            relay: durable.relay.map(Into::into),
            is_paid: durable.is_paid,
            trace: durable.trace,
            ..Self::default()
        };

        let mut call = wire::Call {
            wants_reply: durable.wants_reply,
            ..durable.call.into()
        };
        match durable.kind {
            DurableKind::Call => {}
            DurableKind::Timer => row.is_timer = true,
            DurableKind::Creation => call.set_purpose(Purpose::Creation),
            DurableKind::External(request) => row.external_request = request,
            DurableKind::Kick => call.set_purpose(Purpose::Kick),
            DurableKind::Erasure => call.set_purpose(Purpose::Erasure),
        }
        row.call = Some(call);

        if let Some(outcome) = durable.outcome {
            row.response = Some(wire::Response {
                asker: None,
                outcome: result_to_wire(outcome.result),
            });
            row.is_for_cell = outcome.is_for_cell;
            row.handled_by = outcome.handled_by;
        }
        row
    }
}
