//! What a base shard does for its entities, and the cell parts' end of that.
//!
//! | File | Has |
//! |---|---|
//! | [`state`] | What a base part keeps besides its components |
//! | [`clients`] | What comes from a gate |
//! | [`sessions`] | Logging in, losing the connection, resuming and logging out |
//! | [`control`] | Who controls a part, and the hooks for a change of that |
//! | [`avatars`] | Handing a client from an account to an avatar, and back |
//! | [`cell_part`] | A base part's dealings with its cell part |
//! | [`watches`] | Showing a base part to other players' clients |
//! | [`residence`] | Sleep, unloading and loading |
//! | [`reprojection`] | Saving all stored entities again for new indexes |

mod avatars;
mod cell_part;
mod clients;
mod control;
mod reprojection;
mod residence;
mod sessions;
mod state;
mod watches;

use std::collections::BTreeMap;

use cellmesh_proto::{
    Micros,
    client::Close,
    shard::{Id, ShardState},
};

pub(crate) use self::{
    avatars::{give_client, hand_back, take_client, take_hand_back},
    cell_part::{
        Attach, attach_cell_part, attachment, drop_offline_part, has_cell_part_at_home,
        make_room_for_namesake, renew_offline_link, set_entry, take_attach, take_in_cell_part,
        take_offline_link, take_offline_part,
    },
    clients::take_from_client,
    control::ControlToken,
    reprojection::{continue_reprojection, take_scanned},
    residence::{can_unload, keep_awake, load_for, sleep_and_unload, take_loaded, wake},
    sessions::{check_sessions, kick, lose_client},
    state::{BaseState, Entry},
    watches::{Watch, drop_watchers, send_watch, set_watching, take_watch},
};
use super::{
    Shard,
    domain::{Hop, NO_TRACE, Version},
    entities::Entity,
    mail::Incoming,
    storage::SavedPart,
};
use crate::blueprint::Blueprint;

pub(crate) struct Base {
    /// The entities that are being loaded, each with what has come for it meanwhile.
    loading: BTreeMap<Id, Vec<Incoming>>,
    offline_parts: BTreeMap<Id, OfflinePart>,
    reprojection: Option<reprojection::Reprojection>,
}

/// A cell part that is in no space, as its record. A blank one is only the hop of a destroyed
/// namesake's cell part.
pub(crate) struct OfflinePart {
    pub(crate) hop: Hop,
    pub(crate) saved: SavedPart,
    pub(crate) changed_version: Version,
}

impl Base {
    pub(crate) fn restore(state: &ShardState, blueprint: &Blueprint) -> Self {
        Self {
            loading: BTreeMap::new(),
            offline_parts: BTreeMap::new(),
            reprojection: reprojection::Reprojection::restore(state, blueprint),
        }
    }

    /// Whether it has nothing that upkeep would unload.
    pub(crate) fn is_empty(&self) -> bool {
        self.offline_parts.is_empty()
    }

    pub(crate) fn offline_part(&self, id: Id) -> Option<&OfflinePart> {
        self.offline_parts.get(&id)
    }

    pub(crate) fn offline_parts(&self) -> impl Iterator<Item = (Id, &OfflinePart)> {
        self.offline_parts.iter().map(|(id, part)| (*id, part))
    }

    pub(crate) fn restore_offline_version(&mut self, id: Id, version: Version) {
        if let Some(part) = self.offline_parts.get_mut(&id) {
            part.changed_version = version;
        }
    }
}

/// When upkeep must next look at a base part that has no link.
pub(crate) fn upkeep_at(entity: &Entity, is_service: bool, now: Micros) -> Option<Micros> {
    let base = entity.base();
    if entity.is_dormant() || entity.control.is_some() || !base.parked_outcomes.is_empty() {
        return Some(now);
    }
    if is_service {
        return None;
    }
    residence::sleeps_at(entity)
}

/// Ends all that a destroyed base part has with its player, its cell part and its watchers.
pub(crate) fn let_go_of_destroyed(shard: &mut Shard, id: Id) {
    shard.mail.directory.mark_base_destroyed(id);
    kick(
        shard,
        id,
        Close::new("kicked", "the account has been deleted"),
        &NO_TRACE,
    );
    attach_cell_part(shard, id, &NO_TRACE);
    watches::end_all(shard, id);
}
