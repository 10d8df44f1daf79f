//! Bodies: things that take up room and can be hit. Units, cores and blockers each have one.

use cellmesh::prelude::*;

pub(crate) fn module(parts: &mut Parts) {
    parts
        .cell()
        .with::<Body>()
        .on(take_side)
        .on(take_hit)
        .on(make_room);
}

#[derive(Component, Default)]
pub(crate) struct Body {
    /// 0 or 1. A blocker has none.
    #[sync(all_clients)]
    pub(crate) side: Option<u8>,
    #[sync(all_clients)]
    pub(crate) radius: f32,
    #[sync(all_clients)]
    pub(crate) hp: u32,
    #[sync(all_clients)]
    pub(crate) hp_max: u32,
    /// How far the body sees through the fog, in metres.
    #[sync(all_clients)]
    pub(crate) sight: f32,
    /// Whether the fog hides the body from the other side.
    #[public]
    pub(crate) is_hidden: bool,
}

/// The current position of every body. A `Query` shows the previous tick, so two units that relied
/// on one could step onto the same spot.
#[derive(Data, Clone, Default)]
pub(crate) struct Crowd {
    discs: Map<EntityId, Disc>,
}

#[derive(Data, Clone, Copy, Default)]
struct Disc {
    centre: Vec3,
    radius: f32,
}

#[derive(Call)]
pub(crate) struct Hit {
    pub(crate) damage: u32,
}

impl Crowd {
    /// Whether a body at `centre` would be clear of walls and of other bodies. The wall check tests
    /// four corners, so it works only for a body up to one tile wide.
    pub(crate) fn has_room(&self, ctx: &Ctx, centre: Vec3, radius: f32) -> bool {
        let corners =
            [(1.0, 1.0), (1.0, -1.0), (-1.0, 1.0), (-1.0, -1.0)].map(|(x, z)| Vec3::new(x, 0.0, z));
        corners
            .into_iter()
            .all(|corner| ctx.is_walkable(centre + corner * (radius * 0.8)))
            && self.around(ctx, centre, radius).next().is_none()
    }

    /// The centre and radius of each body that overlaps a circle, except the calling entity's own.
    pub(crate) fn around(
        &self,
        ctx: &Ctx,
        centre: Vec3,
        radius: f32,
    ) -> impl Iterator<Item = (Vec3, f32)> + use<'_> {
        let own = ctx.id();
        let others = self
            .discs
            .iter()
            .filter(move |(id, _)| **id != own)
            .map(|(_, disc)| (disc.centre, disc.radius));
        others.filter(move |(other, reach)| other.distance(centre) < radius + reach)
    }

    pub(crate) fn put(&mut self, id: EntityId, centre: Vec3, radius: f32) {
        self.discs.insert(id, Disc { centre, radius });
    }
}

pub(crate) fn team(side: u8) -> Team {
    u32::from(side).into()
}

#[handler]
fn take_side(_: Ready, ctx: &mut Ctx, body: &Body) {
    ctx.set_team(body.side.map(team));
}

#[handler]
fn take_hit(hit: Hit, ctx: &mut Ctx, body: &mut Body) {
    body.hp = body.hp.saturating_sub(hit.damage);
    if body.hp == 0 {
        ctx.destroy();
    }
}

#[handler]
fn make_room(_: Destroyed, ctx: &Ctx, #[resource] crowd: &mut Crowd) {
    crowd.discs.remove(&ctx.id());
}
