//! What a cell knows of the other cells of its space.
//!
//! All cells go by a *plan*, which says which cell has which part. A cell hands entities only to a
//! neighbour that goes by the same plan, and that has the ghosts which that plan calls for.
//!
//! A neighbour's news of one tick builds on that of the tick before. A cell can miss some, when it
//! is rolled back or when a fenced copy of it has acknowledged the mail. It then takes no more
//! ghosts or footprints from that neighbour until it has asked for *whole* news and got it.

use std::collections::BTreeMap;

use cellmesh_proto::{
    Micros, SECOND, ShardId,
    shard::{
        Border, CellStatus, Id, Plan,
        border::Load,
        shard_state::{self, Admission},
    },
};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::{
    Cell, buildings, ghosts, instance,
    partition::{self, Bounds},
    tiles,
};
use crate::{
    Pose, Vec3,
    shard::{
        Shard,
        domain::{Hop, Malformed, NO_TRACE, Version, required},
        replication::RecentBroadcast,
        world::World,
    },
};

/// A cell that is in no plan is forgotten when it has been silent for this long.
const SILENCE_MAX: Micros = 5 * SECOND;
/// How long it is remembered that an entity has gone from here.
const GONE_MEMORY: Micros = 2 * SECOND;
/// How long it is remembered that one has crossed into this cell.
pub(super) const ADMISSION_MEMORY: Micros = 60 * SECOND;
/// An offer that is still open this long after a new plan is taken to go by that plan.
const STALE_OFFER_TIME: Micros = 3 * SECOND;

#[derive(Default)]
pub(super) struct Neighbours {
    pub(super) plan: Plan,
    /// Each cell's part under that plan.
    pub(super) parts: BTreeMap<ShardId, Bounds>,
    pub(super) planned_at: Micros,
    /// What this cell had under earlier plans. It keeps its ghosts around that part while a
    /// neighbour may still send entities there.
    pub(super) former_part: Option<Bounds>,
    /// In the first cell: the next plan, and the version that SQL must have before it holds.
    pub(super) draft: Option<(Plan, Version)>,
    pub(super) by_cell: BTreeMap<ShardId, Neighbour>,
    /// The entities that have lately crossed into this cell, each with its hop and the time.
    pub(super) admissions: BTreeMap<Id, (Hop, Micros)>,
    /// Not stored, since it only spares a client a short wait.
    pub(super) recently_gone: BTreeMap<Id, Micros>,
    /// The broadcasts of the entities that have gone in this tick.
    pub(super) last_broadcasts: BTreeMap<Id, Vec<RecentBroadcast>>,
}

#[derive(Default)]
pub(super) struct Neighbour {
    /// What it last said of itself.
    pub(super) status: Option<CellStatus>,
    pub(super) load: Option<Load>,
    heard_at: Micros,
    /// Its version in the last news that was taken. `None` while whole news is awaited.
    heard_version: Option<Version>,
    /// What it was last told of this cell.
    pub(super) told: Option<CellStatus>,
    /// This cell's version in the last news that it was sent.
    pub(super) told_version: Version,
    /// When it is next due a report of this cell's load. `None` if it may know nothing of this cell.
    pub(super) report_at: Option<Micros>,
    /// The entities of this cell that it has a ghost of.
    pub(super) subscriptions: IndexMap<Id, Subscription, FxBuildHasher>,
    /// In the first cell: it has ghosts of the buildings in this area.
    pub(super) building_area: Option<Bounds>,
}

impl Neighbour {
    /// Whether this cell waits for whole news from it.
    pub(super) fn owes_whole_news(&self) -> bool {
        self.heard_version.is_none()
    }
}

/// What a neighbour has of one entity.
#[derive(Clone, Copy, Default)]
pub(super) struct Subscription {
    pub(super) hop: Hop,
    /// `None` if that is not known.
    pub(super) revision: Option<u64>,
    pub(super) pose: Pose,
    /// The last version in which the entity was within the neighbour's reach.
    pub(super) in_reach_in: Version,
    pub(super) renew_at: Micros,
}

impl Neighbours {
    pub(super) fn status_of(&self, cell: ShardId) -> Option<CellStatus> {
        self.by_cell.get(&cell)?.status
    }

