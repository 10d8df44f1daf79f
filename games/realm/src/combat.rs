//! Attacks and health, for heroes and monsters alike.

use cellmesh::prelude::*;

/// How near a target must be to be struck, in metres.
pub(crate) const REACH: f32 = 1.5;

pub(crate) fn module(parts: &mut Parts) {
    parts.cell().with::<Vitals>().with::<Fighter>().on(recover);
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
    /// Whether the pause after the last strike is still running.
    winded: bool,
}

#[derive(Call)]
pub(crate) struct Hit {
    pub(crate) attacker: EntityId,
    pub(crate) damage: u32,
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

    pub(crate) fn heal(&mut self, hp: u32) {
        self.hp = self.hp.saturating_add(hp).min(self.hp_max);
    }

    /// Takes a hit, tells the viewers, and returns whether the hit was fatal. Armour never reduces
    /// the damage below 1.
    pub(crate) fn take_damage(&mut self, ctx: &mut Ctx, hit: &Hit, armour: u32) -> bool {
        let damage = hit.damage.saturating_sub(armour).max(1);
        self.hp = self.hp.saturating_sub(damage);
        ctx.tell(
            ctx.viewers(),
            Struck {
                attacker: hit.attacker,
                target: ctx.id(),
                damage,
            },
        );
        self.hp == 0
    }
}

impl Fighter {
    /// Strikes for between `strength` and twice `strength`, then waits for `pause`. Does nothing
    /// while waiting.
    pub(crate) fn strike(
        &mut self,
        ctx: &mut Ctx,
        target: EntityId,
        strength: u32,
        pause: Duration,
    ) {
        if !std::mem::replace(&mut self.winded, true) {
            let hit = Hit {
                attacker: ctx.id(),
                damage: strength + ctx.random_below(strength as usize + 1) as u32,
            };
            ctx.send(target.cell(), hit);
            ctx.after(pause, Recovered);
        }
    }
}

#[handler]
fn recover(_: Recovered, fighter: &mut Fighter) {
    fighter.winded = false;
}
