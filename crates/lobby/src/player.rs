//! The lobby's side of a player: it passes the client's calls to the hub, and follows the hub's
//! `Seated` messages into and out of matches.

use cellmesh::prelude::*;

use self::calls::*;
use crate::{
    LobbyError, REPEAT_PERIOD, Ranking, Room, Rules,
    hub::Hub,
    list,
    messages::{Intent, LobbyRequest, SeatConnection, Seated, Settle},
    room,
    roster::LastMatch,
};

/// How long a disconnected player keeps a seat in a waiting room. Long enough for the client to
/// resume at another gate.
const ABSENCE_MAX: Duration = Duration::from_secs(5);

/// Adds the lobby to the kind that plays, whether an account or an avatar. The player's cell part
/// enters each battlefield at the origin.
pub fn player(parts: &mut Parts) {
    let base = parts.uses::<Hub>().base().with::<Lobby>().with::<Record>();
    base.on(log_in)
        .on(log_out)
        .on(repeat)
        .on(take_seat)
        .on(fail_to_enter)
        .on(be_evicted)
        .on(settle);
    base.on(drop_out).on(come_back).on(stay_away);
    base.on(set_nickname)
        .on(browse)
        .on(create_room)
        .on(join_room)
        .on(form_party)
        .on(join_party)
        .on(quick_match);
    base.on(leave_room)
        .on(set_ready)
        .on(add_computer)
        .on(remove_computer)
        .on(choose_team)
        .on(set_computer_team)
        .on(start_match);
}

/// A player's state in the lobby.
#[derive(Component, Default)]
pub struct Lobby {
    /// Empty until the player has chosen one.
    #[sync(owner)]
    #[persist]
    #[player_name]
    pub nickname: String,
    /// The player's room, if any.
    #[sync(owner)]
    pub room: Option<Room>,
    /// The page of the room list that the player watches while not in a room.
    #[sync(owner)]
    pub page: u32,
    /// The page that is being watched now.
    watched: Option<u32>,
    /// The battlefield that the player has been sent to.
    entered: Option<SpaceId>,
    /// The timer that gives up the seat after a disconnect.
    absence: Option<TimerId>,
}

/// A player's results.
#[derive(Component, Default)]
#[non_exhaustive]
pub struct Record {
    /// The number of matches finished.
    #[sync(owner)]
    #[persist]
    pub played: u32,
    /// The number of matches won.
    #[sync(owner)]
    #[persist]
    pub won: u32,
    /// The result of the latest match.
    #[sync(owner)]
    #[persist]
    pub last: Option<LastMatch>,
}

/// The calls that a client can make. Each gets an empty reply, or is refused with a [`LobbyError`].
#[allow(missing_docs, reason = "the crate's page has a table of them")]
pub mod calls {
    macro_rules! calls {
        ($($name:ident { $($field:ident: $type:ty),* })*) => {$(
            #[derive(cellmesh::Call, Default)]
            #[call(exposed)]
            #[non_exhaustive]
            pub struct $name { $(pub $field: $type),* }

            impl $name {
                pub fn new($($field: $type),*) -> Self {
                    Self { $($field),* }
                }
            }
        )*};
    }

    calls! {
        SetNickname { nickname: String }
        BrowseRooms { page: u32 }
        CreateRoom { name: String, capacity: u32 }
        JoinRoom { room: u64 }
        FormParty {}
        JoinParty { code: String }
        QuickMatch { capacity: u32 }
        LeaveRoom {}
        SetReady { ready: bool }
        AddComputer {}
        RemoveComputer {}
        ChooseTeam { team: u32 }
        SetComputerTeam { computer: u32, team: u32 }
        StartMatch {}
        JoinQueue { mode: String }
        LeaveQueue {}
    }
}

#[derive(Call)]
struct RepeatToLobby;

#[derive(Call)]
struct AwayFromLobby;

fn hub() -> Mailbox {
    EntityId::service::<Hub>().base()
}

