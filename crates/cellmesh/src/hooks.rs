//! Calls that the engine makes. Handle those that you need like any other; each may have several handlers.

use crate::{Call, PathId, Vec3, call::Named};

/// The part has been made, or a player's cell part has come back from a logout.
///
/// Start a cell part's timers here, and a base part's at [`Login`]. It does not come after a move, a teleport or a
/// restart, because timers survive those.
#[derive(Call, Debug)]
#[non_exhaustive]
pub struct Ready {}

/// To a player's base part: a client has logged in. Refuse to turn it away.
#[derive(Call, Debug)]
#[non_exhaustive]
pub struct Login {
    /// The name that the client asked for: any text of up to 64 bytes.
    pub name: String,
}

/// To a player's base part, then to its cell part: the client has gone.
///
/// It does not come when a second login takes the place of the first.
#[derive(Call, Debug)]
#[non_exhaustive]
pub struct Logout {}

/// The answer to [`Ctx::find_path`](crate::Ctx::find_path).
#[derive(Call, Debug)]
#[non_exhaustive]
pub struct PathFound {
    /// What `find_path` returned.
    pub id: PathId,
    /// The points to walk through, ending with the goal. Empty if there is no way, or no pathfinding pod answered.
    pub waypoints: Vec<Vec3>,
}

pub(crate) const NAMES: [&str; 4] = [Ready::NAME, Login::NAME, Logout::NAME, PathFound::NAME];

pub(crate) fn types() -> [std::any::TypeId; 4] {
    use std::any::TypeId;
    [TypeId::of::<Ready>(), TypeId::of::<Login>(), TypeId::of::<Logout>(), TypeId::of::<PathFound>()]
}