    /// Whether a neighbour goes by this cell's plan.
    pub(super) fn agrees(&self, cell: ShardId) -> bool {
        self.status_of(cell)
            .is_some_and(|status| status.plan_version == self.plan.version)
    }

    /// Whether all the plan's cells but `own` go by it.
    pub(super) fn all_agree(&self, own: ShardId) -> bool {
        self.parts
            .keys()
            .all(|cell| *cell == own || self.agrees(*cell))
    }

    /// Whether this cell has the ghosts and the footprints that its plan calls for.
    pub(super) fn has_all_news(&self, own: ShardId) -> bool {
        let mut planned = self.parts.keys().filter_map(|cell| self.by_cell.get(cell));
        self.all_agree(own) && !planned.any(Neighbour::owes_whole_news)
    }

    /// Whether a neighbour can take entities.
    pub(super) fn is_ready(&self, cell: ShardId) -> bool {
        self.agrees(cell) && self.status_of(cell).is_some_and(|status| status.is_ready)
    }

    pub(super) fn may_have_players(&self) -> bool {
        self.by_cell
            .values()
            .any(|neighbour| neighbour.load.as_ref().is_none_or(|load| load.players > 0))
    }

    /// The cells that have a part, and any that is being started.
    fn planned_cells(&self) -> impl Iterator<Item = ShardId> {
        self.parts
            .keys()
            .copied()
            .chain(self.plan.next_cell.map(ShardId))
    }

    fn is_planned(&self, cell: ShardId) -> bool {
        self.planned_cells().any(|planned| planned == cell)
    }

    pub(super) fn forget_stale(&mut self, now: Micros) {
        let planned = Vec::from_iter(self.planned_cells());
        self.by_cell.retain(|cell, neighbour| {
            planned.contains(cell) || now < neighbour.heard_at + SILENCE_MAX
        });
        self.admissions
            .retain(|_, (_, at)| now < *at + ADMISSION_MEMORY);
        self.recently_gone.retain(|_, at| now < *at + GONE_MEMORY);

        let offers_are_new = now >= self.planned_at + STALE_OFFER_TIME;
        let has_moved_on = |status: CellStatus| {
            status.plan_version == self.plan.version && (offers_are_new || !status.is_offering)
        };
        if self
            .by_cell
            .values()
            .all(|neighbour| neighbour.status.is_some_and(has_moved_on))
        {
            self.former_part = None;
        }
    }
}

/// Whether this is a cell that has been merged away, or was started for a split that never came.
pub(crate) fn is_retired(shard: &Shard) -> bool {
    shard
        .role
        .as_cell()
        .is_some_and(|cell| !cell.neighbours.is_planned(shard.world.shard))
}

/// Whether a cell has no more to do with its neighbours.
fn has_left(cell: &Cell, world: &World) -> bool {
    cell.instance.is_closing() && !cell.neighbours.is_planned(world.shard)
}

pub(super) fn adopt_plan(cell: &mut Cell, world: &mut World, plan: Plan) {
    let neighbours = &mut cell.neighbours;
    let own_part = neighbours.parts.get(&world.shard).copied();
    neighbours.former_part = neighbours
        .former_part
        .into_iter()
        .chain(own_part)
        .reduce(Bounds::joined);

    let whole = partition::leaf(world.first_cell);
    neighbours.parts = partition::cells(plan.partition.as_ref().unwrap_or(&whole), Bounds::ALL)
        .into_iter()
        .collect();
    neighbours.plan = plan;
    neighbours.planned_at = world.now;

    if !has_left(cell, world) {
        for other in Vec::from_iter(
            cell.neighbours
                .planned_cells()
                .filter(|other| *other != world.shard),
        ) {
            cell.neighbours.by_cell.entry(other).or_default();
        }
    }
    publish_cells(cell, world);
}

/// Lists the space's cells where game code can read them.
pub(super) fn publish_cells(cell: &Cell, world: &mut World) {
    world.cells.clear();
    for (id, Bounds { min, max }) in &cell.neighbours.parts {
        let pod = match cell.neighbours.by_cell.get(id) {
            Some(neighbour) => neighbour.load.as_ref().map_or("", |load| &load.pod),
            None => &cell.pod,
        };
        world.cells.push(crate::Cell {
            min: Vec3::new(min[0], f32::NEG_INFINITY, min[1]),
            max: Vec3::new(max[0], f32::INFINITY, max[1]),
            pod: pod.to_owned(),
        });
    }
}

