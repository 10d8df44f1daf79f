//! The player's hero, and the modules that it is made of.

use cellmesh::prelude::*;

use crate::{
    auction, bag,
    combat::{self, Hit, Vitals},
    echo, equipment, errand, fame, mail, market, membership, purse, rewards,
    terrain::{self, CENTRE},
    treasury,
    zone::ZONES,
};

const HP_MAX: u32 = 100;

pub(crate) struct Hero;

impl Kind for Hero {
    const NAME: &str = "Hero";

    fn define(parts: &mut Parts) {
        parts.base().with::<Identity>().on(log_in).on(perish);
        parts
            .cell()
            .with::<Look>()
            .on(appear)
            .on(take_look)
            .on(regenerate)
            .on(heal)
            .on(take_hit);
        parts
            .add(combat::module)
            .add(errand::module)
            .add(echo::module);
        parts
            .add(purse::module)
            .add(bag::module)
            .add(equipment::module)
            .add(membership::module)
            .add(treasury::module)
            .add(mail::module);
        parts
            .add(market::module)
            .add(auction::module)
            .add(fame::module)
            .add(rewards::module);
    }
}

#[derive(Component, Default)]
pub(crate) struct Identity {
    #[persist]
    #[player_name]
    pub(crate) name: String,
    #[persist]
    pub(crate) hue: u16,
    #[persist]
    pub(crate) account: EntityId,
}

#[derive(Component, Default)]
pub(crate) struct Look {
    #[sync(all_clients)]
    #[persist]
    pub(crate) name: String,
    #[sync(all_clients)]
    #[persist]
    hue: u16,
}

#[derive(Refusal)]
#[refusal("That hero is another player's.")]
struct NotYours;

/// Sent by the account to delete the hero.
#[derive(Call)]
pub(crate) struct Perish;

#[derive(Call)]
pub(crate) struct Heal {
    pub(crate) hp: u32,
}

#[derive(Call)]
struct Introduce {
    name: String,
    hue: u16,
}

#[derive(Call)]
struct Regenerate;

#[derive(Call)]
#[call(client)]
struct Fell;

/// Published when the hero has died and come back to life at the centre of the map's patch.
#[derive(Event)]
pub(crate) struct Revived;

#[handler]
fn log_in(login: Login, ctx: &mut Ctx, identity: &Identity) -> Result<(), NotYours> {
    if login.account != identity.account {
        return Err(NotYours);
    }

    let scatter = Vec3::new(ctx.random() - 0.5, 0.0, ctx.random() - 0.5) * 3.0;
    ctx.enter_world(ZONES[0].name, CENTRE + scatter);
    ctx.send(
        ctx.id().cell(),
        Introduce {
            name: identity.name.clone(),
            hue: identity.hue,
        },
    );
    Ok(())
}

#[handler]
fn perish(_: Perish, ctx: &mut Ctx, identity: &Identity) {
    if ctx.caller() == Caller::Entity(identity.account.base()) {
        ctx.destroy();
    }
}

#[handler]
fn appear(_: Ready, ctx: &mut Ctx, vitals: &mut Vitals) {
    *vitals = Vitals::full(HP_MAX);
    ctx.every(Duration::from_secs(1), Regenerate);
}

#[handler]
fn take_look(Introduce { name, hue }: Introduce, look: &mut Look) {
    *look = Look { name, hue };
}

#[handler]
fn regenerate(_: Regenerate, vitals: &mut Vitals) {
    vitals.heal(2);
}

#[handler]
fn heal(call: Heal, vitals: &mut Vitals) {
    vitals.heal(call.hp);
}

#[handler]
fn take_hit(
    hit: Hit,
    ctx: &mut Ctx,
    pose: &mut Pose,
    vitals: &mut Vitals,
    outfit: Option<&equipment::Outfit>,
) {
    if vitals.take_damage(ctx, &hit, outfit.map_or(0, equipment::Outfit::armour)) {
        *vitals = Vitals::full(HP_MAX);
        pose.position = terrain::corner(pose.position) + CENTRE;
        ctx.tell(ctx.client(), Fell);
        ctx.publish(Revived);
    }
}
