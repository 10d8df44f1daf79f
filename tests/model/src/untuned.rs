//! Other shapes of work than the [NPCs](crate::npc): many kinds, wide components, spawning and
//! destroying, and queries for neighbours.

use cellmesh::{prelude::*, testing::World};
use serde_json::{Value, json};

use crate::{
    field,
    npc::{self, COUNT, Health, Npc},
    timing,
};

const TICKS_PER_ROUND: u32 = 20;
const SPARKS_PER_TICK: u32 = 500;
const SPARK_TICKS: u32 = 10;
const SENTRIES: u32 = 2000;
/// About 25 NPCs are that near.
const SENTRY_METRES: f32 = 20.0;

pub(crate) fn run() -> Value {
    let mut kinds = field::world(field::space::<Zoo>());
    let mut wide = field::world(field::space::<Library>());
    let mut churn = field::world(field::space::<Forge>());
    let mut neighbours = field::world(field::space::<Fort>());
    let times = timing::medians([
        &mut || field::tick(&mut kinds, TICKS_PER_ROUND),
        &mut || field::tick(&mut wide, TICKS_PER_ROUND),
        &mut || field::tick(&mut churn, TICKS_PER_ROUND),
        &mut || field::tick(&mut neighbours, TICKS_PER_ROUND),
    ]);

    let ticks = TICKS_PER_ROUND * timing::ROUNDS;
    assert!(first::<Species<0>, Health>(&kinds).points >= ticks);
    assert!(first::<Scholar, Sheet>(&wide).age >= ticks);
    assert_eq!(
        churn.entities::<Spark>().len() as u32,
        SPARKS_PER_TICK * SPARK_TICKS
    );
    assert!(first::<Sentry, Watch>(&neighbours).seen > u64::from(ticks));

    let [kinds, wide, churn, neighbours] =
        times.map(|seconds| seconds * 1e9 / f64::from(TICKS_PER_ROUND));
    json!({
        "many_kinds_npc_ns": kinds / f64::from(COUNT),
        "wide_component_ns": wide / f64::from(COUNT),
        "spawn_and_destroy_ns": churn / f64::from(SPARKS_PER_TICK),
        "neighbour_query_ns": neighbours / f64::from(SENTRIES),
    })
}

/// A component of the first entity of a kind.
fn first<K: Kind, C: Component>(world: &World) -> C {
    world
        .get(world.entities::<K>()[0])
        .expect("the kind has the component")
}

/// The NPCs, as 40 kinds.
struct Zoo;

struct Species<const INDEX: u32>;

macro_rules! species {
    ($($index:literal)*) => {
        $(impl Kind for Species<$index> {
            const NAME: &str = concat!("Species", $index);

            fn define(parts: &mut Parts) {
                npc::define(parts);
            }
        })*

        impl Kind for Zoo {
            const NAME: &str = "Zoo";

            fn define(parts: &mut Parts) {
                parts$(.uses::<Species<$index>>())*.cell().on(fill_zoo);
            }
        }

        const SPAWNERS: &[fn(&mut Ctx, u32)] = &[$(npc::spawn::<Species<$index>>),*];
    };
}

species!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39);

#[handler]
fn fill_zoo(_: Ready, ctx: &mut Ctx) {
    for (index, spawn) in (0..COUNT).zip(SPAWNERS.iter().cycle()) {
        spawn(ctx, index);
    }
}

/// Entities whose one system changes one field of a wide component.
struct Library;

impl Kind for Library {
    const NAME: &str = "Library";

    fn define(parts: &mut Parts) {
        parts.uses::<Scholar>().cell().on(fill_library);
    }
}

struct Scholar;

impl Kind for Scholar {
    const NAME: &str = "Scholar";

    fn define(parts: &mut Parts) {
        parts.cell().with::<Sheet>().system(age);
    }
}

#[derive(Component, Default)]
struct Sheet {
    age: u32,
    name: String,
    title: String,
    skills: Vec<u32>,
    inventory: Map<u32, u32>,
    quests: List<u32>,
    home: Vec3,
    work: Vec3,
    friend: EntityId,
    rival: Option<EntityId>,
    strength: f32,
    speed: f32,
    wisdom: f32,
    luck: f32,
    gold: u64,
    fame: u64,
}

#[handler]
fn fill_library(_: Ready, ctx: &mut Ctx) {
    for index in 0..COUNT {
        ctx.spawn::<Scholar>(field::point(index)).with(Sheet {
            name: format!("Scholar {index}"),
            title: "Keeper of the east wing".to_owned(),
            skills: (0..16).collect(),
            inventory: (0..20).map(|item| (item, 1)).collect(),
            ..Sheet::default()
        });
    }
}

#[system]
fn age(sheet: &mut Sheet) {
    sheet.age += 1;
}

/// Spawns entities in each tick, which live for a few.
struct Forge;

impl Kind for Forge {
    const NAME: &str = "Forge";

    fn define(parts: &mut Parts) {
        parts.uses::<Spark>().cell().system(strike);
    }
}

struct Spark;

impl Kind for Spark {
    const NAME: &str = "Spark";

    fn define(parts: &mut Parts) {
        parts.cell().with::<Glow>().system(fade);
    }
}

#[derive(Component, Default)]
struct Glow {
    ticks: u32,
}

#[system]
fn strike(ctx: &mut Ctx) {
    for index in 0..SPARKS_PER_TICK {
        ctx.spawn::<Spark>(field::point(index));
    }
}

#[system]
fn fade(ctx: &mut Ctx, glow: &mut Glow) {
    glow.ticks += 1;
    if glow.ticks == SPARK_TICKS {
        ctx.destroy();
    }
}

/// Sentries that count the walking NPCs around them. The NPCs' own time is in the figure.
struct Fort;

impl Kind for Fort {
    const NAME: &str = "Fort";

    fn define(parts: &mut Parts) {
        parts.uses::<Npc>().uses::<Sentry>().cell().on(fill_fort);
    }
}

struct Sentry;

impl Kind for Sentry {
    const NAME: &str = "Sentry";

    fn define(parts: &mut Parts) {
        parts.cell().with::<Watch>().system(look_around);
    }
}

#[derive(Component, Default)]
struct Watch {
    seen: u64,
}

#[handler]
fn fill_fort(_: Ready, ctx: &mut Ctx) {
    for index in 0..COUNT {
        npc::spawn::<Npc>(ctx, index);
    }
    for index in 0..SENTRIES {
        ctx.spawn::<Sentry>(field::point(u32::MAX - index));
    }
}

#[system]
fn look_around(pose: &Pose, watch: &mut Watch, npcs: Query<Health>) {
    for npc in npcs.within(pose.position, SENTRY_METRES) {
        watch.seen += u64::from(*npc.points > 0);
    }
}
