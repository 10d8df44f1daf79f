//! Saving all stored entities again, when a version of the game has other indexes or public fields
//! than the last.
//!
//! The shard goes round `Ready`, `Scanning`, `Loading` and `Saving` for one page of entities at a
//! time, until a scan finds no more. None of the entities wakes.

use cellmesh_proto::shard::{Fetch, Id, ShardState, request};

use super::{Base, residence};
use crate::{
    blueprint::Blueprint,
    shard::{
        Shard,
        domain::{Address, NO_TRACE, Version},
        mail::{self, Route},
        storage,
    },
};

pub(super) struct Reprojection {
    /// The entities up to this one are done.
    done_up_to: Option<Id>,
    stage: Stage,
    /// The indexes and public fields that all stored entities had before, and still have.
    complete: Vec<i64>,
}

enum Stage {
    Ready,
    Scanning,
    Loading(Vec<Id>),
    /// Until SQL has this version.
    Saving(Version),
}

impl Reprojection {
    pub(super) fn restore(state: &ShardState, blueprint: &Blueprint) -> Option<Self> {
        let has_changed = state.version > 0 && state.projected != blueprint.projection_digest;
        let done_up_to = if has_changed {
            None
        } else {
            state.reprojecting?.after
        };
        let complete = state
            .complete_projections
            .iter()
            .filter(|id| blueprint.projections.contains(id));
        Some(Self {
            done_up_to,
            stage: Stage::Ready,
            complete: complete.copied().collect(),
        })
    }
}

impl Base {
    pub(crate) fn is_reprojecting(&self) -> bool {
        self.reprojection.is_some()
    }

    /// The indexes and public fields that SQL has for all of this shard's entities. A query for any
    /// other is refused.
    pub(crate) fn complete_projections<'a>(&'a self, blueprint: &'a Blueprint) -> &'a [i64] {
        self.reprojection
            .as_ref()
            .map_or(&blueprint.projections, |reprojection| {
                &reprojection.complete
            })
    }

    pub(crate) fn save(&self, state: &mut ShardState, blueprint: &Blueprint) {
        state.projected = blueprint.projection_digest;
        state.reprojecting = self.reprojection.as_ref().map(|reprojection| Fetch {
            after: reprojection.done_up_to,
        });
        state.complete_projections = self.complete_projections(blueprint).to_vec();
    }
}

pub(crate) fn continue_reprojection(shard: &mut Shard) {
    let Base {
        reprojection: Some(reprojection),
        loading,
        ..
    } = shard.role.base_mut()
    else {
        return;
    };
    match &reprojection.stage {
        Stage::Scanning => return,
        Stage::Loading(page) if page.iter().any(|id| loading.contains_key(id)) => return,
        Stage::Saving(version) if *version > shard.storage.stored_version() => return,
        Stage::Loading(page) => {
            reprojection.done_up_to = page.last().copied();
            reprojection.stage = Stage::Saving(shard.world.version());
        }
        Stage::Ready | Stage::Saving(_) => {
            reprojection.stage = Stage::Scanning;
            let scan = request::Body::Scan(Fetch {
                after: reprojection.done_up_to,
            });
            shard
                .out
                .request(shard.world.own_id(), None, &NO_TRACE, scan);
        }
    }
    storage::save_soon(shard);
}

pub(crate) fn take_scanned(shard: &mut Shard, page: Vec<Id>) {
    if page.is_empty() {
        shard.role.base_mut().reprojection = None;
        storage::save_soon(shard);
        return;
    }

    // Loading an entity, like changing it, has it saved again.
    for &id in &page {
        if mail::route(shard, Address::base(id)) == Route::Unloaded {
            residence::start_loading(shard, id, &NO_TRACE);
        } else if shard.world.entities.contains(id) {
            shard.world.entities.change(id);
        }
    }
    if let Some(reprojection) = &mut shard.role.base_mut().reprojection {
        reprojection.stage = Stage::Loading(page);
    }
}