/// Takes a neighbour's news of one tick.
pub(crate) fn take_border(shard: &mut Shard, sender: ShardId, mut border: Border) {
    let Some(cell) = shard.role.as_cell() else {
        return;
    };
    let status = border.cell_status.unwrap_or_default();
    let known_generation = cell
        .neighbours
        .status_of(sender)
        .map(|known| known.generation);
    if shard.world.lacks_space()
        || has_left(cell, &shard.world)
        || Some(status.generation) < known_generation
    {
        return;
    }

    let cell = shard.role.cell_mut();
    let neighbour = cell.neighbours.by_cell.entry(sender).or_default();
    let was_waiting = neighbour.status.is_some_and(|known| known.awaits_whole);
    let is_report = border.load.is_some();
    neighbour.status = Some(status);
    neighbour.heard_at = shard.world.now;
    if is_report {
        neighbour.load = border.load.take();
    }

    // Whole news is large, so a neighbour that goes on waiting gets it again only for each report.
    if status.awaits_whole && (!was_waiting || is_report) {
        neighbour.report_at = None;
    }

    // A neighbour that has been recovered uses versions again that it had used before.
    if known_generation.is_some_and(|known| known < status.generation) {
        neighbour.heard_version = None;
    }
    let is_whole = border.builds_on.is_none();
    if is_whole && neighbour.owes_whole_news() {
        // Some of its entities may have gone unnoticed.
        cell.ghosts.doubt(sender, shard.world.now);
    }
    let is_usable = is_whole || border.builds_on.map(Version) == neighbour.heard_version;
    neighbour.heard_version = is_usable.then_some(Version(border.version));

    if let Some(plan) = border
        .plan
        .take()
        .filter(|plan| plan.version > cell.neighbours.plan.version)
    {
        adopt_plan(cell, &mut shard.world, plan);
    }
    tiles::take_news(shard, sender, &mut border);
    if !is_usable {
        return;
    }
    if sender == shard.world.first_cell {
        buildings::take_news(shard, &border.footprints, is_whole);
    }
    if let Err(error) = ghosts::take_news(shard, sender, border) {
        shard.out.log_error(
            None,
            &NO_TRACE,
            format!("a neighbour's news is dropped: {error}"),
        );
    }
}

/// Notes that an entity goes from the space, for its ghosts and its viewers in other cells.
pub(crate) fn note_departure(shard: &mut Shard, id: Id) {
    let cell = shard.role.cell_mut();
    if cell.is_split() {
        cell.neighbours.recently_gone.insert(id, shard.world.now);
        cell.neighbours.last_broadcasts.insert(
            id,
            shard
                .world
                .entities
                .of(id)
                .runtime
                .replicated
                .last_broadcasts(),
        );
    }
}

/// Closes a further cell that has been merged away and is empty, or whose space has closed.
pub(super) fn close_if_done(shard: &mut Shard) {
    let is_empty = shard.world.entities.len() + shard.handoffs.len() == 0;
    let is_retired = is_retired(shard);
    let cell = shard.role.cell_mut();
    let neighbours = &cell.neighbours;

    // No entity can be on its way here once all others know that none belongs here, and offer none.
    let has_let_go = |(id, neighbour): (&ShardId, &Neighbour)| match neighbour.status {
        Some(status) if status.is_offering => false,
        _ if !neighbours.is_planned(*id) => true,
        status => status.is_some_and(|status| status.plan_version >= neighbours.plan.version),
    };
    let is_done = is_empty
        && is_retired
        && cell.tiles.logged() == 0
        && neighbours.by_cell.iter().all(has_let_go);
    if is_done || shard.mail.instances.is_closed(shard.world.first_cell) {
        cell.neighbours.by_cell.clear();
        instance::close(shard);
    }
}

