//! A cell's dealings with the other cells of its space.
//!
//! In each tick it tells each of them where it stands, and what has changed within that one's reach: see
//! [`borders`](super::borders). It keeps [`ghosts`](super::ghosts) of what they tell it, and hands them the entities that
//! go [`crossing`](super::crossing). The space's first cell makes the [`plans`](super::plans).

use std::collections::BTreeMap;

use cellmesh_proto::{
    Micros, SECOND, ShardId,
    shard::{
        Area, Border, Id, Plan, RecentBroadcast, Standing,
        border::Load,
        shard_state::{self, Admission},
    },
};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::{
    Shard,
    partition::{self, Bounds},
};
use crate::{Cell, Vec3};

/// A cell that is in no plan is forgotten when it has been silent for this long.
const SILENCE_MAX: Micros = 5 * SECOND;
/// How long it is remembered that an entity has gone, and that one has come.
const GONE_MEMORY: Micros = 2 * SECOND;
pub(super) const ADMISSION_MEMORY: Micros = 60 * SECOND;
/// An offer that is open so long after a new plan is taken to go by that plan.
const STALE_OFFER_TIME: Micros = 3 * SECOND;
/// Quantiles in a report of the load.
const SAMPLES: u8 = 17;

#[derive(Default)]
pub(super) struct Neighbours {
    pub(super) plan: Plan,
    /// The cells of that plan.
    pub(super) cells: BTreeMap<ShardId, Bounds>,
    pub(super) planned_at: Micros,
    /// What this cell had under earlier plans. It keeps its ghosts around that while a peer may still send entities there.
    pub(super) former_part: Option<Bounds>,
    /// In the first cell: the next plan, and the version of which SQL must know first.
    pub(super) draft: Option<(Plan, u64)>,
    pub(super) peers: BTreeMap<ShardId, Peer>,
    /// The entities that have lately crossed into this cell, each with its hop and the time.
    pub(super) admissions: BTreeMap<Id, (u64, Micros)>,
    /// Entities and ghosts that have lately gone from here. Not stored: it only spares a client a short wait.
    pub(super) gone: BTreeMap<Id, Micros>,
    /// The broadcasts of the entities that have gone in this tick.
    pub(super) last_words: BTreeMap<Id, Vec<RecentBroadcast>>,
    /// An average over the last second or two.
    pub(super) tick_micros: u32,
    pub(super) pod: String,
}

#[derive(Default)]
pub(super) struct Peer {
    pub(super) standing: Option<Standing>,
    pub(super) load: Option<Load>,
    pub(super) heard_at: Micros,
    /// What it was last told of this cell, and when it is next due a report even so.
    pub(super) told: Option<Standing>,
    pub(super) report_at: Micros,
    /// The entities that it has a ghost of.
    pub(super) subscriptions: IndexMap<Id, Haunting, FxBuildHasher>,
}

/// What a peer has of an entity.
#[derive(Clone, Copy, Default)]
pub(super) struct Haunting {
    pub(super) hop: u64,
    /// Zero if that is not known.
    pub(super) revision: u64,
    pub(super) pose: crate::Pose,
    /// The last version in which it was within the peer's reach.
    pub(super) version: u64,
    pub(super) renew_at: Micros,
}

impl Neighbours {
    pub(super) fn has_peers(&self) -> bool {
        !self.peers.is_empty()
    }

    /// Whether a peer goes by this cell's plan.
    pub(super) fn agrees(&self, cell: ShardId) -> bool {
        self.standing_of(cell)
            .is_some_and(|standing| standing.plan_version == self.plan.version)
    }

    /// Whether a peer can take entities.
    pub(super) fn is_ready(&self, cell: ShardId) -> bool {
        self.agrees(cell)
            && self
                .standing_of(cell)
                .is_some_and(|standing| standing.is_ready)
    }

    fn let_go_of_former_part(&mut self, now: Micros) {
        let offers_are_new = now >= self.planned_at + STALE_OFFER_TIME;
        let knows = |it: Standing| {
            it.plan_version == self.plan.version && (offers_are_new || !it.is_offering)
        };
        self.former_part.take_if(|_| {
            self.peers
                .values()
                .all(|peer| peer.standing.is_some_and(knows))
        });
    }

    pub(super) fn standing_of(&self, cell: ShardId) -> Option<Standing> {
        self.peers.get(&cell)?.standing
    }
}

