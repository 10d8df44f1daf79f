//! A player: one entity that logs in, queues and fights.

use cellmesh::prelude::*;
use cellmesh_lobby::{self as lobby, Lobby, LobbyError};

use crate::{
    fighter::{self, Controls, Fighter},
    free_play::{FindSeat, Usher},
};

/// An entry takes much less than this. A second `enter_space` would teleport the fighter to the origin,
/// which is inside a wall, so none is made until the first is over.
const ENTRY_TIME: Duration = Duration::from_secs(1);

pub(crate) struct Player;

impl Kind for Player {
    const NAME: &str = "Player";

    fn define(parts: &mut Parts) {
        parts.uses::<Usher>().add(lobby::player).add(lobby::ranked);
        let base = parts.base().with::<Entrance>();
        base.on(play_free).on(take_seat).on(enter).on(tell_name);

        let cell = parts.add(fighter::module).cell().input::<Controls>();
        cell.on(confirm_playing).on(ask_name).on(wear_name);
    }
}

/// Enters free play, unless the player is there already. A player may stay there while waiting for a ranked match.
#[derive(Call)]
#[call(exposed)]
pub(crate) struct PlayFree;

#[derive(Component, Default)]
struct Entrance {
    busy_until: Duration,
}

/// Finds out whether the cell part is in the world: if it is not, the engine refuses this call with
/// `NotInASpace`. `arena` is where to enter in that case.
#[derive(Call)]
struct CheckPlaying {
    arena: SpaceId,
}

#[derive(Call)]
#[call(reply = String)]
struct GetName;

fn is_in_a_match(lobby: &Lobby) -> bool {
    lobby
        .room
        .as_ref()
        .is_some_and(|room| room.battlefield.is_some())
}

#[handler]
fn play_free(_: PlayFree, ctx: &mut Ctx, lobby: &Lobby) -> Result<(), LobbyError> {
    if lobby.nickname.is_empty() {
        return Err(LobbyError::NoNickname);
    } else if is_in_a_match(lobby) {
        return Err(LobbyError::MatchStarted);
    }
    ctx.ask(EntityId::service::<Usher>().base(), FindSeat);
    Ok(())
}

#[handler]
fn take_seat(reply: Reply<FindSeat>, ctx: &mut Ctx) {
    if let Ok(arena) = reply.result {
        ctx.ask(ctx.id().cell(), CheckPlaying { arena });
    }
}

#[handler]
fn confirm_playing(_: CheckPlaying) {}

#[handler]
fn enter(reply: Reply<CheckPlaying>, ctx: &mut Ctx, lobby: &Lobby, entrance: &mut Entrance) {
    let is_outside = reply
        .result
        .is_err_and(|refusal| refusal.cause() == Some(Fault::NotInASpace));
    let is_still_wanted = ctx.account().is_some() && !is_in_a_match(lobby);
    if is_outside && is_still_wanted && ctx.now() >= entrance.busy_until {
        entrance.busy_until = ctx.now() + ENTRY_TIME;
        ctx.enter_space(reply.call.arena, Vec3::default());
    }
}

#[handler]
fn ask_name(_: EnteredSpace, ctx: &mut Ctx) {
    ctx.ask(ctx.id().base(), GetName);
}

#[handler]
fn tell_name(_: GetName, lobby: &Lobby) -> String {
    lobby.nickname.clone()
}

#[handler]
fn wear_name(reply: Reply<GetName>, fighter: &mut Fighter) {
    if let Ok(name) = reply.result {
        fighter.name = name;
    }
}
