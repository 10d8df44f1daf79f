//! A player, and what the player can do in a match. The player's cell part has no body: it only
//! watches and gives orders.

use cellmesh::prelude::*;
use cellmesh_lobby as lobby;

use crate::{
    battlefield::{Muster, UNITS_MAX},
    blocker::ToggleBlocker,
    body, pilot,
    surrender::Vote,
    unit::{self, Command, Troop},
};

pub(crate) struct Player;

impl Kind for Player {
    const NAME: &str = "Player";

    fn define(parts: &mut Parts) {
        let cell = parts
            .add(lobby::player)
            .add(pilot::module)
            .cell()
            .with::<Commander>();
        cell.on(enlist)
            .on(stand_down)
            .on(resupply)
            .on(recruit)
            .on(order)
            .on(surrender)
            .on(withdraw_surrender)
            .on(place_blocker);
    }
}

#[derive(Component, Default)]
pub(crate) struct Commander {
    #[sync(owner)]
    #[public]
    pub(crate) side: Option<u8>,
    /// Set for a player, but not for a pilot.
    #[sync(owner)]
    pub(crate) seat: Option<u8>,
    /// Set for a pilot: the one unit that it controls.
    #[sync(owner)]
    pub(crate) unit: Option<EntityId>,
    #[sync(owner)]
    pub(crate) supply: u32,
}

#[derive(Refusal)]
pub(crate) enum OrderError {
    #[refusal("That unit is not yours.")]
    NotYours,
    #[refusal("An order is for at most {UNITS_MAX} units.")]
    TooManyUnits,
}

#[derive(Call)]
#[call(exposed, reply = EntityId)]
pub(crate) struct Recruit {
    pub(crate) class: String,
}

/// Gives a command to some units. Units that have died meanwhile are skipped.
#[derive(Call)]
#[call(exposed)]
pub(crate) struct Order {
    pub(crate) units: Vec<EntityId>,
    pub(crate) command: Command,
}

/// Votes to surrender.
#[derive(Call)]
#[call(exposed)]
pub(crate) struct Surrender;

#[derive(Call)]
#[call(exposed)]
pub(crate) struct WithdrawSurrender;

/// Puts a blocker at a point, or takes away the one that is there.
#[derive(Call)]
#[call(exposed)]
pub(crate) struct PlaceBlocker {
    pub(crate) x: f32,
    pub(crate) z: f32,
}

#[derive(Call)]
pub(crate) struct Enlist {
    pub(crate) side: u8,
    pub(crate) seat: Option<u8>,
    pub(crate) unit: Option<EntityId>,
}

#[derive(Call)]
pub(crate) struct Resupply {
    pub(crate) supply: u32,
}

#[handler]
fn enlist(Enlist { side, seat, unit }: Enlist, ctx: &mut Ctx, commander: &mut Commander) {
    *commander = Commander {
        side: Some(side),
        seat,
        unit,
        supply: 0,
    };
    ctx.set_team(Some(body::team(side)));
}

/// Clears the player's side, so that it does not carry over into the next match.
#[handler]
fn stand_down(_: LeftSpace, ctx: &mut Ctx, commander: &mut Commander) {
    *commander = Commander::default();
    ctx.set_team(None);
}

#[handler]
fn resupply(call: Resupply, commander: &mut Commander) {
    commander.supply = call.supply;
}

#[handler]
fn recruit(Recruit { class }: Recruit, ctx: &mut Ctx, responder: Responder<Recruit>) {
    ctx.ask(ctx.space().cell(), Muster { class })
        .answering(responder);
}

#[handler]
fn order(
    call: Order,
    ctx: &mut Ctx,
    commander: &Commander,
    troops: Query<Troop>,
) -> Result<(), OrderError> {
    if call.units.len() > UNITS_MAX {
        return Err(OrderError::TooManyUnits);
    }
    let units = Vec::from_iter(call.units.into_iter().filter_map(|unit| troops.get(unit)));
    if !units
        .iter()
        .all(|unit| commander.seat == Some(*unit.seat) || *unit.pilot == Some(ctx.id()))
    {
        return Err(OrderError::NotYours);
    }
    unit::order(ctx, units.iter().map(|unit| unit.id()), call.command);
    Ok(())
}

#[handler]
fn surrender(_: Surrender, ctx: &mut Ctx, responder: Responder<Surrender>) {
    ctx.ask(ctx.space().cell(), Vote { surrenders: true })
        .answering(responder);
}

#[handler]
fn withdraw_surrender(
    _: WithdrawSurrender,
    ctx: &mut Ctx,
    responder: Responder<WithdrawSurrender>,
) {
    ctx.ask(ctx.space().cell(), Vote { surrenders: false })
        .answering(responder);
}

#[handler]
fn place_blocker(
    PlaceBlocker { x, z }: PlaceBlocker,
    ctx: &mut Ctx,
    responder: Responder<PlaceBlocker>,
) {
    ctx.ask(
        ctx.space().cell(),
        ToggleBlocker {
            at: Vec3::new(x, 0.0, z),
        },
    )
    .answering(responder);
}
