//! The zones. A zone's own entity shows the map, sets up the portals, and keeps the zone stocked
//! with monsters.

use cellmesh::prelude::*;

use crate::{
    echo,
    monster::{self, Monster, MonsterDied},
    portal::{Gateway, Portal, Stairs, Waystone},
    terrain::{CENTRE, Climate, GATES, Map},
};

const MONSTERS: u32 = 24;
pub(crate) const RESPAWN_DELAY: Duration = Duration::from_secs(8);
/// The position of the stairs to the crypt, in the first zone.
pub(crate) const STAIRS: Vec3 = Vec3::new(31.5, 0.0, 20.5);
/// The position of the waystone to the Frontier in the first zone, and of the waystone back in each
/// of the Frontier's patches.
pub(crate) const WAYSTONE: Vec3 = Vec3::new(25.5, 0.0, 20.5);

/// The fixed description of a zone.
pub(crate) struct Design {
    pub(crate) name: &'static str,
    pub(crate) title: &'static str,
    species: &'static str,
    climate: Climate,
    /// Patches of land along each side.
    pub(crate) side: usize,
}

const fn design(
    name: &'static str,
    title: &'static str,
    species: &'static str,
    climate: Climate,
) -> Design {
    Design {
        name,
        title,
        species,
        climate,
        side: 1,
    }
}

/// From the gentlest to the hardest.
pub(crate) const ZONES: [Design; 8] = [
    design(
        "meadow",
        "Clover Meadow",
        "Slime",
        Climate {
            seed: 11,
            liquid: 0.24,
            trees: 0.26,
            ruins: 2,
        },
    ),
    design(
        "forest",
        "Howling Forest",
        "Wolf",
        Climate {
            seed: 22,
            liquid: 0.15,
            trees: 0.42,
            ruins: 1,
        },
    ),
    design(
        "marsh",
        "Murky Marsh",
        "Toad",
        Climate {
            seed: 33,
            liquid: 0.32,
            trees: 0.25,
            ruins: 1,
        },
    ),
    design(
        "desert",
        "Amber Desert",
        "Scorpion",
        Climate {
            seed: 44,
            liquid: 0.12,
            trees: 0.14,
            ruins: 2,
        },
    ),
    design(
        "ruins",
        "Fallen Citadel",
        "Skeleton",
        Climate {
            seed: 55,
            liquid: 0.14,
            trees: 0.2,
            ruins: 4,
        },
    ),
    design(
        "cavern",
        "Glimmer Cavern",
        "Bat",
        Climate {
            seed: 66,
            liquid: 0.24,
            trees: 0.3,
            ruins: 1,
        },
    ),
    design(
        "tundra",
        "White Tundra",
        "Yeti",
        Climate {
            seed: 77,
            liquid: 0.24,
            trees: 0.28,
            ruins: 1,
        },
    ),
    design(
        "volcano",
        "Cinder Peak",
        "Imp",
        Climate {
            seed: 88,
            liquid: 0.28,
            trees: 0.18,
            ruins: 2,
        },
    ),
];

/// For the west, east, north and south portals: how many places further on in `ZONES` each leads.
/// Opposite portals add up to a full circle, so each leads back from where the other arrives.
const PORTAL_STEPS: [usize; 4] = [7, 1, 5, 3];

pub(crate) const CRYPT: Design = design(
    "crypt",
    "Sunken Crypt",
    "Skeleton",
    Climate {
        seed: 99,
        liquid: 0.2,
        trees: 0.3,
        ruins: 4,
    },
);

pub(crate) const FRONTIER: Design = Design {
    side: 4,
    ..design(
        "frontier",
        "The Frontier",
        "Wolf",
        Climate {
            seed: 123,
            liquid: 0.18,
            trees: 0.24,
            ruins: 1,
        },
    )
};

impl Design {
    pub(crate) fn terrain(&self) -> Map {
        Map::grow(&self.climate, self.side)
    }

    pub(crate) fn space<K: Kind>(&self) -> Space {
        Space::new::<K>(self.name)
            .grid(self.terrain().grid())
            .view_radius(24.0)
    }
}

pub(crate) struct Zone;

impl Kind for Zone {
    const NAME: &str = "Zone";

    fn define(parts: &mut Parts) {
        parts
            .uses::<Monster>()
            .uses::<Portal>()
            .uses::<Stairs>()
            .uses::<Waystone>();
        parts
            .cell()
            .with::<Terrain>()
            .on(open)
            .on(schedule_respawn)
            .on(restock)
            .on(echo::bounce);
    }
}

#[derive(Component, Default)]
pub(crate) struct Terrain {
    #[sync(all_clients)]
    title: String,
    #[sync(all_clients)]
    theme: String,
    #[sync(all_clients)]
    rows: Vec<String>,
}

impl Terrain {
    pub(crate) fn of(design: &Design) -> Self {
        Self {
            title: design.title.to_owned(),
            theme: design.name.to_owned(),
            rows: design.terrain().rows(),
        }
    }
}

#[derive(Call)]
struct Restock;

fn index_of(ctx: &Ctx) -> usize {
    ZONES
        .iter()
        .position(|zone| zone.name == ctx.space_name())
        .expect("a zone is among the zones")
}

#[handler]
fn open(_: Ready, ctx: &mut Ctx, terrain: &mut Terrain) {
    let index = index_of(ctx);
    *terrain = Terrain::of(&ZONES[index]);
    for (side, step) in PORTAL_STEPS.into_iter().enumerate() {
        let to = &ZONES[(index + step) % ZONES.len()];
        // Arrive at the opposite gate: `side ^ 1` swaps west with east, and north with south.
        let (_, arrival) = GATES[side ^ 1];
        ctx.spawn::<Portal>(GATES[side].0)
            .with(Gateway::to(to, arrival));
    }

    if index == 0 {
        ctx.spawn::<Stairs>(STAIRS)
            .with(Gateway::to(&CRYPT, CENTRE));
        ctx.spawn::<Waystone>(WAYSTONE)
            .with(Gateway::to(&FRONTIER, CENTRE));
    }

    for _ in 0..MONSTERS {
        add_monster(ctx);
    }
}

#[handler]
fn schedule_respawn(_: MonsterDied, ctx: &mut Ctx) {
    ctx.after(RESPAWN_DELAY, Restock);
}

#[handler]
fn restock(_: Restock, ctx: &mut Ctx) {
    add_monster(ctx);
}

fn add_monster(ctx: &mut Ctx) {
    let index = index_of(ctx);
    let level = 1 + index as u32 + u32::from(ctx.random() < 0.3);
    monster::spawn(ctx, Vec3::default(), ZONES[index].species, level);
}