impl Shard {
    pub(super) fn adopt_plan(&mut self, plan: Plan) {
        let (whole, part) = (
            partition::leaf(self.world.first_cell),
            self.neighbours.cells.get(&self.world.shard).copied(),
        );
        self.neighbours.former_part = self
            .neighbours
            .former_part
            .into_iter()
            .chain(part)
            .reduce(Bounds::joined);
        self.neighbours.cells =
            partition::cells(plan.partition.as_ref().unwrap_or(&whole), Bounds::ALL)
                .into_iter()
                .collect();
        (self.neighbours.plan, self.neighbours.planned_at) = (plan, self.world.now);
        for cell in Vec::from_iter(
            self.planned_cells()
                .filter(|cell| *cell != self.world.shard && !self.has_left()),
        ) {
            self.neighbours.peers.entry(cell).or_default();
        }
        self.list_cells();
    }

    fn planned_cells(&self) -> impl Iterator<Item = ShardId> {
        self.neighbours
            .cells
            .keys()
            .copied()
            .chain(self.neighbours.plan.next_cell.map(ShardId))
    }

    /// Whether this cell has been merged away, or was started for a split that never came.
    pub(super) fn is_retired(&self) -> bool {
        self.planned_cells().all(|cell| cell != self.world.shard)
    }

    /// Whether it has no more to do with the other cells.
    fn has_left(&self) -> bool {
        self.instances.closing && self.is_retired()
    }

    pub(super) fn area(&self) -> Option<Area> {
        let rect = self
            .neighbours
            .cells
            .get(&self.world.shard)
            .map(|bounds| bounds.rect());
        self.neighbours.has_peers().then_some(Area {
            first_cell: self.world.first_cell.0,
            rect,
        })
    }

    pub(super) fn take_border(&mut self, sender: ShardId, mut border: Border) {
        let (standing, now) = (border.standing.unwrap_or_default(), self.world.now);
        let known = self
            .neighbours
            .standing_of(sender)
            .map_or(0, |known| known.generation);
        if self.world.space.is_none()
            || self.world.is_vacant()
            || self.has_left()
            || standing.generation < known
        {
            return;
        }
        let peer = self.neighbours.peers.entry(sender).or_default();
        (peer.standing, peer.heard_at, peer.load) =
            (Some(standing), now, border.load.take().or(peer.load.take()));
        // It has been recovered: it has lost its ghosts, and some of its entities may never have been.
        let is_recovered = known > 0 && standing.generation > known;
        if is_recovered {
            (peer.told, peer.report_at) = (None, 0);
            peer.subscriptions
                .values_mut()
                .for_each(|haunting| haunting.revision = 0);
            self.doubt_ghosts_of(sender);
        }
        if let Some(plan) = border
            .plan
            .take()
            .filter(|plan| plan.version > self.neighbours.plan.version)
        {
            self.adopt_plan(plan);
        }
        self.take_tiles(sender, &mut border);
        self.take_likenesses(sender, border);
    }

    /// The end of a tick.
    pub(super) fn tend_seams(&mut self) {
        let is_split = self.neighbours.has_peers() && !self.world.is_vacant();
        let crossings = if is_split {
            self.choose_crossings()
        } else {
            Default::default()
        };
        is_split.then(|| self.send_borders(&crossings));
        self.neighbours.last_words.clear();
        self.world.tiles.end_tick();
        if !crossings.is_empty() {
            // What they have made in this tick would otherwise wait for the next.
            self.send_frames();
            self.send_envelopes();
        }
        if self.sweep_ghosts() | self.cross(crossings) {
            self.index_positions();
        }
    }

    /// Once a second.
    pub(super) fn check_seams(&mut self) {
        let (now, planned) = (self.world.now, Vec::from_iter(self.planned_cells()));
        let Neighbours {
            peers,
            admissions,
            gone,
            ..
        } = &mut self.neighbours;
        peers.retain(|cell, peer| planned.contains(cell) || now < peer.heard_at + SILENCE_MAX);
        admissions.retain(|_, (_, at)| now < *at + ADMISSION_MEMORY);
        gone.retain(|_, at| now < *at + GONE_MEMORY);
        self.neighbours.let_go_of_former_part(now);
        self.expire_ghosts();
        self.world.tiles.forget_silent_cells(now);
        self.list_cells();
        if self.world.shard == self.world.first_cell {
            return self.consider_plan();
        }
        // No entity can be on its way here once all others know that none belongs here, and say that they offer none.
        let has_let_go = |cell: &ShardId| {
            self.neighbours.standing_of(*cell).is_some_and(|it| {
                it.plan_version >= self.neighbours.plan.version && !it.is_offering
            })
        };
        let others = self.neighbours.peers.keys().filter(|cell| {
            planned.contains(cell)
                || self.neighbours.peers[cell]
                    .standing
                    .is_some_and(|it| it.is_offering)
        });
        let is_done = self.world.entities.is_empty()
            && self.handoffs.is_idle()
            && self.world.tiles.logged() == 0
            && self.is_retired()
            && others.clone().all(has_let_go);
        if is_done || self.instances.is_closed(self.world.first_cell) {
            self.instances.closing = true;
            self.neighbours.peers.clear();
        }
    }

