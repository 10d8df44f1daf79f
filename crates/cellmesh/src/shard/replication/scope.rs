//! Which clients see a field.
//!
//! `#[sync(team)]` names the constant [`Scope::TEAM`], and so for each word in the derive's list
//! of scopes. A scope is a set of audiences, and [`Audience::of`] puts each viewer into one.

use crate::shard::entities::EntityRef;

/// What a client is to an entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Audience {
    Owner,
    Teammate,
    Other,
}

impl Audience {
    pub(super) const ALL: [Self; 3] = [Self::Owner, Self::Teammate, Self::Other];

    /// What the client of `viewer` is to `target`, in a cell.
    pub(super) fn of(viewer: EntityRef<'_>, target: EntityRef<'_>) -> Self {
        if viewer.key() == target.key() {
            Self::Owner
        } else if viewer.is_teammate_of(&target) {
            Self::Teammate
        } else {
            Self::Other
        }
    }
}

/// For each audience, whether it sees a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scope([bool; Audience::ALL.len()]);

#[allow(missing_docs)]
impl Scope {
    pub const NOBODY: Self = Self([false, false, false]);
    pub const OWNER: Self = Self([true, false, false]);
    pub const TEAM: Self = Self([true, true, false]);
    pub const OTHER_CLIENTS: Self = Self([false, true, true]);
    pub const ALL_CLIENTS: Self = Self([true, true, true]);

    pub(super) fn includes(self, audience: Audience) -> bool {
        self.0[audience as usize]
    }
}
