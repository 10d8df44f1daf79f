//! Blows and health, for heroes and monsters alike.

use std::time::Duration;

use cellmesh::{Call, Component, Ctx, EntityId, Part, handler};

/// How near a blow must be, in metres.
pub(crate) const REACH: f32 = 1.5;

pub(crate) fn add_to(cell: &mut Part) {
    cell.with::<Vitals>().with::<Fighter>().on(recover);
}

#[derive(Component, Default)]
pub(crate) struct Vitals {
    #[sync(all_clients)]
    pub(crate) hp: u32,
    #[sync(all_clients)]
    pub(crate) hp_max: u32,
}

#[derive(Component, Default)]
pub(crate) struct Fighter {
    #[sync(all_clients)]
    pub(crate) target: Option<EntityId>,
    winded: bool,
}

#[derive(Call)]
pub(crate) struct Hit {
    pub(crate) attacker: EntityId,
    damage: u32,
}

#[derive(Call)]
#[call(client)]
struct Struck {
    attacker: EntityId,
    target: EntityId,
    damage: u32,
}

#[derive(Call)]
struct Recovered;

impl Vitals {
    pub(crate) fn full(hp_max: u32) -> Self {
        Self { hp: hp_max, hp_max }
    }

    /// Takes a blow for all to see, and says whether it was deadly.
    pub(crate) fn suffer(&mut self, ctx: &mut Ctx, hit: &Hit) -> bool {
        self.hp = self.hp.saturating_sub(hit.damage);
        let struck = Struck { attacker: hit.attacker, target: ctx.id(), damage: hit.damage };
        ctx.viewers().send(struck);
        self.hp == 0
    }
}

impl Fighter {
    /// Strikes for between `strength` and twice that, unless the last blow was too recent.
    pub(crate) fn strike(&mut self, ctx: &mut Ctx, target: EntityId, strength: u32, pause: Duration) {
        if !std::mem::replace(&mut self.winded, true) {
            let hit = Hit { attacker: ctx.id(), damage: strength + (ctx.random() * (strength + 1) as f32) as u32 };
            ctx.cell(target).send(hit);
            ctx.after(pause, Recovered);
        }
    }
}

#[handler]
fn recover(_: Recovered, fighter: &mut Fighter) {
    fighter.winded = false;
}