    pub(super) fn load(&self) -> Load {
        let placed = || {
            self.world
                .entities
                .iter()
                .filter(|(id, _)| **id != self.world.space_id())
                .map(|(_, entity)| entity)
        };
        let weight = |entity: &super::Entity| {
            1 + entity
                .link
                .iter()
                .flat_map(|link| link.seen.iter().flatten())
                .count() as u64
        };
        let along = |axis: fn(Vec3) -> f32| {
            let shares = (0..SAMPLES).map(|step| (f32::from(step) + 0.5) / f32::from(SAMPLES));
            partition::quantiles(
                placed()
                    .map(|entity| (axis(entity.pose.position), weight(entity)))
                    .collect(),
                shares,
            )
        };
        Load {
            micros: self.neighbours.tick_micros,
            entities: placed().count() as u32,
            players: self
                .world
                .entities
                .keys()
                .filter(|id| id.has_base())
                .count() as u32,
            weight: placed().map(weight).sum(),
            xs: along(|position| position.x),
            zs: along(|position| position.z),
            pod: self.neighbours.pod.clone(),
        }
    }

    fn list_cells(&mut self) {
        let cell = |(cell, Bounds { min, max }): (&ShardId, &Bounds)| {
            let reported = self
                .neighbours
                .peers
                .get(cell)
                .map(|peer| peer.load.as_ref().map_or("", |load| &load.pod));
            let (min, max) = (
                Vec3::new(min[0], f32::NEG_INFINITY, min[1]),
                Vec3::new(max[0], f32::INFINITY, max[1]),
            );
            Cell {
                min,
                max,
                pod: reported.unwrap_or(&self.neighbours.pod).to_owned(),
            }
        };
        self.world.cells = self.neighbours.cells.iter().map(cell).collect();
    }
}

/// Storing.
impl Shard {
    pub(super) fn save_seams(&self, is_snapshot: bool) -> shard_state::Neighbours {
        let Neighbours {
            plan,
            draft,
            peers,
            admissions,
            tick_micros,
            planned_at,
            ..
        } = &self.neighbours;
        let (draft, draft_version) = draft
            .clone()
            .map_or((None, 0), |(plan, version)| (Some(plan), version));
        let stored = shard_state::Neighbours {
            plan: Some(plan.clone()),
            draft,
            draft_version,
            ..Default::default()
        };
        if !is_snapshot {
            return stored;
        }
        let entry = |id: &Id, hop: u64, at: Micros| Admission {
            entity: Some(*id),
            hop,
            at,
        };
        let peers = peers.iter().map(|(cell, peer)| shard_state::Peer {
            cell: cell.0,
            standing: peer.standing,
            load: peer.load.clone(),
            subscriptions: peer
                .subscriptions
                .iter()
                .map(|(id, haunting)| entry(id, haunting.hop, 0))
                .collect(),
        });
        shard_state::Neighbours {
            peers: peers.collect(),
            ghosts: self.save_ghosts(),
            admissions: admissions
                .iter()
                .map(|(id, (hop, at))| entry(id, *hop, *at))
                .collect(),
            tick_micros: *tick_micros,
            planned_at: *planned_at,
            former_part: self.neighbours.former_part.map(Bounds::rect),
            ..stored
        }
    }

    pub(super) fn restore_seams(&mut self, saved: shard_state::Neighbours) {
        let entry = |it: &Admission| (it.entity.unwrap_or_default(), (it.hop, it.at));
        for shard_state::Peer {
            cell,
            standing,
            load,
            subscriptions,
        } in saved.peers
        {
            let subscriptions = subscriptions.iter().map(entry).map(|(id, (hop, _))| {
                (
                    id,
                    Haunting {
                        hop,
                        ..Haunting::default()
                    },
                )
            });
            let peer = Peer {
                standing,
                load,
                heard_at: self.world.now,
                subscriptions: subscriptions.collect(),
                ..Peer::default()
            };
            self.neighbours.peers.insert(ShardId(cell), peer);
        }
        self.adopt_plan(saved.plan.unwrap_or_default());
        self.neighbours.former_part = saved.former_part.map(|rect| Bounds::of(Some(rect)));
        self.neighbours.draft = saved.draft.map(|plan| (plan, saved.draft_version));
        (self.neighbours.tick_micros, self.neighbours.admissions) = (
            saved.tick_micros,
            saved.admissions.iter().map(entry).collect(),
        );
        self.neighbours.planned_at = if saved.planned_at == 0 && self.neighbours.has_peers() {
            self.world.now
        } else {
            saved.planned_at
        };
        self.restore_ghosts(saved.ghosts);
    }
}
