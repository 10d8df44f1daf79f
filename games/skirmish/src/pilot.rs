//! Pilots: extra connections that each control a single unit.
//!
//! 1. The pilot logs in as a guest, and calls `Volunteer` to name the player that it will serve.
//! 2. That player calls `GiveConnection` with one of its units.
//! 3. The pilot enters the match. It sees what its side sees, and can order only that unit.
//! 4. When the unit dies, the pilot leaves the match, and can be given another unit.

use cellmesh::prelude::*;
use cellmesh_lobby::{Lobby, LobbyError};

use crate::{
    commander::{Commander, Enlist, OrderError},
    unit::{LosePilot, TakePilot, Troop},
};

pub(crate) fn module(parts: &mut Parts) {
    parts
        .base()
        .with::<Service>()
        .on(volunteer)
        .on(board)
        .on(dismiss)
        .on(fail_to_board)
        .on(bail_out);
    parts.cell().on(give_connection);
}

/// A pilot's assignment: the player that it serves, and the unit that it controls.
#[derive(Component, Default)]
struct Service {
    owner: Option<EntityId>,
    unit: Option<EntityId>,
}

#[derive(Refusal)]
#[refusal("That connection does not wait for a unit of yours.")]
struct NoPilot;

#[derive(Call)]
#[call(exposed)]
pub(crate) struct Volunteer {
    pub(crate) owner: EntityId,
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct GiveConnection {
    pub(crate) unit: EntityId,
    pub(crate) pilot: EntityId,
}

#[derive(Call)]
struct Board {
    space: SpaceId,
    side: u8,
    unit: EntityId,
}

#[derive(Call)]
pub(crate) struct Dismiss;

#[handler]
fn volunteer(call: Volunteer, lobby: &Lobby, service: &mut Service) -> Result<(), LobbyError> {
    service.owner = lobby
        .room
        .as_ref()
        .map_or(Ok(Some(call.owner)), |_| Err(LobbyError::InARoom))?;
    Ok(())
}

#[handler]
fn give_connection(
    GiveConnection { unit, pilot }: GiveConnection,
    ctx: &mut Ctx,
    commander: &Commander,
    troops: Query<Troop>,
    responder: Responder<GiveConnection>,
) -> Result<(), OrderError> {
    let is_own = troops
        .get(unit)
        .is_some_and(|troop| commander.seat == Some(*troop.seat));
    if !is_own {
        return Err(OrderError::NotYours);
    }
    let side = commander.side.ok_or(OrderError::NotYours)?;
    ctx.ask(
        pilot.base(),
        Board {
            space: ctx.space(),
            side,
            unit,
        },
    )
    .answering(responder);
    Ok(())
}

#[handler]
fn board(
    Board { space, side, unit }: Board,
    ctx: &mut Ctx,
    lobby: &Lobby,
    service: &mut Service,
) -> Result<(), NoPilot> {
    let caller = ctx.caller().mailbox().map(Mailbox::entity);
    if service.owner != caller || service.unit.is_some() || lobby.room.is_some() {
        return Err(NoPilot);
    }

    service.unit = Some(unit);
    ctx.enter_space(space, Vec3::default());
    ctx.send(
        ctx.id().cell(),
        Enlist {
            side,
            seat: None,
            unit: Some(unit),
        },
    );
    // A unit dismisses its pilot when it dies. If the unit is dead already, this call fails, and
    // `fail_to_board` releases the pilot.
    ctx.ask(unit.cell(), TakePilot { pilot: ctx.id() });
    Ok(())
}

impl Service {
    /// Releases the pilot, if `unit` is still the unit that it controls.
    fn end(&mut self, ctx: &mut Ctx, lobby: &Lobby, unit: Mailbox) {
        if self.unit.take_if(|own| own.cell() == unit).is_some() && lobby.room.is_none() {
            ctx.leave_world();
        }
    }
}

#[handler]
fn dismiss(_: Dismiss, ctx: &mut Ctx, lobby: &Lobby, service: &mut Service) {
    service.end(ctx, lobby, ctx.caller().mailbox().unwrap_or_default());
}

#[handler]
fn fail_to_board(reply: Reply<TakePilot>, ctx: &mut Ctx, lobby: &Lobby, service: &mut Service) {
    if reply.result.is_err() {
        service.end(ctx, lobby, reply.from);
    }
}

#[handler]
fn bail_out(_: Logout, ctx: &mut Ctx, service: &mut Service) {
    if let Some(unit) = service.unit.take() {
        ctx.send(unit.cell(), LosePilot);
    }
}