fn tell_hub(ctx: &mut Ctx, intent: Intent) {
    ctx.send(
        hub(),
        LobbyRequest {
            intent,
            ..LobbyRequest::default()
        },
    );
}

/// A forfeit is a loss, which no crash may undo.
fn report_logout(ctx: &mut Ctx, rules: &Rules, room: Option<&Room>) {
    let request = LobbyRequest {
        intent: Intent::Depart,
        is_logout: true,
        ..LobbyRequest::default()
    };
    if room.is_some_and(|room| rules.is_forfeited_by_logout(room)) {
        ctx.send_durably(hub(), request);
    } else {
        ctx.send(hub(), request);
    }
}

impl Lobby {
    pub(crate) fn ask<C: Call<Reply = ()>>(
        &self,
        ctx: &mut Ctx,
        intent: Intent,
        ranking: Option<&Ranking>,
        responder: Responder<C>,
    ) -> Result<(), LobbyError> {
        if self.nickname.is_empty() {
            return Err(LobbyError::NoNickname);
        }
        let request = LobbyRequest {
            nickname: self.nickname.clone(),
            intent,
            ratings: ranking
                .map(|ranking| ranking.ratings.clone())
                .unwrap_or_default(),
            is_logout: false,
        };
        ctx.ask(hub(), request).answering(responder);
        Ok(())
    }

    fn report_connection(&self, ctx: &mut Ctx, is_connected: bool) {
        if let Some(space) = self.entered {
            ctx.send(space.cell(), SeatConnection { is_connected });
        }
    }

    /// Watches the right page of the room list, or none. Watching the same page again is harmless,
    /// and helps if the page did not exist the last time.
    fn watch(&mut self, ctx: &mut Ctx) {
        let is_browsing = self.room.is_none() && !self.nickname.is_empty();
        let page = is_browsing.then_some(self.page);
        if let Some(old) = self.watched
            && page != Some(old)
        {
            ctx.unwatch(list::page(old));
        }
        self.watched = page;
        if let Some(page) = page {
            ctx.watch(list::page(page));
        }
    }
}

/// A name in the client's hello becomes the nickname.
#[handler]
fn log_in(login: Login, ctx: &mut Ctx, lobby: &mut Lobby) -> Result<(), LobbyError> {
    // An unchanged nickname is not checked again, because it may predate the rules for names.
    if !login.name.is_empty() && login.name.trim() != lobby.nickname {
        lobby.nickname = room::name(&login.name)?;
    }

    tell_hub(ctx, Intent::Greet);
    ctx.every(REPEAT_PERIOD, RepeatToLobby);
    Ok(())
}

#[handler]
fn log_out(_: Logout, ctx: &mut Ctx, lobby: &Lobby, #[resource] rules: &Rules) {
    lobby.report_connection(ctx, false);
    report_logout(ctx, rules, lobby.room.as_ref());
}

#[handler]
fn drop_out(_: Disconnect, ctx: &mut Ctx, lobby: &mut Lobby) {
    lobby.report_connection(ctx, false);
    let earlier = lobby.absence.replace(ctx.after(ABSENCE_MAX, AwayFromLobby));
    if let Some(timer) = earlier {
        ctx.cancel(timer);
    }
}

#[handler]
fn come_back(_: Reconnect, ctx: &mut Ctx, lobby: &Lobby) {
    lobby.report_connection(ctx, true);
}

#[handler]
fn stay_away(_: AwayFromLobby, ctx: &mut Ctx, lobby: &Lobby) {
    if !ctx.is_connected() && lobby.room.is_some() {
        for intent in [Intent::Depart, Intent::Greet] {
            tell_hub(ctx, intent);
        }
    }
}

#[handler]
fn repeat(_: RepeatToLobby, ctx: &mut Ctx, lobby: &Lobby) {
    if !lobby.nickname.is_empty() {
        tell_hub(ctx, Intent::Greet);
    }
}

