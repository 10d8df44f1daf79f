//! The crypt: an instanced dungeon. Each crypt is a space of its own, which closes shortly after
//! its last monster has died.

use cellmesh::prelude::*;

use crate::{
    echo,
    hero::Look,
    loot::{Coins, Find, Loot},
    monster::{self, Monster, MonsterDied},
    portal::{Gateway, Portal},
    terrain::CENTRE,
    zone::{CRYPT, STAIRS, Terrain, ZONES},
};

const MONSTERS: u32 = 8;
const SECONDS_TO_LOOT: u32 = 30;

pub(crate) struct Crypt;

impl Kind for Crypt {
    const NAME: &str = "Crypt";

    fn define(parts: &mut Parts) {
        parts.uses::<Monster>().uses::<Portal>();
        parts
            .cell()
            .with::<Terrain>()
            .with::<Delve>()
            .on(open)
            .on(count_death)
            .on(count_down)
            .on(echo::bounce);
    }
}

/// The progress through a crypt.
#[derive(Component, Default)]
pub(crate) struct Delve {
    /// The number of monsters still alive.
    #[sync(all_clients)]
    pub(crate) remaining: u32,
    /// The seconds until the crypt closes, once it is cleared.
    #[sync(all_clients)]
    pub(crate) closes_in: Option<u32>,
}

#[derive(Call)]
struct CountDown;

#[derive(Call)]
#[call(client)]
pub(crate) struct Announced {
    pub(crate) text: String,
}

#[handler]
fn open(_: Ready, ctx: &mut Ctx, terrain: &mut Terrain, delve: &mut Delve) {
    *terrain = Terrain::of(&CRYPT);
    delve.remaining = MONSTERS;
    let beside = Vec3::new(0.0, 0.0, 1.5);
    ctx.spawn::<Portal>(CENTRE - Vec3::new(2.0, 0.0, 0.0))
        .with(Gateway::to(&ZONES[0], STAIRS + beside));

    for number in 0..MONSTERS {
        monster::spawn(
            ctx,
            Vec3::default(),
            if number % 2 == 0 { "Skeleton" } else { "Bat" },
            2 + number / 4,
        );
    }
}

#[handler]
fn count_death(died: MonsterDied, ctx: &mut Ctx, delve: &mut Delve, heroes: Query<Look>) {
    delve.remaining -= 1;
    if delve.remaining == 0 {
        let names: Vec<_> = heroes.iter().map(|hero| hero.name.as_str()).collect();
        ctx.tell(
            Clients::Everyone,
            Announced {
                text: format!("{} cleared the {}.", names.join(" and "), CRYPT.title),
            },
        );
        ctx.spawn::<Loot>(died.position)
            .with(Coins { gold: 100 })
            .with(Find {
                sort: "Axe".to_owned(),
                power: 9,
            });
        delve.closes_in = Some(SECONDS_TO_LOOT);
        ctx.every(Duration::from_secs(1), CountDown);
    }
}

#[handler]
fn count_down(_: CountDown, ctx: &mut Ctx, delve: &mut Delve) {
    delve.closes_in = delve.closes_in.map(|seconds| seconds.saturating_sub(1));
    if delve.closes_in == Some(0) {
        ctx.close_space(ctx.space());
    }
}
