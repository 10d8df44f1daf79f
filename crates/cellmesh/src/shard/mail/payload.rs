//! What one part can say to another, and the envelope that it travels in.

use cellmesh_proto::{
    Destination,
    shard::{self as wire, Id, Purpose, payload::Body},
};

use super::{Location, relations::RelationChange};
use crate::{
    Refusal,
    shard::{
        base::{Attach, Watch},
        domain::{Address, Call, Malformed, Place, Trace, required},
        execution::{Response, result_from_wire, result_to_wire},
    },
};

#[derive(Clone)]
pub(crate) enum Payload {
    /// With a ticket, the sender waits for a [`Response`].
    Call {
        call: Call,
        ticket: Option<Id>,
    },
    /// A part's call to itself, which has waited for a commit.
    AfterCommit(Call),
    Event(Call),
    /// For a space's own entity, from another of the space's cells.
    Hook(Call),
    /// Makes the receiver.
    Create {
        order: Call,
        ticket: Option<Id>,
    },
    Response(Box<Response>),
    Relation(RelationChange),

    /// From an account to its avatar, or from a base part to its cell part.
    Attach(Box<Attach>),
    /// From an avatar to its account: the avatar does not have the client of this turn.
    HandBack {
        turn: u64,
        refusal: Option<Box<Refusal>>,
    },
    Watch(Watch),
    /// For the clients that see the receiver. At a base shard itself, for all that logged in there.
    Broadcast(Call),
    /// To the first base shard, which passes it on to each as a [`Broadcast`](Self::Broadcast).
    BroadcastToAll(Call),

    /// From a cell part to its home.
    Location(Box<Location>),
    /// From an instance that closes to its fallback home, for an entity that was made there.
    DirectoryTransfer(Id, Box<Location>),
    /// From a base part to its cell part.
    Teleport(Place),
    CloseSpace,
    /// From one cell of a space to another.
    Border(Box<wire::Border>),
    /// The last message of a stream.
    End,
}

impl Payload {
    /// About how many bytes of the game's own it carries.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Call { call, .. }
            | Self::AfterCommit(call)
            | Self::Event(call)
            | Self::Hook(call)
            | Self::Create { order: call, .. }
            | Self::Broadcast(call)
            | Self::BroadcastToAll(call) => call.size(),
            Self::Response(response) => match &response.result {
                Ok(reply) => reply.len(),
                Err(refusal) => refusal.reason().len(),
            },
            _ => 0,
        }
    }

    pub(crate) fn into_wire(self, trace: &Trace) -> wire::Payload {
        let body = match self {
            Self::Call { call, ticket } => Body::Call(wire::Call {
                ticket,
                ..call.into()
            }),
            Self::AfterCommit(call) => Body::Call(call.into_wire(Purpose::AfterCommit)),
            Self::Event(call) => Body::Call(call.into_wire(Purpose::Event)),
            Self::Hook(call) => Body::Call(call.into_wire(Purpose::Hook)),
            Self::Create { order, ticket } => Body::Call(wire::Call {
                ticket,
                ..order.into_wire(Purpose::Creation)
            }),
            Self::Response(response) => Body::Response(wire::Response {
                asker: Some(response.asker.into()),
                outcome: result_to_wire(response.result),
            }),
            Self::Relation(change) => Body::RelationChange(change.into()),
            Self::Attach(attach) => Body::Attach((*attach).into()),
            Self::HandBack { turn, refusal } => Body::HandBack(wire::HandBack {
                turn,
                refusal: refusal.map(|refusal| refusal.into_wire()),
            }),
            Self::Watch(watch) => Body::Watch(watch.into()),
            Self::Broadcast(call) => Body::Broadcast(call.into()),
            Self::BroadcastToAll(call) => Body::BroadcastToAll(call.into()),
            Self::Location(location) => Body::Location((*location).into()),
            Self::DirectoryTransfer(id, location) => {
                Body::DirectoryTransfer(wire::LocationReport {
                    entity: Some(id),
                    location: Some((*location).into()),
                })
            }
            Self::Teleport(place) => Body::Teleport(place.into()),
            Self::CloseSpace => Body::CloseSpace(wire::CloseSpace {}),
            Self::Border(border) => Body::Border(border),
            Self::End => Body::End(wire::End {}),
        };
        wire::Payload {
            trace: trace.clone(),
            body: Some(body),
        }
    }
}

