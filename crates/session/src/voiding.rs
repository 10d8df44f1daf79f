//! Voiding the resume token that a client has used.
//!
//! The account voids it once the client has its new one. A crash of the account's pod could undo that, so the gate repeats
//! it until SQL has it. An account that has been recovered takes no resume until the repetitions have had time to arrive.

use cellmesh_proto::{
    Micros, SECOND,
    shard::{Login, Payload, VoidTokens, payload},
};

/// How often a gate repeats that a token is void.
pub const VOIDING_PERIOD: Micros = SECOND / 4;

pub(crate) enum Voiding {
    /// The `Welcome` may have been lost, and then the client has only the old token.
    AwaitingClient(VoidTokens),
    Repeating {
        tokens: VoidTokens,
        due_at: Micros,
    },
    Done,
}

impl Voiding {
    pub(crate) fn after(login: &Login) -> Self {
        match login.attempt {
            0 => Self::Done,
            attempt => Self::AwaitingClient(VoidTokens {
                origin: login.origin,
                attempt,
            }),
        }
    }

    /// The client has its new token.
    pub(crate) fn start(&mut self) {
        if let Self::AwaitingClient(tokens) = *self {
            *self = Self::Repeating { tokens, due_at: 0 };
        }
    }

    pub(crate) fn due_at(&self) -> Option<Micros> {
        match self {
            Self::Repeating { due_at, .. } => Some(*due_at),
            Self::AwaitingClient(_) | Self::Done => None,
        }
    }

    /// The note to send to the account now, if one is due.
    pub(crate) fn poll(&mut self, now: Micros) -> Option<Payload> {
        let Self::Repeating { tokens, due_at } = self else {
            return None;
        };
        if now < *due_at {
            return None;
        }
        *due_at = now + VOIDING_PERIOD;
        Some(Payload {
            body: Some(payload::Body::VoidTokens(*tokens)),
            ..Payload::default()
        })
    }
}
