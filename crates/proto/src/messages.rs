//! Constructors and readers of the generated messages.

use crate::{client, mesh, pathfinding, shard};

impl client::Close {
    /// A reason to close a connection. docs/protocol.md lists the codes.
    pub fn new(code: &str, reason: impl Into<String>) -> Self {
        Self {
            code: code.to_owned(),
            reason: reason.into(),
        }
    }
}

impl client::Refusal {
    /// One of the engine's refusals. docs/protocol.md lists the codes.
    pub fn new(code: &str, reason: impl Into<String>) -> Self {
        Self {
            code: code.to_owned(),
            reason: reason.into(),
            ..Self::default()
        }
    }

    /// This refusal, for a call with this outcome.
    #[must_use]
    pub fn with_outcome(self, outcome: client::Outcome) -> Self {
        Self {
            outcome: outcome.into(),
            ..self
        }
    }
}

impl shard::Relation {
    /// A relation to the part `other`, which has this role for the holder.
    pub fn new(role: shard::Role, name: &str, other: shard::Address) -> Self {
        Self {
            role: role.into(),
            name: name.to_owned(),
            other: Some(other),
        }
    }
}

impl mesh::Service {
    /// The name that people, subcommands and traces use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unspecified => "unknown",
            Self::Gate => "gate",
            Self::Base => "base",
            Self::GameCell => "game-cell",
            Self::Pathfinding => "pathfinding",
            Self::Persistence => "persistence",
        }
    }
}

impl pathfinding::Grid {
    /// Whether the tile is on the grid and can be walked on.
    pub fn is_open(&self, x: i32, y: i32) -> bool {
        let (Ok(x), Ok(y)) = (u32::try_from(x), u32::try_from(y)) else {
            return false;
        };
        let bit = y as usize * self.width as usize + x as usize;
        x < self.width
            && y < self.height
            && self
                .open
                .get(bit / 8)
                .is_some_and(|byte| byte >> (bit % 8) & 1 == 1)
    }
}