impl TryFrom<Body> for Payload {
    type Error = Malformed;

    fn try_from(body: Body) -> Result<Self, Malformed> {
        Ok(match body {
            Body::Call(call) => match call.purpose() {
                Purpose::AfterCommit => Self::AfterCommit(call.into()),
                Purpose::Event => Self::Event(call.into()),
                Purpose::Hook => Self::Hook(call.into()),
                Purpose::Creation => Self::Create {
                    ticket: call.ticket,
                    order: call.into(),
                },
                Purpose::Unspecified | Purpose::Kick | Purpose::Erasure => Self::Call {
                    ticket: call.ticket,
                    call: call.into(),
                },
            },
            Body::Response(response) => Self::Response(Box::new(Response {
                asker: required(response.asker, "a response's asker")?,
                result: result_from_wire(response.outcome)?,
            })),
            Body::RelationChange(change) => Self::Relation(change.try_into()?),
            Body::Attach(attach) => Self::Attach(Box::new(attach.try_into()?)),
            Body::HandBack(hand_back) => Self::HandBack {
                turn: hand_back.turn,
                refusal: hand_back
                    .refusal
                    .map(|refusal| Box::new(Refusal::from_wire(refusal))),
            },
            Body::Watch(watch) => Self::Watch(watch.into()),
            Body::Broadcast(call) => Self::Broadcast(call.into()),
            Body::BroadcastToAll(call) => Self::BroadcastToAll(call.into()),
            Body::Location(location) => Self::Location(Box::new(location.try_into()?)),
            Body::DirectoryTransfer(report) => Self::DirectoryTransfer(
                required(report.entity, "a report's entity")?,
                Box::new(required(report.location, "a report's location")?),
            ),
            Body::Teleport(place) => Self::Teleport(place.into()),
            Body::CloseSpace(_) => Self::CloseSpace,
            Body::Border(border) => Self::Border(border),
            Body::End(_) => Self::End,
            Body::Login(_) | Body::Disconnect(_) | Body::VoidTokens(_) => {
                return Err(Malformed("a payload that one part may send to another"));
            }
        })
    }
}

/// A payload on its way, outside any stream.
pub(crate) struct Message {
    pub(crate) from: Address,
    pub(crate) to: Address,
    pub(crate) payload: Payload,
    pub(crate) trace: Trace,
}

/// One numbered item of a stream. Its body is read only by the shard that has its receiver.
pub(crate) struct Envelope {
    pub(crate) from: Address,
    pub(crate) to: Address,
    /// From a client, this is the session.
    pub(crate) stream: Id,
    pub(crate) number: u64,
    /// The lowest number that the sender still holds.
    pub(crate) floor: u64,
    /// From a client: the turn of control that it was sent in.
    pub(crate) turn: u64,
    pub(crate) reply_to: Option<Destination>,
    /// How many shards have passed it on.
    pub(crate) forwards: u32,
    pub(crate) body: Body,
    pub(crate) trace: Trace,
}

impl TryFrom<wire::Envelope> for Envelope {
    type Error = Malformed;

    fn try_from(envelope: wire::Envelope) -> Result<Self, Malformed> {
        let payload: wire::Payload = required(envelope.payload, "an envelope's payload")?;
        Ok(Self {
            from: required(envelope.from, "an envelope's sender")?,
            to: required(envelope.to, "an envelope's receiver")?,
            stream: required(envelope.stream, "an envelope's stream")?,
            number: envelope.number,
            floor: envelope.floor,
            turn: envelope.turn,
            reply_to: Destination::of(envelope.reply_to),
            forwards: envelope.forwards,
            body: required(payload.body, "a payload's body")?,
            trace: payload.trace,
        })
    }
}

impl From<Envelope> for wire::Envelope {
    fn from(envelope: Envelope) -> Self {
        Self {
            from: Some(envelope.from.into()),
            to: Some(envelope.to.into()),
            stream: Some(envelope.stream),
            number: envelope.number,
            floor: envelope.floor,
            turn: envelope.turn,
            reply_to: envelope.reply_to.and_then(Destination::route),
            forwards: envelope.forwards,
            payload: Some(wire::Payload {
                trace: envelope.trace,
                body: Some(envelope.body),
            }),
        }
    }
}