/// How much work a cell has, and where that lies.
pub(super) fn load(cell: &Cell, world: &World) -> Load {
    const QUANTILES: u8 = 17;

    let mut xs = Vec::new();
    let mut zs = Vec::new();
    for entity in world
        .mobile_entities()
        .filter(|entity| entity.id() != world.space_id())
    {
        let weight = 1 + entity
            .runtime
            .links
            .own
            .as_ref()
            .map_or(0, |link| link.count_seen()) as u64;
        xs.push((entity.pose().position.x, weight));
        zs.push((entity.pose().position.z, weight));
    }

    let shares = (0..QUANTILES).map(|step| (f32::from(step) + 0.5) / f32::from(QUANTILES));
    Load {
        micros: cell.tick_micros,
        entities: xs.len() as u32,
        players: world.entities.count_with_base() as u32,
        weight: xs.iter().map(|(_, weight)| weight).sum(),
        xs: partition::quantiles(xs, shares.clone()),
        zs: partition::quantiles(zs, shares),
        pod: cell.pod.clone(),
    }
}

/// A save has only the plans. After a crash the neighbours say all else again.
pub(super) fn save(
    cell: &Cell,
    world: &World,
    is_snapshot: bool,
) -> Option<shard_state::Neighbours> {
    let neighbours = &cell.neighbours;
    if neighbours.plan.version == 0 && neighbours.draft.is_none() {
        return None;
    }
    let mut saved = shard_state::Neighbours {
        plan: Some(neighbours.plan.clone()),
        ..Default::default()
    };
    if let Some((draft, version)) = &neighbours.draft {
        saved.draft = Some(draft.clone());
        saved.draft_version = version.0;
    }
    if !world.is_first_cell() {
        saved.footprints = world.ground.footprints().chunks();
    }
    if !is_snapshot {
        return Some(saved);
    }

    let entry = |id: &Id, hop: Hop, at: Micros| Admission {
        entity: Some(*id),
        hop: hop.0,
        at,
    };
    for (id, neighbour) in &neighbours.by_cell {
        saved.peers.push(shard_state::Peer {
            cell: id.0,
            cell_status: neighbour.status,
            load: neighbour.load.clone(),
            heard_version: neighbour.heard_version.map(|version| version.0),
            subscriptions: neighbour
                .subscriptions
                .iter()
                .map(|(id, subscription)| entry(id, subscription.hop, 0))
                .collect(),
        });
    }
    saved.ghosts = cell.ghosts.save(world);
    saved.admissions = neighbours
        .admissions
        .iter()
        .map(|(id, (hop, at))| entry(id, *hop, *at))
        .collect();
    saved.tick_micros = cell.tick_micros;
    saved.planned_at = neighbours.planned_at;
    saved.former_part = neighbours.former_part.map(Bounds::rect);
    Some(saved)
}

pub(super) fn restore(shard: &mut Shard, saved: shard_state::Neighbours) -> Result<(), Malformed> {
    let now = shard.world.now;
    let cell = shard.role.cell_mut();
    for peer in saved.peers {
        let mut neighbour = Neighbour {
            status: peer.cell_status,
            load: peer.load,
            heard_at: now,
            heard_version: peer.heard_version.map(Version),
            ..Neighbour::default()
        };
        for entry in peer.subscriptions {
            let subscription = Subscription {
                hop: Hop(entry.hop),
                ..Subscription::default()
            };
            neighbour.subscriptions.insert(
                required(entry.entity, "a subscription's entity")?,
                subscription,
            );
        }
        cell.neighbours
            .by_cell
            .insert(ShardId(peer.cell), neighbour);
    }
    adopt_plan(cell, &mut shard.world, saved.plan.unwrap_or_default());

    cell.tick_micros = saved.tick_micros;
    let neighbours = &mut cell.neighbours;
    neighbours.former_part = saved.former_part.map(|rect| Bounds::of(Some(rect)));
    neighbours.draft = saved.draft.map(|plan| (plan, Version(saved.draft_version)));
    // A split space that has been recovered settles as after a new plan.
    let is_recovered = saved.planned_at == 0 && !neighbours.by_cell.is_empty();
    neighbours.planned_at = if is_recovered { now } else { saved.planned_at };
    for entry in saved.admissions {
        neighbours.admissions.insert(
            required(entry.entity, "an admission's entity")?,
            (Hop(entry.hop), entry.at),
        );
    }
    if !shard.world.is_first_cell() {
        shard.world.ground.adopt_chunks(&saved.footprints, true);
    }
    ghosts::restore(shard, saved.ghosts)
}
