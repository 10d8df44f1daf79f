//! Voiding the resume token that a client has used.
//!
//! The account voids the old token once the client has its new one. A crash of the account's pod
//! could undo the voiding, so the gate repeats its request until SQL has it. A recovered account
//! takes no resume until the repeated requests have had time to arrive.
//!
//! | State | Ends when |
//! |---|---|
//! | `AwaitingClient` | A ping says that the client has the `Welcome`, and so the new token |
//! | `Repeating` | The account confirms that SQL has the voiding |
//! | `Done` | Never. A fresh login starts here, since it used no token |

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

    /// Starts voiding, now that the client has its new token.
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

    /// The payload to send to the account now, if one is due.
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