#[handler]
fn take_seat(Seated { room }: Seated, ctx: &mut Ctx, lobby: &mut Lobby, #[resource] rules: &Rules) {
    // The player has logged out, so the hub should not still have it in a waiting room.
    if ctx.account().is_none() {
        if room.is_some() {
            report_logout(ctx, rules, room.as_ref());
        }
        return;
    }

    let battlefield = room.as_ref().and_then(|room| room.battlefield);
    if battlefield != lobby.entered {
        match battlefield {
            Some(space) => ctx.enter_space(space, Vec3::default()),
            None => ctx.leave_world(),
        }
        lobby.entered = battlefield;
    }

    lobby.room = room;
    lobby.report_connection(ctx, ctx.is_connected());
    lobby.watch(ctx);
}

/// Forgets the battlefield, so that the next `Seated` makes the player try to enter again.
#[handler]
fn fail_to_enter(_: TeleportFailed, lobby: &mut Lobby) {
    lobby.entered = None;
}

#[handler]
fn be_evicted(evicted: Evicted, lobby: &mut Lobby) {
    lobby.entered.take_if(|space| *space == evicted.space);
}

#[handler]
fn settle(Settle { result }: Settle, record: &mut Record, ranking: Option<&mut Ranking>) {
    if let (Some(ranking), Some(change)) = (ranking, &result.rating_change) {
        ranking
            .ratings
            .get_or_default(change.mode.clone())
            .apply(change);
    }
    *record = Record {
        played: record.played + 1,
        won: record.won + u32::from(result.won),
        last: Some(result),
    };
}

#[handler]
fn set_nickname(call: SetNickname, ctx: &mut Ctx, lobby: &mut Lobby) -> Result<(), LobbyError> {
    if lobby.room.is_some() {
        return Err(LobbyError::InARoom);
    }
    lobby.nickname = room::name(&call.nickname)?;
    lobby.watch(ctx);
    Ok(())
}

#[handler]
fn browse(
    call: BrowseRooms,
    ctx: &mut Ctx,
    lobby: &mut Lobby,
    #[resource] rules: &Rules,
) -> Result<(), LobbyError> {
    if call.page >= list::pages_for(rules.rooms_max as usize) {
        return Err(LobbyError::NoSuchPage);
    }
    lobby.page = call.page;
    lobby.watch(ctx);
    Ok(())
}

/// Defines handlers that pass a client's call on to the hub.
macro_rules! forward_to_hub {
    ($($handler:ident($call:tt: $type:ty) => $intent:expr;)*) => {$(
        #[handler]
        fn $handler(
            $call: $type,
            ctx: &mut Ctx,
            lobby: &Lobby,
            ranking: Option<&Ranking>,
            responder: Responder<$type>,
        ) -> Result<(), LobbyError> {
            lobby.ask(ctx, $intent, ranking, responder)
        }
    )*};
}

forward_to_hub! {
    create_room(call: CreateRoom) => Intent::Create { name: room::name(&call.name)?, capacity: call.capacity };
    join_room(call: JoinRoom) => Intent::Join(call.room);
    form_party(_: FormParty) => Intent::FormParty;
    join_party(call: JoinParty) => Intent::JoinParty(room::name(&call.code).map_err(|_| LobbyError::NoSuchRoom)?);
    quick_match(call: QuickMatch) => Intent::QuickMatch(call.capacity);
    leave_room(_: LeaveRoom) => Intent::Leave;
    set_ready(call: SetReady) => Intent::Ready(call.ready);
    add_computer(_: AddComputer) => Intent::AddComputer;
    remove_computer(_: RemoveComputer) => Intent::RemoveComputer;
    choose_team(call: ChooseTeam) => Intent::ChooseTeam(call.team);
    set_computer_team(call: SetComputerTeam) => Intent::SetComputerTeam { computer: call.computer, team: call.team };
    start_match(_: StartMatch) => Intent::Start;
}
