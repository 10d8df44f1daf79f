//! The Frontier: one open world, which spreads over several cells when it is busy.

use cellmesh::prelude::*;

use crate::{
    echo,
    monster::{self, Monster, MonsterDied},
    portal::{Gateway, Waystone},
    tables::Species,
    terrain::{self, CENTRE},
    zone::{FRONTIER, RESPAWN_DELAY, Terrain, WAYSTONE, ZONES},
};

const MONSTERS_IN_A_PATCH: u32 = 12;

pub(crate) struct Frontier;

impl Kind for Frontier {
    const NAME: &str = "Frontier";

    fn define(parts: &mut Parts) {
        let cell = parts
            .uses::<Monster>()
            .uses::<Waystone>()
            .cell()
            .with::<Terrain>()
            .with::<Survey>();
        cell.on(open)
            .on(schedule_respawn)
            .on(restock)
            .on(survey)
            .on(echo::bounce);
    }
}

/// The Frontier's cells, so that clients can draw their borders.
#[derive(Component, Default)]
pub(crate) struct Survey {
    #[sync(all_clients)]
    pub(crate) cells: Vec<Plot>,
}

#[derive(Data, Clone, Default)]
pub(crate) struct Plot {
    min: Vec3,
    max: Vec3,
    pod: String,
}

#[derive(Call)]
struct Restock {
    corner: Vec3,
}

#[derive(Call)]
struct Resurvey;

#[handler]
fn open(_: Ready, ctx: &mut Ctx, terrain: &mut Terrain) {
    *terrain = Terrain::of(&FRONTIER);
    for corner in terrain::patches(FRONTIER.side) {
        ctx.spawn::<Waystone>(corner + WAYSTONE)
            .with(Gateway::to(&ZONES[0], CENTRE));
        for _ in 0..MONSTERS_IN_A_PATCH {
            add_monster(ctx, corner);
        }
    }

    ctx.every(Duration::from_secs(1), Resurvey);
}

#[handler]
fn schedule_respawn(died: MonsterDied, ctx: &mut Ctx) {
    ctx.after(
        RESPAWN_DELAY,
        Restock {
            corner: terrain::corner(died.position),
        },
    );
}

#[handler]
fn restock(Restock { corner }: Restock, ctx: &mut Ctx) {
    add_monster(ctx, corner);
}

#[handler]
fn survey(_: Resurvey, ctx: &Ctx, survey: &mut Survey) {
    survey.cells = ctx
        .cells()
        .iter()
        .map(|cell| Plot {
            min: cell.min,
            max: cell.max,
            pod: cell.pod.clone(),
        })
        .collect();
}

fn add_monster(ctx: &mut Ctx, corner: Vec3) {
    let all = ctx.table::<Species>().rows();
    let species = &all[ctx.random_below(all.len())];
    let level = 1 + ctx.random_below(4) as u32;
    monster::spawn(ctx, corner, &species.species, level);
    // The monster may cross into another cell at once. Commit, so that a crash of this cell cannot
    // spawn the monster a second time.
    ctx.commit();
}
